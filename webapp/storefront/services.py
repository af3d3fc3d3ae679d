"""Runs or reloads the search that a results page's URL describes."""

from dataclasses import dataclass, replace

from webapp.core.errors import RequestError
from webapp.search.recommendations import recommend_products
from webapp.search.services import get_match_page, refine_search, reload_search, search_by_text
from webapp.search.types import GarmentResult, SearchClient, SearchResult
from webapp.storefront.query_string import PAGE_SIZE, PageQuery

_MAX_RECOMMENDED_COUNT = 6


@dataclass(frozen=True)
class PageResults:
    query: PageQuery  # with `result_search_id` set
    garment_index: int  # of `garment`, within that search
    garment: GarmentResult | None
    all_garments: list[GarmentResult]  # every garment in the photo, or one per region of a text search
    examples: list[GarmentResult]  # one for each of the shopper's photos


def get_page_results(client: SearchClient, query: PageQuery) -> PageResults:
    if not (result := _reload_result(client, query)):
        result, recommended_count = _run_search(client, query)
        query = replace(query, recommended_count=recommended_count)
    query = replace(query, result_search_id=result.search_id)
    # A refinement has a single garment, whatever that garment's index in the photo.
    garment_index = min(query.garment_index, max(len(result.garments) - 1, 0))
    garment = result.garments[garment_index] if result.garments else None
    if garment and query.page_count > 1:
        start = (query.page_count - 1) * PAGE_SIZE if query.is_last_page_only else 0
        limit = query.page_count * PAGE_SIZE - start
        (garment,) = get_match_page(client, result.search_id, garment_index, start, limit).garments

    all_garments = result.garments
    if query.photo_search_id and query.photo_search_id != result.search_id:
        all_garments = reload_search(client, query.photo_search_id, max_matches=0).garments
    extra_garments = []
    for search_id in query.extra_search_ids:
        extra_garments += reload_search(client, search_id, max_matches=0).garments[:1]
    examples = [garment, *extra_garments] if garment and query.photo_search_id else []
    return PageResults(query, garment_index, garment, all_garments, examples)


def _reload_result(client: SearchClient, query: PageQuery) -> SearchResult | None:
    """Return None if the result is unavailable to `client`, so that a shared URL runs a new search."""
    if query.result_search_id is None:
        return None
    max_matches = PAGE_SIZE if query.page_count == 1 else 0
    try:
        return reload_search(client, query.result_search_id, max_matches)
    except RequestError:
        return None


def _run_search(client: SearchClient, query: PageQuery) -> tuple[SearchResult, int]:
    """Return a new result, and the number of its leading matches that come from the recommender."""
    if query.photo_search_id:
        return refine_search(client, query.references, query.options), 0
    if query.example_external_id:
        recommendation = recommend_products(
            client,
            query.example_external_id,
            query.options,
            query.example_photo_digest,
            _MAX_RECOMMENDED_COUNT,
        )
        return recommendation.result, recommendation.click_based_count
    return search_by_text(client, query.options), 0

"""The search operations that the storefront and the API both call."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import cast
from uuid import UUID, uuid4

from django.db.models import OuterRef, Subquery

from s2s_engine.parsing.parts import PART_GROUPS
from s2s_engine.photos import PhotoError, read_photo
from s2s_engine.ranking.query import QueryExample
from s2s_engine.text.queries import infer_query_regions
from s2s_engine.types import Box, ImageArray, Region
from webapp.catalogue.features import get_active_garments, get_features
from webapp.catalogue.models import Product, Role
from webapp.core.db import async_commit_transaction
from webapp.core.errors import RequestError
from webapp.search.boxes import RegionAlternatives
from webapp.search.candidates import SearchContext
from webapp.search.concurrency import map_concurrently
from webapp.search.details import specialize_query
from webapp.search.detection import build_box_queries, build_photo_queries
from webapp.search.front_views import select_front_views
from webapp.search.localization import localize_garment
from webapp.search.log import (
    append_logged_matches,
    get_client_search,
    get_logged_garment,
    get_refinable_search,
    log_search,
)
from webapp.search.models import Search, SearchedGarment, Source
from webapp.search.queries import GarmentQuery, build_query_from_references, rebuild_logged_query
from webapp.search.query_photos import get_query_photo, store_query_photo
from webapp.search.retrieval import MatchRecord, reload_matches
from webapp.search.types import (
    MAX_MATCHES,
    GarmentReference,
    GarmentResult,
    SearchClient,
    SearchOptions,
    SearchResult,
)


def decode_upload(content: bytes) -> ImageArray:
    try:
        return read_photo(content)
    except PhotoError as error:
        status = 413 if error.code == "too_large" else 400
        raise RequestError(status, error.code, f"{error} Try another photo.") from error


def search_by_photos(
    client: SearchClient,
    photos: Sequence[ImageArray],
    options: SearchOptions,
    region: Region | None = None,
    parts: tuple[str, ...] = (),
    box: Box | None = None,
    keep_photo: bool = False,
) -> SearchResult:
    """Search for every garment in the first photo.

    Additional photos are treated as more views of the first garment, which is then the only one searched.
    `parts` are emphasised in the first garment whose region has them. `box` and `keep_photo` apply to the
    first photo.
    """
    context, search_id = SearchContext.load(client.shop_id), uuid4()
    garments = build_photo_queries(context, photos, region, box)
    if parts and garments:
        index, query = _find_garment_with_parts(garments, parts)
        examples = (replace(query.examples[0], parts=parts),)
        references = (GarmentReference(search_id, index, parts),)
        garments[index] = [replace(query, examples=examples, references=references)]
    result = SearchResult(
        search_id,
        _find_garment_matches(context, garments, options, should_localize=len(photos) == 1 and not box),
        options,
        Source.PHOTO,
        root_search_id=search_id,
        has_all_garments=len(photos) == 1 and not (region or box),
    )
    log_search(client, result, context)
    # Stored last, because the shopper could not delete the photo of a search that failed.
    if keep_photo:
        store_query_photo(search_id, photos[0])
    return result


def search_in_box(
    client: SearchClient, search_id: UUID, box: Box, options: SearchOptions, region: Region | None = None
) -> SearchResult:
    """Start a new search for the garment that `box` selects in the stored photo of an earlier search."""
    jpeg = get_query_photo(client, search_id)
    if jpeg is None:
        message = f"The photo of search {search_id} is not stored. Send it again."
        raise RequestError(410, "photo_gone", message)
    context = SearchContext.load(client.shop_id)
    root_search = get_client_search(client, search_id)
    if root_search.root_search_id != search_id:
        root_search = get_client_search(client, root_search.root_search_id)
    garments = build_box_queries(context, root_search, jpeg, box, region)
    return _execute_search(client, context, garments, options, Source.PHOTO, root_search.pk)


def search_by_text(
    client: SearchClient, options: SearchOptions, region: Region | None = None
) -> SearchResult:
    """Search in `region`, or else in every region that `options.text` may refer to."""
    regions = [region] if region else infer_query_regions(options.text, options.attributes)
    garments = [[GarmentQuery(query_region)] for query_region in regions]
    return _execute_search(client, SearchContext.load(client.shop_id), garments, options, Source.TEXT)


def search_by_product(
    client: SearchClient, external_id: str, options: SearchOptions, photo_digest: str = ""
) -> SearchResult:
    """Search for products similar to one product, using its photo `photo_digest` or else its first photo."""
    visible_products = Product.objects.filter(shop_id=client.shop_id, hidden=False, withdrawn=False)
    product_id = visible_products.filter(external_id=external_id).values_list("pk", flat=True).first()
    if product_id is None:
        message = f"Product {external_id!r} does not exist, or is hidden or withdrawn."
        raise RequestError(404, "unknown_product", message)
    context = SearchContext.load(client.shop_id)
    garments = get_active_garments(client.shop_id, Role.CATALOGUE).filter(photo__products=product_id)
    photo_links = Product.photos.through.objects.filter(product=product_id, photo=OuterRef("photo"))
    garment = (
        garments.filter(photo__digest=photo_digest).first()
        or garments.order_by(Subquery(photo_links.values("pk"))).first()
    )
    queries = []
    if garment:
        region, examples = cast("Region", garment.region), (QueryExample(get_features(garment)),)
        queries.append([GarmentQuery(region, examples=examples, example_product_id=product_id)])
    return _execute_search(client, context, queries, options, Source.PRODUCT)


def refine_search(
    client: SearchClient, references: Sequence[GarmentReference], options: SearchOptions
) -> SearchResult:
    """Start a new search for the first reference's garment, using the logged features of all references.

    The earlier options are not inherited, except for the text of a text-only search.
    """
    context = SearchContext.load(client.shop_id)
    query, base_search = build_query_from_references(client, context, references)
    source = Source(base_search.source)
    if source == Source.TEXT and not options.text:
        options = replace(options, text=SearchOptions.from_json(base_search.options).text)
    return _execute_search(client, context, [[query]], options, source, base_search.root_search_id)


def detect_garments(
    shop_id: int, photo: ImageArray, region: Region | None = None, box: Box | None = None
) -> list[GarmentResult]:
    """Return the garments in `photo` with their attributes and no matches. Nothing is logged or stored."""
    context = SearchContext.load(shop_id)
    return [
        specialize_query(query).execute(context, SearchOptions(limit=0))
        for query, *_ in build_photo_queries(context, [photo], region, box)
    ]


def reload_search(client: SearchClient, search_id: UUID, max_matches: int = MAX_MATCHES) -> SearchResult:
    """Return an earlier search in its logged order with current prices, with `max_matches` per garment."""
    context = SearchContext.load(client.shop_id)
    search = get_refinable_search(client, search_id, context)
    results = []
    for garment in search.garments.order_by("garment_index"):
        query = rebuild_logged_query(client, context, search, garment)
        results.append(_reload_garment_result(context, search, garment, query, 0, max_matches))
    return _build_logged_result(search, results)


@async_commit_transaction()
def get_match_page(
    client: SearchClient, search_id: UUID, garment_index: int, start: int, limit: int
) -> SearchResult:
    """Return one garment's matches from the zero-based rank `start`. Repeated calls return the same page.

    The next page starts at `start + limit`, even if this one omits a product that has been withdrawn.
    """
    context = SearchContext.load(client.shop_id)
    search = get_refinable_search(client, search_id, context)
    garment = get_logged_garment(search, garment_index, for_update=True)
    query = rebuild_logged_query(client, context, search, garment)
    missing_count = start + limit - len(garment.shown_product_ids)
    if garment.has_more and missing_count > 0:
        options = replace(SearchOptions.from_json(search.options), limit=missing_count)
        next_page = specialize_query(query).execute(context, options, garment.shown_product_ids)
        append_logged_matches(garment, next_page.matches, next_page.has_more)
    result = _reload_garment_result(context, search, garment, query, start, start + limit)
    return _build_logged_result(search, [result])


def _find_garment_with_parts(
    garments: Sequence[RegionAlternatives], parts: tuple[str, ...]
) -> tuple[int, GarmentQuery]:
    """Return the index and query of the first garment whose region has all `parts`, or else of garment 0."""
    for index, alternatives in enumerate(garments):
        for query in alternatives:
            if set(parts) <= PART_GROUPS[query.region].keys():
                return index, query
    return 0, garments[0][0]


def _find_garment_matches(
    context: SearchContext,
    garments: Sequence[RegionAlternatives],
    options: SearchOptions,
    should_localize: bool = False,
) -> list[GarmentResult]:
    """Search every region of each garment, and keep the region whose best match is the most similar."""

    def execute_query(query: GarmentQuery) -> GarmentResult:
        result = specialize_query(query).execute(context, options)
        if should_localize:
            result = localize_garment(context, result)
        return replace(result, matches=select_front_views(context, query.region, result.matches))

    def get_best_appearance(result: GarmentResult) -> float:
        return result.matches[0].appearance if result.matches else -math.inf

    results = iter(map_concurrently(execute_query, list(chain.from_iterable(garments))))
    return [max(islice(results, len(alternatives)), key=get_best_appearance) for alternatives in garments]


def _execute_search(
    client: SearchClient,
    context: SearchContext,
    garments: Sequence[RegionAlternatives],
    options: SearchOptions,
    source: Source,
    root_search_id: UUID | None = None,
) -> SearchResult:
    """Search for `garments` and log them as one search."""
    search_id, results = uuid4(), _find_garment_matches(context, garments, options)
    example_product_id = garments[0][0].example_product_id if garments else None
    result = SearchResult(
        search_id, results, options, source, root_search_id or search_id, example_product_id
    )
    log_search(client, result, context)
    return result


def _reload_garment_result(
    context: SearchContext,
    search: Search,
    garment: SearchedGarment,
    query: GarmentQuery,
    start: int,
    stop: int,
) -> GarmentResult:
    options = SearchOptions.from_json(search.options)
    rows = zip(
        garment.shown_product_ids,
        garment.scores,
        garment.shown_garment_ids,
        garment.shown_colourway_photo_ids,
        strict=True,
    )
    records = [MatchRecord(*row) for row in rows]
    # Only the query's attributes are needed, and they do not depend on the slow transfer or the metrics.
    tagger_only = replace(context.ranking_models, transfer=None, metrics=(), adaptation=None)
    ranking_query = specialize_query(query).build_ranking_query(
        replace(context, ranking_models=tagger_only), options
    )
    matches = reload_matches(
        context, query.region, options, records[start:stop], ranking_query, garment.exact_product_id
    )
    matches = select_front_views(context, query.region, matches)
    return query.build_result(ranking_query, matches, garment.has_more or stop < len(records))


def _build_logged_result(search: Search, garments: list[GarmentResult]) -> SearchResult:
    options = SearchOptions.from_json(search.options)
    return SearchResult(
        search.id, garments, options, Source(search.source), search.root_search_id, search.example_product_id
    )

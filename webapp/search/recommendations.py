"""“Shoppers also liked”: products recommended from clicks, filled up with visually similar products."""

from dataclasses import dataclass, replace

from s2s_engine.types import Region
from webapp.core.db import fetch_rows
from webapp.learning.registry import MODEL_REGISTRY, RECOMMENDER_NAME, get_live_model
from webapp.search.candidates import SearchContext
from webapp.search.departments import get_department_priorities
from webapp.search.log import replace_logged_matches
from webapp.search.retrieval import MatchRecord, reload_matches
from webapp.search.services import search_by_product
from webapp.search.types import MAX_LIMIT, Match, SearchClient, SearchOptions, SearchResult

# More than a page, because some related products are unavailable or fail the filters.
_RELATED_PRODUCT_COUNT = 300

_FIRST_GARMENTS_SQL = """
    SELECT product.id, first_garment.id, first_garment.photo_id
    FROM unnest(%s::bigint[]) WITH ORDINALITY AS related (id, rank)
    JOIN catalogue_product AS product USING (id),
    LATERAL (
        SELECT garment.id, photo_id
        FROM catalogue_product_photos AS link JOIN catalogue_garment AS garment USING (photo_id)
        WHERE product_id = product.id AND feature_version_id = %s AND region = %s ORDER BY link.id LIMIT 1
    ) AS first_garment
    WHERE {condition} ORDER BY related.rank LIMIT %s
"""


@dataclass(frozen=True)
class Recommendation:
    result: SearchResult  # logged like any other search, so that clicks on it can be logged
    click_based_count: int  # the number of leading matches that come from clicks


def recommend_products(
    client: SearchClient,
    external_id: str,
    options: SearchOptions,
    photo_digest: str = "",
    max_from_clicks: int = MAX_LIMIT,
) -> Recommendation:
    """Recommend products of the same region and department as the product `external_id`.

    The recommender cannot apply text or required attributes, so those options give similar products only.
    """
    result = search_by_product(client, external_id, options, photo_digest)
    if not result.example_product_id or options.text or options.attributes:
        return Recommendation(result, 0)
    (garment,) = result.garments
    context = SearchContext.load(client.shop_id)
    related_matches = _find_related_matches(context, result.example_product_id, garment.region, options)
    related_matches = related_matches[:max_from_clicks]
    if not related_matches:
        return Recommendation(result, 0)

    related_matches = _remove_duplicates(related_matches)
    matches = _remove_duplicates(related_matches + garment.matches)
    has_more = garment.has_more or len(matches) > options.limit
    result = replace(result, garments=[replace(garment, matches=matches[: options.limit], has_more=has_more)])
    replace_logged_matches(result)
    return Recommendation(result, len(related_matches))


def _remove_duplicates(matches: list[Match]) -> list[Match]:
    """Keep the first match of each product and of each image."""
    unique_matches = []
    used_keys: set[object] = set()
    for match in matches:
        keys = {("product", match.offer.product_id), ("photo", match.photo_id), match.offer.photo_digest}
        if used_keys.isdisjoint(keys):
            unique_matches.append(match)
            used_keys |= keys
    return unique_matches


def _find_related_matches(
    context: SearchContext, product_id: int, region: Region, options: SearchOptions
) -> list[Match]:
    recommender = get_live_model(context.feature_version, MODEL_REGISTRY[RECOMMENDER_NAME]).model
    affinities = recommender.get_related_products(product_id, _RELATED_PRODUCT_COUNT) if recommender else {}
    if not affinities:
        return []
    departments, *_ = get_department_priorities(options, product_id)
    condition, filter_params = replace(options.filters, departments=departments).build_sql_condition()
    rows = fetch_rows(
        _FIRST_GARMENTS_SQL.format(condition=condition),
        [list(affinities), context.feature_version.id, region, *filter_params, options.limit],
    )
    # Affinities are mapped to the upper half of the range of search scores.
    records = [
        MatchRecord(related_id, (1 + affinities[related_id]) / 2, garment_id, photo_id)
        for related_id, garment_id, photo_id in rows
    ]
    return reload_matches(context, region, options, records)

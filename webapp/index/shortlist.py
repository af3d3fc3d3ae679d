"""Selects the garments to re-rank: by an exact pgvector scan, or from the index of a large partition.

The index returns approximate candidates. PostgreSQL rescores them exactly and drops those that are deleted
or filtered out. A broad filter is applied to the candidates (post-filtering). A selective filter is applied
first, and the index then searches only the garments that pass (pre-filtering). The pass rate of the first
candidates decides between the two.
"""

from s2s_engine.index.base import OVERSAMPLING_FACTOR
from s2s_engine.types import FloatArray, IdArray, Region
from webapp.catalogue.filters import Filters
from webapp.core.db import decode_ids, fetch_rows, to_bigint_array
from webapp.core.vectors import to_halfvec
from webapp.index.cache import IndexSnapshot, get_snapshot
from webapp.index.partitions import PARTITION_CONDITION, IndexPartition

# A shortlist is accepted if the number of rescored candidates is at least this multiple of its last rank.
MIN_OVERSAMPLING_FACTOR = 0.7 * OVERSAMPLING_FACTOR
# Limits the growth of the candidate count per iteration.
MAX_GROWTH_FACTOR = 40

# In these queries, LIMIT and OFFSET force index lookups. The planner's own join order can take minutes
# while its statistics are stale, as they are during an import.
_EXACT_SCAN_SQL = f"""
    SELECT id FROM (
        SELECT id, photo_id FROM catalogue_garment WHERE {PARTITION_CONDITION}
        ORDER BY feature_vector <#> %s::halfvec, id LIMIT %s
    ) AS ranked
    {{filter_clause}}
    LIMIT %s
"""
_RESCORE_SQL = """
    SELECT id, rank, rescored_count FROM (
        SELECT id, photo_id, row_number() OVER ranking AS rank, count(*) OVER ranking AS rescored_count
        FROM unnest(%s::bigint[]) AS candidate (id), LATERAL (
            SELECT photo_id, feature_vector <#> %s::halfvec AS distance FROM catalogue_garment
            WHERE id = candidate.id LIMIT 1
        ) AS garment
        WINDOW ranking AS (ORDER BY distance, id ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
        ORDER BY distance, id OFFSET 0
    ) AS ranked
    {filter_clause}
    LIMIT %s
"""
_FILTER_SQL = """
    WHERE (
        SELECT true FROM catalogue_product_photos AS link,
        LATERAL (SELECT * FROM catalogue_product WHERE id = link.product_id LIMIT 1) AS product
        WHERE link.photo_id = ranked.photo_id AND {condition} LIMIT 1
    )
"""
_FILTERED_IDS_SQL = f"""
    SELECT string_agg(int8send(id), '') FROM (
        SELECT garment.id FROM catalogue_product AS product, LATERAL (
            SELECT garment.id FROM catalogue_product_photos AS link, LATERAL (
                SELECT id FROM catalogue_garment
                WHERE photo_id = link.photo_id AND {PARTITION_CONDITION} OFFSET 0
            ) AS garment
            WHERE link.product_id = product.id OFFSET 0
        ) AS garment
        WHERE product.shop_id = (SELECT shop_id FROM catalogue_featureversion WHERE id = %s) AND {{condition}}
        LIMIT %s
    ) AS filtered
"""


def get_shortlist(
    feature_version_id: int,
    region: Region,
    query_vector: FloatArray,
    size: int,
    filters: Filters | None = None,
) -> list[int]:
    """Return up to `size` garment ids by descending inner product with `query_vector`.

    If `filters` is None rather than empty, garments of hidden and withdrawn products are included.
    """
    partition = IndexPartition(feature_version_id, region)
    if (snapshot := get_snapshot(partition)) is not None:
        return _search_index(snapshot, partition, query_vector, size, filters)
    filter_clause, filter_params = _build_filter_clause(filters)
    sql = _EXACT_SCAN_SQL.format(filter_clause=filter_clause)
    sort_limit = size if filters is None else None
    rows = fetch_rows(sql, [*partition, to_halfvec(query_vector), sort_limit, *filter_params, size])
    return [garment_id for (garment_id,) in rows]


def _search_index(
    snapshot: IndexSnapshot,
    partition: IndexPartition,
    query_vector: FloatArray,
    size: int,
    filters: Filters | None,
) -> list[int]:
    filter_clause, filter_params = _build_filter_clause(filters)
    sql = _RESCORE_SQL.format(filter_clause=filter_clause)
    candidate_count = initial_count = OVERSAMPLING_FACTOR * size
    allowed_ids = None
    while True:
        candidate_ids = snapshot.find_nearest(query_vector, candidate_count, allowed_ids)
        params = [to_bigint_array(candidate_ids), to_halfvec(query_vector), *filter_params, size]
        rows = fetch_rows(sql, params)
        _, last_rank, rescored_count = rows[-1] if rows else (0, 0, 0)
        is_full = len(rows) == size
        is_exhausted = len(candidate_ids) < candidate_count
        if is_exhausted or (is_full and rescored_count >= MIN_OVERSAMPLING_FACTOR * last_rank):
            return [garment_id for garment_id, *_ in rows]

        # The fraction of candidates that still exist and pass the filters.
        consumed_count = last_rank * candidate_count / rescored_count if is_full else candidate_count
        pass_rate = len(rows) / consumed_count
        next_count = min(
            round(initial_count / max(pass_rate, 1e-9)),
            MAX_GROWTH_FACTOR * candidate_count,
            len(snapshot) + 1,
        )
        if filters and allowed_ids is None and pass_rate * len(snapshot) <= next_count:
            allowed_ids = _get_filtered_ids(partition, filters, max_count=next_count)
            if allowed_ids is not None:
                candidate_count = initial_count
                continue
        candidate_count = max(next_count, round(1.5 * candidate_count))


def _build_filter_clause(filters: Filters | None) -> tuple[str, list[object]]:
    if filters is None:
        return "", []
    condition, params = filters.build_sql_condition()
    return _FILTER_SQL.format(condition=condition), params


def _get_filtered_ids(partition: IndexPartition, filters: Filters, max_count: int) -> IdArray | None:
    """Return the ids of the garments that pass `filters`, or None if there are more than `max_count`."""
    condition, filter_params = filters.build_sql_condition(for_listing=True)
    params = [*partition, partition.feature_version_id, *filter_params, max_count + 1]
    ((encoded_ids,),) = fetch_rows(_FILTERED_IDS_SQL.format(condition=condition), params, replan=True)
    ids = decode_ids(encoded_ids)
    return ids if len(ids) <= max_count else None

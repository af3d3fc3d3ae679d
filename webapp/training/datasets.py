"""Training clicks, and street-shop pairs from clicks and from products with a worn and a flat photo."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, starmap
from typing import NamedTuple

from s2s_engine.learning.pairs import MAX_PAIRS, NEGATIVE_COUNT, Pair, select_validation_pairs
from s2s_engine.learning.validation import is_holdout_product
from s2s_engine.ranking.query import QueryExample, build_query
from s2s_engine.types import Features, Region
from webapp.catalogue.feature_versions import FeatureVersionRef
from webapp.catalogue.features import fetch_features, get_features
from webapp.catalogue.models import Garment
from webapp.core.db import fetch_rows
from webapp.index.shortlist import get_shortlist
from webapp.search.models import SearchedGarment

MAX_SCANNED_CLICKS = 200_000
# Lower than MAX_SCANNED_CLICKS, so that a flood of discarded clicks does not displace valid ones.
MAX_TRAINING_CLICKS = 150_000
# The next three limits bound the influence of one click source, and of one product, on a model.
MAX_PRODUCTS_PER_SOURCE = 30
# Clicks are dropped if one source clicked the same product in more searches than this.
MAX_REPEATED_CLICKS = 10
MAX_PAIRS_PER_PRODUCT = 10

_MAX_COMPARED_PHOTOS = 8
_FETCH_BATCH_SIZE = 250

_RECENT_CLICKS_SQL = """
    SELECT source_hash, product_id, shopper_hash, garment_id, position, is_unmodified_photo_query
    FROM search_click WHERE shop_id = %s ORDER BY id DESC LIMIT %s
"""
# A click is paired with the product's nearest photo, which shows the matching view and colour variant.
# The CTE is materialised so that empty vectors, and those of another extractor, are never compared.
_CLICK_PAIRS_SQL = """
    WITH clicked AS MATERIALIZED (
        SELECT click.*, region, feature_vector
        FROM unnest(%s::bigint[], %s::bigint[], %s::int[])
            WITH ORDINALITY AS click(id, product_id, result_position, click_index)
        JOIN search_searchedgarment USING (id)
        JOIN search_search AS search ON search.id = search_id AND has_features AND extractor_version = %s
    )
    SELECT region, clicked.id, nearest.id, product_id, result_position FROM clicked,
    LATERAL (
        SELECT garment.id FROM catalogue_product_photos JOIN catalogue_garment AS garment USING (photo_id)
        WHERE product_id = clicked.product_id AND feature_version_id = %s AND region = clicked.region
        ORDER BY feature_vector <-> clicked.feature_vector, garment.id LIMIT 1
    ) AS nearest
    ORDER BY click_index
"""
# Products that share a flat photo produce only one pair.
_CATALOGUE_PAIRS_SQL = f"""
    SELECT DISTINCT ON (nearest.flat_id) region, nearest.worn_id, nearest.flat_id, product_id, NULL
    FROM (
        SELECT product_id, region,
            array_agg(garment.id ORDER BY garment.id) FILTER (WHERE is_worn) AS worn_ids,
            array_agg(garment.id ORDER BY garment.id) FILTER (WHERE NOT is_worn) AS flat_ids
        FROM catalogue_garment AS garment JOIN catalogue_product_photos USING (photo_id)
        WHERE feature_version_id = %s AND role = 'catalogue'
        GROUP BY product_id, region HAVING bool_or(is_worn) AND NOT bool_and(is_worn)
        ORDER BY product_id DESC LIMIT %s
    ) AS product,
    LATERAL (
        SELECT worn.id AS worn_id, flat.id AS flat_id
        FROM catalogue_garment AS worn, catalogue_garment AS flat
        WHERE worn.id = ANY(worn_ids[:{_MAX_COMPARED_PHOTOS}])
            AND flat.id = ANY(flat_ids[:{_MAX_COMPARED_PHOTOS}])
        ORDER BY worn.feature_vector <-> flat.feature_vector, worn.id, flat.id LIMIT 1
    ) AS nearest
    ORDER BY nearest.flat_id DESC, product_id
"""


class TrainingClick(NamedTuple):
    source_hash: int  # shared by shoppers who may be the same person
    product_id: int
    shopper_hash: int
    garment_id: int  # of a SearchedGarment
    position: int
    is_unmodified_photo_query: bool


@dataclass(frozen=True)
class PairIds:
    region: Region
    worn_id: int  # of a SearchedGarment if `position` is set, otherwise of a catalogue Garment
    garment_id: int
    product_id: int
    position: int | None


def get_training_clicks(shop_id: int) -> list[TrainingClick]:
    """Return clicks newest first, with at most one for each (source, product)."""
    clicks = list(map(TrainingClick._make, fetch_rows(_RECENT_CLICKS_SQL, [shop_id, MAX_SCANNED_CLICKS])))
    repeat_counts = Counter((click.source_hash, click.product_id) for click in clicks)
    product_ids_by_source: dict[int, list[int]] = defaultdict(list)
    training_clicks = []
    for click in clicks:
        product_ids = product_ids_by_source[click.source_hash]
        if (
            len(product_ids) < MAX_PRODUCTS_PER_SOURCE
            and click.product_id not in product_ids
            and repeat_counts[click.source_hash, click.product_id] <= MAX_REPEATED_CLICKS
        ):
            product_ids.append(click.product_id)
            training_clicks.append(click)
    return training_clicks[:MAX_TRAINING_CLICKS]


def get_pair_clicks(shop_id: int) -> list[TrainingClick]:
    """Return the newest clicks that form pairs. The search log retains the features of their queries."""
    pair_counts: Counter[int] = Counter()
    clicks = []
    for click in get_training_clicks(shop_id):
        if click.is_unmodified_photo_query and pair_counts[click.product_id] < MAX_PAIRS_PER_PRODUCT:
            pair_counts[click.product_id] += 1
            clicks.append(click)
    return clicks[:MAX_PAIRS]


def find_pairs(feature_version: FeatureVersionRef) -> list[PairIds]:
    """Return click pairs, newest first, followed by catalogue pairs up to a total of MAX_PAIRS."""
    clicks = get_pair_clicks(feature_version.shop_id)
    params = [
        [click.garment_id for click in clicks],
        [click.product_id for click in clicks],
        [click.position for click in clicks],
        feature_version.extractor_version,
        feature_version.id,
    ]
    rows = fetch_rows(_CLICK_PAIRS_SQL, params)
    rows += fetch_rows(_CATALOGUE_PAIRS_SQL, [feature_version.id, MAX_PAIRS - len(rows)])
    return list(starmap(PairIds, rows))


def load_pairs(pair_ids: Sequence[PairIds]) -> Iterator[Pair]:
    """Load the features in batches, skipping pairs whose garments have since been deleted."""
    for batch in batched(pair_ids, _FETCH_BATCH_SIZE, strict=False):
        searched_garments = SearchedGarment.objects.filter(
            pk__in=[ids.worn_id for ids in batch if ids.position], search__has_features=True
        ).only("region", "feature_vector", "attributes", "parts", "descriptors")
        query_features = {garment.pk: get_features(garment) for garment in searched_garments}
        catalogue_features = fetch_features(
            [ids.garment_id for ids in batch] + [ids.worn_id for ids in batch if not ids.position]
        )
        for ids in batch:
            worn = (query_features if ids.position else catalogue_features).get(ids.worn_id)
            product = catalogue_features.get(ids.garment_id)
            if worn and product:
                yield Pair(ids.region, worn, product, ids.product_id, ids.position)


def load_validation_pairs(pair_ids: Sequence[PairIds]) -> list[Pair]:
    holdout_ids = [ids for ids in pair_ids if is_holdout_product(ids.product_id)]
    return select_validation_pairs(load_pairs(holdout_ids))


def find_hard_negatives(feature_version: FeatureVersionRef, pair: Pair) -> list[Features]:
    """Return the garments of other products that a search for `pair.worn` shortlists first."""
    positive_ids = set(Garment.objects.filter(photo__products=pair.product_id).values_list("pk", flat=True))
    query = build_query(pair.region, [QueryExample(pair.worn)], None)
    shortlist = get_shortlist(
        feature_version.id, pair.region, query.shortlist_vector, NEGATIVE_COUNT + len(positive_ids)
    )
    negative_ids = [garment_id for garment_id in shortlist if garment_id not in positive_ids]
    return list(fetch_features(negative_ids[:NEGATIVE_COUNT]).values())

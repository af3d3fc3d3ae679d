"""Samples of a shop's features, from which the index benchmark derives a large catalogue."""

import numpy as np

from s2s_engine.evaluation.index_benchmark import BenchmarkSamples
from s2s_engine.types import REGIONS, Features, Region
from webapp.catalogue.feature_versions import FeatureVersionRef, get_or_create_active_feature_version
from webapp.catalogue.features import fetch_features, get_active_garments, get_features
from webapp.catalogue.models import Role
from webapp.index.partitions import IndexPartition
from webapp.search.models import SearchedGarment, Source

# All limits apply per region.
MAX_PRODUCTS = 4000
MIN_PRODUCTS = 100
MAX_QUERIES = 300
MIN_QUERIES = 20


def get_shop_samples(shop_id: int) -> BenchmarkSamples | None:
    """Return the samples, or None if no region has MIN_PRODUCTS garments.

    In a region with fewer than MIN_QUERIES street garments, some products are held out as queries.
    """
    version = get_or_create_active_feature_version(shop_id)
    products, queries, total_holdout_count = {}, {}, 0
    for region in REGIONS:
        all_ids = IndexPartition(version.id, region).get_ids()
        garment_ids = np.random.default_rng(0).permutation(all_ids)[:MAX_PRODUCTS].tolist()
        features_by_id = fetch_features(garment_ids)
        garments = [features_by_id[garment_id] for garment_id in garment_ids if garment_id in features_by_id]
        if len(garments) >= MIN_PRODUCTS:
            street_garments = _get_street_garments(version, region)
            holdout_count = 0 if len(street_garments) >= MIN_QUERIES else min(len(garments) // 5, MAX_QUERIES)
            products[region] = garments[holdout_count:]
            queries[region] = street_garments + garments[:holdout_count]
            total_holdout_count += holdout_count
    if not products:
        return None
    product_count = sum(map(len, products.values()))
    street_count = sum(map(len, queries.values())) - total_holdout_count
    return BenchmarkSamples(
        products,
        queries,
        is_real=True,
        description=f"the features of {product_count:,} real products; the queries are {street_count:,} "
        f"garments of street photos and {total_holdout_count:,} held-out products",
    )


def _get_street_garments(version: FeatureVersionRef, region: Region) -> list[Features]:
    """Return the garments of the latest query photos, followed by those of auxiliary photos."""
    searched_garments = SearchedGarment.objects.filter(
        search__shop_id=version.shop_id,
        search__extractor_version=version.extractor_version,
        search__source=Source.PHOTO,
        search__has_features=True,
        region=region,
    )
    auxiliary_garments = get_active_garments(version.shop_id, Role.AUXILIARY).filter(region=region)
    rows = [
        *searched_garments.order_by("-pk")[: 4 * MAX_QUERIES],
        *auxiliary_garments.order_by("pk")[:MAX_QUERIES],
    ]
    # A refinement repeats the garment of its first search.
    distinct_rows = {row.feature_vector.tobytes(): row for row in rows}
    return [get_features(row) for row in distinct_rows.values()][:MAX_QUERIES]

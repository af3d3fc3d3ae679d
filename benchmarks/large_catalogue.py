"""Compare search in a very large shop and in one of 1,500 products, over HTTP and in the database.

python -m benchmarks.large_catalogue STREET_PHOTOS [--garments N]

Run it against a disposable stack that has a catalogue and auxiliary photos. It adds both shops, derived from
those garments, and uses 20 KB of disk space per garment.
"""

import json
import time
import urllib.request
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from statistics import fmean, median
from typing import TYPE_CHECKING, Any

import click
import numpy as np
from django.core.files.uploadedfile import SimpleUploadedFile
from threadpoolctl import threadpool_limits

from s2s_engine.index.base import split_into_batches
from s2s_engine.ranking.query import Query, QueryExample, build_query
from s2s_engine.ranking.scoring import score_candidates
from s2s_engine.types import IdArray
from webapp.cli.bench import load_samples
from webapp.cli.connection import connect_to_stack
from webapp.core.config import load_service_urls

if TYPE_CHECKING:
    from webapp.catalogue.models import Shop

SMALL_SHOP_SIZE = 1500
_FILTERED_GARMENT_IDS_SQL = """
    SELECT string_agg(int8send(garment.id), '') FROM catalogue_garment AS garment
    JOIN catalogue_product_photos USING (photo_id)
    JOIN catalogue_product AS product ON product.id = product_id
    WHERE feature_version_id = %s AND {}
"""


def measure_seconds_until(condition: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    while not condition():
        time.sleep(0.1)
    return round(time.perf_counter() - start_time, 2)


def create_search_function(shop: Shop, **fields: str) -> Callable[[Path], list[str]]:
    """Return a function that searches `shop` by photo over HTTP and returns the ids of all matches."""
    from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

    from webapp.api.keys import create_key

    service_urls = load_service_urls()
    assert service_urls
    headers = {"Authorization": f"Bearer {create_key(shop, 'benchmark')}", "Content-Type": MULTIPART_CONTENT}

    def search_by_photo(photo: Path) -> list[str]:
        image = SimpleUploadedFile(photo.name, photo.read_bytes())
        body = encode_multipart(BOUNDARY, {"image": image, **fields})
        request = urllib.request.Request(f"{service_urls.site_url}/api/v1/search", body, headers)
        with urllib.request.urlopen(request) as response:
            garments = json.load(response)["garments"]
        return [match["product"]["id"] for garment in garments for match in garment["matches"]]

    return search_by_photo


def measure_http_latency(
    small_shop: Shop, large_shop: Shop, photos: Sequence[Path], **fields: str
) -> dict[str, float]:
    """Send each photo once to each shop, alternating which shop is first."""
    search_functions = {
        "small": create_search_function(small_shop, **fields),
        "large": create_search_function(large_shop, **fields),
    }
    latencies_ms: dict[str, list[float]] = {"small": [], "large": []}
    for index, photo in enumerate(photos):
        for name in sorted(search_functions, reverse=bool(index % 2)):
            start_time = time.perf_counter()
            search_functions[name](photo)
            latencies_ms[name].append(1000 * (time.perf_counter() - start_time))
    metrics = {
        f"{name}_p{percentile}_ms": float(np.percentile(values, percentile))
        for name, values in latencies_ms.items()
        for percentile in (50, 95)
    }
    metrics["ratio"] = metrics["large_p50_ms"] / metrics["small_p50_ms"]
    return {name: round(value, 2) for name, value in metrics.items()}


def measure_filtered_retrieval(shop: Shop, queries: Sequence[Query]) -> dict[str, dict[str, float]]:
    """Per filter, time shortlisting, feature loading and re-ranking, with recall against an exact scan."""
    from webapp.catalogue.filters import Filters
    from webapp.core.db import decode_ids, fetch_rows
    from webapp.index.partitions import IndexPartition, read_feature_vectors
    from webapp.index.shortlist import get_shortlist
    from webapp.search import candidates

    context, region = candidates.SearchContext.load(shop.pk), queries[0].region
    version_id = context.feature_version.id

    def rank_top_10(query: Query, garment_ids: list[int]) -> IdArray:
        features = [
            candidate.features for candidate in candidates.load_candidates(context, region, garment_ids)
        ]
        return np.array(garment_ids)[np.argsort(-score_candidates(query, features).scores)[:10]]

    def build_brand_filter(brand_count: int) -> Filters:
        return Filters(brands=tuple(f"Brand {index}" for index in range(brand_count)))

    filters_by_name = {
        "no filter": None,
        "in stock, 90%": Filters(in_stock=True),
        "price, 30%": Filters(max_price=Decimal(299)),
        "brands, 5%": build_brand_filter(50),
        "brands, 1%": build_brand_filter(10),
        "brand, 0.1%": build_brand_filter(1),
        "size, 0.1%": Filters(sizes=("XXS",)),
        "price, 0.1%": Filters(min_price=Decimal(500), max_price=Decimal(500)),
    }
    ids = IndexPartition(version_id, region).get_ids()
    query_vectors = np.stack([query.shortlist_vector for query in queries])
    exact_scores = np.hstack(
        [query_vectors @ read_feature_vectors(batch)[1].T for batch in split_into_batches(ids)]
    )
    metrics = {}
    for name, filters in filters_by_name.items():
        condition, params = (filters or Filters()).build_sql_condition()
        ((encoded_ids,),) = fetch_rows(_FILTERED_GARMENT_IDS_SQL.format(condition), [version_id, *params])
        allowed_columns = np.flatnonzero(np.isin(ids, decode_ids(encoded_ids)))
        latencies_ms, results = [], []
        for query in queries:
            candidates._candidate_cache.clear()
            start_time = time.perf_counter()
            shortlist = get_shortlist(
                version_id, region, query.shortlist_vector, query.shortlist_size, filters
            )
            results.append(rank_top_10(query, shortlist))
            latencies_ms.append(1000 * (time.perf_counter() - start_time))
        recalls = []
        for query, scores, result in zip(queries, exact_scores, results, strict=True):
            exact_shortlist = ids[
                allowed_columns[np.argsort(-scores[allowed_columns])[: query.shortlist_size]]
            ]
            recalls.append(np.isin(rank_top_10(query, exact_shortlist.tolist()), result).mean())
        metrics[name] = {
            "recall": round(fmean(recalls), 3),
            "p50_ms": round(median(latencies_ms), 1),
            "p95_ms": round(float(np.percentile(latencies_ms, 95)), 1),
        }
    return metrics


def measure_freshness(shop: Shop, photo: Path) -> dict[str, float]:
    """Return the seconds until a search reflects each change. `new_s` includes the photo's analysis."""
    from webapp.catalogue.models import Role
    from webapp.imports.persistence import import_records
    from webapp.imports.types import PhotoSource, ProductRecord

    search_by_photo, external_id = create_search_function(shop), f"new-{time.time_ns()}"
    product = shop.products.filter(external_id=external_id)
    record = ProductRecord(external_id, (PhotoSource(photo.name, photo.read_bytes),), {})
    import_records(shop, Role.CATALOGUE, [record])
    delays = {"new_s": measure_seconds_until(lambda: external_id in search_by_photo(photo))}
    product.update(hidden=True)
    delays["hidden_s"] = measure_seconds_until(lambda: external_id not in search_by_photo(photo))
    product.update(hidden=False)
    delays["unhidden_s"] = measure_seconds_until(lambda: external_id in search_by_photo(photo))
    shop.photos.filter(products__external_id=external_id).delete()
    product.delete()
    delays["deleted_s"] = measure_seconds_until(lambda: external_id not in search_by_photo(photo))
    return delays


def print_metrics(**metrics: Any) -> None:
    click.echo(json.dumps(metrics))


@click.command(help=__doc__)
@click.argument(
    "photo_directory", metavar="STREET_PHOTOS", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--garments", "garment_count", default=1_000_000, show_default=True)
@click.option("--searches", "search_count", default=100, show_default=True)
def main(photo_directory: Path, garment_count: int, search_count: int) -> None:
    connect_to_stack()
    from benchmarks.support.derived_shop import get_or_create_derived_shop
    from webapp.catalogue.feature_versions import get_or_create_active_feature_version
    from webapp.index.builder import has_current_indexes

    samples, photos = load_samples(None), sorted(photo_directory.rglob("*.jpg"))
    small_shop = get_or_create_derived_shop(samples, SMALL_SHOP_SIZE)
    large_shop = get_or_create_derived_shop(samples, garment_count)
    version_id = get_or_create_active_feature_version(large_shop.pk).id
    print_metrics(index_wait_s=measure_seconds_until(lambda: has_current_indexes(version_id)))
    print_metrics(
        one_region=measure_http_latency(small_shop, large_shop, photos[::2][:search_count], region="upper")
    )
    print_metrics(all_regions=measure_http_latency(small_shop, large_shop, photos[1::2][:search_count]))
    print_metrics(freshness=measure_freshness(large_shop, photos[0]))
    queries = [
        build_query("upper", [QueryExample(features)], None)
        for features in samples.queries["upper"][:search_count]
    ]
    with threadpool_limits(1):
        print_metrics(database=measure_filtered_retrieval(large_shop, queries))


if __name__ == "__main__":
    main()

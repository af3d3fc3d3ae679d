"""Evaluate a running server through its API, on a labelled dataset whose catalogue it has imported."""

import json
import random
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import urllib3

from benchmarks.support.labels import (
    Labels,
    compute_mean_class_accuracy,
    compute_precision_at_10,
    convert_to_labels,
)
from s2s_engine.evaluation.dataset import EvaluationDataset, LabelledPhoto, read_dataset
from s2s_engine.evaluation.metrics import compute_recall_at_k
from s2s_engine.types import FloatArray

CLIENT_COUNT = 4
TEXT_QUERY_COUNT = 300
# Dataset labels for which a shopper would type a different word.
_QUERY_TERMS = {
    "solid": "plain",
    "stripe": "striped",
    "check": "checked",
    "print": "printed",
    "tank": "tank top",
    "none": "sleeveless",
    "short": "short-sleeved",
    "long": "long-sleeved",
}

type GarmentJson = dict[str, Any]  # the first garment of a response; empty if none was detected


@click.command(help=__doc__)
@click.argument("dataset_directory", metavar="PACK", type=click.Path(exists=True, path_type=Path))
@click.argument("url")
@click.argument("api_key", metavar="KEY")
def main(dataset_directory: Path, url: str, api_key: str) -> None:
    dataset = read_dataset(dataset_directory)
    pool = urllib3.PoolManager(headers={"Authorization": f"Bearer {api_key}"}, maxsize=CLIENT_COUNT)

    def send_search(**fields: Any) -> GarmentJson:
        response = pool.request("POST", f"{url}/api/v1/search", fields={"limit": "20", **fields})
        if response.status != 200:
            raise click.ClickException(f"HTTP {response.status}: {response.data.decode()}")
        return next(iter(response.json()["garments"]), {})

    def search_by_photo(query: LabelledPhoto) -> GarmentJson:
        return send_search(image=("photo", query.path.read_bytes()), region=query.region)

    results, latencies = _run_queries(search_by_photo, dataset.queries)
    _print_metrics("photos", _compute_quality(dataset, dataset.queries, results) | latencies)
    start_time = time.perf_counter()
    with ThreadPoolExecutor(CLIENT_COUNT) as executor:
        search_count = len(list(executor.map(search_by_photo, dataset.queries[:200])))
    throughput = search_count / (time.perf_counter() - start_time)
    _print_metrics(f"{CLIENT_COUNT} clients", {"searches_per_second": throughput})

    if labelled_products := [product for product in dataset.products if any(product.labels.values())]:
        predictions = zip(dataset.queries, map(_get_predicted_labels, results), strict=True)
        _print_metrics("attributes", compute_mean_class_accuracy(predictions))
        sample = random.Random(0).sample(labelled_products, min(TEXT_QUERY_COUNT, len(labelled_products)))
        queries = [replace(product, labels=_select_first_labels(product)) for product in sample]
        results, latencies = _run_queries(lambda query: send_search(words=_build_text_query(query)), queries)
        _print_metrics("text", _compute_quality(dataset, queries, results) | latencies)


def _run_queries(
    send_search: Callable[[LabelledPhoto], GarmentJson], queries: Sequence[LabelledPhoto]
) -> tuple[list[GarmentJson], dict[str, float]]:
    """Return the results and the latency percentiles."""
    results, latencies_ms = [], []
    for query in queries:
        start_time = time.perf_counter()
        results.append(send_search(query))
        latencies_ms.append(1000 * (time.perf_counter() - start_time))
    return results, {
        f"p{percentile}_ms": float(np.percentile(latencies_ms, percentile)) for percentile in (50, 95)
    }


def _compute_quality(
    dataset: EvaluationDataset, queries: list[LabelledPhoto], results: list[GarmentJson]
) -> dict[str, float]:
    columns = {product.id: column for column, product in enumerate(dataset.products)}
    scores: FloatArray = np.full((len(queries), len(columns)), -np.inf, np.float32)
    for row, garment in zip(scores, results, strict=True):
        for rank, match in enumerate(garment.get("matches", ())):
            row[columns[match["product"]["id"]]] = -rank

    is_match = np.array([[query.match_id == product_id for product_id in columns] for query in queries])
    metrics = {f"recall@{k}": compute_recall_at_k(scores, is_match)[k - 1] for k in (1, 10)}
    for region, precision in compute_precision_at_10(queries, dataset.products, scores).items():
        metrics[f"{region} precision@10"] = precision
    return {name: float(value) for name, value in metrics.items() if np.isfinite(value)}


def _get_predicted_labels(garment: GarmentJson) -> Labels:
    values = {name: prediction["value"] for name, prediction in garment.get("attributes", {}).items()}
    return convert_to_labels(garment.get("region", ""), values)


def _select_first_labels(product: LabelledPhoto) -> Labels:
    return {name: frozenset(sorted(labels)[:1]) for name, labels in product.labels.items()}


def _build_text_query(query: LabelledPhoto) -> str:
    labels = (label for name in ("colour", "pattern", "sleeve", "category") for label in query.labels[name])
    return " ".join(_QUERY_TERMS.get(label, label) for label in labels)


def _print_metrics(name: str, metrics: dict[str, float]) -> None:
    click.echo(json.dumps({"name": name} | {key: round(value, 3) for key, value in metrics.items()}))


if __name__ == "__main__":
    main()

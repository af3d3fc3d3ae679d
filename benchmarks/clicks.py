"""Measure exact-match recall against the number of simulated searches with clicks, with and without noise.

python -m benchmarks.clicks PACK AUXILIARY_PHOTOS CACHE [--similar-items PACK] [--plot FILE]

PACK is an evaluation dataset with a clicks.csv. Only the top 20 matches can be clicked. Products listed in
clicks.csv are excluded from the scored rankings, so demoting them does not raise recall. CACHE stores the
extracted features: clear it when the engine changes.
"""

import itertools
import json
from dataclasses import replace
from pathlib import Path
from statistics import mean

import click
import numpy as np
from matplotlib.figure import Figure

from benchmarks.support.in_memory_shop import RESULT_COUNT, InMemoryShop, PhotoQuery
from benchmarks.support.labels import compute_precision_at_10
from s2s_engine.evaluation.dataset import read_dataset
from s2s_engine.learning.pair_metric.model import PairMetric
from s2s_engine.learning.pair_metric.training import fit_pair_metric, validate_pair_metric
from s2s_engine.learning.pairs import Pair, select_validation_pairs
from s2s_engine.learning.transfer.model import Transfer
from s2s_engine.ranking.models import RankingModels

# Cumulative search counts. The metric is retrained after each one but the first.
SEARCH_COUNTS = (0, 100, 200, 400, 700, 1000)
RANDOM_CLICK_PROBABILITY = 0.3
# By rank. This position bias is twice as steep as the one that training assumes.
EXAMINATION_PROBABILITIES = 1 / np.arange(1, RESULT_COUNT + 1)

_EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)


def apply_transfer(queries: list[PhotoQuery], transfer: Transfer | None) -> list[PhotoQuery]:
    """Map the queries to the shop domain once, instead of in every search."""
    return [
        replace(query, features=transfer.map_to_shop_domain(query.region, query.features.to_float32()))
        if transfer and query.features
        else query
        for query in queries
    ]


def simulate_click(query: PhotoQuery, results: list[int], rng: np.random.Generator | None) -> int | None:
    """Return the zero-based rank of the clicked result. With `rng`, add random clicks and position bias."""
    probabilities = EXAMINATION_PROBABILITIES[: len(results)]
    if rng and results and rng.random() < RANDOM_CLICK_PROBABILITY:
        return int(rng.choice(len(results), p=probabilities / probabilities.sum()))
    if query.match_index not in results:
        return None
    rank = results.index(query.match_index)
    return rank if not rng or rng.random() < probabilities[rank] else None


def simulate_training(
    shop: InMemoryShop, queries: list[PhotoQuery], rng: np.random.Generator | None
) -> list[PairMetric | None]:
    """Return the live metric after each batch of searches. That metric ranks the next batch."""
    pairs: list[Pair] = []  # newest first
    history: list[PairMetric | None] = []
    live_metric = None
    for start, stop in itertools.pairwise(SEARCH_COUNTS):
        for query in queries[start:stop]:
            results = shop.search_products(query, build_ranking_models(live_metric))
            if (rank := simulate_click(query, results, rng)) is not None and query.features:
                index = results[rank]
                pairs.insert(0, Pair(query.region, query.features, shop.get_features(index), index, rank + 1))
        metric = fit_pair_metric(pairs, RankingModels())
        if metric.regions:
            validation_pairs = select_validation_pairs(pairs)
            result = validate_pair_metric(
                metric, live_metric, RankingModels(), validation_pairs, shop.get_negatives
            )
            if result.is_accepted:
                live_metric = metric
        history.append(live_metric)
    return history


def build_ranking_models(metric: PairMetric | None) -> RankingModels:
    return RankingModels(metrics=(metric,) if metric else ())


def measure_similar_item_precision(
    dataset_directory: Path, shop: InMemoryShop, queries: list[PhotoQuery], models: RankingModels
) -> dict[str, float]:
    dataset = read_dataset(dataset_directory)
    products = sorted(dataset.products, key=lambda product: shop.product_ids.index(product.id))
    scores = np.full((len(dataset.queries), len(products)), -np.inf, np.float32)
    for row, query in zip(scores, queries, strict=True):
        results = shop.search_products(query, models)
        row[results] = -np.arange(len(results))
    precisions = compute_precision_at_10(dataset.queries, products, scores)
    return {region: round(precision, 3) for region, precision in precisions.items()}


def plot_recall_curves(curves: dict[str, list[float]], path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, values in curves.items():
        axes.plot(SEARCH_COUNTS, values, marker="o", label=name)
    initial_recall = next(iter(curves.values()))[0]
    axes.axhline(
        initial_recall + (1 - initial_recall) / 5, color="grey", linestyle=":", label="20% fewer errors"
    )
    axes.set(xlabel="simulated searches", ylabel="recall@1")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=100)


@click.command(help=__doc__)
@click.argument("dataset_directory", metavar="PACK", type=_EXISTING_DIRECTORY)
@click.argument("auxiliary_directory", metavar="AUXILIARY_PHOTOS", type=_EXISTING_DIRECTORY)
@click.argument("cache_directory", metavar="CACHE", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--similar-items",
    "similar_item_directory",
    type=_EXISTING_DIRECTORY,
    help="A labelled dataset on which to measure the precision of the final metric.",
)
@click.option("--plot", "plot_path", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--seed", default=0, show_default=True, help="Random seed of the click noise.")
def main(
    dataset_directory: Path,
    auxiliary_directory: Path,
    cache_directory: Path,
    similar_item_directory: Path | None,
    plot_path: Path | None,
    seed: int,
) -> None:
    shop = InMemoryShop(dataset_directory, cache_directory)
    transfer = shop.train_transfer(auxiliary_directory)
    test_queries = apply_transfer(shop.load_queries("queries"), transfer)
    training_queries = apply_transfer(shop.load_queries("clicks"), transfer)
    training_products = {query.match_index for query in training_queries}

    def measure_recall_at_1(metric: PairMetric | None) -> float:
        hits = []
        for query in test_queries:
            results = shop.search_products(query, build_ranking_models(metric))
            top_result = next((index for index in results if index not in training_products), None)
            hits.append(top_result == query.match_index)
        return mean(hits)

    noise_free_history = simulate_training(shop, training_queries, None)
    noisy_history = simulate_training(shop, training_queries, np.random.default_rng(seed))
    histories = {
        "clicks on the exact match": noise_free_history,
        "30% random, with position bias": noisy_history,
    }
    initial_recall = measure_recall_at_1(None)
    curves = {
        name: [initial_recall, *map(measure_recall_at_1, history)] for name, history in histories.items()
    }
    click.echo(json.dumps({"searches": SEARCH_COUNTS, **curves}))
    if plot_path:
        plot_recall_curves(curves, plot_path)
    if similar_item_directory:
        shop = InMemoryShop(similar_item_directory, cache_directory)
        queries = apply_transfer(shop.load_queries("queries"), shop.train_transfer(auxiliary_directory))
        precisions = {
            name: measure_similar_item_precision(
                similar_item_directory, shop, queries, build_ranking_models(metric)
            )
            for name, metric in (("before", None), ("after", noise_free_history[-1]))
        }
        click.echo(json.dumps({"precision@10": precisions}))


if __name__ == "__main__":
    main()

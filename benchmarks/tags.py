"""Use the labels of half a dataset's catalogue as merchant tags, and measure the gain on the other half.

    python -m benchmarks.tags PACK CACHE

Each of several random halves is tagged in turn, in the form "colour: blue". The untagged half and the street
queries are scored against their labels. CACHE stores the extracted features between runs.
"""

import json
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import click
import numpy as np

from benchmarks.support.in_memory_shop import InMemoryShop
from benchmarks.support.labels import (
    ENGINE_ATTRIBUTE_NAMES,
    compute_mean_class_accuracy,
    compute_precision_at_10,
    get_dataset_labels,
    predict_labels,
)
from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.evaluation.dataset import EvaluationDataset, LabelledPhoto, read_dataset
from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.learning.tagger.constraints import apply_attribute_constraints, parse_constraints
from s2s_engine.learning.tagger.dataset import LabelledGarment
from s2s_engine.learning.tagger.pseudo_classes import train_pseudo_class_metric
from s2s_engine.learning.tagger.training import train_tagger
from s2s_engine.ranking.models import RankingModels
from s2s_engine.ranking.query import SHORTLIST_SIZE
from s2s_engine.types import REGIONS, Features, Region


class Sample(NamedTuple):
    """A labelled photo, with the region and features of the garment detected in it."""

    photo: LabelledPhoto
    region: Region
    features: Features


@click.command(help=__doc__)
@click.argument(
    "dataset_directory", metavar="PACK", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.argument("cache_directory", metavar="CACHE", type=click.Path(file_okay=False, path_type=Path))
@click.option("--splits", "split_count", default=4, show_default=True, type=click.IntRange(1, 64))
def main(dataset_directory: Path, cache_directory: Path, split_count: int) -> None:
    dataset, shop = read_dataset(dataset_directory), InMemoryShop(dataset_directory, cache_directory)
    photos_by_id = {photo.id: photo for photo in dataset.products}
    products = {
        index: Sample(photos_by_id[product_id], garment.region, _round_to_stored_precision(garment.features))
        for index, (product_id, garment) in enumerate(zip(shop.product_ids, shop.garments, strict=True))
        if garment
    }
    queries = [
        Sample(photo, photo.region, query.features)
        for photo, query in zip(dataset.queries, shop.load_queries("queries"), strict=True)
        if query.features
    ]
    predictions: dict[str, list[Sample]] = defaultdict(list)
    precisions = defaultdict(list, {"no tags": [_measure_precision(dataset, shop, RankingModels())]})
    for split in range(split_count):
        garments = {
            index: _build_labelled_garment(sample, _is_tagged(split, sample.photo.id))
            for index, sample in products.items()
        }
        models = _train_models(
            {
                region: [garment for index, garment in garments.items() if products[index].region == region]
                for region in REGIONS
            }
        )
        untagged = [sample for sample in products.values() if not _is_tagged(split, sample.photo.id)]
        for name, variant in ("zero-shot", RankingModels()), ("tagger", models):
            predictions[f"untagged half, {name}"] += _predict_attributes(
                variant, untagged, is_shop_photo=True
            )
            predictions[f"street queries, {name}"] += _predict_attributes(
                variant, queries, is_shop_photo=False
            )
        shop.replace_features(
            {
                index: _constrain_features(products[index].region, garment)
                for index, garment in garments.items()
            }
        )
        ablations = {
            "tags only": RankingModels(),
            "+ tagger": replace(models, metrics=()),
            "+ pseudo-classes": models,
        }
        for name, variant in ablations.items():
            precisions[name].append(_measure_precision(dataset, shop, variant))

    metrics = {name: _compute_attribute_metrics(samples) for name, samples in sorted(predictions.items())}
    for name, values in metrics.items():
        _print_metrics(name, values)
    before, after = metrics["untagged half, zero-shot"], metrics["untagged half, tagger"]
    reductions = {name: 1 - after[name] / before[name] for name in before if "error rate" in name}
    _print_metrics("relative error reduction", reductions)
    for name, runs in precisions.items():
        _print_metrics(f"P@10, {name}", {region: mean(run[region] for run in runs) for region in REGIONS})
    _print_metrics(
        "added search latency, cold cache", {"ms": _measure_latency_ms(models, list(products.values()))}
    )


def _is_tagged(split: int, product_id: str) -> bool:
    """Splits 0 and 1 are complements of each other, as are splits 2 and 3, and so on."""
    return (zlib.crc32(product_id.encode()) >> split // 2) % 2 == split % 2


def _round_to_stored_precision(features: Features) -> Features:
    feature_vector, attributes, parts = (
        array.astype(np.float16).astype(np.float32)
        for array in (features.feature_vector, features.attributes, features.parts)
    )
    return Features(feature_vector, attributes, parts, features.descriptors)


def _build_labelled_garment(sample: Sample, is_tagged: bool) -> LabelledGarment:
    labels = sample.photo.labels if is_tagged else {}
    tags = frozenset(f"{name}: {label}" for name, values in labels.items() for label in values)
    return LabelledGarment(sample.features, sample.photo.id, parse_constraints(tags), tags)


def _constrain_features(region: Region, garment: LabelledGarment) -> Features:
    columns, feature_vector = FEATURE_SLICES["attributes"], garment.features.feature_vector.copy()
    feature_vector[columns] = apply_attribute_constraints(
        region, garment.features.attributes, garment.constraints
    )
    return replace(garment.features, feature_vector=feature_vector, attributes=feature_vector[columns])


def _train_models(catalogue: dict[Region, list[LabelledGarment]]) -> RankingModels:
    """Return only the models that pass validation, as in production."""
    tagger = train_tagger(catalogue, None, lambda progress: None)
    metric = train_pseudo_class_metric(catalogue, None)
    return RankingModels(
        tagger=tagger.model if tagger.is_accepted else None,
        metrics=(metric.model,) if metric.is_accepted else (),
    )


def _predict_attributes(
    models: RankingModels, samples: Sequence[Sample], is_shop_photo: bool
) -> Iterator[Sample]:
    """Yield the samples with the attribute probabilities that `models` predicts."""
    for region in REGIONS:
        region_samples = [sample for sample in samples if sample.region == region]
        tagged = models.apply_tagger(region, [sample.features for sample in region_samples], is_shop_photo)
        for sample, features in zip(region_samples, tagged, strict=True):
            yield sample._replace(features=features)


def _grade_predictions(samples: Sequence[Sample]) -> Iterator[tuple[bool, bool, float]]:
    """For each labelled attribute, yield (is_correct, is_confident, probability of the predicted label)."""
    for photo, region, features in samples:
        for dataset_name, engine_name in ENGINE_ATTRIBUTE_NAMES.items():
            if true_labels := photo.labels[dataset_name]:
                attribute = ATTRIBUTES[engine_name.format(region)]
                prediction = attribute.predict_value(features.attributes)
                predicted_labels = get_dataset_labels(prediction.value)
                has_same_label = [get_dataset_labels(value) == predicted_labels for value in attribute.values]
                yield (
                    bool(predicted_labels & true_labels),
                    prediction.confidence >= attribute.min_confidence,
                    float(features.attributes[attribute.columns] @ has_same_label),
                )


def _compute_attribute_metrics(samples: Sequence[Sample]) -> dict[str, float]:
    is_correct, is_confident, probability = np.array(list(_grade_predictions(samples))).T
    accuracies = compute_mean_class_accuracy(
        (photo, predict_labels(region, features.attributes)) for photo, region, features in samples
    )
    bins = np.minimum(probability * 10, 9).astype(int)
    return {
        "error rate, with abstentions as errors": 1 - (is_correct * is_confident).mean(),
        "top-1 error rate": 1 - is_correct.mean(),
        "mean class error rate": 1 - mean(accuracies.values()),
        "calibration error": np.abs(np.bincount(bins, is_correct - probability)).sum() / len(is_correct),
        **accuracies,
    }


def _measure_precision(
    dataset: EvaluationDataset, shop: InMemoryShop, models: RankingModels
) -> dict[str, float]:
    columns_by_id = {photo.id: column for column, photo in enumerate(dataset.products)}
    scores = np.full((len(dataset.queries), len(dataset.products)), -np.inf, np.float32)
    for row, query in enumerate(shop.load_queries("queries")):
        columns = [columns_by_id[shop.product_ids[index]] for index in shop.search_products(query, models)]
        scores[row, columns] = -np.arange(len(columns))
    return compute_precision_at_10(dataset.queries, dataset.products, scores)


def _measure_latency_ms(models: RankingModels, products: Sequence[Sample]) -> float:
    tops, durations = [sample.features for sample in products if sample.region == "upper"], []
    for query in tops[:100]:
        start_time = time.perf_counter()
        for metric in models.metrics:
            metric.transform_features("upper", [query], is_shop_photo=False)
        models.apply_tagger("upper", [query], is_shop_photo=False)
        models.transform_products("upper", tops[:SHORTLIST_SIZE])
        durations.append(time.perf_counter() - start_time)
    return 1000 * median(durations)


def _print_metrics(title: str, metrics: dict[str, float]) -> None:
    click.echo(f"{title}: {json.dumps({name: round(float(value), 3) for name, value in metrics.items()})}")


if __name__ == "__main__":
    main()

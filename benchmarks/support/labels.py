"""Maps the engine's attribute values to an evaluation dataset's labels. Used only for scoring."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import mean

import numpy as np

from s2s_engine.attributes import name_attributes
from s2s_engine.evaluation.dataset import GRADED_ATTRIBUTES, LabelledPhoto
from s2s_engine.evaluation.metrics import compute_label_agreement, compute_precision_at_k
from s2s_engine.types import REGIONS, FloatArray, Region

type Labels = dict[str, frozenset[str]]  # by the dataset's attribute name

# Dataset attribute -> engine attribute. "{}" is replaced by the region.
ENGINE_ATTRIBUTE_NAMES = {
    "category": "{}_kind",
    "colour": "colour",
    "pattern": "pattern",
    "sleeve": "sleeve_length",
}
# Values whose dataset label differs. Datasets have fewer colours: one between two labels matches either.
_LABELS_BY_VALUE = {
    "tank top": "tank",
    "blouse": "shirt",
    "blazer": "suit",
    **dict.fromkeys(["cardigan", "sweatshirt"], "sweater"),
    **dict.fromkeys(["jacket", "coat"], "outerwear"),
    **dict.fromkeys(["joggers", "leggings"], "trousers"),
    "navy": "blue",
    "beige": "brown|white",
    "pink": "purple|red",
    "orange": "red|yellow",
    "plain": "solid",
    "striped": "stripe",
    "checked": "check",
    **dict.fromkeys(["floral", "dotted", "animal print", "graphic", "patterned"], "print"),
    "sleeveless": "none",
}


def get_dataset_labels(value: str) -> frozenset[str]:
    return frozenset(_LABELS_BY_VALUE.get(value, value).split("|"))


def convert_to_labels(region: str, attribute_values: Mapping[str, str]) -> Labels:
    """Return the dataset labels for the engine's `attribute_values`. Missing attributes are omitted."""
    return {
        dataset_name: get_dataset_labels(value)
        for dataset_name, engine_name in ENGINE_ATTRIBUTE_NAMES.items()
        if (value := attribute_values.get(engine_name.format(region)))
    }


def predict_labels(region: Region, probabilities: FloatArray) -> Labels:
    predictions = name_attributes(probabilities)
    return convert_to_labels(region, {name: prediction.value for name, prediction in predictions.items()})


def compute_mean_class_accuracy(predictions: Iterable[tuple[LabelledPhoto, Labels]]) -> dict[str, float]:
    """An abstention counts as an error. A photo with several true labels counts towards each class."""
    hits: dict[str, dict[str, list[bool]]] = {name: defaultdict(list) for name in GRADED_ATTRIBUTES}
    for photo, predicted_labels in predictions:
        for name, true_labels in photo.labels.items():
            for label in true_labels:
                hits[name][label].append(bool(true_labels & predicted_labels.get(name, frozenset())))
    return {name: mean(map(mean, by_class.values())) for name, by_class in hits.items() if by_class}


def compute_precision_at_10(
    queries: list[LabelledPhoto], products: list[LabelledPhoto], scores: FloatArray
) -> dict[str, float]:
    """Return the graded precision@10 of each region. `scores` has the shape (queries, products)."""
    relevance = np.sum(list(compute_label_agreement(queries, products).values()), axis=0)
    precisions: dict[str, float] = {}
    for region in REGIONS:
        mask = [query.region == region for query in queries]
        precisions[region] = float(compute_precision_at_k(scores[mask], relevance[mask])[9])
    return precisions

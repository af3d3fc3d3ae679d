"""The tagger, a stacked ensemble of attribute predictors: inference and serialisation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.learning.tagger.constraints import sum_by_attribute
from s2s_engine.learning.tagger.knn import KnnClassifier
from s2s_engine.types import REGIONS, Features, FloatArray, Region

TAGGER_FORMAT = 1
# The tagger is trained on product photos. For street photos, it is averaged with the zero-shot logits.
STREET_PHOTO_WEIGHT = 0.5

# The scale of each descriptor in the input vector.
EMBEDDING_SCALE = 1.2
COLOUR_HISTOGRAM_SCALE = 0.55
ZERO_SHOT_SCALE = 0.3

_LOG_EPSILON = 1e-4
_LOGIT_SCALE = 4.0  # the log odds of a unanimous vote or a ridge score of 1, at a stacking weight of 1

# Field name -> array key in the serialised model. The keys are part of TAGGER_FORMAT.
_REGION_ARRAY_KEYS = {
    "input_mean": "centre",
    "classifier": "classifier",
    "weights": "weights",
    "biases": "biases",
    "is_trained": "is_taught",
}
_KNN_ARRAY_KEYS = {"projection": "axes", "points": "places", "groups": "groups", "labels": "labels"}
_HOLDOUT_MODEL_KEY = "understudy"


def stack_probabilities(garments: Sequence[Features]) -> FloatArray:
    return np.stack([garment.attributes for garment in garments], dtype=np.float32)


def build_inputs(garments: Sequence[Features]) -> FloatArray:
    """Return (n, input dim). It includes the zero-shot probabilities, because attributes are correlated."""
    feature_vectors = np.stack([garment.feature_vector for garment in garments], dtype=np.float32)
    return np.hstack(
        [
            EMBEDDING_SCALE * feature_vectors[:, FEATURE_SLICES["backbone"]],
            COLOUR_HISTOGRAM_SCALE * feature_vectors[:, FEATURE_SLICES["colours"]],
            ZERO_SHOT_SCALE * np.sqrt(stack_probabilities(garments)),
        ]
    )


def stack_base_logits(zero_shot: FloatArray, knn_votes: FloatArray, ridge_scores: FloatArray) -> FloatArray:
    """Return (4, n, attribute values): zero-shot, plain k-NN, group-deduplicated k-NN and ridge."""
    return np.stack(
        [np.log(zero_shot + _LOG_EPSILON), *(_LOGIT_SCALE * knn_votes), _LOGIT_SCALE * ridge_scores]
    )


@dataclass(frozen=True)
class RegionTagger:
    input_mean: FloatArray  # (input dim,)
    classifier: FloatArray  # (input dim, attribute values): ridge coefficients
    weights: FloatArray  # (4, attribute values): stacking weights of the base predictors
    biases: FloatArray  # (attribute values,)
    # A value that the merchant's tags never use keeps its zero-shot probability.
    is_trained: NDArray[np.bool_]
    knn: KnnClassifier

    def predict_attributes(self, garments: Sequence[Features], is_shop_photo: bool) -> FloatArray:
        priors = stack_probabilities(garments)
        inputs = build_inputs(garments) - self.input_mean
        base_logits = stack_base_logits(priors, self.knn.compute_votes(inputs), inputs @ self.classifier)
        logits = (self.weights[:, None] * base_logits).sum(axis=0) + self.biases
        if not is_shop_photo:
            logits = STREET_PHOTO_WEIGHT * logits + (1 - STREET_PHOTO_WEIGHT) * base_logits[0]
        # A value that the product's own constraints exclude has a zero prior, and stays excluded.
        odds = np.exp(logits.clip(-40, 40)) * (self.is_trained & (priors > 0))
        posteriors = odds / (sum_by_attribute(odds) + 1e-30)
        return np.where(self.is_trained, posteriors * sum_by_attribute(priors * self.is_trained), priors)


@dataclass(frozen=True)
class Tagger:
    regions: dict[Region, RegionTagger]
    # The same tagger trained without the holdout products. It is the baseline for the next version.
    holdout_model: Tagger | None = None

    def predict_attributes(
        self, region: Region, garments: Sequence[Features], is_shop_photo: bool
    ) -> FloatArray:
        if region in self.regions:
            return self.regions[region].predict_attributes(garments, is_shop_photo)
        return stack_probabilities(garments)

    def to_bytes(self) -> bytes:
        arrays = {
            f"{region}.{key}": np.ascontiguousarray(getattr(component, field))
            for region, tagger in self.regions.items()
            for component, array_keys in ((tagger, _REGION_ARRAY_KEYS), (tagger.knn, _KNN_ARRAY_KEYS))
            for field, key in array_keys.items()
        }
        if self.holdout_model:
            arrays[_HOLDOUT_MODEL_KEY] = np.frombuffer(self.holdout_model.to_bytes(), np.uint8)
        return save(arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load(bytes(data))

        def read_fields(region: Region, array_keys: dict[str, str]) -> dict[str, NDArray[Any]]:
            return {field: arrays[f"{region}.{key}"] for field, key in array_keys.items()}

        regions = {
            region: RegionTagger(
                **read_fields(region, _REGION_ARRAY_KEYS),
                knn=KnnClassifier(**read_fields(region, _KNN_ARRAY_KEYS)),
            )
            for region in REGIONS
            if f"{region}.{_REGION_ARRAY_KEYS['classifier']}" in arrays
        }
        if _HOLDOUT_MODEL_KEY in arrays:
            return cls(regions, cls.from_bytes(arrays[_HOLDOUT_MODEL_KEY].tobytes()))
        return cls(regions)

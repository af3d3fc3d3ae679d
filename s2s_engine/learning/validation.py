"""Holdout splits and validation results, shared by all learned models.

A sample's split depends only on a stable key of that sample, so it is the same in every training run. A new
model can therefore be compared with the live model on data that neither was fitted to. Do not change a key,
hash or modulus: stored models would then be validated on their own training data.
"""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from s2s_engine.types import Features, IdArray

HOLDOUT_MODULUS = 5
SHOPPER_HOLDOUT_MODULUS = 10


class InsufficientDataError(ValueError):
    """There is too little training data. The message is shown to the shop's administrator."""


@dataclass(frozen=True)
class ValidationResult[Model]:
    """A newly trained model and its holdout score, compared with a baseline."""

    model: Model
    score: float
    baseline_score: float
    is_accepted: bool
    validation_set: str = "holdout photos"  # a description for administrators
    baseline_name: str = ""  # empty if the baseline is the live model, or no model if none is live


def is_holdout_product(product_id: int) -> bool:
    """Split street-shop pairs (pair metric and transfer) by the product's database id."""
    return product_id % HOLDOUT_MODULUS == 0


def is_holdout_external_id(external_id: str) -> bool:
    """Split labelled garments (tagger and pseudo-classes) by the merchant's product id."""
    return _is_holdout_key(external_id.encode())


def is_holdout_photo(features: Features) -> bool:
    """Split auxiliary photos (transfer) by their feature vector, at its stored precision."""
    return _is_holdout_key(features.feature_vector.astype(np.float16).tobytes())


def get_holdout_shopper_mask(shopper_ids: IdArray) -> NDArray[np.bool_]:
    """Split interactions (recommender) by shopper."""
    return shopper_ids % SHOPPER_HOLDOUT_MODULUS == 0


def _is_holdout_key(key: bytes) -> bool:
    return zlib.crc32(key) % HOLDOUT_MODULUS == 0

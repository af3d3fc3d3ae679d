"""Merge the features of several photos of one garment."""

from collections.abc import Sequence

import numpy as np

from s2s_engine.arrays import l2_normalize
from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.types import Descriptors, Features


def merge_views(views: Sequence[Features]) -> Features:
    """Average `views` and restore the norms of a single view. Each part is averaged where it is visible."""
    feature_vector = np.asarray(np.mean([view.feature_vector for view in views], axis=0, dtype=np.float32))
    for descriptor in "colours", "backbone":
        columns = FEATURE_SLICES[descriptor]
        feature_vector[columns] = l2_normalize(feature_vector[columns])
    attributes = feature_vector[FEATURE_SLICES["attributes"]].copy()
    parts = np.stack([view.parts for view in views], dtype=np.float32)
    part_norms = np.linalg.norm(parts, axis=2, keepdims=True).max(axis=0)
    return Features(
        feature_vector, attributes, l2_normalize(parts.sum(axis=0)) * part_norms, _merge_descriptors(views)
    )


def _merge_descriptors(views: Sequence[Features]) -> Descriptors | None:
    """Average the pooled descriptors, and keep the local descriptors of all views."""
    descriptors = [view.descriptors for view in views if view.descriptors]
    if not descriptors:
        return None
    return Descriptors(
        pooled=np.mean([view.pooled for view in descriptors], axis=0, dtype=np.float32),
        local=np.concatenate([view.local for view in descriptors]),
        positions=np.concatenate([view.positions for view in descriptors]),
        weights=np.concatenate([view.weights for view in descriptors]),
        close_up=max(view.close_up for view in descriptors),
    )

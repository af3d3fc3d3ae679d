"""Describe a garment with both the engine's features and the paper's hand-crafted features."""

from dataclasses import dataclass

import cv2
import numpy as np

from s2s_engine.arrays import l2_normalize
from s2s_engine.description.block_features import (
    BLOCK_FEATURE_SIZE,
    BLOCK_FEATURE_SLICES,
    PART_PATCH_SIZE,
    compute_block_features,
)
from s2s_engine.description.part_features import extract_part_patches
from s2s_engine.types import Features, FloatArray, Garment, ImageArray, Region

# The standard skin thresholds in YCrCb.
_SKIN_RANGE = np.array([0, 133, 77]), np.array([255, 173, 127])
_UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
# A garment's box and its four quadrants, whose blocks form the spatial pyramid's 2 × 2 and 4 × 4 levels.
_PYRAMID_CORNERS = np.stack([_UNIT_SQUARE, *((_UNIT_SQUARE + corner) / 2 for corner in _UNIT_SQUARE)])


@dataclass(frozen=True)
class Sample:
    """The paper's features use no garment mask, so they depend on the engine only for their locations."""

    region: Region
    features: Features
    paper_part_features: FloatArray  # (parts, blocks, BLOCK_FEATURE_SIZE)
    paper_global_features: FloatArray  # (1 + 4 + 16, BLOCK_FEATURE_SIZE)


def extract_sample(photo: ImageArray, garment: Garment) -> Sample:
    size = np.array(photo.shape[1::-1], np.float32)
    top_left, bottom_right = np.reshape(np.array(garment.box, np.float32), (2, 2)) * size
    pyramid = _extract_paper_features(photo, top_left + _PYRAMID_CORNERS * (bottom_right - top_left))
    global_features = np.concatenate(
        [pyramid[0].mean(axis=0, keepdims=True), pyramid.reshape(-1, BLOCK_FEATURE_SIZE)]
    )
    part_features = _extract_paper_features(photo, garment.part_corners * size)
    return Sample(garment.region, garment.features, part_features, global_features)


def normalize_feature_types(blocks: FloatArray) -> FloatArray:
    """L2-normalise each feature type of each photo, as in the paper. `blocks` is (n, ..., block dim)."""
    features = [blocks[..., columns] for columns in BLOCK_FEATURE_SLICES.values()]
    return np.concatenate(
        [l2_normalize(feature.reshape(len(feature), -1)).reshape(feature.shape) for feature in features],
        axis=-1,
    )


def _extract_paper_features(photo: ImageArray, corners: FloatArray) -> FloatArray:
    patches = extract_part_patches(photo, corners)
    ycrcb = cv2.cvtColor(patches.reshape(-1, PART_PATCH_SIZE, 3), cv2.COLOR_RGB2YCrCb)
    skin_mask = (cv2.inRange(ycrcb, *_SKIN_RANGE) > 0).astype(np.float32).reshape(patches.shape[:3])
    return compute_block_features(patches, np.ones_like(skin_mask), skin_mask)

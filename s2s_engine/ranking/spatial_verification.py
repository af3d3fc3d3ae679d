"""Verifies matches of local descriptors geometrically, and maps coordinates from one photo to another."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from s2s_engine.types import Box, Descriptors, FloatArray

MIN_INLIER_COUNT = 12
# The maximum reprojection error, as a fraction of the target garment's size: about one patch.
INLIER_THRESHOLD = 0.1
MAX_RANSAC_ITERATIONS = 200
# The maximum ratio between the transform's singular values, with both garments scaled to unit size.
MAX_ANISOTROPY = 2.0


@dataclass(frozen=True)
class Alignment:
    """An affine transform between the normalised coordinates of two photos. It may include a mirror."""

    matrix: FloatArray  # (2, 3)
    inlier_count: int

    def transform_points(self, points: FloatArray) -> FloatArray:
        return points @ self.matrix[:, :2].T + self.matrix[:, 2]

    def transform_box(self, box: Box) -> Box:
        """Return the box around the transformed corners of `box`, clipped to the photo."""
        corners = np.array(list(product(box[::2], box[1::2])), np.float32)
        points = self.transform_points(corners).clip(0, 1)
        left, top, right, bottom = np.concatenate([points.min(axis=0), points.max(axis=0)]).tolist()
        return left, top, right, bottom


def has_reliable_pose(descriptors: Descriptors) -> bool:
    """Return whether a pose was detected, other than in a close-up, where most joints are out of frame."""
    return descriptors.close_up < 1


def align_descriptors(
    source: Descriptors, target: Descriptors, min_inlier_count: int = MIN_INLIER_COUNT
) -> Alignment | None:
    """Return the transform that most mutual nearest neighbours vote for, or None if too few agree."""
    import cv2  # A lazy import, as in s2s_engine.arrays.

    similarities = source.local.astype(np.float32) @ target.local.astype(np.float32).T
    nearest_rows = similarities.argmax(axis=1)
    is_mutual = similarities.argmax(axis=0)[nearest_rows] == np.arange(len(nearest_rows))
    source_size, target_size = np.ptp(source.positions, axis=0), np.ptp(target.positions, axis=0)
    if is_mutual.sum() < min_inlier_count or not (source_size.all() and target_size.all()):
        return None
    matrix, is_inlier = cv2.estimateAffine2D(
        source.positions[is_mutual] / source_size,
        target.positions[nearest_rows[is_mutual]] / target_size,
        ransacReprojThreshold=INLIER_THRESHOLD,
        maxIters=MAX_RANSAC_ITERATIONS,
    )
    if matrix is None or is_inlier.sum() < min_inlier_count or np.linalg.cond(matrix[:, :2]) > MAX_ANISOTROPY:
        return None
    matrix = target_size[:, None] * matrix / (*source_size, 1)
    return Alignment(matrix.astype(np.float32), int(is_inlier.sum()))

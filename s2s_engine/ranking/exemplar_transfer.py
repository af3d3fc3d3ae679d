"""Locates the face in a photo without a pose by transferring the landmarks of similar photos that have one.

Only a position is derived, and only for blurring. Nothing about a face is stored or inferred.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from s2s_engine.parsing.parts import CHEST_POSITION, PART_GROUPS
from s2s_engine.ranking.spatial_verification import align_descriptors
from s2s_engine.types import Descriptors, FloatArray, Garment

# An exemplar shows another garment, so fewer descriptors match than between two photos of one item.
MIN_INLIER_COUNT = 8
MAX_VOTE_COUNT = 5
# In torso lengths: the distance of a face's centre above the shoulders, and its size with a safety margin.
FACE_OFFSET = 0.39
FACE_SIZE = 0.4


class Exemplar(NamedTuple):
    """An upper garment with a detected pose."""

    descriptors: Descriptors
    part_corners: FloatArray  # (parts, 4, 2)


def estimate_face(garment: Garment, exemplars: Sequence[Exemplar], photo_size: FloatArray) -> FloatArray:
    """Return the centre x, centre y and size, in pixels, of the face above an upper garment.

    The best aligned exemplars vote. If none is verified, the garment's own landmarks are used.
    """
    target = garment.features.descriptors
    alignments = [
        (alignment, exemplar)
        for exemplar in exemplars
        if target and (alignment := align_descriptors(exemplar.descriptors, target, MIN_INLIER_COUNT))
    ]
    alignments.sort(key=lambda pair: -pair[0].inlier_count)
    landmarks = [alignment.transform_points(exemplar.part_corners) for alignment, exemplar in alignments]
    votes = [
        _locate_face(part_corners * photo_size)
        for part_corners in landmarks[:MAX_VOTE_COUNT] or [garment.part_corners]
    ]
    return np.asarray(np.median(votes, axis=0), np.float32)


def _locate_face(part_corners: FloatArray) -> FloatArray:
    neck, chest = (
        part_corners[list(PART_GROUPS["upper"][group])].mean(axis=(0, 1)) for group in ("shoulders", "chest")
    )
    spine = (chest - neck) / CHEST_POSITION
    return np.array([*(neck - FACE_OFFSET * spine), FACE_SIZE * np.linalg.norm(spine)], np.float32)

"""The body joints from which parts are located."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from s2s_engine.types import FloatArray


@dataclass(frozen=True)
class Skeleton:
    """Each field is (2, 2): x and y in pixels of the joint on the viewer's left, then of that on the right.

    The viewer's sides are used so that back views and mirror selfies align with flat lays.
    """

    shoulders: FloatArray
    elbows: FloatArray
    wrists: FloatArray
    hips: FloatArray
    knees: FloatArray
    ankles: FloatArray

    @cached_property
    def spine(self) -> FloatArray:
        """The vector from the midpoint of the shoulders to the midpoint of the hips."""
        return np.asarray(self.hips.mean(axis=0) - self.shoulders.mean(axis=0))

    @cached_property
    def torso_length(self) -> float:
        return max(float(np.linalg.norm(self.spine)), 1.0)

    def project_horizontally(self, points: FloatArray) -> FloatArray:
        """Return the distance of `points` (..., 2) to the viewer's right of the spine, in torso lengths."""
        right = self.spine[::-1] * (1, -1)
        return np.asarray((points - self.shoulders.mean(axis=0)) @ right / self.torso_length**2, np.float32)

    def project_vertically(self, points: FloatArray) -> FloatArray:
        """Return the position of `points` (..., 2) along the spine: 0 at the shoulders and 1 at the hips."""
        return np.asarray(
            (points - self.shoulders.mean(axis=0)) @ self.spine / self.torso_length**2, np.float32
        )

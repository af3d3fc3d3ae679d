"""Estimates a skeleton from a garment's silhouette when no pose was detected."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from s2s_engine.people.framing import Frame
from s2s_engine.people.skeleton import Skeleton
from s2s_engine.types import FloatArray, Region

# Body proportions, in torso lengths.
SHOULDER_WIDTH = 0.62
HIP_WIDTH = 0.38
UPPER_ARM_LENGTH = 0.55
FOREARM_LENGTH = 0.5
LEG_LENGTH = 1.6


@dataclass(frozen=True)
class _Contour:
    """The horizontal extent of each row of a mask, from top to bottom, in photo pixels."""

    y: FloatArray
    left: FloatArray
    right: FloatArray

    @classmethod
    def from_mask(cls, mask: FloatArray, frame: Frame) -> Self:
        binary = mask >= 0.5 * mask.max()
        widths = binary.sum(axis=1)
        rows = np.flatnonzero(widths >= 0.08 * widths.max())
        starts, stops = binary[rows].argmax(axis=1), binary.shape[1] - binary[rows, ::-1].argmax(axis=1)
        left, right = (frame.map_to_photo(np.stack([x, rows + 0.5], axis=1)) for x in (starts, stops))
        return cls(left[:, 1], left[:, 0], right[:, 0])

    def get_width(self, y: float) -> float:
        return float(np.interp(y, self.y, self.right - self.left))

    def get_inset_points(self, y: float, inset: float) -> FloatArray:
        """Return the two points (2, 2) at `y` that are `inset` inside the left and right edges."""
        left, right = (np.interp(y, self.y, edge) for edge in (self.left, self.right))
        inset = min(inset, (right - left) / 4)
        return np.array([[left + inset, y], [right - inset, y]], np.float32)


def estimate_skeleton(region: Region, mask: FloatArray, frame: Frame) -> Skeleton:
    """Return the skeleton of an upright body that would fit the garment in `mask`."""
    contour = _Contour.from_mask(mask, frame)
    top, bottom = float(contour.y[0]), float(contour.y[-1])
    length, max_width = bottom - top + 1, float((contour.right - contour.left).max())
    if region == "upper":
        # The width is measured above the armpits, where spread sleeves affect it least.
        torso = max(1.12 * contour.get_width(top + 0.24 * min(length, 1.3 * max_width)), 0.3 * length)
        torso = min(torso, 1.15 * length)
        shoulder_y = top + 0.15 * torso
    else:
        hip_width = contour.get_width(top + min(0.25 * max_width, length / 2))
        torso = max(1.35 * hip_width, length / (LEG_LENGTH + 0.45))
        # Trousers with spread legs are wide, but still reach the ankles.
        torso = min(torso, length / (LEG_LENGTH + 0.15)) if length > 1.6 * max_width else torso
        shoulder_y = top - 0.75 * torso
    centre_x = float(np.median(contour.left + contour.right)) / 2

    def make_joint_pair(position: float, width: float) -> FloatArray:
        y = shoulder_y + position * torso
        return np.array([[centre_x - width * torso / 2, y], [centre_x + width * torso / 2, y]], np.float32)

    return Skeleton(
        shoulders=make_joint_pair(0, SHOULDER_WIDTH),
        elbows=contour.get_inset_points(shoulder_y + UPPER_ARM_LENGTH * torso, 0.1 * torso),
        wrists=contour.get_inset_points(
            shoulder_y + (UPPER_ARM_LENGTH + FOREARM_LENGTH) * torso, 0.08 * torso
        ),
        hips=make_joint_pair(1, HIP_WIDTH),
        knees=contour.get_inset_points(shoulder_y + (1 + LEG_LENGTH / 2) * torso, 0.18 * torso),
        ankles=contour.get_inset_points(shoulder_y + (1 + LEG_LENGTH) * torso, 0.14 * torso),
    )

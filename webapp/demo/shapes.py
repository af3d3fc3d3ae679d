"""The vector shapes that describe a garment.

Coordinates are centimetres on a standing figure: x = 0 is its axis, y = 0 the base of its neck, and y grows
downwards. All garments share them, so any top and any bottom can be drawn as one outfit.

A path is written as "x,y x,y ~x,y x,y", where "~" marks the control point of a quadratic Bézier curve.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

type Points = NDArray[np.float64]  # (point_count, 2)

_CURVE_STEPS = np.linspace(0, 1, 13)[1:, None]


class Material(IntEnum):
    FABRIC = 0  # carries the pattern
    TRIM = 1  # the fabric's base colour, without the pattern
    THREAD = 2
    BUTTON = 3
    METAL = 4
    CORD = 5


@dataclass(frozen=True)
class Panel:
    """A piece of cloth, which covers the shapes before it and casts a shadow on them."""

    points: Points
    material: Material = Material.FABRIC
    angle: float = 0  # of the pattern, in degrees from the vertical
    brightness: float = 1
    is_ribbed: bool = False
    is_interior: bool = False  # hidden by the body when the garment is worn


@dataclass(frozen=True)
class Line:
    """A line of `material`, or a seam that only darkens the cloth if `material` is None."""

    points: Points
    material: Material | None = None
    width: float = 0.25
    is_dashed: bool = False


@dataclass(frozen=True)
class Fold:
    points: Points
    width: float = 1.2


type Shape = Panel | Line | Fold


def parse_path(path: str) -> Points:
    points: list[Points] = []
    control = None
    for token in path.split():
        point = np.array(token.lstrip("~").split(","), dtype=float)
        if token.startswith("~"):
            control = point
        elif control is None:
            points.append(point)
        else:
            t = _CURVE_STEPS
            points.extend((1 - t) ** 2 * points[-1] + 2 * t * (1 - t) * control + t**2 * point)
            control = None
    return np.array(points)


def parse_symmetric_path(half_path: str) -> Points:
    """Return the path, which ends on the axis, followed by its mirror image in reverse."""
    points = parse_path(half_path)
    return np.vstack([points, points[::-1] * (-1, 1)])


def build_ellipse(x: float, y: float, radius: float, y_radius: float | None = None) -> Points:
    angles = np.linspace(0, 2 * np.pi, 33)
    return np.column_stack([x + radius * np.cos(angles), y + (y_radius or radius) * np.sin(angles)])


def resample_path(points: Points, step: float) -> Points:
    """Return points along the path, `step` apart."""
    distances = np.concatenate([[0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])
    positions = np.arange(0, distances[-1], step)
    return np.column_stack([np.interp(positions, distances, values) for values in points.T])


def mirror_shapes(*shapes: Shape) -> list[Shape]:
    """Return the mirror images of `shapes`, followed by `shapes`."""
    mirrored = [replace(shape, points=shape.points * (-1, 1)) for shape in shapes]
    return [replace(s, angle=-s.angle) if isinstance(s, Panel) else s for s in mirrored] + list(shapes)


def build_seam(path: str) -> Line:
    return Line(parse_path(path))


def build_stitches(path: str) -> Line:
    return Line(parse_path(path), Material.THREAD, 0.2, is_dashed=True)


def build_folds(*paths: str, width: float = 1.2) -> list[Shape]:
    return [Fold(parse_path(path), width) for path in paths]


def build_button(x: float, y: float, radius: float = 0.65, material: Material = Material.BUTTON) -> Panel:
    return Panel(build_ellipse(x, y, radius), material, brightness=1.12)

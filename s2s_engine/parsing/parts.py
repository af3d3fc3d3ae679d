"""The paper's 20 upper-body and 10 lower-body parts, and their positions on a skeleton."""

import numpy as np

from s2s_engine.people.skeleton import Skeleton
from s2s_engine.types import FloatArray, Region

# The centres (parts, 2) of one row of parts, and their downward directions (2,) or (parts, 2).
type _PartRow = tuple[FloatArray, FloatArray]


def _make_pair_names(name: str) -> tuple[str, str]:
    return f"left {name}", f"right {name}"


def _make_row_names(name: str) -> tuple[str, str, str]:
    return f"left {name}", f"mid {name}", f"right {name}"


# Left and right are from the viewer's perspective.
_NAMES_BY_GROUP: dict[Region, dict[str, tuple[str, ...]]] = {
    "upper": {
        "collar": _make_row_names("collar"),
        "shoulders": _make_pair_names("shoulder"),
        "sleeves": (*_make_pair_names("upper arm"), *_make_pair_names("elbow"), *_make_pair_names("forearm")),
        "chest": _make_row_names("chest"),
        "waist": _make_row_names("waist"),
        "hem": _make_row_names("hem"),
    },
    "lower": {
        "waist": _make_pair_names("hip"),
        "thighs": _make_pair_names("thigh"),
        "knees": _make_pair_names("knee"),
        "legs": (*_make_pair_names("shin"), *_make_pair_names("ankle")),
    },
}
PART_NAMES: dict[Region, tuple[str, ...]] = {
    region: sum(groups.values(), ()) for region, groups in _NAMES_BY_GROUP.items()
}
# The part indices of each group.
PART_GROUPS: dict[Region, dict[str, tuple[int, ...]]] = {
    region: {group: tuple(map(PART_NAMES[region].index, names)) for group, names in groups.items()}
    for region, groups in _NAMES_BY_GROUP.items()
}

# The side length of a part, in torso lengths.
PART_SIZE: dict[Region, float] = {"upper": 0.34, "lower": 0.4}
# The distance of the chest parts below the shoulders, in torso lengths.
CHEST_POSITION = 0.27


def locate_parts(region: Region, skeleton: Skeleton, hem_position: float) -> FloatArray:
    """Return (parts, 4, 2): the corners of each part in pixels, clockwise from its top left.

    `hem_position` is where an upper garment ends, in the units of `Skeleton.project_vertically`.
    """
    rows = _locate_upper_rows(skeleton, hem_position) if region == "upper" else _locate_lower_rows(skeleton)
    centres = np.concatenate([row_centres for row_centres, _ in rows])
    down = np.concatenate([np.broadcast_to(direction, row_centres.shape) for row_centres, direction in rows])
    # A limb that points at the camera projects to zero length, so it falls back to the spine's direction.
    down = down + 0.05 * skeleton.spine
    down *= (
        PART_SIZE[region] * skeleton.torso_length / 2 / (np.linalg.norm(down, axis=1, keepdims=True) + 1e-6)
    )
    right = down[:, ::-1] * (1, -1)
    corners = centres[:, None] + np.stack([-right - down, right - down, right + down, down - right], axis=1)
    return np.asarray(corners, np.float32)


def _locate_upper_rows(skeleton: Skeleton, hem_position: float) -> list[_PartRow]:
    neck, spine = skeleton.shoulders.mean(axis=0), skeleton.spine
    half_width = (skeleton.shoulders[1] - skeleton.shoulders[0]) / 2
    upper_arms, forearms = skeleton.elbows - skeleton.shoulders, skeleton.wrists - skeleton.elbows

    def locate_torso_row(position: float, spacing: float) -> _PartRow:
        return neck + position * spine + np.outer([-spacing, 0, spacing], half_width), spine

    return [
        (locate_torso_row(-0.1, 0.5)[0] + np.outer(np.array([0, 0.08, 0]), spine), spine),
        (skeleton.shoulders, spine),
        (skeleton.shoulders + 0.5 * upper_arms, upper_arms),
        (skeleton.elbows, upper_arms + forearms),
        (skeleton.elbows + 0.6 * forearms, forearms),
        locate_torso_row(CHEST_POSITION, 0.65),
        locate_torso_row(min(0.58, hem_position - 0.25), 0.6),
        locate_torso_row(hem_position - 0.12, 0.6),
    ]


def _locate_lower_rows(skeleton: Skeleton) -> list[_PartRow]:
    thighs, shins = skeleton.knees - skeleton.hips, skeleton.ankles - skeleton.knees
    return [
        (skeleton.hips, skeleton.spine),
        (skeleton.hips + 0.45 * thighs, thighs),
        (skeleton.knees, thighs + shins),
        (skeleton.knees + 0.42 * shins, shins),
        (skeleton.knees + 0.82 * shins, shins),
    ]

from dataclasses import replace

import numpy as np
import pytest

from s2s_engine.ranking.spatial_verification import align_descriptors
from tests.support.synthetic_descriptors import make_descriptors, shuffle_positions

SOURCE = make_descriptors(0)


@pytest.mark.parametrize(
    ("target_box", "expected_box"),
    [((0.2, 0.1, 0.6, 0.7), (0.2, 0.1, 0.4, 0.7)), ((0.6, 0.1, 0.2, 0.7), (0.4, 0.1, 0.6, 0.7))],
    ids=["translated", "mirrored"],
)
def test_transform_is_recovered_despite_outliers(target_box, expected_box):
    alignment = align_descriptors(SOURCE, shuffle_positions(make_descriptors(0, target_box), 24))

    assert alignment.transform_box((0, 0, 0.5, 1)) == pytest.approx(expected_box, abs=0.02)


def test_box_is_clipped_to_the_photo():
    alignment = align_descriptors(make_descriptors(0, (0.4, 0.4, 0.6, 0.6)), SOURCE)

    assert alignment.transform_box((0.1, 0.1, 0.9, 0.5)) == pytest.approx((0, 0, 1, 0.5), abs=0.01)


@pytest.mark.parametrize(
    "target",
    [
        make_descriptors(1),
        shuffle_positions(SOURCE, 64),
        replace(SOURCE, positions=np.zeros_like(SOURCE.positions)),
        replace(SOURCE, positions=SOURCE.positions[:, [0, 0]]),
        replace(SOURCE, local=SOURCE.local[:1], positions=SOURCE.positions[:1]),
    ],
    ids=["unrelated", "shuffled", "one position", "collinear", "one descriptor"],
)
def test_inconsistent_matches_are_rejected(target):
    assert align_descriptors(SOURCE, target) is None

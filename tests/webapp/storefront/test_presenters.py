import math
import random

import pytest

from webapp.storefront.presenters import compute_hotspot_positions


def test_hotspots_of_nested_boxes_are_inside_their_boxes_and_apart():
    rng = random.Random(0)
    for _ in range(100):
        left, top, inset = rng.uniform(0, 0.4), rng.uniform(0, 0.4), rng.uniform(0.01, 0.1)
        right, bottom = left + rng.uniform(0.25, 0.6), top + rng.uniform(0.3, 0.6)
        inner_box = (left + inset, top + inset, right - inset, bottom - inset)
        outer_point, inner_point = compute_hotspot_positions([(left, top, right, bottom), inner_box])
        assert left < outer_point[0] < right
        assert top < outer_point[1] < bottom
        assert inner_point == pytest.approx(((left + right) / 2, (top + bottom) / 2))
        assert math.dist(outer_point, inner_point) >= 0.11

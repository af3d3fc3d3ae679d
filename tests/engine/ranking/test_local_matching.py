import numpy as np
import pytest

from s2s_engine.arrays import l2_normalize
from s2s_engine.ranking.local_matching import compute_local_scores
from s2s_engine.types import Descriptors


def make_descriptors(*groups):
    local = np.rint(l2_normalize(np.concatenate(groups)) * Descriptors.LOCAL_SCALE).astype(np.int8)
    ones = np.ones(len(local), np.float32)
    return Descriptors(np.ones((3, 8), np.float32), local, np.outer(ones, [0.25, 0.5]), ones, close_up=1)


@pytest.mark.parametrize("candidate_count", [2, 5, 30])
def test_shared_print_scores_and_shared_fabric_does_not(candidate_count):
    rng = np.random.default_rng(candidate_count)
    fabric, prints = rng.standard_normal((40, 128)), rng.standard_normal((candidate_count, 6, 128))
    candidates = [make_descriptors(fabric, print_descriptors) for print_descriptors in prints]

    scores = compute_local_scores(make_descriptors(prints[1], fabric), candidates)

    assert scores[1] > 0.2
    assert np.delete(scores, 1).max() < 0.05
    assert compute_local_scores(make_descriptors(fabric), candidates).max() < 1e-6


def test_descriptors_survive_serialization():
    descriptors = make_descriptors(np.random.default_rng(0).standard_normal((5, 128)))

    for name, value in vars(Descriptors.from_bytes(descriptors.to_bytes())).items():
        np.testing.assert_array_equal(value, getattr(descriptors, name))

import numpy as np

from s2s_engine.evaluation.metrics import compute_precision_at_k, compute_recall_at_k


def test_graded_precision_is_normalized_by_ideal_ranking():
    scores, relevance = np.float32([[3, 2, 1], [1, 2, 3]]), np.float32([[1, 0, 2], [0, 0, 0]])
    np.testing.assert_allclose(compute_precision_at_k(scores, relevance)[:4], [1 / 2, 1 / 3, 1, 1])


def test_recall_ignores_products_that_were_not_retrieved():
    scores = np.float32([[1, 2, -np.inf], [1, 2, -np.inf]])
    is_match = np.array([[1, 0, 0], [0, 0, 1]], bool)
    np.testing.assert_allclose(compute_recall_at_k(scores, is_match)[:3], [0, 0.5, 0.5])

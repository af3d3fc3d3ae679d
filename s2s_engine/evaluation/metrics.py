"""The paper's graded Precision@k, and exact-match Recall@k."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from s2s_engine.evaluation.dataset import GRADED_ATTRIBUTES, LabelledPhoto
from s2s_engine.types import FloatArray

MAX_K = 50


def compute_label_agreement(
    queries: Sequence[LabelledPhoto], products: Sequence[LabelledPhoto]
) -> dict[str, FloatArray]:
    """Return (queries, products) for each attribute: 1 where both are labelled and share a value."""
    agreement = {}
    for name in GRADED_ATTRIBUTES:
        values = sorted({value for query in queries for value in query.labels[name]})
        query_labels, product_labels = (
            np.array([[value in photo.labels[name] for value in values] for photo in photos], np.float32)
            for photos in (queries, products)
        )
        agreement[name] = np.minimum(query_labels @ product_labels.T, 1)
    return agreement


def compute_precision_at_k(scores: FloatArray, relevance: FloatArray) -> FloatArray:
    """Return (MAX_K,): for each k, the total relevance of the top k divided by that of the ideal top k.

    Both arguments are (queries, products). Queries with no relevant product are ignored.
    """
    has_relevant_product = relevance.any(axis=1)
    if not has_relevant_product.any():
        return np.full(MAX_K, np.nan, np.float32)
    scores, relevance = scores[has_relevant_product], relevance[has_relevant_product]
    precision = _compute_cumulative_gain(scores, relevance) / _compute_cumulative_gain(relevance, relevance)
    return np.asarray(precision.mean(axis=0))


def compute_recall_at_k(scores: FloatArray, is_match: NDArray[np.bool_]) -> FloatArray:
    """Return (MAX_K,): for each k, the fraction of queries whose exact match is in the top k."""
    return compute_precision_at_k(scores, is_match.astype(np.float32))


def _compute_cumulative_gain(scores: FloatArray, relevance: FloatArray) -> FloatArray:
    """Return (queries, MAX_K). A score of -inf means that the product was not retrieved."""
    order = np.argsort(-scores, axis=1, kind="stable")[:, :MAX_K]
    gains = np.take_along_axis(relevance * np.isfinite(scores), order, axis=1)
    return np.pad(gains, ((0, 0), (0, MAX_K - gains.shape[1]))).cumsum(axis=1)

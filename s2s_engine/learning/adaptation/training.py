"""Fit and validate a shop's adaptation. For each pooled descriptor, the whitening is

    W = (D + αI)^-½ V (Λ + βI)^-γ

D is the covariance of (query − product) over pairs, so the first factor attenuates what changes between two
photos of one item. V and Λ are the leading eigenvectors and eigenvalues of the covariance of all photos after
that step, so the rest attenuates what all garments share. α and β are multiples of the mean eigenvalue.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from s2s_engine.arrays import l2_normalize
from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.learning.adaptation.model import Adaptation, SyntheticQueries
from s2s_engine.learning.pairs import MIN_VALIDATION_CLICKS, POSITION_BIAS_MARGIN, PairEvaluation
from s2s_engine.learning.validation import ValidationResult
from s2s_engine.types import REGIONS, Features, FloatArray, IdArray, Region

COMPONENT_COUNT = 320
PAIR_SHRINKAGE = 0.6  # α
TOTAL_SHRINKAGE = 0.3  # β
TOTAL_EXPONENT = 0.2  # γ
REGRESSION_SHRINKAGE = 0.1
# The weight of a clicked pair, relative to a synthetic one.
CLICK_PAIR_WEIGHT = 2.0
# A region's mean is shrunk towards the mean of all regions by this many pseudo-samples.
MEAN_PRIOR_STRENGTH = 20
# Few products underestimate the deviation, because the whitening was fitted to them.
MIN_SIMILARITY_DEVIATION = 0.04
_DEVIATION_SAMPLE_SIZE = 500


@dataclass(frozen=True)
class Samples:
    """Garments as rows of arrays."""

    region_indices: IdArray  # (n,)
    pooled: FloatArray  # (n, 3, dim)
    baseline_embeddings: FloatArray  # (n, backbone columns of the feature vector)

    @classmethod
    def from_features(cls, garments: Sequence[tuple[Region, Features]]) -> Self:
        """All `garments` must have descriptors."""
        pooled = [features.descriptors.pooled for _, features in garments if features.descriptors]
        embeddings = [features.feature_vector[FEATURE_SLICES["backbone"]] for _, features in garments]
        region_indices = np.array([REGIONS.index(region) for region, _ in garments], np.int64)
        return cls(region_indices, np.array(pooled, np.float32), np.array(embeddings, np.float32))

    def __len__(self) -> int:
        return len(self.region_indices)

    def select_rows(self, rows: IdArray | NDArray[np.bool_]) -> Self:
        return type(self)(self.region_indices[rows], self.pooled[rows], self.baseline_embeddings[rows])


@dataclass(frozen=True)
class QueryPairs:
    """Queries whose product is known."""

    queries: Samples
    product_rows: IdArray  # (n,): rows of the product samples
    is_holdout: NDArray[np.bool_]  # (n,)

    def select_rows(self, rows: NDArray[np.bool_]) -> Self:
        return type(self)(self.queries.select_rows(rows), self.product_rows[rows], self.is_holdout[rows])


def train_adaptation(
    products: Samples,
    auxiliary: Samples,
    synthetic_pairs: QueryPairs,
    click_pairs: QueryPairs,
    synthetic_queries: SyntheticQueries,
    live_model: Adaptation | None,
) -> ValidationResult[Adaptation]:
    """Accept the new model if it ranks holdout pairs no worse than `live_model`, and than no model."""
    synthetic_training, click_training = (
        pairs.select_rows(~pairs.is_holdout) for pairs in (synthetic_pairs, click_pairs)
    )
    model = fit_adaptation(products, auxiliary, synthetic_training, click_training, synthetic_queries)
    has_clicks = bool(click_pairs.is_holdout.sum() >= MIN_VALIDATION_CLICKS)
    pairs = click_pairs if has_clicks else synthetic_pairs
    pairs = pairs.select_rows(pairs.is_holdout)
    # Auxiliary photos move the query mean towards real photos, which only clicks can assess.
    query_means = None if has_clicks else _compute_means([(synthetic_training.queries, 1)])
    reciprocal_ranks = [
        _compute_reciprocal_ranks(
            replace(candidate, query_means=query_means)
            if candidate and query_means is not None
            else candidate,
            pairs,
            products,
        )
        for candidate in (model, live_model, None)
    ]
    pair_count = len(pairs.queries)
    evaluation = PairEvaluation(
        np.array(reciprocal_ranks, np.float32),
        np.full(pair_count, 1 / pair_count, np.float32),
        POSITION_BIAS_MARGIN * has_clicks,
    )
    return ValidationResult(
        model=model,
        score=evaluation.get_score(0),
        baseline_score=evaluation.get_score(1),
        is_accepted=evaluation.is_non_inferior(0, 1) and evaluation.is_non_inferior(0, 2),
        validation_set=f"{pair_count} holdout {'clicks' if has_clicks else 'degraded product photos'}",
    )


def fit_adaptation(
    products: Samples,
    auxiliary: Samples,
    synthetic_pairs: QueryPairs,
    click_pairs: QueryPairs,
    synthetic_queries: SyntheticQueries,
) -> Adaptation:
    real_queries = [samples for samples in (auxiliary, click_pairs.queries) if len(samples)]
    weighted_pairs = [(synthetic_pairs, 1.0), (click_pairs, CLICK_PAIR_WEIGHT)]
    # Synthetic photos only stand in for real ones, so their weight is capped.
    synthetic_weight = min(1, MEAN_PRIOR_STRENGTH / len(synthetic_pairs.queries))
    query_means = _compute_means(
        [(synthetic_pairs.queries, synthetic_weight), *((samples, 1) for samples in real_queries)]
    )
    product_means = _compute_means([(products, 1)])
    pair_covariance = _pool_covariances(
        [
            (pairs.queries.pooled - products.pooled[pairs.product_rows], weight)
            for pairs, weight in weighted_pairs
            if len(pairs.queries)
        ]
    )
    total_covariance = _pool_covariances([(samples.pooled, 1) for samples in (products, *real_queries)])
    whitening = np.stack(
        list(map(compute_whitening, pair_covariance, total_covariance, strict=True)), dtype=np.float32
    )

    model = Adaptation(product_means, query_means, whitening, 1, np.zeros(0, np.float32), synthetic_queries)
    product_embeddings = model.compute_embeddings(
        products.region_indices, products.pooled, is_shop_photo=True
    )
    queries = synthetic_pairs.queries
    query_embeddings = model.compute_embeddings(queries.region_indices, queries.pooled, is_shop_photo=False)
    deviation = float(np.std(query_embeddings @ product_embeddings[:_DEVIATION_SAMPLE_SIZE].T))
    return replace(
        model,
        query_scale=1 / max(deviation, MIN_SIMILARITY_DEVIATION),
        regression=_fit_ridge_regression(products.baseline_embeddings, product_embeddings),
    )


def compute_whitening(pair_covariance: FloatArray, total_covariance: FloatArray) -> FloatArray:
    """Return W (dim, components), as in the module docstring."""
    values, vectors = np.linalg.eigh(pair_covariance)
    pair_whitening = vectors / np.sqrt(_shrink_eigenvalues(values, PAIR_SHRINKAGE))
    values, vectors = np.linalg.eigh(pair_whitening.T @ total_covariance @ pair_whitening)
    scaled_vectors = vectors / _shrink_eigenvalues(values, TOTAL_SHRINKAGE) ** TOTAL_EXPONENT
    return np.asarray(pair_whitening @ scaled_vectors[:, -COMPONENT_COUNT:], np.float32)


def _shrink_eigenvalues(values: FloatArray, shrinkage: float) -> FloatArray:
    """Return `values` in units of their mean, plus `shrinkage`."""
    values = np.maximum(values, 0)
    return np.asarray(values / (values.mean() + 1e-20) + shrinkage)


def _compute_means(weighted_samples: Sequence[tuple[Samples, float]]) -> FloatArray:
    """Return each region's weighted mean (regions, 3, dim)."""
    sums, counts = np.zeros((len(REGIONS), *weighted_samples[0][0].pooled.shape[1:])), np.zeros(len(REGIONS))
    for samples, weight in weighted_samples:
        membership = weight * np.eye(len(REGIONS), dtype=np.float32)[samples.region_indices]
        sums += np.tensordot(membership.T, samples.pooled, 1)
        counts += membership.sum(axis=0)
    prior = MEAN_PRIOR_STRENGTH * sums.sum(axis=0) / counts.sum()
    return np.asarray((sums + prior) / (counts + MEAN_PRIOR_STRENGTH)[:, None, None], np.float32)


def _pool_covariances(weighted_groups: Sequence[tuple[FloatArray, float]]) -> FloatArray:
    """Return (3, dim, dim), up to scale. Each group (n, 3, dim) is centred on its own mean."""
    centred_groups = (
        ((group - group.mean(axis=0)).swapaxes(0, 1), weight) for group, weight in weighted_groups
    )
    return np.asarray(sum(weight * centred.mT @ centred for centred, weight in centred_groups), np.float32)


def _fit_ridge_regression(inputs: FloatArray, targets: FloatArray) -> FloatArray:
    centred = inputs - inputs.mean(axis=0)
    gram = centred.T @ centred
    penalty = (REGRESSION_SHRINKAGE * gram.diagonal().mean() + 1e-9) * np.eye(len(gram))
    return np.asarray(np.linalg.solve(gram + penalty, centred.T @ targets), np.float32)


def _compute_reciprocal_ranks(model: Adaptation | None, pairs: QueryPairs, products: Samples) -> FloatArray:
    """Rank `products` for each query by the model's embeddings, or by the unadapted ones."""
    query_embeddings, product_embeddings = (
        model.compute_embeddings(samples.region_indices, samples.pooled, is_shop_photo)
        if model
        else l2_normalize(samples.baseline_embeddings)
        for samples, is_shop_photo in ((pairs.queries, False), (products, True))
    )
    similarities = query_embeddings @ product_embeddings.T
    own_similarities = similarities[np.arange(len(similarities)), pairs.product_rows]
    is_same_region = pairs.queries.region_indices[:, None] == products.region_indices
    return np.asarray(1 / (1 + np.sum((similarities > own_similarities[:, None]) & is_same_region, axis=1)))

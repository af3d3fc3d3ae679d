"""Fit the pair metric in closed form, and validate it. With the weighted pairs as the rows of Q and P,

    M = (QᵀQ + κI)⁻¹ (QᵀP + ρκI) (PᵀP + κI)⁻¹

M attenuates directions that all garments share, and amplifies those that correlate between worn and product
photos. κ is the strength of an isotropic prior, which keeps M near the identity when there are few pairs.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.learning.pair_metric.model import DESCRIPTOR_KEYS, DescriptorTransform, PairMetric
from s2s_engine.learning.pairs import NegativeSampler, Pair, describe_validation_pairs, evaluate_on_pairs
from s2s_engine.learning.validation import ValidationResult, is_holdout_product
from s2s_engine.ranking.models import RankingModels
from s2s_engine.ranking.query import QueryExample
from s2s_engine.types import FloatArray, IdArray, Region

# For each region.
MIN_TRAINING_PAIRS = 40
MIN_VALIDATION_PAIRS = 8
# Retraining on fewer new pairs would replace each version before it had served long enough to be assessed.
MIN_NEW_PAIR_FRACTION = 0.05

PRIOR_STRENGTH = 3200  # in pseudo-pairs
PRIOR_CORRELATION = 0.5  # ρ
# A pair's weight falls by a factor of e when a negative is this much more similar to its query.
NOISE_TEMPERATURE = 0.15


class _TrainingSample(NamedTuple):
    query_vector: FloatArray
    product_vector: FloatArray
    product_id: int
    weight: float
    checksum: int


def fit_pair_metric(pairs: Iterable[Pair], upstream_models: RankingModels) -> PairMetric:
    """Fit to the non-holdout `pairs`. Only their feature vectors are held in memory, not their parts.

    `upstream_models` are the models that a search applies before this metric.
    """
    samples_by_region: dict[Region, list[_TrainingSample]] = defaultdict(list)
    for pair in pairs:
        if not is_holdout_product(pair.product_id):
            samples_by_region[pair.region].append(_create_sample(pair, upstream_models))
    regions = {}
    checksums: list[int] = []
    for region, samples in samples_by_region.items():
        if len(samples) >= MIN_TRAINING_PAIRS:
            queries, products, product_ids, weights, _ = map(np.array, zip(*samples, strict=True))
            regions[region] = _fit_region(queries, products, product_ids, weights.astype(np.float32))
            checksums += [sample.checksum for sample in samples]
    return PairMetric(regions, np.array(checksums, np.uint32))


def has_enough_new_pairs(metric: PairMetric, live_metric: PairMetric | None) -> bool:
    """A pair also counts as new if an upstream model has changed its query vector."""
    if live_metric is None:
        return True
    is_new = np.isin(metric.pair_checksums, live_metric.pair_checksums, invert=True)
    return bool(is_new.mean() >= MIN_NEW_PAIR_FRACTION)


def validate_pair_metric(
    metric: PairMetric,
    live_metric: PairMetric | None,
    upstream_models: RankingModels,
    validation_pairs: Sequence[Pair],
    get_negatives: NegativeSampler,
) -> ValidationResult[PairMetric]:
    """Accept `metric` if it is non-inferior both to `live_metric` and to using no pair metric."""
    model_sets = [
        replace(upstream_models, metrics=(*upstream_models.metrics, pair_metric))
        for pair_metric in (metric, live_metric)
        if pair_metric
    ]
    evaluation = evaluate_on_pairs([*model_sets, upstream_models], validation_pairs, get_negatives)
    return ValidationResult(
        model=metric,
        score=evaluation.get_score(0),
        baseline_score=evaluation.get_score(1),
        is_accepted=evaluation.is_non_inferior(0, 1) and evaluation.is_non_inferior(0, -1),
        validation_set=describe_validation_pairs(validation_pairs),
    )


def solve_metric_matrix(Q: FloatArray, P: FloatArray) -> FloatArray:
    """Return M, up to a scale factor."""
    kappa = PRIOR_STRENGTH * np.mean(Q * Q + P * P) / 2 + 1e-9
    prior = kappa * np.eye(Q.shape[1], dtype=np.float32)
    left_factors = np.linalg.solve(Q.T @ Q + prior, Q.T @ P + PRIOR_CORRELATION * prior)
    return np.asarray(kappa * np.linalg.solve(P.T @ P + prior, left_factors.T).T, np.float32)


def _create_sample(pair: Pair, upstream_models: RankingModels) -> _TrainingSample:
    query_vector = upstream_models.build_query(pair.region, [QueryExample(pair.worn)]).target.feature_vector
    (product,) = upstream_models.transform_products(pair.region, [pair.product])
    checksum = zlib.crc32(query_vector.astype(np.float16).tobytes(), pair.product_id)
    return _TrainingSample(query_vector, product.feature_vector, pair.product_id, pair.weight, checksum)


def _fit_region(
    queries: FloatArray, products: FloatArray, product_ids: IdArray, weights: FloatArray
) -> dict[str, DescriptorTransform]:
    """`queries` and `products` are feature vectors, with one row for each pair."""
    is_negative = product_ids[:, None] != product_ids
    similarity = queries[:, FEATURE_SLICES["backbone"]] @ products[:, FEATURE_SLICES["backbone"]].T
    # A noisy click is on a product that is far less similar than the hardest negative. Such clicks are
    # down-weighted, because the propensity weight of their low position would otherwise amplify them.
    margins = similarity.diagonal() - _get_hardest_negative_similarity(similarity, is_negative)
    confidence = np.exp(np.minimum(margins, 0) / NOISE_TEMPERATURE)
    weights = weights * confidence / np.mean(weights * confidence)
    transforms = {}
    for descriptor in DESCRIPTOR_KEYS:
        columns = FEATURE_SLICES[descriptor]
        transforms[descriptor] = _fit_transform(
            queries[:, columns], products[:, columns], weights, is_negative
        )
    return transforms


def _fit_transform(
    queries: FloatArray, products: FloatArray, weights: FloatArray, is_negative: NDArray[np.bool_]
) -> DescriptorTransform:
    sqrt_weights = np.sqrt(weights)[:, None]
    unscaled = DescriptorTransform(solve_metric_matrix(sqrt_weights * queries, sqrt_weights * products), 1)
    # The exact-match threshold is fixed, so the mean similarity of the hardest negative must not change.
    original_mean, transformed_mean = (
        _get_hardest_negative_similarity(vectors @ products.T, is_negative).mean()
        for vectors in (queries, unscaled(queries))
    )
    norm = float(original_mean / transformed_mean) if transformed_mean > 0 else 1
    return DescriptorTransform(unscaled.matrix, norm)


def _get_hardest_negative_similarity(similarity: FloatArray, is_negative: NDArray[np.bool_]) -> FloatArray:
    return np.asarray(similarity.max(axis=1, where=is_negative, initial=0))

from dataclasses import replace

import numpy as np
import pytest

from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.learning.pair_metric.model import DescriptorTransform, PairMetric
from s2s_engine.learning.pair_metric.training import (
    PRIOR_CORRELATION,
    PRIOR_STRENGTH,
    fit_pair_metric,
    has_enough_new_pairs,
    solve_metric_matrix,
    validate_pair_metric,
)
from s2s_engine.learning.pairs import Pair, evaluate_on_pairs, select_validation_pairs
from s2s_engine.learning.validation import is_holdout_product
from s2s_engine.ranking.models import RankingModels
from tests.support.synthetic_features import make_features

NO_MODELS = RankingModels()
PRODUCTS = [make_features(design) for design in range(300)]
PRODUCT_VECTORS = np.stack([product.feature_vector for product in PRODUCTS])
PAIRS = [
    Pair("upper", make_features(design, shot=1), product, design, position=1)
    for design, product in enumerate(PRODUCTS)
]
VALIDATION_PAIRS = select_validation_pairs(PAIRS)


def get_negatives(pair):
    nearest_ids = np.argsort(-PRODUCT_VECTORS @ pair.worn.feature_vector)[:12]
    return [PRODUCTS[product_id] for product_id in nearest_ids if product_id != pair.product_id]


def score_metric(metric, pairs=VALIDATION_PAIRS):
    models = RankingModels(metrics=(metric,) if metric else ())
    return evaluate_on_pairs([models], pairs, get_negatives).get_score(0)


@pytest.fixture(scope="module")
def metric():
    return fit_pair_metric(PAIRS, NO_MODELS)


@pytest.mark.parametrize("seed", range(5))
def test_metric_matrix_satisfies_its_equation(seed):
    rng = np.random.default_rng(seed)
    scales = np.linspace(0.2, 3, 12, dtype=np.float32)
    Q, P = rng.standard_normal((2, rng.integers(1, 4000), 12), np.float32) * scales
    P += Q @ rng.standard_normal((12, 12), np.float32)
    kappa = PRIOR_STRENGTH * np.mean(Q * Q + P * P) / 2
    prior = kappa * np.eye(12)
    actual = (Q.T @ Q + prior) @ solve_metric_matrix(Q, P) @ (P.T @ P + prior) / kappa
    np.testing.assert_allclose(actual, Q.T @ P + PRIOR_CORRELATION * prior, atol=1e-3 * kappa)


def test_metric_improves_holdout_ranking_without_fitting_holdout_pairs(metric):
    assert score_metric(metric) > score_metric(None) + 0.2
    pairs = [
        replace(pair, worn=PRODUCTS[0]) if is_holdout_product(pair.product_id) else pair for pair in PAIRS
    ]
    assert fit_pair_metric(pairs, NO_MODELS).to_bytes() == metric.to_bytes()


def test_metric_improves_ranking_when_a_third_of_clicks_are_noise():
    noisy_pairs = [
        replace(pair, product=get_negatives(pair)[5], position=6) if pair.product_id % 3 == 0 else pair
        for pair in PAIRS
    ]
    assert score_metric(fit_pair_metric(noisy_pairs, NO_MODELS)) > score_metric(None) + 0.15


def test_metric_preserves_similarity_of_hardest_negative(metric):
    columns = FEATURE_SLICES["backbone"]

    def compute_mean_top_similarity(queries):
        return np.mean(
            [(PRODUCT_VECTORS[:, columns] @ query.feature_vector[columns]).max() for query in queries]
        )

    unseen_garments = [make_features(design, shot=1) for design in range(1000, 1200)]
    transformed_garments = metric.transform_features("upper", unseen_garments, is_shop_photo=False)
    expected = compute_mean_top_similarity(unseen_garments)
    assert compute_mean_top_similarity(transformed_garments) == pytest.approx(expected, abs=0.03)


def test_metric_ignores_products_untrained_regions_and_zeroed_colours(metric):
    garment = make_features(7)
    assert metric.transform_features("upper", [garment], is_shop_photo=True)[0] is garment
    assert metric.transform_features("lower", [garment], is_shop_photo=False)[0] is garment
    garment.feature_vector[FEATURE_SLICES["colours"]] = 0
    (transformed,) = metric.transform_features("upper", [garment], is_shop_photo=False)
    assert not transformed.feature_vector[FEATURE_SLICES["colours"]].any()


def test_serialization_preserves_score(metric):
    loaded_metric = PairMetric.from_bytes(metric.to_bytes())
    assert score_metric(loaded_metric) == pytest.approx(score_metric(metric), abs=0.002)


def test_clicks_at_lower_positions_have_more_weight():
    misses = [replace(pair, worn=PAIRS[1].worn) for pair in VALIDATION_PAIRS[:10]]
    hits = [replace(pair, worn=pair.product) for pair in VALIDATION_PAIRS[10:20]]
    score_at_position_1, score_at_position_9 = (
        score_metric(None, hits + [replace(pair, position=position) for pair in misses])
        for position in (1, 9)
    )
    assert score_at_position_9 < score_at_position_1 - 0.2


def test_validation_rejects_harmful_metric(metric):
    def is_accepted(candidate, live_metric):
        return validate_pair_metric(
            candidate, live_metric, NO_MODELS, VALIDATION_PAIRS, get_negatives
        ).is_accepted

    reversal = DescriptorTransform(np.eye(64, dtype=np.float32)[::-1], 1)
    harmful_metric = PairMetric({"upper": {"backbone": reversal}}, np.array([1]))
    assert is_accepted(metric, None)
    assert is_accepted(metric, fit_pair_metric(PAIRS[:60], NO_MODELS))
    assert not is_accepted(harmful_metric, None)
    assert not is_accepted(harmful_metric, harmful_metric)


def test_retraining_requires_many_new_pairs_or_changed_upstream_models(metric):
    assert not has_enough_new_pairs(metric, fit_pair_metric(PAIRS[5:], NO_MODELS))
    assert has_enough_new_pairs(metric, fit_pair_metric(PAIRS[30:], NO_MODELS))
    assert has_enough_new_pairs(fit_pair_metric(PAIRS, RankingModels(metrics=(metric,))), metric)


def test_validation_excludes_catalogue_pairs_when_clicks_suffice():
    catalogue_pairs = [replace(pair, position=None) for pair in PAIRS]
    assert {pair.position for pair in select_validation_pairs(PAIRS + catalogue_pairs)} == {1}
    assert {pair.position for pair in select_validation_pairs(PAIRS[:50] + catalogue_pairs)} == {1, None}

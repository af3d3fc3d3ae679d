"""Uses synthetic garments whose embeddings predict their pattern better than the zero-shot probabilities."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from s2s_engine.arrays import l2_normalize
from s2s_engine.attributes import ATTRIBUTES, VALUE_COUNT
from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.learning.tagger.constraints import apply_attribute_constraints
from s2s_engine.learning.tagger.dataset import LabelledGarment
from s2s_engine.learning.tagger.knn import KnnClassifier
from s2s_engine.learning.tagger.model import Tagger
from s2s_engine.learning.tagger.pseudo_classes import PseudoClassMetric, train_pseudo_class_metric
from s2s_engine.learning.tagger.solvers import RIDGE_PENALTY, estimate_label_shift, fit_ridge
from s2s_engine.learning.tagger.training import fit_region_tagger, train_tagger
from s2s_engine.learning.validation import InsufficientDataError
from s2s_engine.types import Features

PATTERN = ATTRIBUTES["pattern"]
PLAIN, STRIPED, CHECKED = (PATTERN.values.index(value) for value in ("plain", "striped", "checked"))
EMBEDDING_DIM = 48
ZERO_SHOT_TAGGER = Tagger({})


def make_garments(count, seed, patterns=(PLAIN, STRIPED, CHECKED)):
    rng, garments = np.random.default_rng(seed), []
    for index, pattern in enumerate(rng.choice(patterns, count)):
        feature_vector = np.zeros(FEATURE_SLICES["backbone"].start + EMBEDDING_DIM, np.float32)
        embedding = 2.2 * np.eye(EMBEDDING_DIM)[pattern] + rng.standard_normal(EMBEDDING_DIM)
        feature_vector[FEATURE_SLICES["backbone"]] = l2_normalize(embedding)
        logits = np.full(len(PATTERN.values), -20.0)
        logits[[PLAIN, STRIPED, CHECKED]] = 3 * rng.standard_normal(3)
        logits[pattern] += 4
        zero_shot = np.zeros(VALUE_COUNT, np.float32)
        zero_shot[PATTERN.columns] = softmax(logits)
        features = Features(feature_vector, zero_shot, np.zeros((0, 0)))
        tags = frozenset([PATTERN.values[pattern]])
        garments.append(LabelledGarment(features, f"{seed}-{index}", {"pattern": tags}, tags))
    return garments


def predict_patterns(tagger, garments, is_shop_photo=True):
    features = [garment.features for garment in garments]
    return tagger.predict_attributes("upper", features, is_shop_photo)[:, PATTERN.columns]


def get_correct_mask(tagger, garments):
    predictions = predict_patterns(tagger, garments).argmax(axis=1)
    return np.array(
        [
            PATTERN.values[prediction] in garment.constraints["pattern"]
            for prediction, garment in zip(predictions, garments, strict=True)
        ]
    )


def train_upper_tagger(garments, live_model=None):
    return train_tagger({"upper": garments, "lower": []}, live_model, lambda fraction: None)


@pytest.fixture(scope="module")
def training_result():
    return train_upper_tagger(make_garments(400, 0))


def test_tagger_halves_error_rate_and_is_calibrated(training_result):
    tagger, test_set = Tagger.from_bytes(training_result.model.to_bytes()), make_garments(1000, 1)
    is_correct = get_correct_mask(tagger, test_set)
    assert training_result.score > training_result.baseline_score
    assert (~is_correct).sum() < (~get_correct_mask(ZERO_SHOT_TAGGER, test_set)).sum() / 2
    mean_confidence = predict_patterns(tagger, test_set).max(axis=1).mean()
    assert mean_confidence == pytest.approx(is_correct.mean(), abs=0.03)
    assert predict_patterns(tagger, test_set, is_shop_photo=False).sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_next_version_uses_holdout_model_as_baseline(training_result):
    live_model = Tagger.from_bytes(training_result.model.to_bytes())
    next_result = train_upper_tagger(make_garments(400, 0), live_model)
    assert next_result.baseline_score == pytest.approx(training_result.score)


def test_product_constraints_override_tagger(training_result):
    garments = []
    for garment in make_garments(30, 2, [PLAIN]):
        attributes = apply_attribute_constraints(
            "upper", garment.features.attributes, {"pattern": {"checked"}}
        )
        garments.append(replace(garment, features=replace(garment.features, attributes=attributes)))
    assert predict_patterns(training_result.model, garments)[:, CHECKED] == pytest.approx(1)


def test_value_absent_from_tags_keeps_zero_shot_probability():
    test_set = make_garments(100, 1)
    zero_shot = predict_patterns(ZERO_SHOT_TAGGER, test_set)
    for tagged_patterns, unchanged_columns in ([STRIPED], slice(None)), ([STRIPED, CHECKED], PLAIN):
        tagger = Tagger({"upper": fit_region_tagger(make_garments(100, 0, tagged_patterns))})
        probabilities = predict_patterns(tagger, test_set)
        assert np.array_equal(probabilities[:, unchanged_columns], zero_shot[:, unchanged_columns])


def test_corrections_fix_near_duplicates_without_harming_other_garments():
    garments = make_garments(300, 3)
    corrected_garments = [
        replace(garment, corrected_attributes={"pattern"})
        for garment, is_correct in zip(garments, get_correct_mask(ZERO_SHOT_TAGGER, garments), strict=True)
        if not is_correct
    ]
    tagger = Tagger({"upper": fit_region_tagger(corrected_garments)})
    test_set = make_garments(300, 4)
    assert get_correct_mask(tagger, corrected_garments).mean() > 0.85
    assert get_correct_mask(tagger, test_set).sum() >= get_correct_mask(ZERO_SHOT_TAGGER, test_set).sum()


def test_training_rejects_too_few_labels():
    unlabelled = [
        replace(garment, constraints={}, tags=frozenset({"sale"})) for garment in make_garments(100, 1)
    ]
    with pytest.raises(InsufficientDataError):
        train_upper_tagger(make_garments(10, 0) + unlabelled)
    with pytest.raises(InsufficientDataError):
        train_pseudo_class_metric({"upper": unlabelled, "lower": []}, None)


def test_deduplicated_vote_counts_each_group_once():
    labels = np.eye(VALUE_COUNT, dtype=np.float32)[PATTERN.columns][[STRIPED] * 5 + [PLAIN] * 2]
    knn = KnnClassifier(np.eye(1), np.ones((7, 1)), np.array([0] * 5 + [1, 2]), labels)
    plain_vote, deduplicated_vote = knn.compute_votes(np.ones((1, 1)))[:, 0, PATTERN.columns]
    assert plain_vote[STRIPED] / plain_vote[PLAIN] == pytest.approx(5 / 2)
    assert deduplicated_vote[STRIPED] / deduplicated_vote[PLAIN] == pytest.approx(1 / 2)


@pytest.mark.parametrize("seed", range(5))
def test_leave_one_group_out_predictions_match_refit(seed):
    rng = np.random.default_rng(seed)
    X, Y, groups = rng.standard_normal((30, 8)), rng.standard_normal((30, 3)), rng.integers(20, size=30)

    def solve_ridge(rows):
        return np.linalg.solve(X[rows].T @ X[rows] + RIDGE_PENALTY * np.eye(8), X[rows].T @ Y[rows])

    W, predictions = fit_ridge(X, Y, groups)
    expected_predictions = [x @ solve_ridge(groups != group) for x, group in zip(X, groups, strict=True)]
    assert np.allclose(W, solve_ridge(groups >= 0))
    assert np.allclose(predictions, expected_predictions)


def test_label_shift_is_zero_unless_class_priors_differ():
    rng = np.random.default_rng(0)

    def sample_logits(positive_fraction):
        """Return logits that are calibrated for two equally likely classes."""
        observations = rng.normal(np.where(rng.random(3000) < positive_fraction, 1, -1))
        return np.stack([-observations, observations], axis=1)

    assert not estimate_label_shift(sample_logits(0.5), sample_logits(0.5)).any()
    assert 0.1 < softmax(estimate_label_shift(sample_logits(0.5), sample_logits(0.1)))[1] < 0.4


def test_pseudo_class_metric_improves_tag_similarity_and_transforms_only_queries():
    result = train_pseudo_class_metric({"upper": make_garments(500, 0), "lower": []}, None)
    assert result.score > result.baseline_score + 0.03
    metric, (garment,) = PseudoClassMetric.from_bytes(result.model.to_bytes()), make_garments(1, 1)
    (product,) = metric.transform_features("upper", [garment.features], is_shop_photo=True)
    (query,) = metric.transform_features("upper", [garment.features], is_shop_photo=False)
    assert product is garment.features
    assert not np.allclose(query.feature_vector, product.feature_vector)
    assert np.linalg.norm(query.feature_vector) == pytest.approx(np.linalg.norm(product.feature_vector))

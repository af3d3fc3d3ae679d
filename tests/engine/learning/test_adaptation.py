"""The adaptation, on descriptors in which nuisance dimensions hide the item until they are attenuated."""

import numpy as np
import pytest

from s2s_engine.learning.adaptation.degradation import MAX_SIDE, degrade_photo
from s2s_engine.learning.adaptation.model import Adaptation, SyntheticQueries
from s2s_engine.learning.adaptation.training import QueryPairs, Samples, compute_whitening, train_adaptation
from tests.support.synthetic_images import draw_garment

DIM, PRODUCT_COUNT = 48, 200
SYNTHETIC_NUISANCE, REAL_NUISANCE = slice(0, 4), slice(4, 8)
NO_QUERIES = SyntheticQueries(np.zeros((0, 2), np.int64), *np.zeros((2, 0, 1), np.float16))


def make_samples(pooled):
    pooled = pooled.astype(np.float32)
    return Samples(np.zeros(len(pooled), np.int64), pooled, pooled[:, 0])


PRODUCTS = make_samples(3 + np.random.default_rng(0).standard_normal((PRODUCT_COUNT, 3, DIM)))


def make_pairs(nuisance_columns, count=PRODUCT_COUNT, seed=1):
    rng, rows = np.random.default_rng(seed), np.arange(count)
    pooled = PRODUCTS.pooled[rows] + 0.5 * rng.standard_normal((count, 3, DIM)) + 2
    pooled[..., nuisance_columns] += 15 * rng.standard_normal((count, 3, 4))
    return QueryPairs(make_samples(pooled), rows, rows % 5 == 0)


def train_model(click_pairs=None, live_model=None):
    no_clicks = make_pairs(REAL_NUISANCE, count=0)
    synthetic_pairs = make_pairs(SYNTHETIC_NUISANCE)
    return train_adaptation(
        PRODUCTS, no_clicks.queries, synthetic_pairs, click_pairs or no_clicks, NO_QUERIES, live_model
    )


def embed_samples(model, samples, is_shop_photo):
    return model.compute_embeddings(samples.region_indices, samples.pooled, is_shop_photo)


def compute_recall(model, pairs):
    similarities = embed_samples(model, pairs.queries, False) @ embed_samples(model, PRODUCTS, True).T
    return np.mean(similarities.argmax(axis=1) == pairs.product_rows)


def test_adaptation_learns_to_ignore_what_degradation_changes():
    result = train_model()

    assert result.is_accepted
    assert result.baseline_score < 0.5 < 0.95 < result.score
    assert compute_recall(result.model, make_pairs(SYNTHETIC_NUISANCE, seed=2)) > 0.95


def test_clicks_teach_variation_that_degradation_lacks():
    live_model = train_model().model
    result = train_model(make_pairs(REAL_NUISANCE), live_model)
    unseen_pairs = make_pairs(REAL_NUISANCE, seed=2)

    assert (result.is_accepted, result.validation_set) == (True, "40 holdout clicks")
    assert compute_recall(live_model, unseen_pairs) < 0.7 < 0.9 < compute_recall(result.model, unseen_pairs)


def test_model_is_rejected_if_it_ranks_clicks_worse_than_the_live_model():
    click_pairs = make_pairs(REAL_NUISANCE)
    live_model = train_model(click_pairs).model

    assert not train_model(click_pairs.select_rows(click_pairs.is_holdout), live_model).is_accepted


def test_regression_predicts_embeddings_from_feature_vectors():
    model = train_model().model
    embeddings = embed_samples(model, PRODUCTS, True)
    centred = PRODUCTS.baseline_embeddings - PRODUCTS.baseline_embeddings.mean(axis=0)
    shortlists = np.argsort(-embeddings @ model.regression.T @ centred.T)[:, :5]

    assert (shortlists == np.arange(PRODUCT_COUNT)[:, None]).any(axis=1).all()


def test_serialized_model_gives_the_same_embeddings():
    model = train_model().model
    loaded = Adaptation.from_bytes(model.to_bytes())

    assert loaded.query_scale == model.query_scale
    np.testing.assert_allclose(*(embed_samples(m, PRODUCTS, False) for m in (loaded, model)), atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_whitening_is_finite_and_full_rank_for_singular_covariances(seed):
    factors = np.random.default_rng(seed).standard_normal((2, DIM, seed))
    whitening = compute_whitening(*(factors @ factors.mT))

    assert np.isfinite(whitening).all()
    assert np.linalg.matrix_rank(whitening) == DIM


@pytest.mark.parametrize("box", [(0, 0, 1, 1), (0.3, 0.2, 0.7, 0.5), (0.5, 0.5, 0.501, 0.9)])
def test_degradation_is_seeded_and_bounded_in_size(box):
    first, repeated, other = (
        degrade_photo(draw_garment(), box, np.random.default_rng(seed)) for seed in (0, 0, 1)
    )

    assert np.array_equal(first, repeated) and not np.array_equal(first, other)
    assert 8 <= min(first.shape[:2]) <= max(first.shape[:2]) <= MAX_SIDE

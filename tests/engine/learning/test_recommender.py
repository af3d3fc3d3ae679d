import numpy as np
import pytest

from s2s_engine.learning.recommender import (
    Interactions,
    ItemRecommender,
    build_popularity_baseline,
    compute_hit_rate,
    fit_recommender,
    split_interactions,
)


def simulate_clicks(seed):
    """Each shopper clicks three products of one cluster. A product's cluster is the last digit of its id."""
    rng = np.random.default_rng(seed)
    return [
        (shopper_id, shopper_id, 10 * product_index + cluster)
        for shopper_id, cluster in enumerate(rng.integers(10, size=800))
        for product_index in rng.choice(8, 3, replace=False)
    ]


def make_interactions(rows):
    return Interactions(*np.array(rows, np.int64).reshape(-1, 3).T)


@pytest.mark.parametrize("seed", range(3))
def test_recommender_recovers_clusters_and_beats_popularity(seed):
    training_set, transitions = split_interactions(make_interactions(simulate_clicks(seed)))
    recommend = ItemRecommender.from_bytes(fit_recommender(training_set).to_bytes()).recommend_products
    baseline_hit_rate = compute_hit_rate(build_popularity_baseline(training_set), transitions)

    assert not set(training_set.shopper_ids.tolist()) & set(range(0, 800, 10))
    assert compute_hit_rate(recommend, transitions) > 3 * baseline_hit_rate
    for product_id in range(80):
        assert {related_id % 10 for related_id in recommend(product_id)} == {product_id % 10}
        assert product_id not in recommend(product_id)


def test_one_source_with_many_shopper_ids_cannot_link_products():
    spam_clicks = [
        (shopper_id, -1, product_id) for shopper_id in range(1001, 1031) for product_id in (5, 999)
    ]
    recommender = fit_recommender(make_interactions(simulate_clicks(0) + spam_clicks))
    assert 999 not in recommender.recommend_products(5)
    assert recommender.recommend_products(999) == recommender.recommend_products(-3) == []


@pytest.mark.parametrize(
    "rows", [[], [(index, index, index % 20) for index in range(500)]], ids=["no clicks", "single clicks"]
)
def test_fit_returns_none_without_co_clicks(rows):
    assert fit_recommender(make_interactions(rows)) is None

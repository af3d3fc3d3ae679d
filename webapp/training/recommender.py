"""The model type of the item recommender behind "Shoppers also liked"."""

import numpy as np

from s2s_engine.learning.recommender import (
    MIN_PRODUCTS,
    MIN_SOURCES_PER_PRODUCT,
    MIN_VALIDATION_SHOPPERS,
    RECOMMENDER_FORMAT,
    Interactions,
    ItemRecommender,
    add_fallback,
    build_popularity_baseline,
    compute_hit_rate,
    fit_recommender,
    split_interactions,
)
from s2s_engine.learning.validation import SHOPPER_HOLDOUT_MODULUS, InsufficientDataError, ValidationResult
from webapp.catalogue.feature_versions import FeatureVersionRef
from webapp.learning.registry import RECOMMENDER_NAME, ModelType, ProgressCallback, TrainingSchedule
from webapp.training.datasets import get_training_clicks
from webapp.training.fingerprints import compute_click_fingerprint


def _load_interactions(shop_id: int) -> Interactions:
    # A shopper has another source hash on each day, so clicks are deduplicated again by shopper.
    source_hashes = {
        (click.shopper_hash, click.product_id): click.source_hash for click in get_training_clicks(shop_id)
    }
    rows = [
        (shopper_hash, source_hash, product_id)
        for (shopper_hash, product_id), source_hash in source_hashes.items()
    ]
    return Interactions(*np.array(rows, np.int64).reshape(-1, 3).T)


def _train_model(
    feature_version: FeatureVersionRef, live_model: ItemRecommender | None, on_progress: ProgressCallback
) -> ValidationResult[ItemRecommender]:
    training_set, transitions = split_interactions(_load_interactions(feature_version.shop_id))
    on_progress(0.3)
    if len(transitions) < MIN_VALIDATION_SHOPPERS or (model := fit_recommender(training_set)) is None:
        raise InsufficientDataError(
            f"Training needs about {SHOPPER_HOLDOUT_MODULUS * MIN_VALIDATION_SHOPPERS} shoppers who clicked "
            f"at least two products, and {MIN_PRODUCTS} products that were each clicked by at least "
            f"{MIN_SOURCES_PER_PRODUCT} of them."
        )
    on_progress(0.7)
    recommend_popular = build_popularity_baseline(training_set)

    def score_model(recommender: ItemRecommender) -> float:
        # In production, a product without factors falls back to similar items, which clicks cannot
        # evaluate. Falling back to the baseline here scores those products as a tie.
        return compute_hit_rate(add_fallback(recommender.recommend_products, recommend_popular), transitions)

    score, baseline_score = score_model(model), compute_hit_rate(recommend_popular, transitions)
    baseline_name = "the most popular products"
    if live_model and (live_score := score_model(live_model)) >= baseline_score:
        baseline_score, baseline_name = live_score, ""
    validation_set = f"{len(transitions)} holdout shoppers"
    return ValidationResult(
        model, score, baseline_score, score > baseline_score, validation_set, baseline_name
    )


RECOMMENDER = ModelType[ItemRecommender](
    name=RECOMMENDER_NAME,
    description="Learns from clicks which products the same shoppers like, for “Shoppers also liked”.",
    format=str(RECOMMENDER_FORMAT),
    compute_fingerprint=lambda feature_version: compute_click_fingerprint(feature_version.shop_id),
    train=_train_model,
    load=ItemRecommender.from_bytes,
    schedule=TrainingSchedule.FREQUENT,
)

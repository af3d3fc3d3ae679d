"""Train a shop's tagger on its labelled garments, and validate it on holdout products."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from s2s_engine.attributes import ATTRIBUTES, VALUE_COUNT, Attribute
from s2s_engine.learning.tagger.constraints import (
    get_similar_values,
    restrict_probabilities,
    sum_by_attribute,
)
from s2s_engine.learning.tagger.dataset import LabelledCatalogue, LabelledGarment, split_catalogue
from s2s_engine.learning.tagger.knn import fit_knn
from s2s_engine.learning.tagger.model import (
    RegionTagger,
    Tagger,
    build_inputs,
    stack_base_logits,
    stack_probabilities,
)
from s2s_engine.learning.tagger.solvers import (
    DEFAULT_STACKING_WEIGHTS,
    estimate_label_shift,
    fit_ridge,
    fit_stacking_weights,
)
from s2s_engine.learning.validation import InsufficientDataError, ValidationResult

MIN_PRODUCTS = 20
MIN_EXAMPLES_PER_VALUE = 3
# Training time is cubic in this count.
MAX_EXAMPLES_PER_ATTRIBUTE = 2000
KNN_BATCH_SIZE = 500
# The ridge target is the label minus this fraction of the zero-shot probability.
ZERO_SHOT_RESIDUAL_WEIGHT = 0.5

type BoolArray = NDArray[np.bool_]


def train_tagger(
    catalogue: LabelledCatalogue, live_model: Tagger | None, on_progress: Callable[[float], None]
) -> ValidationResult[Tagger]:
    """The score is the geometric mean of the probability given to the labels of holdout products."""
    labelled = {region: _select_labelled(garments) for region, garments in catalogue.items() if garments}
    training_set, holdout_set = split_catalogue(labelled, MIN_PRODUCTS)
    if not training_set:
        raise InsufficientDataError(
            f"Training needs at least {MIN_PRODUCTS} tops or {MIN_PRODUCTS} bottoms whose tags, colour, "
            "category or corrections specify an attribute."
        )
    holdout_model = Tagger({region: fit_region_tagger(garments) for region, garments in training_set.items()})
    on_progress(0.4)
    tagger = Tagger({region: fit_region_tagger(catalogue[region]) for region in training_set}, holdout_model)
    baseline = live_model.holdout_model if live_model and live_model.holdout_model else Tagger({})
    score, baseline_score = _score_tagger(holdout_model, holdout_set), _score_tagger(baseline, holdout_set)
    return ValidationResult(tagger, score, baseline_score, score > baseline_score, "holdout products")


def fit_region_tagger(garments: Sequence[LabelledGarment]) -> RegionTagger:
    """Unlabelled garments are the tagger's target population, and are used to estimate the label shift."""
    features = [garment.features for garment in garments]
    inputs = build_inputs(features)
    input_mean = inputs.mean(axis=0)
    inputs -= input_mean
    zero_shot, is_allowed = stack_probabilities(features), _build_label_mask(garments)
    labels = restrict_probabilities(zero_shot, is_allowed)

    is_labelled = is_allowed.any(axis=1)
    external_ids = [garment.external_id for garment in garments]
    product_indices = np.unique(external_ids, return_inverse=True)[1].astype(np.int32)
    knn = fit_knn(inputs[is_labelled], product_indices[is_labelled], labels[is_labelled])
    groups = np.full(len(garments), -1, np.int32)
    groups[is_labelled] = knn.groups
    batches = np.array_split(np.arange(len(garments)), len(garments) // KNN_BATCH_SIZE + 1)
    votes = np.concatenate([knn.compute_votes(inputs[rows], groups[rows]) for rows in batches], axis=1)

    classifier = np.zeros((inputs.shape[1], VALUE_COUNT), np.float32)
    weights = np.tile(DEFAULT_STACKING_WEIGHTS[:, None], VALUE_COUNT)
    biases, is_trained = np.zeros(VALUE_COUNT, np.float32), np.zeros(VALUE_COUNT, bool)
    for name, attribute in ATTRIBUTES.items():
        all_columns = np.arange(VALUE_COUNT)[attribute.columns]
        columns = all_columns[is_allowed[:, all_columns].sum(axis=0) >= MIN_EXAMPLES_PER_VALUE]
        rows = np.flatnonzero(is_allowed[:, columns].any(axis=1))[:MAX_EXAMPLES_PER_ATTRIBUTE]
        # Corrections exist only where the prediction was wrong, so they would bias the stacking weights.
        is_corrected = np.array([name in garment.corrected_attributes for garment in garments])
        unbiased_rows = rows[~is_corrected[rows]]
        unbiased_mask = is_allowed[np.ix_(unbiased_rows, columns)]
        if not _has_discriminative_labels(unbiased_mask):
            is_trained[all_columns] = is_corrected.any()
            continue
        targets = (labels - ZERO_SHOT_RESIDUAL_WEIGHT * zero_shot)[np.ix_(rows, columns)]
        classifier[:, columns], out_of_sample_scores = fit_ridge(
            inputs[rows], targets - targets.mean(axis=0), groups[rows]
        )
        ridge_scores = inputs @ classifier[:, columns]
        ridge_scores[rows] = out_of_sample_scores
        base_logits = stack_base_logits(zero_shot[:, columns], votes[..., columns], ridge_scores)
        stacking_weights, bias = fit_stacking_weights(base_logits[:, unbiased_rows], unbiased_mask)
        logits = np.tensordot(stacking_weights, base_logits, 1) + bias
        is_untagged = ~is_allowed[:, all_columns].any(axis=1) & (zero_shot[:, columns].sum(axis=1) > 0.5)
        biases[columns] = bias + estimate_label_shift(logits[unbiased_rows], logits[is_untagged])
        weights[:, columns], is_trained[columns] = stacking_weights[:, None], True
    return RegionTagger(input_mean, classifier, weights, biases, is_trained, knn)


def _select_labelled(garments: Sequence[LabelledGarment]) -> list[LabelledGarment]:
    return [garment for garment, row in zip(garments, _build_label_mask(garments), strict=True) if row.any()]


def _build_label_mask(garments: Sequence[LabelledGarment]) -> BoolArray:
    """Return (n, attribute values): the values that each garment's constraints allow in its region."""
    is_applicable = sum_by_attribute(stack_probabilities([garment.features for garment in garments])) > 0
    masks = [_build_attribute_mask(garments, attribute) for attribute in ATTRIBUTES.values()]
    return is_applicable & np.hstack(masks)


def _build_attribute_mask(garments: Sequence[LabelledGarment], attribute: Attribute) -> BoolArray:
    allowed_sets = [garment.constraints.get(attribute.name, frozenset()) for garment in garments]
    is_allowed = np.array([[value in allowed for value in attribute.values] for allowed in allowed_sets])
    # A merchant who never uses "navy" tags navy garments as "blue", so a rare value inherits similar labels.
    is_merchant_label = np.array([attribute.name not in garment.corrected_attributes for garment in garments])
    for column in np.flatnonzero(is_allowed.sum(axis=0) < MIN_EXAMPLES_PER_VALUE):
        similar_values = get_similar_values(attribute.name, attribute.values[column])
        has_similar_value = [not similar_values.isdisjoint(allowed) for allowed in allowed_sets]
        is_allowed[:, column] |= is_merchant_label & has_similar_value
    return is_allowed


def _has_discriminative_labels(is_allowed: BoolArray) -> bool:
    """Tags that only ever say "striped" provide no negative examples."""
    if len(is_allowed) < MIN_PRODUCTS // 2:
        return False
    return bool((~is_allowed).sum(axis=0).max() >= MIN_EXAMPLES_PER_VALUE)


def _score_tagger(tagger: Tagger, holdout_set: LabelledCatalogue) -> float:
    likelihoods = []
    for region, garments in holdout_set.items():
        is_allowed = _build_label_mask(garments)
        features = [garment.features for garment in garments]
        label_probabilities = is_allowed * tagger.predict_attributes(region, features, is_shop_photo=True)
        for attribute in ATTRIBUTES.values():
            is_labelled = is_allowed[:, attribute.columns].any(axis=1)
            likelihoods += label_probabilities[is_labelled, attribute.columns].sum(axis=1).tolist()
    return float(np.exp(np.log(np.maximum(likelihoods, 1e-4)).mean()))

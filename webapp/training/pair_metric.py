"""The model type of the pair metric, whose public name is "likeness"."""

from functools import partial

from s2s_engine.learning.pair_metric.model import PAIR_METRIC_FORMAT, PairMetric
from s2s_engine.learning.pair_metric.training import (
    MIN_NEW_PAIR_FRACTION,
    MIN_TRAINING_PAIRS,
    MIN_VALIDATION_PAIRS,
    fit_pair_metric,
    has_enough_new_pairs,
    validate_pair_metric,
)
from s2s_engine.learning.validation import (
    HOLDOUT_MODULUS,
    InsufficientDataError,
    ValidationResult,
    is_holdout_product,
)
from webapp.catalogue.feature_versions import FeatureVersionRef
from webapp.catalogue.models import Photo, Role
from webapp.learning.registry import (
    ModelType,
    ProgressCallback,
    TrainingSchedule,
    get_live_versions,
    get_ranking_model_types,
    get_ranking_models,
)
from webapp.training.datasets import find_hard_negatives, find_pairs, load_pairs, load_validation_pairs
from webapp.training.fingerprints import compute_click_fingerprint, compute_role_fingerprint

_MODEL_NAME = "likeness"


def _compute_fingerprint(feature_version: FeatureVersionRef) -> str:
    shop_id = feature_version.shop_id
    # To save CPU during an import, only new clicks trigger training, not new garments.
    is_importing = Photo.objects.filter(shop_id=shop_id, status__in=Photo.UNFINISHED).exists()
    catalogue_state = (
        "importing" if is_importing else compute_role_fingerprint(feature_version, Role.CATALOGUE)
    )
    upstream_versions = get_live_versions(feature_version, get_ranking_model_types(before=_MODEL_NAME))
    return f"{compute_click_fingerprint(shop_id)}, {catalogue_state}, {upstream_versions}"


def _train_model(
    feature_version: FeatureVersionRef, live_metric: PairMetric | None, on_progress: ProgressCallback
) -> ValidationResult[PairMetric]:
    pair_ids = find_pairs(feature_version)
    upstream_models, _ = get_ranking_models(feature_version, before=_MODEL_NAME)
    on_progress(0.1)
    training_ids = [ids for ids in pair_ids if not is_holdout_product(ids.product_id)]
    metric = fit_pair_metric(load_pairs(training_ids), upstream_models)
    on_progress(0.6)
    validation_pairs = [pair for pair in load_validation_pairs(pair_ids) if pair.region in metric.regions]
    if len(validation_pairs) < MIN_VALIDATION_PAIRS:
        required_count = MIN_TRAINING_PAIRS * HOLDOUT_MODULUS // (HOLDOUT_MODULUS - 1)
        raise InsufficientDataError(
            f"Training needs about {required_count} pairs of the same region (upper or lower body): clicks "
            "on the results of a photo search, or products with both a worn and a flat photo. "
            f"There are {len(pair_ids)} usable pairs."
        )
    if not has_enough_new_pairs(metric, live_metric):
        raise InsufficientDataError(
            f"Fewer than {MIN_NEW_PAIR_FRACTION:.0%} of the pairs are new since the live version."
        )
    get_negatives = partial(find_hard_negatives, feature_version)
    return validate_pair_metric(metric, live_metric, upstream_models, validation_pairs, get_negatives)


PAIR_METRIC = ModelType[PairMetric](
    name=_MODEL_NAME,
    description="Learns the similarity between a worn garment and its product photo, from shoppers' clicks "
    "and from products that have both a worn and a flat photo.",
    format=str(PAIR_METRIC_FORMAT),
    compute_fingerprint=_compute_fingerprint,
    train=_train_model,
    load=PairMetric.from_bytes,
    slot="metric",
    schedule=TrainingSchedule.FREQUENT,
)

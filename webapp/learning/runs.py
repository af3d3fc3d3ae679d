"""Schedule and execute training runs for any registered model type."""

import logging
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Max, Q, QuerySet
from django.db.models.functions import Now

from s2s_engine.learning.validation import InsufficientDataError
from webapp.catalogue.feature_versions import FeatureVersionRef, get_or_create_active_feature_version
from webapp.catalogue.models import FeatureVersion, Photo, Shop
from webapp.core import broker
from webapp.core.db import FREQUENT_TRAINING_LOCK, TRAINING_LOCK, try_advisory_lock
from webapp.learning.models import TrainingRun
from webapp.learning.registry import (
    MODEL_REGISTRY,
    ModelType,
    TrainingSchedule,
    get_live_version,
    load_live_model,
    promote_model,
)

# WHEN_IDLE training waits until no photo has changed for this long, because another import may follow.
IDLE_PERIOD = timedelta(minutes=5)
# FREQUENT models have constantly changing data, so without a pause the next click would undo a rollback.
PAUSE_AFTER_ROLLBACK = timedelta(days=1)
MAX_FAILURES = 3
HISTORY_LENGTH = 20

# The locks are global, because one run can use most of the memory. FREQUENT runs have a separate lock so
# that they never wait for a long run.
_LOCK_KEYS = {
    TrainingSchedule.WHEN_IDLE: TRAINING_LOCK,
    TrainingSchedule.AFTER_IMPORT: TRAINING_LOCK,
    TrainingSchedule.FREQUENT: FREQUENT_TRAINING_LOCK,
}

Status = TrainingRun.Status
logger = logging.getLogger(__name__)


@transaction.atomic
def request_training(shop_id: int, model_type: ModelType[Any]) -> tuple[TrainingRun, bool]:
    """Return the unfinished run of `model_type`, and whether this call created it."""
    run, created = TrainingRun.objects.get_or_create(
        shop_id=shop_id, model_type=model_type.name, status__in=TrainingRun.UNFINISHED
    )
    if created:
        broker.enqueue_on_commit(broker.TRAINING_TASK, [run.pk])
    return run, created


def request_due_training(schedule: TrainingSchedule = TrainingSchedule.WHEN_IDLE) -> None:
    """Request a run for each model on `schedule` whose training data has changed.

    Unlike a manual request, this never undoes a rollback, and it stops after MAX_FAILURES failed runs.
    """
    shops = Shop.objects.all()
    if schedule is not TrainingSchedule.FREQUENT:
        is_active = Q(status__in=Photo.UNFINISHED)
        if schedule is TrainingSchedule.WHEN_IDLE:
            is_active |= Q(status_changed_at__gt=Now() - IDLE_PERIOD)
        shops = shops.exclude(pk__in=Photo.objects.filter(is_active).values("shop_id"))
        shops = shops.exclude(feature_versions__status=FeatureVersion.Status.BUILDING)
    for shop_id in shops.values_list("pk", flat=True):
        feature_version = get_or_create_active_feature_version(shop_id)
        for model_type in MODEL_REGISTRY.values():
            if model_type.schedule is schedule and _is_due(feature_version, model_type):
                request_training(shop_id, model_type)


def request_outdated_training(feature_version: FeatureVersionRef) -> None:
    """After a reindex, retrain the live models that were trained on another extractor's features."""
    live_runs = TrainingRun.objects.filter(shop_id=feature_version.shop_id, status=Status.LIVE)
    for model_type in MODEL_REGISTRY.values():
        has_live_run = live_runs.filter(model_type=model_type.name).exists()
        if has_live_run and get_live_version(feature_version, model_type) is None:
            request_training(feature_version.shop_id, model_type)


def is_paused(shop_id: int, model_type: ModelType[Any]) -> bool:
    """Return whether a FREQUENT model was rolled back recently and has had no training request since."""
    if model_type.schedule is not TrainingSchedule.FREQUENT:
        return False
    runs = TrainingRun.objects.filter(shop_id=shop_id, model_type=model_type.name)
    recent_rollbacks = runs.filter(rolled_back_at__gt=Now() - PAUSE_AFTER_ROLLBACK)
    rolled_back_at = recent_rollbacks.aggregate(latest=Max("rolled_back_at"))["latest"]
    return rolled_back_at is not None and not runs.filter(requested_at__gt=rolled_back_at).exists()


def run_training(run_id: int) -> None:
    """Execute a queued run.

    If another run holds the lock, this one stays queued until that run or `recover_stale_runs` enqueues it.
    """
    run_queryset = TrainingRun.objects.filter(pk=run_id)
    if (run := run_queryset.first()) is None:
        return
    model_type = MODEL_REGISTRY[run.model_type]
    with try_advisory_lock(_LOCK_KEYS[model_type.schedule]) as acquired:
        if not acquired or not run_queryset.filter(status=Status.QUEUED).update(status=Status.RUNNING):
            return
        try:
            _train_and_promote(run, model_type)
        except InsufficientDataError as error:
            run_queryset.update(status=Status.INSUFFICIENT_DATA, message=str(error))
        except Exception:
            logger.exception("Training %s failed", run)
            run_queryset.update(status=Status.FAILED, message="Training failed. See the worker log.")
        _prune_history(run)
    queued_runs = (
        _get_runs_with_lock(_LOCK_KEYS[model_type.schedule]).filter(status=Status.QUEUED).order_by("pk")
    )
    broker.enqueue_on_commit(broker.TRAINING_TASK, list(queued_runs.values_list("pk", flat=True)[:1]))


def recover_stale_runs() -> None:
    """Mark the runs of dead workers as failed, and re-enqueue runs whose task message may have been lost."""
    for lock_key in set(_LOCK_KEYS.values()):
        running_runs = _get_runs_with_lock(lock_key).filter(status=Status.RUNNING)
        if running_runs.exists():
            with try_advisory_lock(lock_key) as acquired:
                if acquired:
                    running_runs.update(status=Status.FAILED, message="The worker exited during training.")
    stale_runs = TrainingRun.objects.filter(
        status=Status.QUEUED, requested_at__lt=Now() - broker.MESSAGE_TIMEOUT
    )
    broker.enqueue_on_commit(broker.TRAINING_TASK, list(stale_runs.values_list("pk", flat=True)))


def _is_due(feature_version: FeatureVersionRef, model_type: ModelType[Any]) -> bool:
    if is_paused(feature_version.shop_id, model_type):
        return False
    fingerprint = model_type.compute_fingerprint(feature_version)
    runs = _get_runs_with_fingerprint(feature_version, model_type, fingerprint)
    failed_runs = runs.filter(status=Status.FAILED)
    return not runs.exclude(status=Status.FAILED).exists() and failed_runs.count() < MAX_FAILURES


def _train_and_promote(run: TrainingRun, model_type: ModelType[Any]) -> None:
    feature_version = get_or_create_active_feature_version(run.shop_id)
    run_queryset = TrainingRun.objects.filter(pk=run.pk)
    fingerprint = model_type.compute_fingerprint(feature_version)
    previous_runs = _get_runs_with_fingerprint(feature_version, model_type, fingerprint)
    if previous_run := previous_runs.filter(status__in=[Status.LIVE, Status.REJECTED]).last():
        outcome = "is live" if previous_run.status == Status.LIVE else "was rejected"
        message = f"Nothing has changed since version {previous_run.pk}, which {outcome}."
        run_queryset.update(status=Status.UNCHANGED, message=message)
        return
    run_queryset.update(format=model_type.get_format(feature_version), fingerprint=fingerprint)

    def save_progress(fraction: float) -> None:
        if fraction >= run.progress + 0.01:
            run.progress = fraction
            run_queryset.update(progress=fraction)

    live_model = load_live_model(feature_version, model_type)
    result = model_type.train(feature_version, live_model.model, save_progress)
    live_name = f"version {live_model.version}" if live_model.version else f"no {model_type.name} model"
    message = (
        f"On {result.validation_set} it scored {result.score:.3f}, "
        f"against {result.baseline_score:.3f} with {result.baseline_name or live_name}."
    )
    with transaction.atomic():
        if result.is_accepted:
            promote_model(run, result.model.to_bytes())
        else:
            run_queryset.update(status=Status.REJECTED)
        run_queryset.update(
            progress=1, message=message, score=result.score, baseline_score=result.baseline_score
        )


def _get_runs_with_lock(lock_key: int) -> QuerySet[TrainingRun]:
    names = [
        name for name, model_type in MODEL_REGISTRY.items() if _LOCK_KEYS[model_type.schedule] == lock_key
    ]
    return TrainingRun.objects.filter(model_type__in=names)


def _get_runs_with_fingerprint(
    feature_version: FeatureVersionRef, model_type: ModelType[Any], fingerprint: str
) -> QuerySet[TrainingRun]:
    return TrainingRun.objects.filter(
        shop_id=feature_version.shop_id,
        model_type=model_type.name,
        format=model_type.get_format(feature_version),
        fingerprint=fingerprint,
    )


def _prune_history(latest_run: TrainingRun) -> None:
    runs = TrainingRun.objects.filter(shop_id=latest_run.shop_id, model_type=latest_run.model_type)
    old_runs = runs.exclude(pk__in=runs.order_by("-pk")[:HISTORY_LENGTH]).filter(stored_model__isnull=True)
    # Runs with the latest fingerprint are retained, because `_is_due` uses them to avoid repeating work.
    latest_fingerprint = runs.exclude(fingerprint="").order_by("-pk").values("fingerprint")[:1]
    old_runs.exclude(fingerprint__in=latest_fingerprint).delete()

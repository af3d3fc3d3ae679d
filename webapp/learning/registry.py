"""The registered model types, and the loading, promotion and rollback of each shop's live versions."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from itertools import takewhile
from typing import Any, Literal, Protocol

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from s2s_engine.learning.validation import ValidationResult
from s2s_engine.ranking.models import RankingModels
from webapp.catalogue.feature_versions import FeatureVersionRef, get_or_create_active_feature_version
from webapp.core.db import fetch_rows
from webapp.learning.models import StoredModel, TrainingRun

ADAPTATION_NAME = "adaptation"
RECOMMENDER_NAME = "recommendation"
# The number of replaced versions whose serialised model is retained.
ROLLBACK_VERSION_COUNT = 2

_LIVE_VERSIONS_SQL = """
    SELECT model_type, format, id FROM learning_trainingrun WHERE shop_id = %s AND status = 'live'
"""

# Called with the completed fraction, from 0 to 1.
type ProgressCallback = Callable[[float], None]


class VersionNotLiveError(Exception):
    """The version to roll back is not the live version."""


class SerializableModel(Protocol):
    def to_bytes(self) -> bytes: ...


class TrainingSchedule(Enum):
    """When Celery beat checks whether a model's training data has changed."""

    WHEN_IDLE = auto()  # every 15 minutes, if the shop's photos have not changed recently
    AFTER_IMPORT = auto()  # every 2 minutes, if none of the shop's photos is waiting for analysis
    FREQUENT = auto()  # every 2 minutes, regardless of other work; training must take only seconds


@dataclass(frozen=True)
class ModelType[Model: SerializableModel]:
    name: str
    description: str  # one sentence for administrators
    format: str  # a stored model with another format is never loaded
    # Returns a string that changes whenever the shop's training data does. Must be cheap.
    compute_fingerprint: Callable[[FeatureVersionRef], str]
    # Receives the live model as a baseline. May raise InsufficientDataError.
    train: Callable[[FeatureVersionRef, Model | None, ProgressCallback], ValidationResult[Model]]
    load: Callable[[bytes], Model]
    # The model's role in `RankingModels`, or None if searches do not use it.
    slot: Literal["adaptation", "tagger", "transfer", "metric"] | None = None
    schedule: TrainingSchedule = TrainingSchedule.WHEN_IDLE

    def get_format(self, feature_version: FeatureVersionRef) -> str:
        """Include the extractor version, because a model is only valid for the features it was trained on."""
        return f"{self.format} for extractor {feature_version.extractor_version}"


@dataclass(frozen=True)
class LiveModel[Model]:
    version: int | None = None
    model: Model | None = None


# By name, in the order of training and application. `webapp.training.apps` fills it.
MODEL_REGISTRY: dict[str, ModelType[Any]] = {}

_cache_lock = threading.Lock()
# By (shop id, model type name).
_model_cache: dict[tuple[int, str], LiveModel[Any]] = {}


def get_ranking_model_types(before: str | None = None) -> list[ModelType[Any]]:
    """Return the model types that searches use, up to but excluding the one named `before`."""
    model_types = takewhile(lambda model_type: model_type.name != before, MODEL_REGISTRY.values())
    return [model_type for model_type in model_types if model_type.slot]


def get_live_versions(
    feature_version: FeatureVersionRef, model_types: Iterable[ModelType[Any]]
) -> dict[str, int]:
    """Return {name: version} for those of `model_types` that have a compatible live version."""
    rows = fetch_rows(_LIVE_VERSIONS_SQL, [feature_version.shop_id])
    versions = {(name, model_format): version for name, model_format, version in rows}
    return {
        model_type.name: versions[key]
        for model_type in model_types
        if (key := (model_type.name, model_type.get_format(feature_version))) in versions
    }


def get_live_version(feature_version: FeatureVersionRef, model_type: ModelType[Any]) -> int | None:
    return get_live_versions(feature_version, [model_type]).get(model_type.name)


def get_live_model[Model: SerializableModel](
    feature_version: FeatureVersionRef, model_type: ModelType[Model]
) -> LiveModel[Model]:
    """Return the live model. This costs one small query unless the cached version is stale."""
    return _get_cached_model(feature_version, model_type, get_live_version(feature_version, model_type))


def get_live_models(
    feature_version: FeatureVersionRef, before: str | None = None
) -> dict[str, LiveModel[Any]]:
    """Return the live models of `get_ranking_model_types(before)` by name, with one small query."""
    model_types = get_ranking_model_types(before)
    versions = get_live_versions(feature_version, model_types)
    live_models = {
        model_type.name: _get_cached_model(feature_version, model_type, versions.get(model_type.name))
        for model_type in model_types
    }
    return {name: live_model for name, live_model in live_models.items() if live_model.version}


def get_ranking_models(
    feature_version: FeatureVersionRef, before: str | None = None
) -> tuple[RankingModels, dict[str, int]]:
    """Return `get_live_models` in the form that the engine takes, and their versions by name."""
    live_models = get_live_models(feature_version, before)

    def get_slot_models(slot: str) -> list[Any]:
        return [live_models[name].model for name in live_models if MODEL_REGISTRY[name].slot == slot]

    adaptation, tagger, transfer = (
        next(iter(get_slot_models(slot)), None) for slot in ("adaptation", "tagger", "transfer")
    )
    versions = {name: live_model.version for name, live_model in live_models.items() if live_model.version}
    return RankingModels(tagger, transfer, tuple(get_slot_models("metric")), adaptation), versions


def load_live_model[Model: SerializableModel](
    feature_version: FeatureVersionRef, model_type: ModelType[Model]
) -> LiveModel[Model]:
    """Read the live model from the database, bypassing the cache."""
    live_runs = _get_compatible_runs(feature_version, model_type, TrainingRun.Status.LIVE)
    query = live_runs.values_list("pk", "stored_model__content").query
    for version, content in fetch_rows(*query.sql_with_params()):
        return LiveModel(version, model_type.load(content))
    return LiveModel()


@transaction.atomic
def promote_model(run: TrainingRun, content: bytes) -> None:
    """Make `content` the live version, and delete stored models that are too old to roll back to."""
    runs = _lock_runs(run.shop_id, run.model_type)
    StoredModel.objects.create(training_run=run, content=content)
    runs.filter(status=TrainingRun.Status.LIVE).update(status=TrainingRun.Status.REPLACED)
    runs.filter(pk=run.pk).update(status=TrainingRun.Status.LIVE)
    retained_runs = runs.filter(status=TrainingRun.Status.REPLACED).order_by("-pk")[:ROLLBACK_VERSION_COUNT]
    expired_runs = runs.exclude(pk__in=retained_runs).exclude(pk=run.pk)
    StoredModel.objects.filter(training_run__in=expired_runs).delete()


@transaction.atomic
def roll_back_model(shop_id: int, model_type: ModelType[Any], version: int) -> str:
    """Revert to the previous version, or to no model, and return a message for the administrator.

    `version` must be the live version, so that a repeated request does not roll back twice.
    """
    _lock_runs(shop_id, model_type.name)
    feature_version = get_or_create_active_feature_version(shop_id)
    live_runs = _get_compatible_runs(feature_version, model_type, TrainingRun.Status.LIVE)
    if (live_run := live_runs.filter(pk=version).first()) is None:
        raise VersionNotLiveError(f"Version {version} is no longer live.")
    live_run.status, live_run.rolled_back_at = TrainingRun.Status.ROLLED_BACK, timezone.now()
    live_run.save(update_fields=["status", "rolled_back_at"])
    StoredModel.objects.filter(training_run=live_run).delete()

    replaced_runs = _get_compatible_runs(feature_version, model_type, TrainingRun.Status.REPLACED)
    if (previous_run := replaced_runs.filter(stored_model__isnull=False).last()) is None:
        return f"Version {version} is rolled back. Searches now use no {model_type.name} model."
    previous_run.status = TrainingRun.Status.LIVE
    previous_run.save(update_fields=["status"])
    return (
        f"Version {version} of the {model_type.name} model is rolled back. "
        f"Version {previous_run.pk} is live again."
    )


def _get_compatible_runs(
    feature_version: FeatureVersionRef, model_type: ModelType[Any], status: TrainingRun.Status
) -> QuerySet[TrainingRun]:
    """Return the runs whose model this code can load and use with `feature_version`."""
    return TrainingRun.objects.filter(
        shop_id=feature_version.shop_id,
        model_type=model_type.name,
        status=status.value,
        format=model_type.get_format(feature_version),
    )


def _get_cached_model[Model: SerializableModel](
    feature_version: FeatureVersionRef, model_type: ModelType[Model], version: int | None
) -> LiveModel[Model]:
    key = feature_version.shop_id, model_type.name
    if (live_model := _model_cache.get(key, LiveModel())).version != version:
        with _cache_lock:
            if (live_model := _model_cache.get(key, LiveModel())).version != version:
                live_model = _model_cache[key] = load_live_model(feature_version, model_type)
    return live_model


def _lock_runs(shop_id: int, model_type_name: str) -> QuerySet[TrainingRun]:
    """Lock and return all runs of one model type, which serialises promotions and rollbacks."""
    runs = TrainingRun.objects.filter(shop_id=shop_id, model_type=model_type_name)
    list(runs.order_by("pk").select_for_update(no_key=True).values_list("pk"))
    return runs

"""Training runs, promotion and rollback, tested with a stub model type."""

from dataclasses import replace
from datetime import timedelta
from unittest.mock import patch

import psycopg
import pytest
from django.db import connection
from django.db.models import F

from s2s_engine.learning.validation import InsufficientDataError, ValidationResult
from tests.support.factories import SAMPLE_PHOTOS, import_products, make_product_record
from tests.support.search_helpers import retrain_model
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.catalogue.models import Photo
from webapp.core import broker
from webapp.core.db import TRAINING_LOCK
from webapp.learning.models import StoredModel, TrainingRun
from webapp.learning.registry import (
    MODEL_REGISTRY,
    LiveModel,
    ModelType,
    TrainingSchedule,
    VersionNotLiveError,
    get_live_model,
    roll_back_model,
)
from webapp.learning.runs import (
    HISTORY_LENGTH,
    recover_stale_runs,
    request_due_training,
    request_training,
    run_training,
)


class StubModel(str):
    def to_bytes(self):
        return self.encode()


class StubTrainer:
    """Trains a model that equals its training data, a string. The test sets the validation outcome."""

    def __init__(self, shop):
        self.shop = shop
        self.training_data, self.is_accepted, self.error = "a", True, None
        self.baselines, self.load_count = [], 0
        self.model_type = ModelType(
            name="stub",
            description="A stub.",
            format="1",
            compute_fingerprint=lambda feature_version: self.training_data,
            train=self._train_model,
            load=self._load_model,
        )

    def _train_model(self, feature_version, live_model, on_progress):
        self.baselines.append(live_model)
        if self.error:
            raise self.error
        on_progress(0.5)
        return ValidationResult(StubModel(self.training_data), 0.75, 0.5, self.is_accepted)

    def _load_model(self, content):
        self.load_count += 1
        return StubModel(content.decode())

    def retrain_model(self, training_data=None):
        self.training_data = training_data or self.training_data
        return retrain_model(self.shop, self.model_type)

    def roll_back_model(self):
        roll_back_model(self.shop.pk, self.model_type, self.get_live_model(self.shop).version)

    def use_frequent_schedule(self):
        self.model_type = MODEL_REGISTRY["stub"] = replace(
            self.model_type, schedule=TrainingSchedule.FREQUENT
        )

    def run_scheduler(self):
        """Request and execute any due run, and return whether there was one."""
        request_due_training(self.model_type.schedule)
        if queued_run := TrainingRun.objects.filter(status="queued").first():
            run_training(queued_run.pk)
        return queued_run is not None

    def get_live_model(self, shop):
        return get_live_model(get_or_create_active_feature_version(shop.pk), self.model_type)

    @property
    def live_model(self):
        return self.get_live_model(self.shop).model


@pytest.fixture
def trainer(shop):
    trainer = StubTrainer(shop)
    with patch.dict(MODEL_REGISTRY, {"stub": trainer.model_type}, clear=True):
        yield trainer


@pytest.fixture
def lock_holder(db):
    """A second database connection that holds the training lock until it is closed."""
    with psycopg.connect(**connection.get_connection_params(), autocommit=True) as other_connection:
        other_connection.execute("SELECT pg_advisory_lock(%s)", [TRAINING_LOCK])
        yield other_connection


def test_accepted_version_is_promoted_and_reports_scores(trainer):
    first_run = trainer.retrain_model("a")
    assert "is live. On holdout photos it scored 0.750, against 0.500 with no stub model" in first_run.summary
    assert f"with version {first_run.pk}" in trainer.retrain_model("b").summary
    assert (trainer.live_model, trainer.baselines) == ("b", [None, "a"])


def test_rejected_version_is_not_stored(trainer):
    trainer.retrain_model("a")
    trainer.is_accepted = False
    assert "is rejected" in trainer.retrain_model("b").summary
    assert (trainer.live_model, StoredModel.objects.count()) == ("a", 1)


@pytest.mark.parametrize("is_accepted", [True, False])
def test_training_is_skipped_when_fingerprint_is_unchanged(trainer, is_accepted):
    trainer.is_accepted = is_accepted
    trainer.retrain_model()
    assert "Nothing has changed" in trainer.retrain_model().summary
    assert not trainer.run_scheduler()
    assert len(trainer.baselines) == 1


def test_live_model_is_cached_for_each_shop(trainer, other_shop):
    trainer.retrain_model("a")
    assert [trainer.live_model, trainer.live_model, trainer.load_count] == ["a", "a", 1]
    assert trainer.get_live_model(other_shop) == LiveModel(None, None)


def test_version_with_other_format_is_ignored_and_retrained(trainer):
    trainer.retrain_model("a")
    TrainingRun.objects.update(format="older")
    assert trainer.live_model is None
    assert trainer.run_scheduler()
    assert trainer.live_model == "a"


def test_rollback_steps_through_retained_versions_to_no_model(trainer):
    versions = [trainer.retrain_model(training_data).pk for training_data in "abcd"]
    assert StoredModel.objects.count() == 3
    for expected_model in "c", "b", None:
        trainer.roll_back_model()
        assert trainer.live_model == expected_model
    with pytest.raises(VersionNotLiveError):
        roll_back_model(trainer.shop.pk, trainer.model_type, versions[0])


def test_scheduler_does_not_undo_rollback_until_data_changes(trainer):
    trainer.retrain_model("a")
    trainer.retrain_model("b")
    trainer.roll_back_model()
    assert not trainer.run_scheduler()
    trainer.training_data = "c"
    assert trainer.run_scheduler()
    assert trainer.live_model == "c"


def test_manual_request_undoes_rollback(trainer):
    trainer.retrain_model("a")
    trainer.roll_back_model()
    assert trainer.retrain_model().status == "live"


def test_history_pruning_retains_run_with_latest_fingerprint(trainer):
    trainer.is_accepted = False
    for _ in range(HISTORY_LENGTH + 5):
        trainer.retrain_model()
    assert TrainingRun.objects.count() == HISTORY_LENGTH + 1
    assert not trainer.run_scheduler()


def test_scheduler_waits_until_photos_are_indexed_and_idle(trainer):
    import_products(trainer.shop, [make_product_record("a", SAMPLE_PHOTOS["u1"])])
    an_hour_earlier = F("status_changed_at") - timedelta(hours=1)
    Photo.objects.update(status_changed_at=an_hour_earlier)
    assert not trainer.run_scheduler()
    Photo.objects.update(status="indexed", status_changed_at=F("status_changed_at") + timedelta(hours=1))
    assert not trainer.run_scheduler()
    Photo.objects.update(status_changed_at=an_hour_earlier)
    assert trainer.run_scheduler()


def test_frequent_training_ignores_imports_and_idle_training_lock(trainer, lock_holder):
    trainer.use_frequent_schedule()
    import_products(trainer.shop, [make_product_record("a", SAMPLE_PHOTOS["u1"])])
    request_due_training(TrainingSchedule.WHEN_IDLE)
    assert not TrainingRun.objects.exists()
    assert trainer.run_scheduler()
    assert trainer.live_model == "a"


@pytest.mark.parametrize("resumed_by", ["timeout", "manual request"])
def test_rollback_pauses_frequent_training(trainer, resumed_by):
    trainer.use_frequent_schedule()
    trainer.retrain_model("a")
    trainer.roll_back_model()
    trainer.training_data = "b"
    assert not trainer.run_scheduler()
    if resumed_by == "timeout":
        TrainingRun.objects.update(rolled_back_at=F("rolled_back_at") - timedelta(hours=25))
    else:
        trainer.retrain_model("c")
    trainer.training_data = "d"
    assert trainer.run_scheduler()


def test_insufficient_data_is_reported_and_not_retried(trainer):
    trainer.error = InsufficientDataError("Add more.")
    assert trainer.retrain_model().summary == "The stub model was not retrained. Add more."
    assert not trainer.run_scheduler()


def test_failures_keep_live_version_and_stop_after_retry_limit(trainer):
    trainer.retrain_model("a")
    trainer.training_data, trainer.error = "b", MemoryError()
    assert [trainer.run_scheduler() for _ in range(4)] == [True, True, True, False]
    assert trainer.live_model == "a"


def test_duplicate_requests_and_task_messages_train_once(trainer):
    first_run, is_first_created = request_training(trainer.shop.pk, trainer.model_type)
    second_run, is_second_created = request_training(trainer.shop.pk, trainer.model_type)
    assert (first_run.pk, is_first_created, is_second_created) == (second_run.pk, True, False)
    run_training(first_run.pk)
    run_training(first_run.pk)
    assert len(trainer.baselines) == 1


def test_run_blocked_by_lock_is_enqueued_again(
    trainer, lock_holder, monkeypatch, django_capture_on_commit_callbacks
):
    blocked_run = trainer.retrain_model()
    assert (blocked_run.status, trainer.baselines) == ("queued", [])
    lock_holder.execute("SELECT pg_advisory_unlock_all()")
    TrainingRun.objects.update(requested_at=F("requested_at") - broker.MESSAGE_TIMEOUT)
    monkeypatch.setattr(broker, "_send_tasks", lambda task_name, row_ids: run_training(*row_ids))
    with django_capture_on_commit_callbacks(execute=True):
        recover_stale_runs()
    assert trainer.live_model == "a"


def test_run_of_killed_worker_is_marked_failed(trainer, lock_holder):
    TrainingRun.objects.create(shop=trainer.shop, model_type="stub", status="running")
    recover_stale_runs()
    assert TrainingRun.objects.get().status == "running"
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(%s, 10000)", [lock_holder.info.backend_pid])
    recover_stale_runs()
    assert TrainingRun.objects.get().status == "failed"
    assert trainer.retrain_model().status == "live"


def test_dashboard_requests_training_and_rolls_back_idempotently(trainer, shop_admin_client):
    trainer.retrain_model("a")
    trainer.training_data = "b"
    assert "Queued" in shop_admin_client.post("/manage/main/learning/stub/relearn", follow=True).text
    version = TrainingRun.objects.get(status="queued").pk
    run_training(version)
    assert f"Version {version} is live" in shop_admin_client.get("/manage/main/learning/").text
    for _ in range(2):
        shop_admin_client.post(f"/manage/main/learning/stub/{version}/roll-back")
    assert trainer.live_model == "a"

from datetime import timedelta

from celery.beat import ScheduleEntry, Scheduler

from webapp.core import broker
from webapp.imports import runner
from webapp.learning.models import TrainingRun
from webapp.learning.registry import MODEL_REGISTRY
from workers import tasks
from workers.app import app
from workers.beat import DeduplicatingScheduler


def test_every_task_sent_by_name_is_registered():
    scheduled_names = {entry["task"] for entry in app.conf.beat_schedule.values()}
    sent_names = {broker.INDEX_PHOTOS_TASK, broker.TRAINING_TASK, broker.IMPORT_TASK}
    assert scheduled_names | sent_names <= set(app.tasks)


def test_scheduled_tasks_queue_training_and_fail_stale_runs(shop):
    tasks.schedule_idle_training.run()
    tasks.schedule_frequent_training.run()
    queued_runs = TrainingRun.objects.filter(shop=shop, status="queued")
    assert queued_runs.update(status="running") == len(MODEL_REGISTRY)
    tasks.sweep_stale_work.run()
    assert {run.status for run in TrainingRun.objects.all()} == {"failed"}


def test_concurrent_imports_are_limited_per_host(monkeypatch):
    started_job_ids = []

    def start_nested_import(job_id):
        started_job_ids.append(job_id)
        tasks.run_import.run(job_id + 1)

    monkeypatch.setattr(runner, "run_job", start_nested_import)
    for _ in range(2):
        tasks.run_import.run(0)
    assert started_job_ids == 2 * list(range(broker.IMPORT_CONCURRENCY))


def test_concurrent_schedulers_send_task_once_per_interval(servers, monkeypatch):
    sent_names = []
    monkeypatch.setattr(Scheduler, "apply_entry", lambda _, entry, producer: sent_names.append(entry.name))
    for _ in range(3):
        for name, interval in ("hourly", timedelta(hours=1)), ("daily", timedelta(days=1)):
            entry = ScheduleEntry(name, name, schedule=interval, app=app)
            DeduplicatingScheduler(app, lazy=True).apply_entry(entry)
    assert sent_names == ["hourly", "daily"]

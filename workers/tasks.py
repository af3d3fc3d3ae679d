"""Celery tasks. Each takes a row id or no argument, and calls service functions.

The `name` of a task is public: it is the `task` label of the street2shop_task_seconds metric.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from celery.signals import task_prerun, worker_ready
from django.db import close_old_connections
from filelock import FileLock, Timeout

from webapp.catalogue import analysis, photo_queue
from webapp.core import broker
from webapp.core.paths import get_private_directory
from webapp.imports import jobs, runner
from webapp.index import builder
from webapp.insights import retention
from webapp.learning import runs
from webapp.learning.registry import TrainingSchedule
from webapp.reindexing import service as reindexing
from webapp.search import query_photos
from workers.app import app


@app.task(name=broker.INDEX_PHOTOS_TASK, time_limit=photo_queue.CLAIM_TIMEOUT.total_seconds())
def index_photos() -> None:
    analysis.process_photo_queue()
    reindexing.promote_completed_versions()


@app.task(name=broker.IMPORT_TASK)
def run_import(job_id: int) -> None:
    with _try_import_slot() as acquired:
        if acquired:  # Otherwise sweep_imports resends the task.
            runner.run_job(job_id)


@app.task(name="sweep_imports")
def sweep_imports() -> None:
    jobs.sweep_imports()


@app.task(name=broker.TRAINING_TASK)
def run_training(training_run_id: int) -> None:
    runs.run_training(training_run_id)


@app.task(name="relearn_what_is_due")
def schedule_idle_training() -> None:
    runs.request_due_training()


@app.task(name="relearn_briskly")
def schedule_frequent_training() -> None:
    runs.request_due_training(TrainingSchedule.AFTER_IMPORT)
    runs.request_due_training(TrainingSchedule.FREQUENT)


@app.task(name="maintain_indexes")
def maintain_indexes() -> None:
    builder.maintain_indexes()


@app.task(name="tend_logs")
def maintain_search_logs() -> None:
    retention.maintain_logs()


@app.task(name="sweep")
def sweep_stale_work() -> None:
    query_photos.delete_expired_photos()
    photo_queue.sweep_photos()
    runs.recover_stale_runs()
    reindexing.sweep_feature_versions()


@worker_ready.connect
def enqueue_initial_sweeps(**_: object) -> None:
    for task in sweep_stale_work, sweep_imports:
        task.apply_async(expires=broker.SWEEP_INTERVAL.total_seconds())


@task_prerun.connect
def close_broken_connections(**_: object) -> None:
    close_old_connections()


@contextmanager
def _try_import_slot() -> Iterator[bool]:
    """Yield whether one of this host's IMPORT_CONCURRENCY slots was acquired, without blocking.

    An import can take hours, so imports must not occupy all job worker processes. The slots are file locks,
    which are released if the process dies.
    """
    with ExitStack() as locks:
        yield any(_try_slot_lock(index, locks) for index in range(broker.IMPORT_CONCURRENCY))


def _try_slot_lock(index: int, locks: ExitStack) -> bool:
    with suppress(Timeout):
        locks.enter_context(FileLock(get_private_directory("run") / f"import-{index}.lock", blocking=False))
        return True
    return False

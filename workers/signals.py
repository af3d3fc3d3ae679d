"""Celery signal handlers for logging, task metrics and memory sharing."""

import gc
import logging.config
import time

from celery import Task
from celery.signals import setup_logging, task_postrun, task_prerun, worker_before_create_process

from webapp.monitoring.logs import LOGGING
from webapp.monitoring.metrics import TASK_SECONDS

logging.captureWarnings(True)


@setup_logging.connect
def configure_logging(**_: object) -> None:
    logging.config.dictConfig(LOGGING)


@task_prerun.connect
def record_start_time(task: Task, **_: object) -> None:
    task.request.start_time = time.perf_counter()


@task_postrun.connect
def record_task_duration(task: Task, state: str, **_: object) -> None:
    TASK_SECONDS.labels(task.name, state).observe(time.perf_counter() - task.request.start_time)


@worker_before_create_process.connect
def freeze_heap_before_fork(**_: object) -> None:
    """Keep pages shared: a child's first full collection would write to every object, and copy them all."""
    gc.collect()
    gc.freeze()

"""The Celery application and its beat schedule. Run it with `celery -A workers.app worker` or `beat`."""

import os
from datetime import timedelta

from celery import Celery

from webapp.core.broker import SWEEP_INTERVAL, get_celery_settings, get_redis_timeouts
from workers import signals  # noqa: F401

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")

# Task names are public, as the `task` label of a metric. workers/tasks.py maps them to functions.
_INTERVALS_BY_TASK = {
    "sweep": SWEEP_INTERVAL,
    # More frequent than the others, because this task also marks imports as finished for the dashboard.
    "sweep_imports": timedelta(seconds=4),
    "maintain_indexes": timedelta(seconds=10),
    "relearn_what_is_due": timedelta(minutes=15),
    "tend_logs": timedelta(minutes=5),
    "relearn_briskly": timedelta(minutes=2),
}

app = Celery("street2shop", include=["workers.tasks"])
app.conf.update(
    get_celery_settings(**get_redis_timeouts(10)),
    # PostgreSQL records the state of all work, so Redis stores no results.
    task_ignore_result=True,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    worker_enable_remote_control=False,
    # A busy host would otherwise prefetch messages that an idle host could process.
    worker_disable_prefetch=True,
    # A killed child's pool slot stays occupied while Celery waits for a result, and these tasks have none.
    worker_lost_wait=1,
    # Children run at idle priority, so under load the default startup timeout of 4 s would keep killing them.
    worker_proc_alive_timeout=120,
    # By default, Celery reconnects to PostgreSQL for every task.
    CELERY_DB_REUSE_MAX=10_000,
    beat_scheduler="workers.beat:DeduplicatingScheduler",
    beat_schedule={
        task_name: {"task": task_name, "schedule": interval, "options": {"expires": interval.total_seconds()}}
        for task_name, interval in _INTERVALS_BY_TASK.items()
    },
)

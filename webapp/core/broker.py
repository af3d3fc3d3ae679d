"""The Redis connection and the Celery task queue. Tasks are sent by name: `webapp` cannot import `workers`.

A message is only a notification that a PostgreSQL row has pending work. Periodic sweeps resend lost messages.
"""

import logging
from collections.abc import Sequence
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlencode

import redis
from django.db import transaction
from kombu.exceptions import OperationalError

from webapp.core.config import get_redis_url

if TYPE_CHECKING:
    from celery import Celery

# Photos have dedicated workers, so that a long job never delays the indexing of a new product.
PHOTO_QUEUE = "photos"
JOB_QUEUE = "jobs"

JOB_CONCURRENCY = 6  # processes per worker host
IMPORT_CONCURRENCY = 4  # The remaining processes are reserved for sweeps, index builds and training.

# Task names are public: they are the `task` label of the street2shop_task_seconds metric.
INDEX_PHOTOS_TASK = "index_photos"
TRAINING_TASK = "relearn"
IMPORT_TASK = "run_import"

SWEEP_INTERVAL = timedelta(seconds=10)
# Sweeps share the job queue and expire after SWEEP_INTERVAL. When one runs, all older messages have
# therefore been delivered, and a row that has been pending for MESSAGE_TIMEOUT has lost its message.
MESSAGE_TIMEOUT = 2 * SWEEP_INTERVAL

logger = logging.getLogger(__name__)


def create_redis_client(timeout: float) -> redis.Redis:
    return redis.Redis.from_url(get_redis_url(), **get_redis_timeouts(timeout))


def get_redis_timeouts(timeout: float) -> dict[str, Any]:
    """Return socket timeout options, without which Celery blocks forever on an unreachable server."""
    return {"socket_timeout": timeout, "socket_connect_timeout": timeout}


def get_broker_url() -> str:
    """Translate REDIS_URL for Celery, which would otherwise skip certificate checks and ignore `?db=`."""
    base_url, _, query = get_redis_url().partition("?")
    options = {"virtual_host" if name == "db" else name: value for name, value in parse_qsl(query)}
    if base_url.startswith("rediss://"):
        options.setdefault("ssl_cert_reqs", "required")
    return f"{base_url.replace('unix://', 'redis+socket://', 1)}?{urlencode(options)}".removesuffix("?")


def get_celery_settings(**transport_options: float) -> dict[str, Any]:
    """Return the settings that producers and workers share."""
    return {
        # `broker_url` would be overridden by an unrelated CELERY_BROKER_URL in the environment.
        "broker_read_url": get_broker_url(),
        "broker_write_url": get_broker_url(),
        "broker_transport_options": transport_options,
        "task_default_queue": JOB_QUEUE,
        "task_routes": {INDEX_PHOTOS_TASK: {"queue": PHOTO_QUEUE}},
    }


def enqueue_on_commit(task_name: str, row_ids: Sequence[int]) -> None:
    """Send one task per row id after the current transaction commits."""
    if row_ids:
        transaction.on_commit(lambda: _send_tasks(task_name, row_ids))


def notify_photo_workers() -> None:
    """Send a task without a photo id on commit. The worker claims the highest-priority photo itself."""
    transaction.on_commit(lambda: _send_tasks(INDEX_PHOTOS_TASK, [None]))


def reset_connection() -> None:
    """Connect to the current REDIS_URL when the next task is sent."""
    _get_celery_client.cache_clear()


def _send_tasks(task_name: str, row_ids: Sequence[int | None]) -> None:
    client = _get_celery_client()
    try:
        with client.producer_or_acquire() as producer:
            for row_id in row_ids:
                args = [] if row_id is None else [row_id]
                client.send_task(task_name, args, producer=producer, ignore_result=True, retry=False)
    except OperationalError as error:
        logger.warning("Redis is unreachable; a sweep will resend task %s later: %s", task_name, error)


@cache
def _get_celery_client() -> Celery:
    from celery import Celery  # Imported lazily, so that read-only commands start faster.

    client = Celery(set_as_current=False, fixups=[])
    client.conf.update(get_celery_settings(max_retries=0, **get_redis_timeouts(2)))
    return client

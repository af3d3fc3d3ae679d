"""Per-process metrics. With `--metrics-port` they are written to files, which the exporter aggregates."""

import multiprocessing
import os

from prometheus_client import Counter, Histogram, values


def _get_process_identifier() -> str:
    """Identify a Celery child by its pool index, so that its replacement reuses the same metric files."""
    pool_index = getattr(multiprocessing.current_process(), "index", None)
    return str(os.getpid()) if pool_index is None else f"{os.environ['S2S_PROGRAM']}-{pool_index}"


if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
    values.ValueClass = values.MultiProcessValue(_get_process_identifier)

_LATENCY_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1, 2.5, 5, 10)
_TASK_BUCKETS = (0.1, 0.5, 1, 5, 30, 120, 600, 3600)

REQUESTS = Counter("street2shop_requests", "HTTP requests handled.", ["route", "method", "status"])
REQUEST_SECONDS = Histogram(
    "street2shop_request_seconds", "HTTP request latency.", ["route"], buckets=_LATENCY_BUCKETS
)
PHOTO_SECONDS = Histogram(
    "street2shop_photo_seconds", "Time to analyse a stored photo.", buckets=_LATENCY_BUCKETS
)
TASK_SECONDS = Histogram(
    "street2shop_task_seconds", "Celery task duration.", ["task", "state"], buckets=_TASK_BUCKETS
)

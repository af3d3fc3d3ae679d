"""Serves one host's metrics on a separate port, so that the site's reverse proxy never exposes them."""

import logging.config
import sys
from collections.abc import Iterator

import psycopg
import redis
from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from webapp.core.broker import create_redis_client
from webapp.core.config import get_database_url
from webapp.monitoring.logs import LOGGING

_TIMEOUT_SECONDS = 3
# Name -> (help text, SQL). The queries scan only pending rows; large tables use the planner's estimate.
_DATABASE_GAUGES = {
    "photos_waiting": (
        "Photos waiting to be indexed.",
        "SELECT count(*) FROM catalogue_photo WHERE status = 'pending'",
    ),
    "photos_in_hand": (
        "Photos claimed by a worker.",
        "SELECT count(*) FROM catalogue_photo WHERE claimed_at IS NOT NULL",
    ),
    "imports_active": (
        "Import jobs in progress.",
        "SELECT count(*) FROM imports_importjob WHERE status IN ('waiting', 'reading', 'indexing')",
    ),
    "garments": (
        "Estimated number of stored garments.",
        "SELECT greatest(reltuples, 0) FROM pg_class WHERE oid = 'catalogue_garment'::regclass",
    ),
    "database_bytes": ("Database size in bytes.", "SELECT pg_database_size(current_database())"),
}


class InstallationCollector(Collector):
    """Collects installation-wide gauges, for which every host reports the same values."""

    def collect(self) -> Iterator[Metric]:
        gauges = _query_database_gauges()
        yield GaugeMetricFamily("street2shop_database_up", "Whether PostgreSQL is reachable.", bool(gauges))
        yield GaugeMetricFamily("street2shop_redis_up", "Whether Redis is reachable.", _is_redis_reachable())
        yield from gauges


def _query_database_gauges() -> list[Metric]:
    """Return no gauges if PostgreSQL is unreachable."""
    try:
        with psycopg.connect(get_database_url(), connect_timeout=_TIMEOUT_SECONDS) as connection:
            return [
                GaugeMetricFamily(f"street2shop_{name}", help_text, connection.execute(sql).fetchall()[0][0])
                for name, (help_text, sql) in _DATABASE_GAUGES.items()
            ]
    except psycopg.OperationalError:
        return []


def _is_redis_reachable() -> bool:
    try:
        with create_redis_client(_TIMEOUT_SECONDS) as client:
            return bool(client.ping())
    except redis.RedisError:
        return False


if __name__ == "__main__":
    listen_address, port = sys.argv[1:]
    logging.config.dictConfig(LOGGING)
    registry = CollectorRegistry()
    MultiProcessCollector(registry)
    registry.register(InstallationCollector())
    _, thread = start_http_server(int(port), listen_address, registry)
    thread.join()

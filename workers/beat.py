"""Every worker host runs Celery beat for redundancy. A Redis key allows one message per task and interval."""

from celery.beat import ScheduleEntry, Scheduler
from redis import RedisError

from webapp.core.broker import create_redis_client

# The key's TTL as a fraction of the interval. At 1, a scheduler could be blocked by its own previous key.
_LOCK_TTL_FRACTION = 0.9


class DeduplicatingScheduler(Scheduler):
    def apply_entry(self, entry: ScheduleEntry, producer: object = None) -> None:
        try:
            with create_redis_client(timeout=2) as client:
                ttl = entry.schedule.run_every * _LOCK_TTL_FRACTION
                acquired = client.set(f"street2shop-beat:{entry.name}", 1, nx=True, px=ttl)
        except RedisError:
            return  # Sending the task would fail too.
        if acquired:
            super().apply_entry(entry, producer)

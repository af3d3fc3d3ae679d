"""Rate limits, counted in Redis across all web processes, or per process while Redis is unavailable."""

import ipaddress
import logging
import math
import re
import threading
import time

from django.http import HttpRequest
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage, RedisStorage
from limits.strategies import MovingWindowRateLimiter
from redis import RedisError
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from webapp.core.config import get_redis_url
from webapp.core.errors import RequestError

# Requests per minute from one IP address, which an entire office may share.
SHOPPER_RATE_LIMITS = {"photo": 60, "search": 300, "click": 300}

_RECONNECT_INTERVAL_SECONDS = 1
# Some proxies append the client's port, which changes with every connection.
_ADDRESS_WITH_PORT_PATTERN = re.compile(r"\[(.+)\](?::\d+)?|([^:]+):\d+")

logger = logging.getLogger(__name__)


class RateLimiter:
    """A moving-window limiter. In a Redis outage, only the first request blocks, for `timeout` seconds."""

    def __init__(self, url: str, prefix: str = "street2shop-rates", timeout: float = 0.1) -> None:
        self._redis = RedisStorage(
            url, key_prefix=prefix, socket_timeout=timeout, socket_connect_timeout=timeout
        )
        self._shared_limiter = MovingWindowRateLimiter(self._redis)
        self._local_limiter = MovingWindowRateLimiter(MemoryStorage())
        self._redis_unavailable = threading.Lock()  # held for the duration of an outage

    def record_request(self, key: str, per_minute: int) -> int:
        """Count a request and return 0, or return the seconds until `key` is within its limit again."""
        if not self._redis_unavailable.locked():
            try:
                return _record_hit(self._shared_limiter, key, per_minute)
            except RedisError as error:
                if self._redis_unavailable.acquire(blocking=False):
                    logger.warning("Redis is unavailable; rate limits apply per process: %s", error)
                    threading.Thread(target=self._wait_for_redis, daemon=True).start()
        return _record_hit(self._local_limiter, key, per_minute)

    def _wait_for_redis(self) -> None:
        time.sleep(_RECONNECT_INTERVAL_SECONDS)
        while not self._redis.check():
            time.sleep(_RECONNECT_INTERVAL_SECONDS)
        self._redis_unavailable.release()


def _record_hit(limiter: MovingWindowRateLimiter, key: str, per_minute: int) -> int:
    rate = RateLimitItemPerMinute(per_minute)
    if limiter.hit(rate, key):
        return 0
    return max(1, math.ceil(limiter.get_window_stats(rate, key).reset_time - time.time()))


rate_limiter = RateLimiter(get_redis_url())


def enforce_rate_limit(key: str, per_minute: int) -> None:
    """Count a request, or raise RequestError (429) if `key` has exceeded `per_minute`."""
    if retry_after := rate_limiter.record_request(key, per_minute):
        message = f"That is more than {per_minute:,} requests in a minute. Try again in {retry_after} s."
        raise RequestError(429, "throttled", message, retry_after)


def enforce_shopper_rate_limit(request: HttpRequest, action: str) -> None:
    """Limit by client network. `action` is "photo" (any photo analysis), "search" (others) or "click"."""
    enforce_rate_limit(f"{action} from {get_client_network(request)}", SHOPPER_RATE_LIMITS[action])


def get_client_network(request: HttpRequest) -> str:
    """Return the client's IPv4 address or IPv6 /64 network, as seen by the outermost trusted proxy."""
    client = BaseThrottle().get_ident(Request(request)) or ""
    if match := _ADDRESS_WITH_PORT_PATTERN.fullmatch(client):
        client = match[1] or match[2]
    try:
        ip_address = ipaddress.ip_address(client)
    except ValueError:
        return "unknown"
    if isinstance(ip_address, ipaddress.IPv6Address):
        return str(ip_address.ipv4_mapped or ipaddress.IPv6Network((int(ip_address), 64), strict=False))
    return str(ip_address)

"""Rate limits, which the storefront and the API share."""

import socket
import time
from uuid import uuid4

import pytest
from django.test import RequestFactory

from tests.support.stack import wait_until
from webapp.core.config import get_redis_url
from webapp.limits import rate_limits
from webapp.limits.rate_limits import RateLimiter, get_client_network


@pytest.mark.parametrize(
    ("proxy_count", "forwarded_for", "expected_network"),
    [
        (0, "203.0.113.7", "127.0.0.1"),
        (1, "203.0.113.7", "203.0.113.7"),
        (1, "198.51.100.1, 203.0.113.7", "203.0.113.7"),
        (2, "198.51.100.1, 203.0.113.7, 10.0.0.2", "203.0.113.7"),
        (1, "203.0.113.7:50123", "203.0.113.7"),
        (1, "::ffff:203.0.113.7", "203.0.113.7"),
        (1, "2001:db8:0:5:a:b:c:d", "2001:db8:0:5::/64"),
        (1, "[2001:db8:0:5::1]:50123", "2001:db8:0:5::/64"),
        (1, "nonsense", "unknown"),
    ],
)
def test_client_network_comes_from_trusted_proxies(settings, proxy_count, forwarded_for, expected_network):
    settings.REST_FRAMEWORK = settings.REST_FRAMEWORK | {"NUM_PROXIES": proxy_count}
    request = RequestFactory().get("/", headers={"X-Forwarded-For": forwarded_for})
    assert get_client_network(request) == expected_network


def test_processes_share_counts_and_retry_after_is_sufficient(servers, monkeypatch):
    prefix = str(uuid4())
    first, second = (RateLimiter(get_redis_url(), prefix, timeout=10) for _ in range(2))
    assert first.record_request("a", 2) == second.record_request("a", 2) == second.record_request("b", 2) == 0
    retry_after, now = first.record_request("a", 2), time.time()
    assert 50 < retry_after <= 60
    monkeypatch.setattr(time, "time", lambda: now + retry_after - 5)
    assert second.record_request("a", 2)
    monkeypatch.setattr(time, "time", lambda: now + retry_after)
    assert second.record_request("a", 2) == 0


def test_unresponsive_redis_times_out_once_and_limits_still_apply(monkeypatch):
    monkeypatch.setattr(rate_limits, "_RECONNECT_INTERVAL_SECONDS", 10**6)
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        limiter = RateLimiter(f"redis://127.0.0.1:{unresponsive_server.getsockname()[1]}")
        assert [bool(limiter.record_request("a", 3)) for _ in range(5)] == [False, False, False, True, True]
        unresponsive_server.setblocking(False)
        unresponsive_server.accept()[0].close()
        with pytest.raises(BlockingIOError):
            unresponsive_server.accept()


def test_counts_are_shared_again_after_redis_recovers(servers, monkeypatch):
    monkeypatch.setattr(rate_limits, "_RECONNECT_INTERVAL_SECONDS", 0.01)
    prefix, socket_link = str(uuid4()), servers / "redis-link"
    RateLimiter(get_redis_url(), prefix, timeout=10).record_request("a", 1)
    limiter = RateLimiter(f"unix://{socket_link}", prefix, timeout=10)
    assert limiter.record_request("b", 1) == 0
    socket_link.symlink_to(get_redis_url().partition("://")[2])
    wait_until(lambda: not limiter._redis_unavailable.locked())
    assert limiter.record_request("a", 1)

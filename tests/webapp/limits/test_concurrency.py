"""Load shedding, which the storefront and the API share."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.stack import wait_until
from webapp.core.errors import RequestError
from webapp.limits import concurrency
from webapp.limits.concurrency import MAX_CONCURRENCY, ConcurrencyLimiter


def test_limiter_serves_in_order_rejects_long_waits_and_recovers():
    limiter, served_requests = ConcurrencyLimiter(mean_duration=2.5), []

    def handle_request(request_index):
        with limiter.acquire_slot():
            served_requests.append(request_index)

    with ThreadPoolExecutor(3) as executor, ExitStack() as slots:
        for _ in range(MAX_CONCURRENCY - 1):
            slots.enter_context(limiter.acquire_slot())
        with limiter.acquire_slot():
            futures = []
            for request_index in range(3):
                futures.append(executor.submit(handle_request, request_index))
                wait_until(lambda: len(limiter._waiters) == len(futures))
            with pytest.raises(RequestError) as rejection:
                handle_request(3)
        for future in futures:
            future.result()
    assert (rejection.value.status, rejection.value.headers) == (503, {"Retry-After": "3"})
    assert served_requests == [0, 1, 2]
    with ExitStack() as slots:
        for _ in range(MAX_CONCURRENCY):
            slots.enter_context(limiter.acquire_slot())


def test_saturated_limiters_leave_web_threads_free(monkeypatch):
    monkeypatch.setattr(concurrency, "MAX_WAIT_SECONDS", 10**6)
    limiters = [value for value in vars(concurrency).values() if isinstance(value, ConcurrencyLimiter)]
    release_event, rejections = threading.Event(), []

    def handle_request(limiter):
        try:
            with limiter.acquire_slot():
                release_event.wait()
        except RequestError as error:
            rejections.append(error)

    with ThreadPoolExecutor(concurrency.WEB_THREAD_COUNT) as web_threads:
        for limiter in limiters * 20:
            web_threads.submit(handle_request, limiter)
        try:
            assert web_threads.submit(lambda: True).result(timeout=20) and rejections
        finally:
            release_event.set()

"""Load shedding: requests that this process cannot start soon are rejected immediately with a 503.

Requests in gunicorn's own queue can be neither observed nor rejected. Slow work therefore acquires a slot
from a ConcurrencyLimiter. All limiters together occupy fewer threads than gunicorn has, so that a thread is
always free to respond.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from webapp.core.errors import RequestError

MAX_CONCURRENCY = 4  # per limiter
MAX_WAIT_SECONDS = 2.0
_MAX_WAITERS = 12  # across all limiters
_RESERVED_THREAD_COUNT = 4  # for requests that need no slot

_lock = threading.Lock()


class ConcurrencyLimiter:
    """Grants slots in FIFO order. With a semaphore, new requests could starve those already waiting."""

    def __init__(self, mean_duration: float) -> None:
        self._mean_duration = mean_duration  # exponential moving average, in seconds
        self._active_count = 0
        self._waiters: deque[threading.Event] = deque()

    @contextmanager
    def acquire_slot(self) -> Iterator[None]:
        if slot_granted := self._request_slot():
            slot_granted.wait()
        start_time = time.monotonic()
        try:
            yield
        finally:
            self._release_slot(time.monotonic() - start_time)

    def check_capacity(self) -> None:
        """Raise RequestError if overloaded. Call it before parsing a body, to keep rejections cheap."""
        expected_wait = (len(self._waiters) + 1) * self._mean_duration / MAX_CONCURRENCY
        is_queue_full = sum(len(limiter._waiters) for limiter in _LIMITERS) >= _MAX_WAITERS
        if self._active_count == MAX_CONCURRENCY and (expected_wait > MAX_WAIT_SECONDS or is_queue_full):
            message = "The server is busy. Try again shortly."
            raise RequestError(503, "overloaded", message, math.ceil(expected_wait))

    def _request_slot(self) -> threading.Event | None:
        """Return None if a slot was free, or else an event that is set when one is granted."""
        with _lock:
            if self._active_count < MAX_CONCURRENCY:
                self._active_count += 1
                return None
            self.check_capacity()
            self._waiters.append(threading.Event())
            return self._waiters[-1]

    def _release_slot(self, duration: float) -> None:
        with _lock:
            self._mean_duration += (duration - self._mean_duration) / 8
            if self._waiters:
                self._waiters.popleft().set()
            else:
                self._active_count -= 1


# The limiters are separate, so that queued photos delay no refinement and slow downloads delay no search.
PHOTO_LIMITER = ConcurrencyLimiter(mean_duration=0.5)  # decoding and analysing a photo
SEARCH_LIMITER = ConcurrencyLimiter(mean_duration=0.1)  # other searches
DOWNLOAD_LIMITER = ConcurrencyLimiter(mean_duration=1.0)  # downloading a query photo from its URL
WRITE_LIMITER = ConcurrencyLimiter(mean_duration=2.0)  # catalogue changes
_LIMITERS = PHOTO_LIMITER, SEARCH_LIMITER, DOWNLOAD_LIMITER, WRITE_LIMITER

WEB_THREAD_COUNT = len(_LIMITERS) * MAX_CONCURRENCY + _MAX_WAITERS + _RESERVED_THREAD_COUNT

import threading

import pytest
from django.db import connection

from webapp.search.concurrency import map_concurrently


def require_two_threads(function):
    """Wrap `function` so that it only runs once two threads have called it."""
    barrier = threading.Barrier(2, timeout=30)

    def wrapper(number):
        barrier.wait()
        return function(number)

    return wrapper


def test_items_run_concurrently_and_results_keep_their_order():
    assert map_concurrently(require_two_threads(lambda number: 10 * number), [1, 2]) == [10, 20]


def test_background_exception_propagates_to_caller():
    with pytest.raises(ZeroDivisionError):
        map_concurrently(require_two_threads(lambda number: 1 / number), [1, 0])


def test_caller_does_not_wait_for_busy_background_thread():
    run_nested_map = require_two_threads(lambda number: map_concurrently(abs, [-number, -5]))
    assert map_concurrently(run_nested_map, [1, 2]) == [[1, 5], [2, 5]]


def test_all_items_run_on_calling_thread_inside_a_transaction(db):
    assert map_concurrently(lambda _: connection.in_atomic_block, range(50)) == [True] * 50

"""Runs part of a search on a second thread, because much of a search is spent waiting for PostgreSQL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from django.db import close_old_connections, connection

_executor = ThreadPoolExecutor(1, "search")


def map_concurrently[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return `function(item)` for each item, in order.

    The background thread takes items from the end. The calling thread runs every item that the background
    thread has not started, so one search never waits behind another.
    """

    def run_in_background(item: Item) -> Result:
        close_old_connections()  # Django does the same before each request.
        return function(item)

    # The background thread has its own connection, which cannot see this thread's uncommitted rows.
    background_indexes = [] if connection.in_atomic_block else range(len(items) - 1, 0, -1)
    futures = {index: _executor.submit(run_in_background, items[index]) for index in background_indexes}
    return [
        futures[index].result() if index in futures and not futures[index].cancel() else function(item)
        for index, item in enumerate(items)
    ]

"""Measure search latency and the time to index a new product while the workers are busy.

The machine should be otherwise idle.
"""

import itertools
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import click
import numpy as np

from drills.scenario import Scenario, generate_photos
from tests.support.stack import Stack
from webapp.core.config import get_usable_cpu_count

# Without a pause between searches, the workers would get no CPU time and could not interfere with them.
SEARCH_INTERVAL_SECONDS = 0.2
NEW_PRODUCT_COUNT = 3

_IMPORTING_SQL = "SELECT 1 FROM catalogue_photo WHERE status = 'pending'"
_REINDEXING_SQL = "SELECT 1 FROM catalogue_featureversion WHERE status = 'building'"
_TRAINING_SQL = "SELECT 1 FROM learning_trainingrun WHERE status = 'running'"

_new_product_seeds = itertools.count(1_000_000)


@click.command(help=__doc__)
@click.option("--photos", "photo_count", default=400, show_default=True, help="Size of the bulk import.")
@click.option("--searches", "search_count", default=60, show_default=True, help="Timed searches per state.")
def main(photo_count: int, search_count: int) -> None:
    with TemporaryDirectory() as directory, Stack(Path(directory)) as stack:
        scenario = Scenario(stack, generate_photos(stack.directory / "photos", photo_count))
        try:
            _measure_all_states(scenario, search_count)
        finally:
            scenario.kill_command()


def _measure_all_states(scenario: Scenario, search_count: int) -> None:
    directory, photo_count = scenario.stack.directory, len(scenario.photos)
    scenario.start_command("import", directory / "photos")
    scenario.wait_for_processed_photos(photo_count // 20)
    click.echo(f"Indexing alone: {_measure_indexing_rate(scenario):.2f} photos/s")
    with _saturate_cpus():
        click.echo(
            f"With an unrelated busy process on each core: {_measure_indexing_rate(scenario):.2f} photos/s"
        )
    _report_state("import", scenario, search_count, _IMPORTING_SQL)
    with _search_continuously(scenario):
        _report_state("import and continuous searches", scenario, 0, _IMPORTING_SQL)
    scenario.wait_until("the import to finish", lambda: not scenario.is_command_running)
    _report_state("idle", scenario, search_count, "SELECT 1")

    scenario.start_command("reindex")
    scenario.wait_until("the reindex to start", lambda: scenario.fetch_rows(_REINDEXING_SQL))
    _report_state("reindex", scenario, search_count, _REINDEXING_SQL)
    scenario.stack.run("reindex", "--cancel")
    scenario.kill_command()

    generate_photos(directory / "auxiliary", photo_count // 4, first_seed=photo_count)
    scenario.stack.run("import", "--auxiliary", directory / "auxiliary")
    scenario.start_command("relearn")
    scenario.wait_until("a training run", lambda: scenario.fetch_rows("SELECT 1 FROM learning_trainingrun"))
    _report_state("training", scenario, 0, _TRAINING_SQL)


def _measure_indexing_rate(scenario: Scenario) -> float:
    """Return photos per second."""
    start_time, initial_count = time.perf_counter(), scenario.count_processed_photos()
    time.sleep(10)
    return (scenario.count_processed_photos() - initial_count) / (time.perf_counter() - start_time)


@contextmanager
def _saturate_cpus() -> Iterator[None]:
    """Run one busy loop per core, started from the same process session as the stack."""
    with ExitStack() as exit_stack:
        for _ in range(get_usable_cpu_count()):
            process = exit_stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            exit_stack.callback(process.kill)
        yield


@contextmanager
def _search_continuously(scenario: Scenario) -> Iterator[None]:
    stop_event = Event()

    def run_search_loop() -> None:
        while not stop_event.is_set():
            scenario.time_search()

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(run_search_loop)
        try:
            yield
        finally:
            stop_event.set()
        future.result()


def _report_state(state: str, scenario: Scenario, search_count: int, state_sql: str) -> None:
    """A measurement is discarded unless `state_sql` still returns a row when it ends."""
    new_product_seconds = []
    for _ in range(NEW_PRODUCT_COUNT):
        seconds = _time_new_product(scenario)
        if scenario.fetch_rows(state_sql):
            new_product_seconds.append(round(seconds, 1))
    metrics: dict[str, object] = {"state": state, "new_product_s": new_product_seconds}
    latencies_ms, initial_count = [], scenario.count_processed_photos()
    for index in range(search_count):
        time.sleep(SEARCH_INTERVAL_SECONDS)
        latencies_ms.append(1000 * scenario.time_search(index))
    if latencies_ms and scenario.fetch_rows(state_sql):
        metrics["search_median_ms"], metrics["search_p95_ms"] = np.percentile(latencies_ms, [50, 95]).round()
        metrics["photos_processed"] = scenario.count_processed_photos() - initial_count
    click.echo(json.dumps(metrics))


def _time_new_product(scenario: Scenario) -> float:
    """Return the seconds from the start of `street2shop import` to the end of a search that finds it."""
    seed = next(_new_product_seeds)
    (photo,) = generate_photos(scenario.stack.directory / str(seed), 1, seed)
    start_time = time.perf_counter()
    scenario.stack.run("import", photo.parent)
    matches = scenario.stack.search_by_photo(photo, scenario.api_key)["garments"][0]["matches"]
    if photo.stem not in [match["product"]["id"] for match in matches]:
        raise click.ClickException(f"The search results do not include the new product {photo.stem}.")
    return time.perf_counter() - start_time


if __name__ == "__main__":
    main()

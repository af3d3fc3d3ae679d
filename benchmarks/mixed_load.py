"""Soak test: run searches, clicks, imports, training and reindexing concurrently for a long time.

It prints one line per minute. It fails on any HTTP status of 500 or above, on a failed command, on a
restarted process, and if memory in the last third of the run exceeds the middle third by more than 3%.
"""

import itertools
import json
import random
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event

import click

from benchmarks.support.http_client import ApiClient, Response
from benchmarks.support.measurement import measure_memory
from drills.scenario import Scenario, generate_photos
from tests.support.stack import Stack
from tests.support.synthetic_images import COLOURS, GARMENT_SHAPES

CLIENT_COUNT = 3
# Between one client's sessions. Without it, searches would starve the workers of CPU time.
THINK_TIME_SECONDS = 1.0
PHOTOS_PER_IMPORT = 60
MAX_MEMORY_GROWTH = 1.03


@click.command(help=__doc__)
@click.option("--minutes", default=20, show_default=True, type=click.IntRange(3))
def main(minutes: int) -> None:
    with (
        TemporaryDirectory() as directory,
        Stack(Path(directory)) as stack,
        ThreadPoolExecutor(CLIENT_COUNT + 1) as executor,
    ):
        scenario = Scenario(stack, generate_photos(stack.directory / "photos", PHOTOS_PER_IMPORT))
        stack.run("import", "photos").check_returncode()
        stop_event = Event()
        status_codes: list[int] = []
        commands: list[str] = []
        futures = [
            executor.submit(_run_shopper_loop, scenario, seed, status_codes, stop_event)
            for seed in range(CLIENT_COUNT)
        ]
        futures.append(executor.submit(_run_administrator_loop, stack, commands, stop_event))
        try:
            memory_mb = [
                _monitor_minute(scenario, minute, status_codes, commands) for minute in range(1, minutes + 1)
            ]
        finally:
            stop_event.set()
        for future in futures:
            future.result()

        middle_mb, last_mb = (
            median(memory_mb[minutes // 3 : 2 * minutes // 3]),
            median(memory_mb[2 * minutes // 3 :]),
        )
        click.echo(f"Memory: {middle_mb:,.0f} MB in the middle third, {last_mb:,.0f} MB in the last third.")
        if max(status_codes) >= 500:
            raise click.ClickException(f"A request returned HTTP {max(status_codes)}.\n{stack.output}")
        if "starting it again" in stack.output:
            raise click.ClickException(f"The supervisor restarted a process.\n{stack.output}")
        if last_mb > MAX_MEMORY_GROWTH * middle_mb:
            raise click.ClickException(
                f"Memory grew by a factor of {last_mb / middle_mb:.3f}; the limit is {MAX_MEMORY_GROWTH}."
            )


def _monitor_minute(scenario: Scenario, minute: int, status_codes: list[int], commands: list[str]) -> float:
    """Sample the memory for one minute, print the statistics, and return the median total in MB."""
    samples = []
    for _ in range(6):
        time.sleep(10)
        samples.append(measure_memory(scenario))
    totals = {"status_codes": Counter(status_codes), "commands": Counter(commands)}
    medians = {name: median(sample[name] for sample in samples) for name in samples[0]}
    peak_mb = max(sample["all_mb"] for sample in samples)
    click.echo(json.dumps({"minute": minute, **medians, "peak_mb": peak_mb, **totals}))
    return medians["all_mb"]


def _run_shopper_loop(scenario: Scenario, seed: int, status_codes: list[int], stop_event: Event) -> None:
    rng = random.Random(seed)
    while not stop_event.wait(THINK_TIME_SECONDS):
        status_codes.extend(response.status_code for response in _simulate_session(scenario, rng))


def _simulate_session(scenario: Scenario, rng: random.Random) -> Iterator[Response]:
    client, colour = ApiClient(scenario.stack.url, scenario.api_key), rng.choice(list(COLOURS))
    text_query = f"{colour} {rng.choice(list(GARMENT_SHAPES))}".replace(" ", "+")
    yield client.send_request("/")
    yield client.send_request(f"/shops/main/results?words={text_query}")
    yield (response := client.search_by_photo(rng.choice(scenario.photos).read_bytes()))
    if response.status_code == 200:
        result = response.json()
        search_id, product_id = result["search_id"], result["garments"][0]["matches"][0]["product"]["id"]
        yield client.post_json("clicks", search_id=search_id, product_id=product_id)
        yield client.post_json("refine", examples=[{"search_id": search_id}], words=f"in {colour}")
        yield client.post_json("also-liked", product_id=product_id)


def _run_administrator_loop(stack: Stack, commands: list[str], stop_event: Event) -> None:
    for iteration in itertools.count(1):
        products, auxiliary, first_seed = f"products-{iteration}", f"auxiliary-{iteration}", 1000 * iteration
        generate_photos(stack.directory / products, PHOTOS_PER_IMPORT, first_seed)
        generate_photos(stack.directory / auxiliary, PHOTOS_PER_IMPORT // 3, first_seed + PHOTOS_PER_IMPORT)
        for command in f"import {products}", f"import {auxiliary} --auxiliary", "relearn", "reindex":
            if stop_event.is_set():
                return
            stack.run(*command.split(), timeout=None).check_returncode()
            commands.append(command.split()[0])


if __name__ == "__main__":
    main()

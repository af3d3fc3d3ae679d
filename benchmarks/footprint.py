"""Measure the stack's memory under load, its CPU time per photo and per search, and its restart time."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.support.measurement import measure_cpu_seconds, measure_memory
from drills.scenario import Scenario, generate_photos
from tests.support.stack import Stack

CLIENT_COUNT = 4


@click.command(help=__doc__)
@click.option(
    "--photos",
    "photo_count",
    default=120,
    show_default=True,
    help="Number of products. A third as many auxiliary photos are added.",
)
def main(photo_count: int) -> None:
    with TemporaryDirectory() as directory, Stack(Path(directory)) as stack:
        scenario = Scenario(stack, generate_photos(stack.directory / "photos", photo_count))
        generate_photos(stack.directory / "auxiliary", photo_count // 3, first_seed=photo_count)
        try:
            click.echo(json.dumps({"state": "after start", **measure_memory(scenario)}))
            _report_peak_memory(scenario, "import", stack.directory / "photos")
            _report_peak_memory(scenario, "import", "--auxiliary", stack.directory / "auxiliary")
            _report_peak_memory(scenario, "relearn")
            new_photos = generate_photos(
                stack.directory / "new", photo_count // 3, first_seed=2 * photo_count
            )
            _report_cpu_time(scenario, new_photos)
        finally:
            scenario.kill_command()
        stack.stop()
        start_time = time.perf_counter()
        scenario.start_stack()
        startup_seconds = time.perf_counter() - start_time
        metrics = {"ready_s": round(startup_seconds, 1), "first_search_s": round(scenario.time_search(), 2)}
        click.echo(json.dumps({"state": "restart", **metrics}))


def _report_peak_memory(scenario: Scenario, *arguments: str | Path) -> None:
    """Sample the memory while a command runs concurrently with photo and text searches."""
    scenario.start_command(*arguments)
    samples: list[dict[str, int]] = []
    with ThreadPoolExecutor(CLIENT_COUNT) as executor:
        while not samples or scenario.is_command_running:
            list(executor.map(scenario.time_search, range(CLIENT_COUNT)))
            scenario.stack.search_by_text("a red striped shirt", scenario.api_key)
            samples.append(measure_memory(scenario))
            time.sleep(3)
    state = " ".join(argument for argument in arguments if isinstance(argument, str))
    click.echo(json.dumps({"state": state, **max(samples, key=lambda sample: sample["all_mb"])}))


def _report_cpu_time(scenario: Scenario, photos: list[Path]) -> None:
    before_import = measure_cpu_seconds(scenario)
    scenario.stack.run("import", photos[0].parent)
    after_import = measure_cpu_seconds(scenario)
    for photo in photos:
        scenario.stack.search_by_photo(photo, scenario.api_key)
    after_searches = measure_cpu_seconds(scenario)
    totals = {"photo_cpu_ms": after_import - before_import, "search_cpu_ms": after_searches - after_import}
    click.echo(json.dumps({name: round(1000 * seconds / len(photos)) for name, seconds in totals.items()}))


if __name__ == "__main__":
    main()

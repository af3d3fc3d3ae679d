"""A running stack with a directory of synthetic photos, observed through its database and its API."""

import itertools
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psycopg

from tests.support.stack import Stack
from tests.support.synthetic_images import COLOURS, GARMENT_SHAPES, PATTERNS, make_garment_jpeg

TIMEOUT_SECONDS = 90

_PROCESSED_PHOTO_COUNT_SQL = """
    SELECT count(*) FROM catalogue_photo
    WHERE status = 'failed' OR feature_version_id = (SELECT max(id) FROM catalogue_featureversion)
"""


class DrillError(Exception):
    """The stack did not recover from a fault, or its final state is wrong."""


def generate_photos(directory: Path, count: int, first_seed: int = 0) -> list[Path]:
    """Write `count` distinct garment images to a new directory, each named after its seed."""
    directory.mkdir()
    designs = itertools.cycle(itertools.product(PATTERNS, COLOURS, GARMENT_SHAPES))
    paths = []
    for seed, (pattern, colour, kind) in zip(range(first_seed, first_seed + count), designs, strict=False):
        path = directory / f"{seed:06}.jpg"
        path.write_bytes(make_garment_jpeg(kind, colour, pattern, seed))
        paths.append(path)
    return paths


class Scenario:
    """Starts `stack`, and runs one `street2shop` command at a time in the background."""

    def __init__(self, stack: Stack, photos: list[Path], environment: dict[str, str] | None = None) -> None:
        self.stack, self.photos, self.environment = stack, photos, environment or {}
        self.command_process: subprocess.Popen[bytes] | None = None
        self.start_stack()
        self.api_key = stack.run("key", "create", "drill").stdout.strip()

    @property
    def is_command_running(self) -> bool:
        return self.command_process is not None and self.command_process.poll() is None

    def start_stack(self) -> None:
        self.stack.start(**self.environment)

    def start_command(self, *arguments: str | Path) -> None:
        with (self.stack.directory / f"{arguments[0]}.txt").open("w") as output_file:
            self.command_process = subprocess.Popen(
                [*self.stack.command, *arguments],
                env=self.stack.build_environment(),
                stdin=subprocess.DEVNULL,
                stdout=output_file,
                stderr=subprocess.STDOUT,
            )

    def kill_command(self) -> None:
        if self.command_process:
            self.command_process.kill()
            self.command_process.wait()

    def fetch_rows(self, sql: str) -> list[tuple[Any, ...]]:
        """Run a query, retrying while the database restarts."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            with suppress(psycopg.OperationalError), psycopg.connect(self.stack.database_url) as connection:
                return connection.execute(sql).fetchall()
            time.sleep(0.5)
        raise DrillError(f"The database was unavailable for {TIMEOUT_SECONDS} s.")

    def count_processed_photos(self) -> int:
        """Count the photos that the current import or reindex has analysed or marked as failed."""
        return int(self.fetch_rows(_PROCESSED_PHOTO_COUNT_SQL)[0][0])

    def wait_until(self, description: str, condition: Callable[[], object]) -> None:
        """Poll `condition`. Time out only if no photo is processed for TIMEOUT_SECONDS."""
        previous_count, deadline = -1, 0.0
        while not condition():
            if time.monotonic() > deadline:
                count = self.count_processed_photos()
                if count == previous_count:
                    raise DrillError(f"Timed out waiting for {description}, stalled at {count:,} photos.")
                previous_count, deadline = count, time.monotonic() + TIMEOUT_SECONDS
            time.sleep(0.25)

    def wait_for_processed_photos(self, count: int) -> None:
        target_count = min(count, len(self.photos))
        self.wait_until(f"photo {target_count:,}", lambda: self.count_processed_photos() >= target_count)

    def time_search(self, photo_index: int = 0) -> float:
        """Return the latency of one photo search, in seconds."""
        photo = self.photos[photo_index % len(self.photos)]
        start_time = time.perf_counter()
        if not self.stack.search_by_photo(photo, self.api_key)["garments"]:
            raise DrillError(f"The search with {photo.name} detected no garment.")
        return time.perf_counter() - start_time

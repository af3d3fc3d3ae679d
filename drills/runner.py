"""Runs one import and injects the selected faults into it, one after another."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from drills.faults import (
    FAULT_INJECTORS,
    POISON_ENVIRONMENT,
    mark_poison_photo,
    mount_tmpfs,
    wait_for_recovery,
)
from drills.scenario import DrillError, Scenario, generate_photos
from drills.verification import verify_final_state
from tests.support.stack import Stack

POISON_FAULT = "poison"
FAULT_NAMES = (*FAULT_INJECTORS, POISON_FAULT)

_ACTIVE_JOBS_SQL = """
    SELECT 1 FROM imports_importjob WHERE status IN ('waiting', 'reading', 'indexing')
    UNION ALL SELECT 1 FROM catalogue_featureversion WHERE status = 'building'
"""


def run_drill(
    directory: Path,
    photo_count: int,
    fault_names: Sequence[str],
    during_reindex: bool,
    report: Callable[[str], None],
) -> None:
    """Raise DrillError if the stack does not recover. The stack's logs remain in `directory`."""
    photos = generate_photos(directory / "photos", photo_count)
    poison_photo = photos[photo_count // 3] if POISON_FAULT in fault_names else None
    if poison_photo:
        mark_poison_photo(poison_photo)
    with ExitStack() as exit_stack:
        if "disk" in fault_names:
            exit_stack.enter_context(mount_tmpfs(directory / "home", size_mb=150 + photo_count // 5))
        stack = exit_stack.enter_context(Stack(directory))
        scenario = Scenario(stack, photos, POISON_ENVIRONMENT if poison_photo else None)
        exit_stack.callback(scenario.kill_command)
        start_time = time.monotonic()
        scenario.start_command("import", directory / "photos")
        if during_reindex:
            _wait_for_completion(scenario)
            scenario.start_command("reindex")
            scenario.wait_until("the reindex to start", lambda: scenario.fetch_rows(_ACTIVE_JOBS_SQL))
        _inject_faults(scenario, [name for name in fault_names if name != POISON_FAULT], report)
        _wait_for_completion(scenario)
        report(
            f"{verify_final_state(scenario, poison_photo)} Duration: {time.monotonic() - start_time:.0f} s."
        )


def _inject_faults(scenario: Scenario, fault_names: Sequence[str], report: Callable[[str], None]) -> None:
    """Space the faults evenly. The first is injected while the import is still reading its source."""
    scenario.wait_until(
        "the first photo", lambda: scenario.fetch_rows("SELECT 1 FROM catalogue_photo LIMIT 1")
    )
    for index, name in enumerate(fault_names):
        scenario.wait_for_processed_photos(len(scenario.photos) * index // (len(fault_names) + 1))
        ((stored_count,),) = scenario.fetch_rows("SELECT count(*) FROM catalogue_photo")
        processed_count = scenario.count_processed_photos()
        if processed_count == len(scenario.photos):
            raise DrillError(
                f"All {processed_count:,} photos were processed before the {name} fault. Increase --photos."
            )
        description = FAULT_INJECTORS[name](scenario)
        injection_time = time.monotonic()
        wait_for_recovery(scenario)
        report(
            f"At {stored_count:,} stored and {processed_count:,} processed photos: {description}. "
            f"Recovered within {time.monotonic() - injection_time:.0f} s."
        )


def _wait_for_completion(scenario: Scenario) -> None:
    scenario.wait_for_processed_photos(len(scenario.photos))
    scenario.wait_until("all jobs to finish", lambda: not scenario.fetch_rows(_ACTIVE_JOBS_SQL))

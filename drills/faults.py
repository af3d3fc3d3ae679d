"""Fault injectors. Each one injects a fault, clears it as an operator would, and returns a description."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import redis

from drills.scenario import DrillError, Scenario

POISON_FILE_SIZE = 333_333
_PYTHONPATH = [str(Path(__file__).with_name("poison")), *filter(None, [os.environ.get("PYTHONPATH")])]
POISON_ENVIRONMENT = {"PYTHONPATH": os.pathsep.join(_PYTHONPATH), "DRILL_POISON_BYTES": str(POISON_FILE_SIZE)}
DISK_FULL_SECONDS = 25  # Long enough for two periodic sweeps to run.
LATENCY_TOLERANCE_SECONDS = 1  # Shorter than the Redis timeout of publishing a Celery task.

# This many photos can be in progress at a fault, so completing them does not prove recovery.
_MAX_PHOTOS_IN_FLIGHT = 4


def kill_workers(scenario: Scenario) -> str:
    _kill_processes(
        _wait_for_process(scenario, "photos").children()[:1] + _wait_for_process(scenario, "jobs").children()
    )
    wait_for_recovery(scenario)
    _kill_processes([_wait_for_process(scenario, "photos"), _wait_for_process(scenario, "jobs")])
    return "SIGKILL to Celery pool processes, and then to both Celery workers"


def flush_redis(scenario: Scenario) -> str:
    redis_url = scenario.stack.service_urls["redis_url"]
    # A suspended worker consumes no messages, so at least one is certain to be lost.
    with _suspend_process(_wait_for_process(scenario, "photos")), redis.from_url(redis_url) as client:
        scenario.wait_until("a queued task", lambda: client.llen("photos"))
        client.flushall()
    return "Redis flushed while tasks were queued"


def stop_redis(scenario: Scenario) -> str:
    server = _wait_for_process(scenario, "valkey-server")
    baseline_latency = max(scenario.time_search(index) for index in range(5))
    with _suspend_process(server):
        latencies = [scenario.time_search(index) for index in range(5)]
        server.kill()
    latencies.append(scenario.time_search())
    summary = (
        f"the maximum search latency was {max(latencies):.2f} s, against {baseline_latency:.2f} s before"
    )
    if max(latencies) > 2 * baseline_latency + LATENCY_TOLERANCE_SECONDS:
        raise DrillError(f"While Redis was down, {summary}.")
    return f"Redis suspended and then killed; {summary}"


def restart_postgresql(scenario: Scenario) -> str:
    for signal_number in signal.SIGINT, signal.SIGKILL:
        server = _wait_for_process(scenario, "postgres")
        processes = [server, *server.children()]
        server.send_signal(signal_number)
        psutil.wait_procs(processes, timeout=30)
        if signal_number == signal.SIGINT:
            wait_for_recovery(scenario)
    return "SIGINT and then SIGKILL to PostgreSQL"


def kill_stack(scenario: Scenario) -> str:
    scenario.kill_command()
    process_count = scenario.stack.kill_all_processes()
    scenario.start_stack()
    return f"SIGKILL to the command and to all {process_count} stack processes, followed by `up`"


def fill_disk(scenario: Scenario) -> str:
    if not scenario.stack.home.is_mount():
        raise DrillError(f"{scenario.stack.home} is not a dedicated mount point, so it must not be filled.")
    filler_path, initial_count = scenario.stack.home / "filler", scenario.count_processed_photos()
    deadline = time.monotonic() + DISK_FULL_SECONDS
    with filler_path.open("wb", buffering=0) as file:
        while time.monotonic() < deadline:  # Keep writing, to consume any space that the stack frees.
            try:
                file.write(bytes(1 << 20))
            except OSError:
                time.sleep(0.05)
    filler_path.unlink()
    processed_count = scenario.count_processed_photos() - initial_count
    return f"disk full for {DISK_FULL_SECONDS} s, during which {processed_count} photos were processed"


FAULT_INJECTORS: dict[str, Callable[[Scenario], str]] = {
    "stack": kill_stack,
    "disk": fill_disk,
    "postgresql": restart_postgresql,
    "worker": kill_workers,
    "redis-emptied": flush_redis,
    "redis-down": stop_redis,
}


def mark_poison_photo(photo: Path) -> None:
    """Pad the file to the size that poison/sitecustomize.py detects. JPEG decoders ignore trailing bytes."""
    os.truncate(photo, POISON_FILE_SIZE)


def wait_for_recovery(scenario: Scenario) -> None:
    scenario.wait_for_processed_photos(scenario.count_processed_photos() + _MAX_PHOTOS_IN_FLIGHT)


@contextmanager
def mount_tmpfs(directory: Path, size_mb: int) -> Iterator[None]:
    """Mount a dedicated file system, so that filling it affects nothing else."""
    directory.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size_mb}m", "drill", directory]).returncode:
        raise DrillError(f"Cannot mount a tmpfs at {directory}. The disk fault requires root.")
    try:
        yield
    finally:
        with suppress(OSError):
            shutil.copytree(directory / "logs", directory.with_name("logs"))
        subprocess.run(["umount", "--lazy", directory], check=True)


def _wait_for_process(scenario: Scenario, name: str) -> psutil.Process:
    scenario.wait_until(f"the {name} process", lambda: scenario.stack.find_child_process(name))
    return scenario.stack.find_child_process(name)


def _kill_processes(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def _suspend_process(process: psutil.Process) -> Iterator[None]:
    process.suspend()
    try:
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            process.resume()

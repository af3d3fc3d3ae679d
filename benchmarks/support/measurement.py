"""Latency statistics, and the resource usage of a stack's processes (including PostgreSQL)."""

import statistics
from collections.abc import Callable, Sequence
from contextlib import suppress

import click
import psutil

from drills.scenario import Scenario


def print_latency_header(title: str) -> None:
    click.echo(f"{title:<32}{'first':>8}{'median':>8}{'p95':>8}  ms")


def print_latency_row(name: str, latencies_ms: Sequence[float]) -> float:
    """Print the first, median and 95th-percentile latency, and return the 95th percentile."""
    p95_ms = statistics.quantiles(latencies_ms, n=20, method="inclusive")[-1]
    click.echo(f"{name:<32}{latencies_ms[0]:8.0f}{statistics.median(latencies_ms):8.0f}{p95_ms:8.0f}")
    return p95_ms


def measure_memory(scenario: Scenario) -> dict[str, int]:
    """Return the PSS of each process group in MB. PSS counts a shared page once, so the values add up."""
    groups = {"all": [psutil.Process(scenario.stack.process.pid), *scenario.stack.get_descendants()]}
    if scenario.command_process and scenario.is_command_running:
        groups["all"].append(psutil.Process(scenario.command_process.pid))
    for name in "gunicorn", "photos", "jobs", "postgres":
        if parent := scenario.stack.find_child_process(name):
            groups[name] = [parent, *parent.children()]
    return {
        f"{name}_mb": round(_sum_metric(processes, lambda process: process.memory_full_info().pss) / 1e6)
        for name, processes in groups.items()
    }


def measure_cpu_seconds(scenario: Scenario) -> float:
    return _sum_metric(scenario.stack.get_descendants(), lambda process: sum(process.cpu_times()[:2]))


def _sum_metric(processes: list[psutil.Process], get_metric: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += get_metric(process)
    return total

"""Restarts services when they exit, and stops them in reverse start order."""

import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import click

from webapp.stack.errors import StackError
from webapp.stack.processes import ProcessLog, ProcessSpec, reap_process_group, spawn_process

INITIAL_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 30
HEALTHY_UPTIME_SECONDS = 60  # After this uptime, a service's backoff is reset.
MAX_START_ATTEMPTS = 3
START_TIMEOUT_SECONDS = 300


class StopRequested(Exception):
    pass


class Service:
    """A process that is restarted whenever it exits, with exponential backoff."""

    def __init__(self, spec: ProcessSpec, log: ProcessLog | None) -> None:
        self.spec = spec
        self.log = log
        self.process: subprocess.Popen[bytes] | None = None
        self.failure_count = 0
        self._started_at = self._restart_at = self._backoff = 0.0
        self._start_process()

    def poll_process(self) -> None:
        """Schedule a restart if the process has exited, or restart it if the backoff has elapsed."""
        now = time.monotonic()
        if self.process is None:
            if now >= self._restart_at:
                self._start_process()
        elif (exit_code := self.process.poll()) is not None:
            reap_process_group(self.process, 0)
            self.process = None
            was_healthy = now - self._started_at > HEALTHY_UPTIME_SECONDS
            self.failure_count = 1 if was_healthy else self.failure_count + 1
            if self.failure_count == 1:
                self._backoff = INITIAL_BACKOFF_SECONDS
            else:
                self._backoff = min(2 * self._backoff, MAX_BACKOFF_SECONDS)
            self._restart_at = now + self._backoff
            self._report_exit(exit_code)

    def _start_process(self) -> None:
        self.process = spawn_process(self.spec, self.log)
        self._started_at = time.monotonic()

    def _report_exit(self, exit_code: int) -> None:
        reason = f"was killed by signal {-exit_code}" if exit_code < 0 else f"exited with status {exit_code}"
        log_hint = f" See {self.log.path}" if self.log else ""
        with suppress(OSError):  # stderr may be redirected to the full disk that crashed the service.
            click.echo(
                f"{self.spec.name} {reason}; starting it again in {self._backoff:g} s.{log_hint}", err=True
            )


class Supervisor:
    """Polls its services while any of its methods blocks, and stops them when its `with` block exits."""

    def __init__(self, log_to_files: bool = True) -> None:
        """If `log_to_files` is false, services inherit this process's stdout and stderr."""
        self._log_to_files = log_to_files
        self._service_groups: list[list[Service]] = []
        self._is_stop_requested = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for group in reversed(self._service_groups):
            _stop_processes([(service.spec, service.process) for service in group if service.process])

    def request_stop(self, *_: object) -> None:
        """Make the blocking method raise StopRequested. This is a signal handler."""
        self._is_stop_requested = True

    def start_services(self, *specs: ProcessSpec) -> list[Service]:
        """Start a group of services, which will be stopped together and before all earlier groups."""
        group: list[Service] = []
        self._service_groups.append(group)
        for spec in specs:
            group.append(Service(spec, ProcessLog(spec.name) if self._log_to_files else None))
        return group

    def wait_until_ready(self, service: Service, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not is_ready():
            if service.failure_count >= MAX_START_ATTEMPTS or time.monotonic() > deadline:
                details = service.log.format_tail() if service.log else "See its output above."
                raise StackError(f"{service.spec.name} did not start. {details}")
            self._sleep_and_poll(0.05)

    def run_process(self, spec: ProcessSpec, log: ProcessLog | None = None) -> int:
        """Run a process to completion. Return its exit code, which is -N if signal N killed it."""
        process = spawn_process(spec, log)
        try:
            while process.poll() is None:
                self._sleep_and_poll(0.05)
        finally:
            _stop_processes([(spec, process)])
        return process.returncode

    def run_until_stopped(self) -> None:
        while True:
            self._sleep_and_poll(0.5)

    def _sleep_and_poll(self, seconds: float) -> None:
        time.sleep(seconds)
        if self._is_stop_requested:
            raise StopRequested
        for group in self._service_groups:
            for service in group:
                service.poll_process()


def _stop_processes(processes: list[tuple[ProcessSpec, subprocess.Popen[bytes]]]) -> None:
    signalled_at = time.monotonic()
    for spec, process in processes:
        process.send_signal(spec.stop_signal)
    for spec, process in processes:
        reap_process_group(process, max(0, signalled_at + spec.stop_timeout - time.monotonic()))

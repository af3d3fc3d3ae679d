"""Child processes: spawning, log capture, scheduling priority, termination and orphan cleanup."""

import hashlib
import logging
import marshal
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import IO

import psutil

from webapp.core.paths import get_private_directory
from webapp.stack import launcher
from webapp.stack.errors import StackError

MAX_LOG_BYTES = 5_000_000
# When the stack is killed, Linux kills its children but not their descendants, and other systems kill
# neither. This inherited environment variable identifies such orphans; unlike a PID, it is never reused.
MARKER_VARIABLE = "S2S_STARTED_BY"


@dataclass(frozen=True)
class ProcessSpec:
    name: str
    command: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    working_directory: Path | None = None
    user_id: int | None = None
    is_low_priority: bool = False  # If true, the process gets only idle CPU time.
    pass_fds: tuple[int, ...] = ()
    stop_signal: signal.Signals = signal.SIGTERM
    stop_timeout: float = 5  # seconds between stop_signal and SIGKILL


class _LogFileHandler(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """If the disk is full, print the log line to stderr instead of a traceback for every line."""
        with suppress(OSError):
            print(record.msg, file=sys.stderr)


class ProcessLog:
    """Copies a process's output to a rotating file in S2S_HOME/logs."""

    def __init__(self, name: str) -> None:
        self.path = get_private_directory("logs") / f"{name}.log"
        self._handler = _LogFileHandler(self.path, maxBytes=MAX_LOG_BYTES, backupCount=1, encoding="utf-8")
        self._last_lines: deque[str] = deque(maxlen=15)
        self._reader_thread: threading.Thread | None = None

    def capture_output(self, stream: IO[bytes]) -> None:
        self._reader_thread = threading.Thread(target=self._copy_lines, args=(stream,), daemon=True)
        self._reader_thread.start()

    def format_tail(self) -> str:
        """Return the last lines of output, for an error message."""
        if self._reader_thread:
            self._reader_thread.join(timeout=1)
        return "\n".join([f"The last lines of {self.path}:", *self._last_lines.copy()])

    def _copy_lines(self, stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(10_000):
                text = line.decode(errors="replace").rstrip()
                self._last_lines.append(f"  {text}")
                self._handler.handle(logging.makeLogRecord({"msg": text}))
        self._handler.close()


def build_module_command(module: str, *arguments: str | Path) -> list[str | Path]:
    # -P prevents a `webapp` or `workers` directory in the working directory from shadowing these packages.
    return [sys.executable, "-P", "-m", module, *arguments]


def spawn_process(spec: ProcessSpec, log: ProcessLog | None) -> subprocess.Popen[bytes]:
    """Start a process. Its output goes to `log`, or to this process's own output if `log` is None."""
    try:
        process = _run_launcher(spec, captures_output=log is not None)
    except OSError as error:
        message = f"{spec.name} could not be started: {error}."
        if spec.user_id is not None:
            message += " Under root it runs as another user, so S2S_CACHE must be readable by all users."
        raise StackError(message) from error
    if log and process.stdout:
        log.capture_output(process.stdout)
    return process


def _run_launcher(spec: ProcessSpec, captures_output: bool) -> subprocess.Popen[bytes]:
    """Return once the launcher has executed `spec.command`. Raise OSError if it could not."""
    command, environment = list(map(str, spec.command)), {**spec.environment, **get_marker_environment()}
    channel, child_channel = socket.socketpair()
    with channel:
        with child_channel:
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", launcher.__file__],
                cwd=spec.working_directory,
                stdin=child_channel.fileno(),
                stdout=subprocess.PIPE if captures_output else None,
                stderr=subprocess.STDOUT if captures_output else None,
                pass_fds=spec.pass_fds,
                # A separate process group does not receive Ctrl-C, so the supervisor controls the stop order.
                # A separate session would too, but Linux divides CPU time between sessions despite niceness.
                process_group=0,
            )
        channel.sendall(
            marshal.dumps((command, environment, spec.user_id, spec.is_low_priority, os.getpid()))
        )
        channel.shutdown(socket.SHUT_WR)
        if error_message := channel.recv(4096):
            process.communicate()
            raise OSError(os.fsdecode(error_message))
    return process


def reap_process_group(process: subprocess.Popen[bytes], timeout: float) -> None:
    """Wait up to `timeout` seconds for `process` to exit, then kill the rest of its process group."""
    with suppress(subprocess.TimeoutExpired):
        process.wait(timeout)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def get_stop_signals() -> list[signal.Signals]:
    is_hangup_ignored = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN  # as under nohup
    return [signal.SIGTERM, signal.SIGINT, *([] if is_hangup_ignored else [signal.SIGHUP])]


def fork_into_new_session() -> None:
    """Fork, and return in the child, in a new session. The parent forwards signals and the exit status.

    Linux divides CPU time evenly between sessions, and applies priorities only within one. In the caller's
    session, any unrelated busy process would starve the low-priority workers indefinitely.
    """
    if sys.platform != "linux":
        return
    if not (child_pid := os.fork()):
        os.setsid()
        launcher.set_parent_death_signal()
        return

    def forward_signal(signal_number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(child_pid, signal_number)

    for signal_number in get_stop_signals():
        signal.signal(signal_number, forward_signal)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    os._exit(exit_code if exit_code >= 0 else 128 - exit_code)


def get_home_id() -> str:
    """Identify S2S_HOME by device, inode and path: containers can have different volumes at one path."""
    directory = get_private_directory("run")
    stat_result = directory.stat()
    identity = f"{stat_result.st_dev}:{stat_result.st_ino}:{directory}"
    return hashlib.sha256(os.fsencode(identity)).hexdigest()[:12]


def get_marker_environment() -> dict[str, str]:
    return {MARKER_VARIABLE: get_home_id()}


def find_marked_processes() -> list[psutil.Process]:
    """Return all processes that a stack in this S2S_HOME started, directly or indirectly."""
    home_id = get_home_id()
    marked_processes = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARKER_VARIABLE) == home_id:
                marked_processes.append(process)
    return marked_processes


def kill_orphans() -> None:
    """Kill all marked processes. The caller must hold the lock on S2S_HOME."""
    deadline = time.monotonic() + 10
    while (orphans := find_marked_processes()) and time.monotonic() < deadline:
        for process in orphans:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.1)

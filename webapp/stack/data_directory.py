"""Exclusive access to S2S_HOME, and crash-safe replacement of its data by a restored backup."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from webapp.core.config import load_service_urls
from webapp.core.paths import get_home_directory, get_private_directory
from webapp.stack.errors import StackError

DATA_DIRECTORY_NAMES = ("database", "media")
# is_home_directory_locked acquires the lock briefly, which must not be mistaken for a running stack.
LOCK_TIMEOUT_SECONDS = 1


@contextmanager
def lock_home_directory() -> Iterator[None]:
    """Allow one stack per S2S_HOME. The kernel releases the lock when its process exits, even on SIGKILL."""
    try:
        lock = FileLock(_get_lock_path()).acquire(timeout=LOCK_TIMEOUT_SECONDS)
    except Timeout:
        urls = load_service_urls()
        state = f"running at {urls.site_url}".removesuffix(" at ") if urls else "starting"
        raise StackError(
            f"Street2Shop is already {state} from {get_home_directory()}. "
            "Stop it first, or set S2S_HOME to another directory to run a second instance."
        ) from None
    with lock:
        yield


def is_home_directory_locked() -> bool:
    """Probe with a shared lock, so that concurrent callers do not block each other."""
    with _get_lock_path().open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def has_data() -> bool:
    return any(any((get_home_directory() / name).glob("*")) for name in DATA_DIRECTORY_NAMES)


def replace_data(staging_directory: Path) -> Path | None:
    """Move `staging_directory`'s contents into S2S_HOME. Return where any previous data was moved."""
    os.sync()
    staging_directory.rename(get_home_directory() / "restored")
    return finish_replacement()


def finish_replacement() -> Path | None:
    """Complete a pending or interrupted `replace_data`.

    Both stages are idempotent, and each commits by renaming or removing the restored data's directory.
    """
    home_directory, previous_data_directory = get_home_directory(), None
    restored_directory = home_directory / "restored"
    incoming_directory = home_directory / "restored-moving-in"
    if restored_directory.exists():
        restored_at = datetime.fromtimestamp(restored_directory.stat().st_mtime, UTC)
        destination = home_directory / f"replaced-{restored_at:%Y%m%d-%H%M%S}"
        if destination.exists() or has_data():
            _move_paths([home_directory / name for name in DATA_DIRECTORY_NAMES], destination)
            previous_data_directory = destination
        restored_directory.rename(incoming_directory)
    if incoming_directory.exists():
        _move_paths(list(incoming_directory.iterdir()), home_directory)
        incoming_directory.rmdir()
    return previous_data_directory


def _move_paths(paths: list[Path], destination: Path) -> None:
    destination.mkdir(mode=0o700, exist_ok=True)
    for path in paths:
        if path.exists():
            path.rename(destination / path.name)


def _get_lock_path() -> Path:
    return get_private_directory("run") / "stack.lock"

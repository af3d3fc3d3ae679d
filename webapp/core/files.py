"""Atomic file writes: a full disk or a killed writer never leaves a partial file."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkstemp
from typing import IO

TEMPORARY_SUFFIX = ".unfinished"


@contextmanager
def open_atomic(path: Path, fsync: bool = True) -> Iterator[IO[bytes]]:
    """Yield a temporary file (mode 0600) that replaces `path` when the block exits without an error.

    With `fsync`, the file and its directory entry are flushed, so that the write survives a power failure.
    """
    descriptor, temporary_name = mkstemp(TEMPORARY_SUFFIX, "", path.parent)
    temporary_path = Path(temporary_name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            # The lock marks the file as in use. The kernel releases it if the process is killed.
            with suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield file
            file.flush()
            if fsync:
                os.fsync(descriptor)
            temporary_path.replace(path)
    except BaseException:
        temporary_path.unlink(missing_ok=True)
        raise
    if fsync:
        _fsync_directory(path.parent)


def delete_abandoned_files(root_directory: Path) -> None:
    """Delete the temporary files of `open_atomic` whose writer was killed, recursively."""
    for directory, _, filenames in os.walk(root_directory):
        for path in (Path(directory, name) for name in filenames if name.endswith(TEMPORARY_SUFFIX)):
            with suppress(OSError), path.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()


@contextmanager
def lock_directory(directory: Path, operation: int = fcntl.LOCK_SH) -> Iterator[None]:
    """With the default `operation`, protect `directory` from `delete_unless_in_use`."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)


def delete_unless_in_use(directory: Path) -> None:
    with suppress(BlockingIOError), lock_directory(directory, fcntl.LOCK_EX | fcntl.LOCK_NB):
        shutil.rmtree(directory, ignore_errors=True)


def _fsync_directory(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

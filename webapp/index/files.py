"""Index files: one in shared storage, and a local copy per host that its processes memory-map."""

import hashlib
import shutil
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from django.core.files import File
from filelock import FileLock

from webapp.core import paths
from webapp.storage.base import storage

if TYPE_CHECKING:
    from s2s_engine.index.compressed import CompressedIndex

STORAGE_PREFIX = "indexes"


class CorruptIndexError(Exception):
    """The file in shared storage is missing or does not match its digest."""


def upload_index(index: CompressedIndex) -> tuple[str, int]:
    """Write `index` to shared storage, and return the file's SHA-256 digest and its size in bytes."""
    with TemporaryFile(dir=_get_local_directory()) as file:
        index.write(file)
        size = file.tell()
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        file.seek(0)
        storage.save(_get_storage_key(digest), File(file))
    return digest, size


def is_stored(digest: str, size: int) -> bool:
    """Return whether shared storage has a file of `size` bytes for `digest`, without reading it."""
    try:
        return storage.size(_get_storage_key(digest)) == size
    except FileNotFoundError:
        return False


def get_local_copy(digest: str) -> Path:
    """Return the path of this host's copy, downloading it first if it is missing or corrupt."""
    path = _get_local_path(digest)
    with FileLock(paths.get_private_directory("run") / "indexes.lock"):
        if not _has_digest(path, digest):
            _download_index(digest, path)
    return path


def prune_local_copies(used_digests: Collection[str]) -> None:
    """Delete unused local copies. A process that has one memory-mapped is not affected."""
    for path in set(_get_local_directory().glob("*.index")) - set(map(_get_local_path, used_digests)):
        path.unlink(missing_ok=True)


def prune_stored_files(used_digests: Collection[str]) -> None:
    for key in set(storage.list_files(STORAGE_PREFIX)) - set(map(_get_storage_key, used_digests)):
        storage.delete(key)


def _download_index(digest: str, path: Path) -> None:
    key, temporary_path = _get_storage_key(digest), path.with_name("download.tmp")
    try:
        with storage.open(key) as source, temporary_path.open("wb") as destination:
            shutil.copyfileobj(source, destination)
        if not _has_digest(temporary_path, digest):
            raise CorruptIndexError(f"{key} does not match its digest")
        temporary_path.replace(path)
    except FileNotFoundError as error:
        raise CorruptIndexError(f"{key} is missing") from error
    finally:
        temporary_path.unlink(missing_ok=True)


def _get_storage_key(digest: str) -> str:
    return f"{STORAGE_PREFIX}/{digest}.index"


def _get_local_directory() -> Path:
    return paths.get_scratch_directory(STORAGE_PREFIX)


def _get_local_path(digest: str) -> Path:
    return _get_local_directory() / f"{digest}.index"


def _has_digest(path: Path, digest: str) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == digest

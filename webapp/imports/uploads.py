"""A job's uploaded and downloaded files. They are in shared storage, so that any host can run the job.

S3 cannot append to an object, so each file is stored as chunks with the keys FILE_NAME/START-END.
"""

import shutil
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from django.core.files import File
from django.core.files.base import ContentFile

from webapp.core.paths import get_scratch_directory
from webapp.imports.errors import SourceError
from webapp.imports.models import ImportJob
from webapp.storage.base import storage

MAX_FILE_BYTES = 10_000_000_000
MAX_NAME_BYTES = 240

_COPY_CONCURRENCY = 4


class _Chunk(NamedTuple):
    start: int
    end: int
    key: str


def save_chunk(job: ImportJob, file_name: str, content: bytes, offset: int = 0) -> None:
    """Store `content` at `offset`, replacing any later chunks, so that a repeated request is harmless."""
    file_name = unicodedata.normalize("NFC", file_name)
    if not file_name or set(file_name) & set("/\\\0") or len(file_name.encode()) > MAX_NAME_BYTES:
        raise SourceError(f"A file name must be 1 to {MAX_NAME_BYTES} bytes long and contain no slash.")
    if file_name.startswith("."):
        return
    if offset + len(content) > MAX_FILE_BYTES:
        raise SourceError(f"The file exceeds the limit of {MAX_FILE_BYTES // 10**9} GB. Split the file.")
    prefix = f"{get_job_prefix(job)}/{file_name}"
    chunks = _list_chunks(prefix)[file_name]
    received_bytes = max(chunks).end if chunks else 0
    if not 0 <= offset <= received_bytes:
        raise SourceError(
            f"A chunk is missing: offset ({offset}) must be between 0 and {received_bytes}. "
            "Upload the file again."
        )
    for chunk in sorted(chunks, reverse=True):
        if chunk.start >= offset:
            storage.delete(chunk.key)
    storage.save(f"{prefix}/{offset}-{offset + len(content)}", ContentFile(content))


def save_file(job: ImportJob, path: Path) -> None:
    with path.open("rb") as file:
        storage.save(f"{get_job_prefix(job)}/{path.name}/0-{path.stat().st_size}", File(file))


@contextmanager
def open_local_copies(job: ImportJob) -> Iterator[Path]:
    """Yield a temporary directory that contains the job's reassembled files."""
    # Each run has its own directory, because a run that has lost the job's lock may still be writing.
    parent = get_scratch_directory("imports")
    for stale_directory in parent.glob(f"{job.pk}-*"):
        shutil.rmtree(stale_directory, ignore_errors=True)
    directory = Path(mkdtemp(prefix=f"{job.pk}-", dir=parent))
    try:
        chunks_by_name = _list_chunks(get_job_prefix(job))
        with ThreadPoolExecutor(_COPY_CONCURRENCY) as executor:
            paths = (directory / name for name in chunks_by_name)
            list(executor.map(_join_chunks, chunks_by_name.values(), paths))
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def delete_job_files(job: ImportJob) -> None:
    storage.delete_prefix(get_job_prefix(job))


def get_job_prefix(job: ImportJob) -> str:
    return f"{job.shop_id}/imports/{job.pk}"


def _list_chunks(prefix: str) -> dict[str, list[_Chunk]]:
    """Return the chunks under `prefix` by file name."""
    chunks_by_name = defaultdict(list)
    for key in storage.list_files(prefix):
        *_, file_name, byte_range = key.split("/")
        start, end = byte_range.split("-")
        chunks_by_name[file_name].append(_Chunk(int(start), int(end), key))
    return chunks_by_name


def _join_chunks(chunks: list[_Chunk], output_path: Path) -> None:
    with output_path.open("wb") as output_file:
        for chunk in sorted(chunks):
            output_file.truncate(output_file.seek(chunk.start))
            with storage.open(chunk.key) as chunk_file:
                shutil.copyfileobj(chunk_file, output_file)

"""The indexes open in this process. A new file is opened in the background while the old one is searched."""

import logging
import os
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import IO, TYPE_CHECKING, Self

import numpy as np

from s2s_engine.index.base import split_into_batches
from s2s_engine.types import FloatArray, IdArray
from webapp.core.db import fetch_rows
from webapp.index import files
from webapp.index.models import INDEX_FORMAT, StoredIndex
from webapp.index.partitions import IndexPartition, read_feature_vectors

if TYPE_CHECKING:
    from s2s_engine.index.compressed import CompressedIndex

# If no index is open, searches wait this long for one before they fall back to an exact scan.
OPEN_TIMEOUT_SECONDS = 5
RETRY_DELAY_SECONDS = 5

_STORED_INDEX_SQL = """
    SELECT digest, max_garment_id FROM index_storedindex
    WHERE feature_version_id = %s AND region = %s AND format = %s
"""

logger = logging.getLogger(__name__)
_executor = ThreadPoolExecutor(1, "index")


@dataclass(frozen=True)
class IndexSnapshot:
    """A memory-mapped index, plus the garments that were added after its file was written.

    It is immutable, so threads search it without a lock. It may contain ids of deleted garments.
    """

    index: CompressedIndex
    max_indexed_id: int
    recent_ids: IdArray
    recent_vectors: FloatArray  # (len(recent_ids), projected dim): projected, but not quantised

    @classmethod
    def from_index(cls, index: CompressedIndex, max_indexed_id: int) -> Self:
        projected_dim = index.projection.garment_matrix.shape[1]
        return cls(index, max_indexed_id, np.zeros(0, np.int64), np.zeros((0, projected_dim), np.float32))

    def __len__(self) -> int:
        return len(self.index) + len(self.recent_ids)

    def with_new_garments(self, partition: IndexPartition) -> Self:
        """Return a snapshot that contains every garment now in `partition`."""
        # All unindexed ids are read each time, because a lower id may be committed after a higher one.
        unindexed_ids = partition.get_ids(after_id=self.max_indexed_id)
        new_ids = np.setdiff1d(unindexed_ids, self.recent_ids, assume_unique=True)
        if not len(new_ids):
            return self
        id_batches, vector_batches = [self.recent_ids], [self.recent_vectors]
        for ids, feature_vectors in map(read_feature_vectors, split_into_batches(new_ids)):
            if len(ids):
                id_batches.append(ids)
                vector_batches.append(self.index.projection.project_garments(feature_vectors))
        return replace(
            self, recent_ids=np.concatenate(id_batches), recent_vectors=np.concatenate(vector_batches)
        )

    def find_nearest(
        self, query_vector: FloatArray, count: int, allowed_ids: IdArray | None = None
    ) -> IdArray:
        """Return up to `count` garment ids by descending approximate inner product."""
        projected_query = self.index.projection.project_query(query_vector)
        indexed_ids, indexed_scores = self.index.search(projected_query, count, allowed_ids)
        recent_rows = slice(None) if allowed_ids is None else np.isin(self.recent_ids, allowed_ids)
        ids = np.concatenate([indexed_ids, self.recent_ids[recent_rows]])
        scores = np.concatenate([indexed_scores, self.recent_vectors[recent_rows] @ projected_query])
        return ids[np.argsort(-scores)[:count]]


@dataclass
class _OpenIndex:
    digest: str
    snapshot: IndexSnapshot
    file: IO[bytes]
    initial_stat: os.stat_result

    def __del__(self) -> None:
        self.file.close()

    @property
    def is_overwritten(self) -> bool:
        """If so, reading the memory map would return wrong data or crash the process."""
        stat = os.fstat(self.file.fileno())
        return (stat.st_size, stat.st_mtime_ns) != (self.initial_stat.st_size, self.initial_stat.st_mtime_ns)

    @property
    def is_deleted(self) -> bool:
        """If so, the memory map is still valid, but other processes cannot share its pages."""
        return os.fstat(self.file.fileno()).st_nlink == 0


class _PartitionCache:
    """The open index of one partition, and its replacement while that is being opened."""

    def __init__(self, partition: IndexPartition) -> None:
        self._partition = partition
        self._lock = threading.Lock()
        self._current: _OpenIndex | None = None
        self._pending: tuple[str, Future[_OpenIndex]] | None = None
        self._open_deadline = 0.0
        self._retry_at = 0.0

    def get_snapshot(self, digest: str, max_garment_id: int) -> IndexSnapshot | None:
        with self._lock:
            if self._current and self._current.is_overwritten:
                self._current = None
            is_up_to_date = self._current and self._current.digest == digest and not self._current.is_deleted
            if digest and not is_up_to_date and not self._pending and time.monotonic() >= self._retry_at:
                used_digests = _evict_unused_caches()
                self._pending = digest, _executor.submit(_open_index, digest, max_garment_id, used_digests)
                self._open_deadline = time.monotonic() + OPEN_TIMEOUT_SECONDS
            if self._pending:
                self._poll_pending_index(*self._pending)
            if self._current is None:
                return None
            self._current.snapshot = self._current.snapshot.with_new_garments(self._partition)
            return self._current.snapshot

    def _poll_pending_index(self, digest: str, future: Future[_OpenIndex]) -> None:
        """Switch to the pending index if it is open. Wait for it only if there is no current index."""
        timeout = 0 if self._current else max(self._open_deadline - time.monotonic(), 0)
        if not wait([future], timeout).done:
            return
        self._pending = None
        try:
            open_index = future.result()
        except files.CorruptIndexError as error:
            if StoredIndex.objects.filter(digest=digest).update(digest=""):
                logger.warning("Marked an index for rebuilding: %s", error)
        except Exception:
            logger.exception("Failed to open index %s; searches continue without it", digest)
            self._retry_at = time.monotonic() + RETRY_DELAY_SECONDS
        else:
            if not open_index.is_overwritten:
                self._current = open_index


_caches: dict[IndexPartition, _PartitionCache] = {}


def get_snapshot(partition: IndexPartition) -> IndexSnapshot | None:
    """Return a snapshot of all garments in `partition`, or None if it is small or has no index yet."""
    for digest, max_garment_id in fetch_rows(_STORED_INDEX_SQL, [*partition, INDEX_FORMAT]):
        return _caches.setdefault(partition, _PartitionCache(partition)).get_snapshot(digest, max_garment_id)
    _caches.pop(partition, None)
    return None


def open_indexes() -> None:
    """Open all live indexes at startup, so that the first search does not wait for them."""
    live_indexes = StoredIndex.objects.filter(feature_version__status="live")
    for row in live_indexes.values_list("feature_version", "region"):
        get_snapshot(IndexPartition._make(row))


def _evict_unused_caches() -> set[str]:
    """Evict the partitions whose index has been deleted, and return the digests of all remaining indexes."""
    rows = StoredIndex.objects.values_list("feature_version", "region", "digest")
    digests = {(feature_version_id, region): digest for feature_version_id, region, digest in rows}
    for partition in list(_caches):
        if partition not in digests:
            _caches.pop(partition, None)
    return set(digests.values())


def _open_index(digest: str, max_garment_id: int, used_digests: set[str]) -> _OpenIndex:
    from s2s_engine.index.compressed import CompressedIndex  # Small catalogues should not load FAISS.

    files.prune_local_copies(used_digests)
    path = files.get_local_copy(digest)
    file = path.open("rb")
    initial_stat = os.fstat(file.fileno())
    snapshot = IndexSnapshot.from_index(CompressedIndex.memory_map(path), max_garment_id)
    return _OpenIndex(digest, snapshot, file, initial_stat)

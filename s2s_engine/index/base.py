"""The interface of a vector index. Importing this module does not load FAISS."""

from typing import Any, Protocol

from numpy.typing import NDArray

from s2s_engine.types import FloatArray, IdArray

# Index scores are approximate, so this multiple of the shortlist size is retrieved and rescored exactly.
OVERSAMPLING_FACTOR = 4


class VectorIndex(Protocol):
    def find_nearest(self, query_vector: FloatArray, count: int) -> IdArray:
        """Return up to `count` garment ids, by descending estimated inner product with `query_vector`."""

    @property
    def nbytes(self) -> int:
        """The size of all data that a search needs in memory."""


def split_into_batches(rows: NDArray[Any], batch_size: int = 4096) -> list[NDArray[Any]]:
    """Split `rows`, so that the feature vectors of a whole catalogue are never in memory together."""
    return [rows[start : start + batch_size] for start in range(0, len(rows), batch_size)]

"""The default index: an inverted file of OPQ-encoded residuals (IVFADC), searched by inner product."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Self

import faiss
import numpy as np
from faiss.contrib.inspect_tools import get_invlist_sizes
from faiss.contrib.ivf_tools import add_preassigned
from numpy.typing import NDArray

from s2s_engine.index.base import split_into_batches
from s2s_engine.index.projection import Projection, compute_balanced_order, fit_projection
from s2s_engine.ranking.query import EmbeddingModel
from s2s_engine.types import FloatArray, IdArray, Region

CODE_BYTES = 96
PROJECTED_DIM = 3 * CODE_BYTES
TRAINING_SAMPLE_SIZE = 40_000
KMEANS_ITERATIONS = 10
# A search scans a fixed number of codes at any catalogue size, or more if it requests very many results.
DEFAULT_SCAN_COUNT = 60_000
CODES_PER_RESULT = 20

# An index file is a sequence of .npy arrays: these fields of Projection, then the serialised FAISS index.
# The order is part of the file format.
_PROJECTION_FIELD_ORDER = ("mean", "garment_matrix", "query_matrix")

# Given garment ids, returns the ids that still exist and their feature vectors.
type VectorReader = Callable[[IdArray], tuple[IdArray, FloatArray]]


class CompressedIndex:
    """Concurrent searches are thread-safe, but `add` and `remove` need exclusive access."""

    def __init__(self, projection: Projection, faiss_index: faiss.IndexIVFPQ) -> None:
        self.projection = projection
        self._faiss_index = faiss_index
        self._centroids = faiss.rev_swig_ptr(
            faiss.downcast_index(faiss_index.quantizer).get_xb(), faiss_index.nlist * faiss_index.d
        ).reshape(faiss_index.nlist, faiss_index.d)
        self._list_sizes = get_invlist_sizes(faiss_index.invlists)

    def __len__(self) -> int:
        return self._faiss_index.ntotal

    @classmethod
    def build(
        cls,
        region: Region,
        ids: IdArray,
        read_vectors: VectorReader,
        adaptation: EmbeddingModel | None = None,
    ) -> Self:
        sample_ids = np.random.default_rng(0).permutation(ids)[:TRAINING_SAMPLE_SIZE]
        sample = np.concatenate([read_vectors(batch)[1] for batch in split_into_batches(sample_ids)])
        dim = min(PROJECTED_DIM, sample.shape[1] // CODE_BYTES * CODE_BYTES)
        order = compute_balanced_order(dim, CODE_BYTES)
        projection = fit_projection(region, sample, dim, adaptation).reorder_components(order)
        points = np.concatenate([projection.project_garments(batch) for batch in split_into_batches(sample)])
        # Trained with the L2 metric to minimise the residuals, then searched by inner product.
        faiss_index = faiss.index_factory(dim, f"IVF{round(len(ids) ** 0.5)},PQ{CODE_BYTES}np")
        configure_fast_kmeans(faiss_index.cp)
        configure_fast_kmeans(faiss_index.pq.cp)
        faiss_index.use_precomputed_table = -1
        faiss_index.train(points)
        faiss_index.metric_type = faiss.METRIC_INNER_PRODUCT
        index = cls(projection, faiss_index)
        index.add(ids, read_vectors)
        return index

    def add(self, ids: IdArray, read_vectors: VectorReader) -> None:
        for existing_ids, feature_vectors in map(read_vectors, split_into_batches(ids)):
            if len(existing_ids):
                points = self.projection.project_garments(feature_vectors)
                list_ids = self._faiss_index.quantizer.assign(points, 1).ravel()
                add_preassigned(self._faiss_index, points, list_ids, existing_ids)
        self._list_sizes = get_invlist_sizes(self._faiss_index.invlists)

    def remove(self, ids: IdArray) -> None:
        self._faiss_index.remove_ids(ids)
        self._list_sizes = get_invlist_sizes(self._faiss_index.invlists)

    def get_ids(self) -> IdArray:
        inverted_lists = self._faiss_index.invlists
        return np.concatenate(
            [
                faiss.rev_swig_ptr(inverted_lists.get_ids(list_id), int(size))
                for list_id, size in enumerate(self._list_sizes)
                if size
            ]
        )

    def find_nearest(self, query_vector: FloatArray, count: int) -> IdArray:
        return self.search(self.projection.project_query(query_vector), count)[0]

    def search(
        self, projected_query: FloatArray, count: int, allowed_ids: IdArray | None = None, scan_count: int = 0
    ) -> tuple[IdArray, FloatArray]:
        """Return the ids and estimated inner products of the top `count` garments.

        A non-zero `scan_count` overrides the number of codes to scan. With `allowed_ids`, all lists are
        scanned.
        """
        centroid_scores = self._centroids @ projected_query
        list_ids = np.argsort(-centroid_scores)
        if allowed_ids is None:
            scan_count = scan_count or max(DEFAULT_SCAN_COUNT, CODES_PER_RESULT * count)
            list_ids = list_ids[: self._list_sizes[list_ids].cumsum().searchsorted(scan_count) + 1]
        return scan_inverted_lists(
            self._faiss_index, projected_query, list_ids, centroid_scores[list_ids], count, allowed_ids
        )

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._serialize_arrays())

    def write(self, file: IO[bytes]) -> None:
        for array in self._serialize_arrays():
            np.save(file, array)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Load a private, mutable copy of the index."""
        *projection_arrays, serialized_index = _memory_map_arrays(path)
        projection = _create_projection([np.array(array) for array in projection_arrays])
        return cls(projection, faiss.deserialize_index(serialized_index))

    @classmethod
    def memory_map(cls, path: Path) -> Self:
        """Open the index read-only. All processes that map the file share one copy in memory."""
        *projection_arrays, serialized_index = _memory_map_arrays(path)
        reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(serialized_index), len(serialized_index))
        faiss_index = faiss.read_index(reader, faiss.IO_FLAG_SKIP_PRECOMPUTE_TABLE)
        faiss_index.referenced_objects = [serialized_index]
        return cls(_create_projection(projection_arrays), faiss_index)

    def _serialize_arrays(self) -> list[NDArray[Any]]:
        arrays = [np.ascontiguousarray(getattr(self.projection, field)) for field in _PROJECTION_FIELD_ORDER]
        return [*arrays, faiss.serialize_index(self._faiss_index)]


def configure_fast_kmeans(parameters: faiss.ClusteringParameters) -> None:
    parameters.niter = KMEANS_ITERATIONS
    parameters.min_points_per_centroid, parameters.max_points_per_centroid = 1, 64


def scan_inverted_lists(
    faiss_index: faiss.IndexIVFPQ,
    query: FloatArray,
    list_ids: IdArray,
    centroid_scores: FloatArray,
    count: int,
    allowed_ids: IdArray | None = None,
) -> tuple[IdArray, FloatArray]:
    """Return the ids and scores of the top `count` codes in the lists `list_ids`.

    `centroid_scores` holds the inner product of `query` with the centroid of each of those lists.
    """
    selector = None if allowed_ids is None else faiss.IDSelectorBatch(allowed_ids)
    scores, ids = np.empty(count, np.float32), np.empty(count, np.int64)
    inputs = [query.astype(np.float32), list_ids.astype(np.int64), centroid_scores.astype(np.float32)]
    query_pointer, *other_pointers = map(faiss.swig_ptr, [*inputs, scores, ids])
    # FAISS's Python wrapper accepts no search parameters, and setting `nprobe` on the index is not
    # thread-safe, so the C++ method is called directly.
    parameters = faiss.SearchParametersIVF(nprobe=len(list_ids), sel=selector)
    faiss_index.search_preassigned_c(1, query_pointer, count, *other_pointers, False, parameters)
    return ids[ids >= 0], scores[ids >= 0]


def _create_projection(arrays: list[NDArray[Any]]) -> Projection:
    return Projection(**dict(zip(_PROJECTION_FIELD_ORDER, arrays, strict=True)))


def _memory_map_arrays(path: Path) -> list[NDArray[Any]]:
    buffer, arrays = np.asarray(np.memmap(path, mode="r")), []
    with path.open("rb") as file:
        while file.tell() < len(buffer):
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            arrays.append(np.ndarray(shape, dtype, buffer, file.tell()))
            file.seek(arrays[-1].nbytes, os.SEEK_CUR)
    return arrays

"""The inverted file (IVFADC) and the inverted multi-index, with optional residual-aware list ordering."""

import faiss
import numpy as np
from faiss.contrib.inspect_tools import get_invlist_sizes
from faiss.contrib.ivf_tools import add_preassigned

from benchmarks.index_methods.distance_bins import DistanceBins
from benchmarks.index_methods.space import EuclideanSpace
from s2s_engine.index.compressed import configure_fast_kmeans, scan_inverted_lists
from s2s_engine.ranking.query import SHORTLIST_SIZE
from s2s_engine.types import FloatArray, IdArray


class InvertedIndex:
    """Scans lists in order of h² + α r² until `scan_count` residual codes have been compared.

    With one coarse subspace this is IVFADC. With two it is the multi-index, traversed by the multi-sequence
    algorithm. If `bin_bits` is 0, then α is 0 and lists are ordered by h² alone.
    """

    def __init__(
        self, space: EuclideanSpace, coarse_subspace_count: int, cluster_bits: int, bin_bits: int = 0
    ) -> None:
        self._space, self._code_bits = space, cluster_bits + bin_bits
        self.scan_count, dim = space.points.shape
        bins = self._bins = DistanceBins.fit(space.points, coarse_subspace_count, cluster_bits, bin_bits)
        self.alpha = bins.fit_alpha(space.points, space.sample_queries, SHORTLIST_SIZE) if bin_bits else 0
        self._list_selector = self._create_quantizer(bins.augment_centroids(self.alpha))

        list_count = 1 << coarse_subspace_count * self._code_bits
        quantizer = self._create_quantizer(bins.centroids)
        self._faiss_index = faiss.IndexIVFPQ(
            quantizer, dim, list_count, space.subspace_count, 8, faiss.METRIC_INNER_PRODUCT
        )
        subspaces = np.arange(coarse_subspace_count)
        centroids = bins.centroids[subspaces, bins.codes[: len(space.training_points)]]
        configure_fast_kmeans(self._faiss_index.pq.cp)
        self._faiss_index.pq.train(space.training_points - centroids.reshape(space.training_points.shape))
        self._faiss_index.is_trained = True
        list_ids = (bins.codes << self._code_bits * subspaces).sum(axis=1)
        add_preassigned(self._faiss_index, space.points, list_ids)
        self._list_sizes = get_invlist_sizes(self._faiss_index.invlists)

    def find_nearest(self, query_vector: FloatArray, count: int) -> IdArray:
        query = self._space.project_query(query_vector)
        list_ids = self._select_lists(query)
        subspaces = np.arange(len(self._bins.centroids))
        inner_products = np.matvec(self._bins.centroids, query.reshape(len(subspaces), -1))
        coarse_codes = (list_ids[:, None] >> self._code_bits * subspaces) & ((1 << self._code_bits) - 1)
        centroid_scores = inner_products[subspaces, coarse_codes].sum(axis=1)
        return scan_inverted_lists(self._faiss_index, query, list_ids, centroid_scores, count)[0]

    @property
    def nbytes(self) -> int:
        return self._space.nbytes + len(faiss.serialize_index(self._faiss_index))

    def _select_lists(self, query: FloatArray) -> IdArray:
        """Return the nearest lists that together hold `scan_count` codes."""
        list_count = len(self._list_sizes)
        probe_count = 1 + 2 * list_count * self.scan_count // self._faiss_index.ntotal
        while True:
            _, (list_ids,) = self._list_selector.search(
                self._bins.augment_query(query), min(probe_count, list_count)
            )
            cumulative_sizes = self._list_sizes[list_ids].cumsum()
            if cumulative_sizes[-1] >= self.scan_count or probe_count >= list_count:
                return list_ids[: cumulative_sizes.searchsorted(self.scan_count) + 1]
            probe_count *= 4

    def _create_quantizer(self, centroids: FloatArray) -> faiss.MultiIndexQuantizer:
        subspace_count, codeword_count, subspace_dim = centroids.shape
        quantizer = faiss.MultiIndexQuantizer(subspace_count * subspace_dim, subspace_count, self._code_bits)
        faiss.copy_array_to_vector(centroids.ravel(), quantizer.pq.centroids)
        quantizer.is_trained, quantizer.ntotal = True, codeword_count**subspace_count
        return quantizer

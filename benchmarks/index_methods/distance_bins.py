"""Split each cluster into bins by distance from its centroid (Heo et al., 2014 and 2016).

The squared distance from a query to a point is estimated as h² + α r², where h is the distance to the
centroid and r is the radius of the point's bin. That equals the squared L2 distance from (query, 0) to
(centroid, √α r), so FAISS can search these augmented vectors directly.
"""

from dataclasses import dataclass
from typing import Self

import faiss
import numpy as np

from s2s_engine.index.compressed import configure_fast_kmeans
from s2s_engine.types import FloatArray, IdArray

# At α = 0 the bins of a cluster tie, and FAISS then returns some cells repeatedly and others never.
MIN_ALPHA = 0.01


@dataclass(frozen=True)
class DistanceBins:
    centroids: FloatArray  # (subspaces, codewords, subspace dim): repeated for each bin of a cluster
    squared_radii: FloatArray  # (subspaces, codewords): the mean of each bin
    codes: IdArray  # (points, subspaces)

    @classmethod
    def fit(cls, points: FloatArray, subspace_count: int, cluster_bits: int, bin_bits: int) -> Self:
        """The bins of a cluster hold equal numbers of points."""
        quantizer = faiss.ProductQuantizer(points.shape[1], subspace_count, cluster_bits)
        configure_fast_kmeans(quantizer.cp)
        quantizer.train(points)
        packed_codes = quantizer.compute_codes(points)
        assignments = faiss.unpack_bitstrings(packed_codes, subspace_count, cluster_bits).astype(np.int64)
        residuals = (points - quantizer.decode(packed_codes)).reshape(len(points), subspace_count, -1)
        squared_distances = np.square(residuals).sum(axis=2)
        codeword_count = 1 << cluster_bits + bin_bits
        codes, squared_radii = np.empty_like(assignments), []
        for subspace in range(subspace_count):
            clusters, distances = assignments[:, subspace], squared_distances[:, subspace]
            order, cluster_sizes = np.lexsort([distances, clusters]), np.bincount(clusters)
            sorted_clusters = clusters[order]
            ranks = np.arange(len(points)) - (cluster_sizes.cumsum() - cluster_sizes)[sorted_clusters]
            bins = (ranks << bin_bits) // cluster_sizes[sorted_clusters]
            codes[order, subspace] = (sorted_clusters << bin_bits) + bins
            bin_sizes = np.bincount(codes[:, subspace], minlength=codeword_count)
            squared_radii.append(
                np.bincount(codes[:, subspace], distances, codeword_count) / bin_sizes.clip(1)
            )
        centroids = faiss.vector_to_array(quantizer.centroids).reshape(subspace_count, quantizer.ksub, -1)
        return cls(centroids.repeat(1 << bin_bits, axis=1), np.array(squared_radii, np.float32), codes)

    def augment_centroids(self, alpha: float) -> FloatArray:
        return np.dstack([self.centroids, np.sqrt(alpha * self.squared_radii)])

    def augment_query(self, query: FloatArray) -> FloatArray:
        """Return (1, dim + subspaces), with a zero appended to each subspace."""
        return np.pad(query.reshape(len(self.centroids), -1), [(0, 0), (0, 1)]).reshape(1, -1)

    def fit_alpha(self, points: FloatArray, queries: FloatArray, neighbour_count: int) -> float:
        """Return the mean of (d² − h²) / r² over the queries' nearest points and as many random points."""
        _, nearest_rows = faiss.knn(queries, points, neighbour_count)
        random_rows = np.random.default_rng(0).integers(len(points), size=nearest_rows.shape)
        ratios = []
        for rows in nearest_rows, random_rows:
            centroids = self.centroids[np.arange(len(self.centroids)), self.codes[rows]].reshape(
                *rows.shape, -1
            )
            d2 = np.square(queries[:, None] - points[rows]).sum(axis=2)
            h2 = np.square(queries[:, None] - centroids).sum(axis=2)
            r2 = np.square(points[rows] - centroids).sum(axis=2)
            ratios.append((d2 - h2)[r2 > 0] / r2[r2 > 0])
        return float(np.mean(np.concatenate(ratios)).clip(MIN_ALPHA, 1))

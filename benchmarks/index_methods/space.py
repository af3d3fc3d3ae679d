"""The Euclidean space in which the quantisation methods are compared.

Those methods minimise L2 distance, but a search maximises inner product. The two become equivalent after
adding one coordinate that gives all garments the same norm and is zero in every query.
"""

import numpy as np

from s2s_engine.arrays import l2_normalize
from s2s_engine.evaluation.index_benchmark import IndexBenchmark
from s2s_engine.index.base import split_into_batches
from s2s_engine.index.compressed import TRAINING_SAMPLE_SIZE
from s2s_engine.index.projection import build_sample_queries, compute_balanced_order, fit_projection
from s2s_engine.types import FloatArray


class EuclideanSpace:
    """Uses the default index's projection and component order, so that only the methods differ."""

    def __init__(self, benchmark: IndexBenchmark, dim: int, subspace_count: int) -> None:
        self.subspace_count = subspace_count
        _, sample = benchmark.read_vectors(benchmark.ids[:TRAINING_SAMPLE_SIZE])
        self._projection = fit_projection(benchmark.region, sample, dim - 1)
        batches = map(benchmark.read_vectors, split_into_batches(benchmark.ids))
        points = np.concatenate([self._projection.project_garments(vectors) for _, vectors in batches])
        squared_norms = np.square(points).sum(axis=1, keepdims=True)
        self._radius = np.sqrt(squared_norms.max())
        self._order = compute_balanced_order(dim, subspace_count)
        augmented_points = np.hstack([np.sqrt(squared_norms.max() - squared_norms), points])
        self.points = np.ascontiguousarray(augmented_points[:, self._order])
        self.training_points = self.points[:TRAINING_SAMPLE_SIZE]
        self.sample_queries = np.stack(
            [self.project_query(vector) for vector in build_sample_queries(benchmark.region, sample[:100])]
        )
        self.nbytes = self._projection.garment_matrix.nbytes + self._projection.query_matrix.nbytes

    def project_query(self, query_vector: FloatArray) -> FloatArray:
        augmented_query = np.insert(self._projection.project_query(query_vector), 0, 0)
        point: FloatArray = self._radius * l2_normalize(augmented_query)
        return point[self._order]

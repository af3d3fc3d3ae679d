"""Product quantisation (PQ) and three variants: OPQ, distance-encoded PQ and locally optimised PQ."""

import faiss
import numpy as np

from benchmarks.index_methods.distance_bins import DistanceBins
from benchmarks.index_methods.space import EuclideanSpace
from s2s_engine.index.compressed import KMEANS_ITERATIONS, configure_fast_kmeans
from s2s_engine.index.projection import compute_balanced_order
from s2s_engine.types import FloatArray, IdArray


class PqIndex:
    """An exhaustive scan of PQ codes. A random rotation undoes the space's OPQ component order."""

    def __init__(self, space: EuclideanSpace) -> None:
        self._space = space
        self._rotation = self._create_rotation()
        self._faiss_index = self._encode_points(self._rotation.apply(space.points))

    def find_nearest(self, query_vector: FloatArray, count: int) -> IdArray:
        ids: IdArray = self._faiss_index.search(self._transform_query(query_vector), count)[1][0]
        return ids[ids >= 0]

    @property
    def nbytes(self) -> int:
        return self._space.nbytes + len(faiss.serialize_index(self._faiss_index))

    def _create_rotation(self) -> faiss.LinearTransform:
        dim = self._space.points.shape[1]
        rotation = faiss.RandomRotationMatrix(dim, dim)
        rotation.init(0)
        return rotation

    def _encode_points(self, points: FloatArray) -> faiss.IndexPQ:
        return _build_pq_index(points, self._space.subspace_count)

    def _transform_query(self, query_vector: FloatArray) -> FloatArray:
        return self._rotation.apply(self._space.project_query(query_vector)[None])


class OpqIndex(PqIndex):
    """Non-parametric OPQ, which optimises the codebooks and the rotation alternately."""

    def _create_rotation(self) -> faiss.LinearTransform:
        dim = self._space.points.shape[1]
        rotation = faiss.OPQMatrix(dim, self._space.subspace_count)
        faiss.copy_array_to_vector(np.eye(dim, dtype=np.float32).ravel(), rotation.A)
        rotation.niter = rotation.niter_pq_0 = KMEANS_ITERATIONS
        rotation.max_train_points, rotation.niter_pq = 10_000, 2
        quantizer = rotation.pq = faiss.ProductQuantizer(dim, self._space.subspace_count, 8)
        configure_fast_kmeans(quantizer.cp)
        rotation.train(self._space.training_points)
        return rotation


class DistanceEncodedPqIndex(PqIndex):
    """In each byte, seven bits select a centroid and one bit encodes the distance from it."""

    def _encode_points(self, points: FloatArray) -> faiss.IndexPQ:
        subspace_count = self._space.subspace_count
        self._bins = DistanceBins.fit(points, subspace_count, cluster_bits=7, bin_bits=1)
        faiss_index = faiss.IndexPQ(points.shape[1] + subspace_count, subspace_count, 8)
        faiss.copy_array_to_vector(self._bins.augment_centroids(alpha=1).ravel(), faiss_index.pq.centroids)
        faiss_index.is_trained = True
        faiss_index.add_sa_codes(self._bins.codes.astype(np.uint8))
        return faiss_index

    def _transform_query(self, query_vector: FloatArray) -> FloatArray:
        return self._bins.augment_query(super()._transform_query(query_vector))


class LocallyOptimizedPqIndex:
    """Each cell has its own rotation and codebooks, which limits the number of cells."""

    def __init__(self, space: EuclideanSpace, cell_count: int = 32) -> None:
        self._space = space
        self.scan_count, dim = space.points.shape
        kmeans = faiss.Kmeans(dim, cell_count, niter=KMEANS_ITERATIONS, min_points_per_centroid=1)
        kmeans.train(space.training_points)
        _, assignments = kmeans.assign(space.points)
        self._centroids, self._cells = kmeans.centroids, []
        for cell, centroid in enumerate(self._centroids):
            ids = np.flatnonzero(assignments == cell)
            residuals = space.points[ids] - centroid
            components = np.linalg.eigh(residuals.T @ residuals).eigenvectors[:, ::-1]
            rotation = components[:, compute_balanced_order(dim, space.subspace_count)]
            self._cells.append((ids, rotation, _build_pq_index(residuals @ rotation, space.subspace_count)))

    def find_nearest(self, query_vector: FloatArray, count: int) -> IdArray:
        residuals = self._space.project_query(query_vector) - self._centroids
        distances, result_ids, remaining_count = [], [], self.scan_count
        for cell in np.argsort(np.square(residuals).sum(axis=1)):
            ids, rotation, faiss_index = self._cells[cell]
            if remaining_count > 0 and len(ids):
                cell_query = residuals[cell : cell + 1] @ rotation
                cell_distances, rows = faiss_index.search(cell_query, min(count, len(ids)))
                distances.append(cell_distances[0])
                result_ids.append(ids[rows[0]])
                remaining_count -= len(ids)
        return np.concatenate(result_ids)[np.argsort(np.concatenate(distances))[:count]]

    @property
    def nbytes(self) -> int:
        cell_bytes = sum(
            ids.nbytes + rotation.nbytes + len(faiss.serialize_index(faiss_index))
            for ids, rotation, faiss_index in self._cells
        )
        return self._space.nbytes + self._centroids.nbytes + cell_bytes


def _build_pq_index(points: FloatArray, subspace_count: int) -> faiss.IndexPQ:
    faiss_index = faiss.IndexPQ(points.shape[1], subspace_count, 8)
    configure_fast_kmeans(faiss_index.pq.cp)
    # Points are repeated if a cell has fewer of them than a codebook has centroids.
    faiss_index.train(np.resize(points, (max(len(points), faiss_index.pq.ksub), points.shape[1])))
    faiss_index.add(points)
    return faiss_index

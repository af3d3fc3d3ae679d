"""A weighted k-nearest-neighbour classifier for attribute values."""

from dataclasses import dataclass

import numpy as np
import scipy  # Subpackages load lazily, and only training needs one.
from numpy.typing import NDArray

from s2s_engine.arrays import l2_normalize
from s2s_engine.learning.tagger.constraints import sum_by_attribute
from s2s_engine.types import FloatArray

PROJECTED_DIM = 96
NEIGHBOUR_COUNT = 20
# A neighbour's weight is exp((similarity - REFERENCE_SIMILARITY) / TEMPERATURE). Abstention has weight 1.
REFERENCE_SIMILARITY = 0.7
TEMPERATURE = 0.1
NEAR_DUPLICATE_SIMILARITY = 0.95

type GroupIds = NDArray[np.int32]


@dataclass(frozen=True)
class KnnClassifier:
    projection: FloatArray  # (input dim, PROJECTED_DIM)
    points: FloatArray  # (samples, PROJECTED_DIM), unit rows
    groups: GroupIds  # (samples,): shared by a product's photos and their near duplicates
    labels: FloatArray  # (samples, attribute values): sums to 1 for each labelled attribute, else zeros

    def compute_votes(self, inputs: FloatArray, excluded_groups: GroupIds | None = None) -> FloatArray:
        """Return (2, n, attribute values): the plain vote, and a vote that counts each group only once.

        `inputs` must be centred. `excluded_groups` (n,) gives one group for each row to leave out.
        """
        similarity = l2_normalize(inputs @ self.projection) @ self.points.T
        if excluded_groups is not None:
            similarity[np.equal.outer(excluded_groups, self.groups)] = -np.inf
        k = min(NEIGHBOUR_COUNT, len(self.points))
        neighbours = np.argpartition(-similarity, k - 1, axis=1)[:, :k]
        order = np.argsort(-np.take_along_axis(similarity, neighbours, 1))
        neighbours = np.take_along_axis(neighbours, order, 1)
        weights = np.exp((np.take_along_axis(similarity, neighbours, 1) - REFERENCE_SIMILARITY) / TEMPERATURE)
        groups = self.groups[neighbours]
        is_repeated_group = np.tril(groups[:, :, None] == groups[:, None, :], -1).any(axis=2)
        votes = np.vecmat(np.stack([weights, weights * ~is_repeated_group]), self.labels[neighbours])
        return np.asarray(votes / (sum_by_attribute(votes) + 1), np.float32)


def fit_knn(inputs: FloatArray, product_indices: GroupIds, labels: FloatArray) -> KnnClassifier:
    """`inputs` must be centred. `product_indices` identifies the product of each row."""
    # Two subspace iterations approximate the principal components well enough for neighbour search.
    projection = np.random.default_rng(0).standard_normal((inputs.shape[1], PROJECTED_DIM), np.float32)
    for _ in range(2):
        projection = np.linalg.qr(inputs.T @ (inputs @ projection))[0]
    points = l2_normalize(inputs @ projection)
    is_near_duplicate = points @ points.T > NEAR_DUPLICATE_SIMILARITY
    adjacency = is_near_duplicate | np.equal.outer(product_indices, product_indices)
    _, groups = scipy.sparse.csgraph.connected_components(adjacency, directed=False)
    return KnnClassifier(projection, points, groups, labels)

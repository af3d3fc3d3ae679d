"""Reduce the dimension of feature vectors and queries while preserving their inner products.

Queries weight the columns of a feature vector very unevenly, so the error to minimise is E (q · (x − x̂))².
That is the squared error of Wx with W = (E qqᵀ)^½, so the projection uses the principal components of Wx.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from s2s_engine.arrays import l2_normalize
from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.parsing.parts import PART_NAMES
from s2s_engine.ranking.query import EmbeddingModel, QueryExample, build_query
from s2s_engine.types import Features, FloatArray, IdArray, Region

SAMPLE_QUERY_COUNT = 2000
# Shrinks E qqᵀ towards a diagonal, because real photo and text queries use directions that queries built
# from catalogue garments do not.
QUERY_SHRINKAGE = 0.3


@dataclass(frozen=True)
class Projection:
    mean: FloatArray  # (feature dim,)
    garment_matrix: FloatArray  # (feature dim, projected dim)
    query_matrix: FloatArray  # (feature dim, projected dim)

    def project_garments(self, feature_vectors: FloatArray) -> FloatArray:
        return (feature_vectors - self.mean) @ self.garment_matrix

    def project_query(self, query_vector: FloatArray) -> FloatArray:
        """Inner products with projected garments approximate the original ones, minus a constant."""
        return query_vector @ self.query_matrix

    def reorder_components(self, order: IdArray) -> Self:
        return replace(
            self, garment_matrix=self.garment_matrix[:, order], query_matrix=self.query_matrix[:, order]
        )


def fit_projection(
    region: Region, feature_vectors: FloatArray, projected_dim: int, adaptation: EmbeddingModel | None = None
) -> Projection:
    """Components are ordered by descending variance."""
    W = _compute_query_weighting(
        build_sample_queries(region, feature_vectors[:SAMPLE_QUERY_COUNT], adaptation)
    )
    mean = feature_vectors.mean(axis=0)
    covariance = feature_vectors.T @ feature_vectors / len(feature_vectors) - np.outer(mean, mean)
    components = np.linalg.eigh(W @ covariance @ W).eigenvectors[:, ::-1][:, :projected_dim]
    return Projection(
        mean, (W @ components).astype(np.float32), np.linalg.solve(W, components).astype(np.float32)
    )


def compute_balanced_order(dim: int, subspace_count: int) -> IdArray:
    """Assign components to subspaces in zigzag order to balance their variance (parametric OPQ)."""
    assignments = np.arange(dim).reshape(-1, subspace_count)
    assignments[1::2] = assignments[1::2, ::-1]
    return assignments.T.ravel()


def build_sample_queries(
    region: Region, feature_vectors: FloatArray, adaptation: EmbeddingModel | None = None
) -> FloatArray:
    """Return the shortlist vector of a search for each of these garments."""
    zero_parts = np.zeros((len(PART_NAMES[region]), 1), np.float32)
    garments = [
        Features(vector, vector[FEATURE_SLICES["attributes"]], zero_parts) for vector in feature_vectors
    ]
    if adaptation:
        backbone_columns = feature_vectors[:, FEATURE_SLICES["backbone"]]
        embeddings = l2_normalize((backbone_columns - backbone_columns.mean(axis=0)) @ adaptation.regression)
        garments = [
            replace(garment, embedding=row) for garment, row in zip(garments, embeddings, strict=True)
        ]
    queries = (
        build_query(region, [QueryExample(garment)], None, adaptation=adaptation) for garment in garments
    )
    return np.stack([query.shortlist_vector for query in queries])


def compute_descriptor_weights(queries: FloatArray) -> FloatArray:
    """Return, for each column, the mean square of `queries` over that column's descriptor, plus a floor."""
    mean_squares = np.square(queries).mean(axis=0)
    weights = np.full_like(mean_squares, 1e-3 * mean_squares.mean())
    for columns in FEATURE_SLICES.values():
        weights[columns] += mean_squares[columns].mean()
    return weights


def _compute_query_weighting(queries: FloatArray) -> FloatArray:
    """Return W = (E qqᵀ)^½, with shrinkage."""
    second_moment = queries.T.astype(float) @ queries / len(queries)
    diagonal = np.diag(compute_descriptor_weights(queries))
    eigenvalues, eigenvectors = np.linalg.eigh(
        (1 - QUERY_SHRINKAGE) * second_moment + QUERY_SHRINKAGE * diagonal
    )
    W: FloatArray = eigenvectors * np.sqrt(eigenvalues) @ eigenvectors.T
    return W

"""Synthetic garment features for index benchmarks: random, or derived from real garments."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import softmax

from s2s_engine.arrays import l2_normalize
from s2s_engine.attributes import ATTRIBUTES, VALUE_COUNT
from s2s_engine.description.colour import compute_colour_histogram, compute_main_colour
from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.parsing.parts import PART_NAMES
from s2s_engine.types import Features, FloatArray, IdArray, Region

LOCAL_MEAN_NEIGHBOURS = 8
RESIDUAL_SOURCE_NEIGHBOURS = 200
RESIDUALS_PER_GARMENT = 6
_LOG_EPSILON = 1e-4

# The variance along the k-th principal component of real embeddings decays about as (k + 8) ^ −1.4.
_SPECTRUM_OFFSET, _SPECTRUM_DECAY = 8, 1.4
_SHARED_LATENT_DIM = 32


class RealCatalogue:
    """A list of garments of one region. A garment's id is its index."""

    def __init__(self, garments: Sequence[Features]) -> None:
        self.size = len(garments)
        self._feature_vectors = np.stack([garment.feature_vector for garment in garments], dtype=np.float32)
        self._parts = np.stack([garment.parts for garment in garments], dtype=np.float32)

    def get_feature_vectors(self, ids: IdArray) -> FloatArray:
        return self._feature_vectors[ids]

    def get_parts(self, ids: IdArray) -> FloatArray:
        return self._parts[ids]


class DerivedCatalogue(RealCatalogue):
    """A catalogue of any size, generated from a few thousand real garments.

    A derived garment is the mean of a real garment's nearest neighbours, plus a random combination of the
    residuals of nearby garments from their own local means. It has realistic variance without being a copy.
    """

    def __init__(self, garments: Sequence[Features], size: int) -> None:
        super().__init__(garments)
        real_count, rng = self.size, np.random.default_rng(0)
        self.size = size
        columns = FEATURE_SLICES["backbone"]
        similarity = self._feature_vectors[:, columns] @ self._feature_vectors[:, columns].T
        neighbours = np.argsort(-similarity, axis=1)[:, :RESIDUAL_SOURCE_NEIGHBOURS]
        self.parent_ids = rng.integers(real_count, size=size)
        neighbour_ranks = rng.integers(neighbours.shape[1], size=(size, RESIDUALS_PER_GARMENT))
        residual_source_ids = neighbours[self.parent_ids[:, None], neighbour_ranks]
        residual_weights = l2_normalize(rng.standard_normal((size, RESIDUALS_PER_GARMENT), np.float32))
        # Each row combines rows of a basis that holds all local means, followed by all residuals.
        self._mixing_matrix = _build_sparse_matrix(
            np.column_stack([self.parent_ids, real_count + residual_source_ids]),
            np.column_stack([np.ones(size, np.float32), residual_weights]),
            2 * real_count,
        )
        nearest = neighbours[:, :LOCAL_MEAN_NEIGHBOURS]
        averaging_matrix = _build_sparse_matrix(
            nearest, np.full(nearest.shape, 1 / nearest.shape[1], np.float32), real_count
        )
        # Attribute probabilities are mixed in log space.
        vectors, attribute_columns = self._feature_vectors.copy(), FEATURE_SLICES["attributes"]
        vectors[:, attribute_columns] = np.log(vectors[:, attribute_columns] + _LOG_EPSILON)
        self._feature_basis, self._part_basis = (
            np.concatenate([averaging_matrix @ rows, rows - averaging_matrix @ rows])
            for rows in (vectors, self._parts.reshape(real_count, -1))
        )

    def get_feature_vectors(self, ids: IdArray) -> FloatArray:
        vectors: FloatArray = self._mixing_matrix[ids] @ self._feature_basis
        parent_vectors = self._feature_vectors[self.parent_ids[ids]]
        for attribute in ATTRIBUTES.values():
            odds = np.exp(vectors[:, attribute.columns])
            total_probability = parent_vectors[:, attribute.columns].sum(axis=1, keepdims=True)
            vectors[:, attribute.columns] = odds * total_probability / odds.sum(axis=1, keepdims=True)
        colour_columns, embedding_columns = FEATURE_SLICES["colours"], FEATURE_SLICES["backbone"]
        vectors[:, colour_columns] = l2_normalize(np.maximum(vectors[:, colour_columns], 0))
        vectors[:, embedding_columns] = l2_normalize(vectors[:, embedding_columns])
        return vectors

    def get_parts(self, ids: IdArray) -> FloatArray:
        parent_parts = self._parts[self.parent_ids[ids]]
        mixed_parts = (self._mixing_matrix[ids] @ self._part_basis).reshape(parent_parts.shape)
        parts: FloatArray = l2_normalize(mixed_parts) * np.linalg.norm(parent_parts, axis=-1, keepdims=True)
        return parts


def generate_random_garments(
    region: Region, count: int, seed: int, backbone_width: int = 960, part_width: int = 352
) -> list[Features]:
    """Every `seed` samples one distribution, in which attributes and parts correlate with the embedding."""
    distribution_rng, sample_rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    latents = sample_rng.standard_normal((count, backbone_width), np.float32)
    scales = (np.arange(backbone_width, dtype=np.float32) + _SPECTRUM_OFFSET) ** (-_SPECTRUM_DECAY / 2)
    embedding_basis = distribution_rng.standard_normal((backbone_width, backbone_width), np.float32)
    embeddings = l2_normalize(latents * scales @ embedding_basis)

    shared_latents = latents[:, :_SHARED_LATENT_DIM]
    logits = shared_latents @ distribution_rng.standard_normal((_SHARED_LATENT_DIM, VALUE_COUNT)) / 2
    probabilities = np.hstack(
        [
            softmax(logits[:, attribute.columns], axis=1) * (region in attribute.regions)
            for attribute in ATTRIBUTES.values()
        ]
    )

    mean_lab_colours = sample_rng.normal((50, 3, 3), (25, 15, 18), (count, 1, 3))
    lab_pixels: NDArray[Any] = mean_lab_colours + sample_rng.normal(0, 5, (count, 12, 3))
    colour_features = [
        np.concatenate([compute_main_colour(pixels), compute_colour_histogram(pixels)])
        for pixels in lab_pixels
    ]

    basis_shape = _SHARED_LATENT_DIM, len(PART_NAMES[region]), part_width
    part_basis = distribution_rng.standard_normal(basis_shape, np.float32)
    parts = l2_normalize(np.tensordot(shared_latents, part_basis, 1))
    feature_vectors = np.hstack([probabilities, colour_features, embeddings])
    return [Features(*row).to_float32() for row in zip(feature_vectors, probabilities, parts, strict=True)]


def build_features(feature_vectors: FloatArray, parts: FloatArray) -> list[Features]:
    return [
        Features(vector, vector[FEATURE_SLICES["attributes"]], garment_parts)
        for vector, garment_parts in zip(feature_vectors, parts, strict=True)
    ]


def _build_sparse_matrix(columns: IdArray, weights: FloatArray, column_count: int) -> csr_array:
    """Row i has the values `weights[i]` at the columns `columns[i]`."""
    row_starts = np.arange(len(columns) + 1) * columns.shape[1]
    return csr_array((weights.ravel(), columns.ravel(), row_starts), shape=(len(columns), column_count))

"""The street-to-shop transfer model: inference and serialisation."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from s2s_engine.arrays import l2_normalize
from s2s_engine.layout import FEATURE_SLICES, PART_BLOCK_SLICE, PART_SLICES
from s2s_engine.learning.transfer.solver import LAMBDA_1, compute_sparse_codes, shrink_groups
from s2s_engine.types import REGIONS, Features, FloatArray, Region

TRANSFER_FORMAT = 1

# A query is sparse-coded over this many nearest auxiliary photos.
NEIGHBOUR_COUNT = 24
CODING_SPARSITY = 0.02
# The weight of the transferred embedding y′. Replacing the query with y′ would lose the exact match.
TRANSFERRED_EMBEDDING_WEIGHT = 0.25
# The rate at which a part's weight decays with its reconstruction error.
ERROR_PENALTY = 1.5

# Field of RegionTransfer -> array key in the serialised model. The keys are part of TRANSFER_FORMAT.
_ARRAY_KEYS = {
    "embeddings": "looks",
    "shop_embeddings": "shop_looks",
    "parts": "parts",
    "shop_parts": "shop_parts",
}


@dataclass(frozen=True)
class RegionTransfer:
    """The paper's Y and XZ, with one row for each auxiliary photo.

    The whole-garment embedding is transferred as if it were one more part.
    """

    embeddings: FloatArray  # (m, embedding dim)
    shop_embeddings: NDArray[np.float16]
    parts: NDArray[np.float16]  # (m, parts, part dim), unit rows
    shop_parts: NDArray[np.float16]

    def map_to_shop_domain(self, features: Features) -> Features:
        embedding = features.feature_vector[FEATURE_SLICES["backbone"]]
        neighbours = np.argsort(-(self.embeddings @ embedding))[:NEIGHBOUR_COUNT]
        feature_vector = features.feature_vector.copy()
        codes = compute_sparse_codes(embedding[None], self.embeddings[None, neighbours], CODING_SPARSITY)[0]
        feature_vector[FEATURE_SLICES["backbone"]] = l2_normalize(
            embedding + TRANSFERRED_EMBEDDING_WEIGHT * codes @ self.shop_embeddings[neighbours]
        )

        y = l2_normalize(features.parts)
        Y, XZ = (
            parts[neighbours].astype(np.float32).swapaxes(0, 1) for parts in (self.parts, self.shop_parts)
        )
        codes = compute_sparse_codes(y, Y, CODING_SPARSITY)
        street_reconstruction, shop_reconstruction = np.vecmat(codes, Y), np.vecmat(codes, XZ)
        # Adding the neighbours' domain offset, instead of replacing the block features, preserves detail.
        shifted_parts = y.copy()
        offsets = shop_reconstruction - street_reconstruction
        shifted_parts[:, PART_BLOCK_SLICE] += offsets[:, PART_BLOCK_SLICE]
        # A residual that no product explains is probably an occlusion, such as a bag or an arm.
        errors = shrink_groups(y - shop_reconstruction, list(PART_SLICES.values())[:-1], LAMBDA_1)
        confidence = np.exp(-ERROR_PENALTY * np.linalg.norm(errors, axis=1))
        part_weights = confidence * np.linalg.norm(features.parts, axis=1)
        parts = l2_normalize(shifted_parts) * part_weights[:, None]
        return replace(features, feature_vector=feature_vector, parts=parts)


@dataclass(frozen=True)
class Transfer:
    regions: dict[Region, RegionTransfer]

    def map_to_shop_domain(self, region: Region, features: Features) -> Features:
        """Estimate the features that a street garment would have in a product photo."""
        return self.regions[region].map_to_shop_domain(features) if region in self.regions else features

    def to_bytes(self) -> bytes:
        return save(
            {
                f"{region}.{key}": np.ascontiguousarray(getattr(region_transfer, field))
                for region, region_transfer in self.regions.items()
                for field, key in _ARRAY_KEYS.items()
            }
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load(bytes(data))
        regions = {
            region: RegionTransfer(**{field: arrays[f"{region}.{key}"] for field, key in _ARRAY_KEYS.items()})
            for region in REGIONS
            if f"{region}.{_ARRAY_KEYS['embeddings']}" in arrays
        }
        return cls(regions)

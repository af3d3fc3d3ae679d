"""The domain adaptation model, which maps raw pooled descriptors to a shop's retrieval embedding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from s2s_engine.arrays import l2_normalize
from s2s_engine.types import REGIONS, Features, FloatArray, IdArray, Region

ADAPTATION_FORMAT = 1

# The share of each pooled descriptor in the inner product of two embeddings.
DESCRIPTOR_SHARES = np.array([0.42, 0.35, 0.23], np.float32)


@dataclass(frozen=True)
class SyntheticQueries:
    """The features of degraded copies of catalogue photos. Each costs a backbone pass, so they are stored."""

    keys: IdArray  # (n, 2): the id of the photo and the index of the copy
    pooled: NDArray[np.float16]  # (n, 3, dim)
    baseline_embeddings: NDArray[np.float16]  # (n, backbone columns of the feature vector)


@dataclass(frozen=True)
class Adaptation:
    product_means: FloatArray  # (regions, 3, dim)
    query_means: FloatArray  # (regions, 3, dim)
    whitening: FloatArray  # (3, dim, components)
    # Scales a query's embedding so that its inner products with products have unit standard deviation.
    query_scale: float
    # (backbone columns, 3 * components): predicts a product's embedding from its stored feature vector.
    regression: FloatArray
    synthetic_queries: SyntheticQueries

    def compute_embeddings(
        self, region_indices: IdArray, pooled: FloatArray, is_shop_photo: bool
    ) -> FloatArray:
        """Return unit embeddings (n, 3 * components) for pooled descriptors (n, 3, dim)."""
        means = self.product_means if is_shop_photo else self.query_means
        whitened = l2_normalize((pooled - means[region_indices]).swapaxes(0, 1) @ self.whitening)
        return np.hstack(list(whitened * np.sqrt(DESCRIPTOR_SHARES)[:, None, None]))

    def transform_features(
        self, region: Region, garments: Sequence[Features], is_shop_photo: bool
    ) -> list[Features]:
        """Set `embedding` on each garment that has descriptors."""
        pooled = [garment.descriptors.pooled for garment in garments if garment.descriptors]
        if not pooled:
            return list(garments)
        region_indices = np.full(len(pooled), REGIONS.index(region))
        rows = iter(
            self.compute_embeddings(region_indices, np.stack(pooled, dtype=np.float32), is_shop_photo)
        )
        return [
            replace(garment, embedding=next(rows)) if garment.descriptors else garment for garment in garments
        ]

    def to_bytes(self) -> bytes:
        arrays = {
            "product_means": self.product_means,
            "query_means": self.query_means,
            "whitening": self.whitening,
            "query_scale": np.array([self.query_scale]),
            "regression": self.regression,
            "synthetic.keys": self.synthetic_queries.keys,
            "synthetic.pooled": self.synthetic_queries.pooled,
            "synthetic.baseline_embeddings": self.synthetic_queries.baseline_embeddings,
        }
        return save({key: np.ascontiguousarray(array) for key, array in arrays.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load(bytes(data))
        return cls(
            product_means=arrays["product_means"],
            query_means=arrays["query_means"],
            whitening=arrays["whitening"],
            query_scale=arrays["query_scale"].item(),
            regression=arrays["regression"],
            synthetic_queries=SyntheticQueries(
                arrays["synthetic.keys"], arrays["synthetic.pooled"], arrays["synthetic.baseline_embeddings"]
            ),
        )

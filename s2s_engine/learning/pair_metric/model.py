"""The pair metric: the similarity of a worn garment q to a product p is qᵀMp instead of qᵀp.

M is applied only to the query. Product features are unchanged, so text search and similar-product search
are not affected.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from s2s_engine.arrays import l2_normalize
from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.types import REGIONS, Features, FloatArray, Region

PAIR_METRIC_FORMAT = 1

# The descriptors that have a matrix: key in FEATURE_SLICES -> array key in the serialised model.
# The array keys are part of PAIR_METRIC_FORMAT.
DESCRIPTOR_KEYS = {"backbone": "backbone", "colours": "colours"}
_NORM_KEY = "length"
_CHECKSUMS_KEY = "fitted_to"


@dataclass(frozen=True)
class DescriptorTransform:
    matrix: FloatArray  # (dim, dim)
    norm: float  # of the output vectors; chosen to preserve the scale of similarity

    def __call__(self, queries: FloatArray) -> FloatArray:
        return self.norm * l2_normalize(queries @ self.matrix)


@dataclass(frozen=True)
class PairMetric:
    regions: dict[Region, dict[str, DescriptorTransform]]
    pair_checksums: NDArray[np.uint32]  # one for each training pair

    def transform_features(
        self, region: Region, garments: Sequence[Features], is_shop_photo: bool
    ) -> list[Features]:
        if is_shop_photo or region not in self.regions:
            return list(garments)
        vectors = np.stack([garment.feature_vector for garment in garments], dtype=np.float32)
        for descriptor, transform in self.regions[region].items():
            vectors[:, FEATURE_SLICES[descriptor]] = transform(vectors[:, FEATURE_SLICES[descriptor]])
        return [
            replace(garment, feature_vector=vector) for garment, vector in zip(garments, vectors, strict=True)
        ]

    def to_bytes(self) -> bytes:
        arrays: dict[str, NDArray[Any]] = {_CHECKSUMS_KEY: self.pair_checksums}
        for region, transforms in self.regions.items():
            for descriptor, transform in transforms.items():
                key = f"{region}.{DESCRIPTOR_KEYS[descriptor]}"
                arrays[key] = np.ascontiguousarray(transform.matrix, np.float16)
                arrays[f"{key}.{_NORM_KEY}"] = np.array([transform.norm])
        return save(arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load(bytes(data))

        def read_transform(key: str) -> DescriptorTransform:
            return DescriptorTransform(arrays[key].astype(np.float32), arrays[f"{key}.{_NORM_KEY}"].item())

        regions = {
            region: {name: read_transform(f"{region}.{key}") for name, key in DESCRIPTOR_KEYS.items()}
            for region in REGIONS
            if f"{region}.{DESCRIPTOR_KEYS['backbone']}" in arrays
        }
        return cls(regions, arrays[_CHECKSUMS_KEY])

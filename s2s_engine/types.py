"""Array aliases and the records that describe a garment."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

type FloatArray = NDArray[np.float32]
type ImageArray = NDArray[np.uint8]
type IdArray = NDArray[np.int64]

type Region = Literal["upper", "lower"]
REGIONS: tuple[Region, ...] = ("upper", "lower")

# (left, top, right, bottom), normalised to [0, 1] by the size of the upright photo.
type Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Descriptors:
    """The raw backbone outputs that identify one item among similar ones."""

    LOCAL_SCALE: ClassVar[int] = 127

    pooled: FloatArray  # (3, dim): the image embedding, and the mean and deviation of the middle layer
    local: NDArray[np.int8]  # (n, local dim): one for each patch of the garment, of length LOCAL_SCALE
    positions: FloatArray  # (n, 2): the normalised x and y of each patch's centre in the photo
    weights: FloatArray  # (n,): roughly the fraction of each patch that the garment covers
    close_up: float  # from 0 for a person in a scene to 1 for a photo of little but the garment

    def to_bytes(self) -> bytes:
        floats = {"pooled": self.pooled, "positions": self.positions, "weights": self.weights}
        arrays = {key: np.ascontiguousarray(array, np.float16) for key, array in floats.items()}
        return save({**arrays, "local": self.local, "close_up": np.array([self.close_up], np.float16)})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load(bytes(data))
        pooled, positions, weights = (
            arrays[key].astype(np.float32) for key in ("pooled", "positions", "weights")
        )
        return cls(pooled, arrays["local"], positions, weights, arrays["close_up"].item())


@dataclass(frozen=True)
class Features:
    """The arrays that a search compares. float16 is precise enough to store them."""

    # (dim,): describes the entire garment; shortlisted by inner product. Its definition never changes, so
    # garments that an earlier release stored are searchable until their reindex has finished.
    feature_vector: FloatArray
    attributes: FloatArray  # (VALUE_COUNT,): probabilities, in the order of attributes.toml
    parts: FloatArray  # (parts, part_dim): the row of an occluded part is zero
    descriptors: Descriptors | None = None  # None if stored with feature revision 1
    embedding: FloatArray | None = None  # derived from `descriptors` by a shop's adaptation; never stored

    def to_float32(self) -> Self:
        return replace(
            self,
            feature_vector=np.asarray(self.feature_vector, np.float32),
            attributes=np.asarray(self.attributes, np.float32),
            parts=np.asarray(self.parts, np.float32),
        )

    def keep_pooled_descriptors(self) -> Self:
        """Return a copy without parts and local descriptors, for holding thousands of garments in memory."""
        descriptors = self.descriptors and replace(self.descriptors, local=self.descriptors.local[:0].copy())
        return replace(self, parts=self.parts[:0].copy(), descriptors=descriptors)


@dataclass(frozen=True)
class Garment:
    region: Region
    box: Box
    features: Features
    part_corners: FloatArray  # (parts, 4, 2): normalised x and y
    is_worn: bool = False
    is_region_uncertain: bool = False  # the photo shows one garment, which may belong to either region


@dataclass(frozen=True)
class GarmentOverrides:
    """Manual corrections to extraction. They contain no vectors, so they are valid for any backbone."""

    region: Region | None = None
    is_clothing: bool = False  # True overrides a "not clothing" prediction
    crop: Box | None = None

"""The means and principal axes with which backbone vectors are centred and whitened."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from s2s_engine.types import FloatArray
from s2s_engine.version import STATISTICS_FILE

BUILT_IN_STATISTICS_PATH = Path(__file__).with_name(STATISTICS_FILE)

# The indices of a garment's three backbone vectors: the pooled embedding, and the mean tokens of two layers.
EMBEDDING_INDEX, MIDDLE_HIDDEN_INDEX, LAST_HIDDEN_INDEX = range(3)


@dataclass(frozen=True)
class FeatureStatistics:
    """The content of statistics.npz, whose keys are part of the interface for custom backbones."""

    means: FloatArray  # (photo types, regions, 3, dim); see `Outfit.photo_type`
    token_axes: FloatArray  # (3, dim, components): principal axes by decreasing variance, partly whitened

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(arrays["means"].astype(np.float32), arrays["token_axes"].astype(np.float32))

    def save(self, path: Path) -> None:
        np.savez_compressed(
            path, means=self.means.astype(np.float16), token_axes=self.token_axes.astype(np.float16)
        )

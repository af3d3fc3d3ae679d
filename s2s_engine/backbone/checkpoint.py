"""The published SigLIP 2 checkpoint: its source, its dimensions and a reader for its tensors."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from s2s_engine.types import FloatArray

REPOSITORY = "google/siglip2-base-patch16-224"
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
WEIGHTS_FILE = "model.safetensors"
TOKENIZER_FILE = "tokenizer.model"
SHA256 = {
    WEIGHTS_FILE: "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
    TOKENIZER_FILE: "61a7b147390c64585d6c3543dd6fc636906c9af3865a5548f27f31aee1d4c8e2",
}

LAYER_COUNT = 12
HEAD_COUNT = 12
HIDDEN_SIZE = 768
PATCH_SIZE = 16
GRID_SIZE = 14
IMAGE_SIZE = GRID_SIZE * PATCH_SIZE
SEQUENCE_LENGTH = 64
LAYER_NORM_EPSILON = 1e-6

# The network uses these grid cells as register tokens, regardless of their pixels. Background patches can
# be dropped as long as these are included; without them the embedding degrades severely.
REGISTER_CELLS = [
    row * GRID_SIZE + column
    for row, column in ((0, 1), (0, 13), (2, 0), (2, 13), (3, 13), (10, 13), (11, 13))
]

_ROW_BATCH_SIZE = 4096


@dataclass(frozen=True)
class Affine:
    """`x @ weight + bias`, or `x * weight + bias` for a layer norm."""

    weight: FloatArray  # (inputs, outputs), or (HIDDEN_SIZE,)
    bias: FloatArray


class Checkpoint:
    """Lazily reads the tensors whose names start with `prefix`: "vision_model" or "text_model"."""

    def __init__(self, path: Path, prefix: str) -> None:
        self._file = safe_open(path, "np")
        self._prefix = prefix

    def read_tensor(self, name: str) -> FloatArray:
        tensor: FloatArray = self._file.get_tensor(f"{self._prefix}.{name}")
        return tensor

    def read_float16_matrix(self, name: str) -> NDArray[np.float16]:
        """Convert a large matrix in batches of rows, so that it is never in memory as float32."""
        source = self._file.get_slice(f"{self._prefix}.{name}")
        matrix = np.empty(source.get_shape(), np.float16)
        for start in range(0, len(matrix), _ROW_BATCH_SIZE):
            stop = min(start + _ROW_BATCH_SIZE, len(matrix))
            matrix[start:stop] = source[start:stop]
        return matrix

    def read_affine(self, name: str) -> Affine:
        return Affine(self.read_tensor(f"{name}.weight").T, self.read_tensor(f"{name}.bias"))

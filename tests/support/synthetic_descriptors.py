"""Synthetic local descriptors on a grid, and copies of them under a known transform."""

from dataclasses import replace

import numpy as np

from s2s_engine.arrays import l2_normalize
from s2s_engine.types import Descriptors


def make_descriptors(seed, box=(0, 0, 1, 1), close_up=1.0):
    """Return random descriptors on an 8 × 8 grid that spans `box`."""
    rng = np.random.default_rng(seed)
    grid = np.meshgrid(np.linspace(*box[::2], 8), np.linspace(*box[1::2], 8))
    return Descriptors(
        pooled=rng.standard_normal((3, 8), np.float32),
        local=(Descriptors.LOCAL_SCALE * l2_normalize(rng.standard_normal((64, 32)))).astype(np.int8),
        positions=np.stack(grid, axis=-1, dtype=np.float32).reshape(-1, 2),
        weights=np.ones(64, np.float32),
        close_up=close_up,
    )


def shuffle_positions(descriptors, count):
    """Permute the first `count` positions, so that their matches are outliers."""
    positions = descriptors.positions.copy()
    np.random.default_rng(0).shuffle(positions[:count])
    return replace(descriptors, positions=positions)

"""Compares garments by their local descriptors, which distinguish prints and logos."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from s2s_engine.types import Descriptors, FloatArray

# A query descriptor scores only by how much its best match in a candidate exceeds its best match in the
# candidate of this rank. Plain fabric matches every candidate equally well, and so scores nothing.
BASELINE_RANK = 6


def compute_local_scores(query: Descriptors, candidates: Sequence[Descriptors]) -> FloatArray:
    """Return each candidate's weighted root mean square excess similarity over the query's descriptors."""
    similarities = np.concatenate([candidate.local for candidate in candidates], dtype=np.float32) @ (
        query.local.T / np.float32(Descriptors.LOCAL_SCALE**2)
    )
    starts = np.cumsum([0, *(len(candidate.local) for candidate in candidates)])
    best = np.stack([similarities[start:stop].max(axis=0) for start, stop in pairwise(starts)])
    baseline = np.sort(best, axis=0)[-min(BASELINE_RANK, (len(candidates) + 2) // 2)]
    excess = np.maximum(best - baseline, 0)
    return np.asarray(np.sqrt(np.square(excess) @ query.weights / (query.weights.sum() + 1e-9)), np.float32)

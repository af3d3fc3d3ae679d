"""Embeds text queries in the space of the stored feature vectors."""

import functools
import threading
from pathlib import Path

import numpy as np

from s2s_engine.arrays import l2_normalize
from s2s_engine.backbone.text import TextEncoder
from s2s_engine.description.statistics import EMBEDDING_INDEX, FeatureStatistics
from s2s_engine.types import FloatArray

PROMPT_TEMPLATE = "a photo of a {}."
CACHE_SIZE = 1000


class TextQueryEncoder:
    """Loads the text encoder lazily, because workers never need it.

    `models_directory` is None for a custom backbone, in which case every embedding is zero.
    """

    def __init__(self, models_directory: Path | None, statistics: FeatureStatistics, threads: int) -> None:
        self._models_directory = models_directory
        self._axes = statistics.token_axes
        self._threads = threads
        self._encoder: TextEncoder | None = None
        self._lock = threading.Lock()
        self.embed_text = functools.lru_cache(CACHE_SIZE)(self._compute_embedding)

    def _compute_embedding(self, text: str) -> FloatArray:
        vectors = np.zeros(self._axes[:, 0].shape, np.float32)
        if text and self._models_directory:
            with self._lock:
                self._encoder = self._encoder or TextEncoder(self._models_directory, self._threads)
                embedding = self._encoder.embed_text(PROMPT_TEMPLATE.format(text))
            # Feature vectors store the image embedding on whitened axes. Dividing by the squared scale of
            # each axis preserves the ranking by cosine similarity.
            axes = self._axes[EMBEDDING_INDEX]
            vectors[EMBEDDING_INDEX] = l2_normalize(embedding @ axes / np.square(axes).sum(axis=0))
        return vectors.ravel()

"""Colour descriptors computed from a garment's pixels."""

import numpy as np
from scipy.special import softmax

from s2s_engine.arrays import convert_to_lab
from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.types import FloatArray

SAMPLE_COUNT = 200


def _compress_chroma(lab: FloatArray) -> FloatArray:
    """Rescale CIELAB so that differences between pale tints count as much as those between vivid shades."""
    chroma = np.linalg.norm(lab[..., 1:], axis=-1, keepdims=True)
    return np.concatenate([lab[..., :1] / 12, lab[..., 1:] / np.sqrt(chroma + 6) / 1.2], axis=-1)


def _build_bin_centres() -> FloatArray:
    hue_counts_by_chroma = {0: 1, 7: 6, 22: 10, 50: 10}
    ab_pairs = [
        (chroma * np.cos(hue), chroma * np.sin(hue))
        for chroma, hue_count in hue_counts_by_chroma.items()
        for hue in np.arange(hue_count) * 2 * np.pi / hue_count
    ]
    centres = [(lightness, a, b) for lightness in np.linspace(8, 96, 7) for a, b in ab_pairs]
    return _compress_chroma(np.array(centres, np.float32))


_BIN_CENTRES = _build_bin_centres()
_SWATCHES = ATTRIBUTES["colour"].swatches
_SWATCH_RGB = bytes.fromhex(
    "".join(swatch for name in ATTRIBUTES["colour"].values for swatch in _SWATCHES[name])
)
_SWATCH_COLOURS = _compress_chroma(convert_to_lab(np.frombuffer(_SWATCH_RGB, np.uint8).reshape(1, -1, 3))[0])
_SWATCH_OFFSETS = np.cumsum([0, *(len(_SWATCHES[name]) for name in ATTRIBUTES["colour"].values)])[:-1]


def sample_colours(lab: FloatArray, mask: FloatArray) -> FloatArray:
    """Return (SAMPLE_COUNT, 3) pixels by systematic sampling. Squaring `mask` favours confident pixels."""
    cumulative_weights = np.cumsum(np.square(mask.ravel(), dtype=np.float64) + 1e-12)
    quantiles = (np.arange(SAMPLE_COUNT) + 0.5) / SAMPLE_COUNT
    return lab.reshape(-1, 3)[cumulative_weights.searchsorted(quantiles * cumulative_weights[-1])]


def compute_colour_histogram(samples: FloatArray) -> FloatArray:
    """Return the square root of a soft histogram, so that inner products are Bhattacharyya coefficients."""
    return np.sqrt(_compute_soft_histogram(samples, _BIN_CENTRES, logit_scale=1))


def compute_main_colour(samples: FloatArray) -> FloatArray:
    """Return the median colour (3,), robust to hands and logos. A distance of 1 is clearly visible."""
    return _compress_chroma(np.median(samples, axis=0))


def compute_colour_name_fractions(samples: FloatArray) -> FloatArray:
    """Return the fraction of `samples` that matches each value of the colour attribute."""
    return np.add.reduceat(_compute_soft_histogram(samples, _SWATCH_COLOURS, logit_scale=2), _SWATCH_OFFSETS)


def _compute_soft_histogram(samples: FloatArray, centres: FloatArray, logit_scale: float) -> FloatArray:
    # Equal to -distance² / 2, up to a constant per sample.
    logits = _compress_chroma(samples) @ centres.T - np.square(centres).sum(axis=1) / 2
    return np.asarray(softmax(logit_scale * logits, axis=1).mean(axis=0), np.float32)

"""The paper's five hand-crafted features, computed for each block of a part.

Each feature has a norm of about 1 at full strength, so that Euclidean distance weights them equally.
Histograms are stored as square roots, which makes Euclidean distance the Hellinger distance.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from s2s_engine.types import FloatArray, ImageArray

PART_PATCH_SIZE = 32
BLOCK_COUNT = 4  # 2 × 2, in row-major order
_BLOCK_SIZE = PART_PATCH_SIZE // 2
_PIXELS_PER_BLOCK = _BLOCK_SIZE**2

# The features of a block with fewer garment pixels are attenuated, so that outlier pixels cannot dominate.
_MIN_GARMENT_PIXELS = _PIXELS_PER_BLOCK / 8

# In lightness levels out of 255. Smaller differences are JPEG and sensor noise.
_NOISE_THRESHOLD = 8
_FULL_CONTRAST = 10  # the mean gradient magnitude at which HOG reaches unit length

_ORIENTATION_COUNT = 9
_LBP_NEIGHBOURS = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))  # clockwise
_LBP_BIN_COUNT = len(_LBP_NEIGHBOURS) + 1

# Bin centres in CIELAB. Many garments are achromatic, so greys have more lightness bins than colours.
_GREY_LIGHTNESS = (8, 24, 40, 57, 75, 93)
_COLOUR_LIGHTNESS = (20, 50, 80)
_HUES = (25, 60, 95, 145, 215, 275, 330)  # red, orange, yellow, green, teal, blue, purple
_GREY_CHROMA, _FULL_CHROMA = 3, 18
_LAB_SCALE = 50

_FEATURE_SIZES = {
    "hog": _ORIENTATION_COUNT,
    "lbp": _LBP_BIN_COUNT,
    "colour_moments": 9,
    "colour_histogram": len(_GREY_LIGHTNESS) + len(_COLOUR_LIGHTNESS) * len(_HUES),
    "skin": 2,
}
BLOCK_FEATURE_SIZE = sum(_FEATURE_SIZES.values())
BLOCK_FEATURE_SLICES: dict[str, slice] = {
    name: slice(stop - size, stop)
    for (name, size), stop in zip(
        _FEATURE_SIZES.items(), itertools.accumulate(_FEATURE_SIZES.values()), strict=True
    )
}


def compute_block_features(
    patches: ImageArray, garment_mask: FloatArray, skin_mask: FloatArray
) -> FloatArray:
    """Return (parts, BLOCK_COUNT, BLOCK_FEATURE_SIZE) for RGB `patches` (parts, 32, 32, 3).

    Both masks are (parts, 32, 32), with values in [0, 1].
    """
    if not len(patches):
        return np.zeros((0, BLOCK_COUNT, BLOCK_FEATURE_SIZE), np.float32)
    lab = cv2.cvtColor(patches.reshape(-1, PART_PATCH_SIZE, 3), cv2.COLOR_RGB2Lab).reshape(patches.shape)
    lightness, a, b = (_split_into_blocks(lab[..., channel]) for channel in range(3))
    a, b = a - np.float32(128), b - np.float32(128)
    padded_lightness = np.pad(lab[..., 0].astype(np.int16), ((0, 0), (1, 1), (1, 1)), "edge")
    weights = _split_into_blocks(garment_mask)
    weights = weights / np.maximum(weights.sum(axis=1, keepdims=True), _MIN_GARMENT_PIXELS)
    features = {
        "hog": _compute_hog(padded_lightness, weights),
        "lbp": _compute_lbp(padded_lightness, weights),
        "colour_moments": _compute_colour_moments(lightness, a, b, weights),
        "colour_histogram": _compute_colour_histogram(lightness, a, b, weights),
        "skin": _compute_skin_fractions(skin_mask),
    }
    concatenated = np.concatenate([features[name] for name in BLOCK_FEATURE_SLICES], axis=1, dtype=np.float32)
    return concatenated.reshape(-1, BLOCK_COUNT, BLOCK_FEATURE_SIZE)


def _split_into_blocks(values: NDArray[Any]) -> NDArray[Any]:
    """Reshape (parts, 32, 32) to (parts * BLOCK_COUNT, pixels), with pixels in row-major order."""
    return values.reshape(-1, 2, _BLOCK_SIZE, 2, _BLOCK_SIZE).swapaxes(2, 3).reshape(-1, _PIXELS_PER_BLOCK)


def _build_soft_bins(values: ArrayLike, centres: Sequence[float], period: int | None = None) -> FloatArray:
    """Return a lookup table (values, centres) that interpolates between the two nearest bin centres."""
    bins = [
        np.interp(np.asarray(values), centres, one_hot, period=period) for one_hot in np.eye(len(centres))
    ]
    return np.stack(bins, axis=1).astype(np.float32)


def _build_lbp_bins() -> FloatArray:
    """Return a lookup table (256 codes, bins): uniform patterns by bit count, then all non-uniform ones.

    Code 0 has no bin, so that the histogram of untextured fabric is zero.
    """
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    is_uniform = (bits != np.roll(bits, 1, axis=1)).sum(axis=1) <= 2
    bin_indices = np.where(is_uniform, bits.sum(axis=1), _LBP_BIN_COUNT)
    return np.eye(_LBP_BIN_COUNT + 1, dtype=np.float32)[bin_indices, 1:]


_ORIENTATION_BINS = _build_soft_bins(range(361), range(0, 180, 180 // _ORIENTATION_COUNT), period=180)
_LBP_BINS = _build_lbp_bins()
_GREY_BINS = _build_soft_bins(np.linspace(0, 100, 256), _GREY_LIGHTNESS)
_LIGHTNESS_BINS = _build_soft_bins(np.linspace(0, 100, 256), _COLOUR_LIGHTNESS)
_HUE_BINS = _build_soft_bins(range(361), _HUES, period=360)


def _accumulate_histogram(bins: FloatArray, values: NDArray[Any], weights: FloatArray) -> FloatArray:
    """Sum `weights` (blocks, pixels) into the bins that the lookup table `bins` assigns to `values`."""
    return (weights[:, None] @ bins.take(values, axis=0))[:, 0]


def _convert_to_polar(x: FloatArray, y: FloatArray) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return magnitudes, and angles in integer degrees."""
    magnitude, degrees = cv2.cartToPolar(x, y, angleInDegrees=True)
    return magnitude, np.rint(degrees).astype(np.intp)


def _compute_hog(padded: NDArray[np.int16], weights: FloatArray) -> FloatArray:
    dx = _split_into_blocks(padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]).astype(np.float32)
    dy = _split_into_blocks(padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]).astype(np.float32)
    magnitude, degrees = _convert_to_polar(dx, dy)
    votes = weights * np.maximum(magnitude - _NOISE_THRESHOLD, 0)
    histogram = _accumulate_histogram(_ORIENTATION_BINS, degrees, votes)
    # Standard HOG normalisation would give low-contrast texture the same norm as high-contrast stripes.
    return np.sqrt(histogram / np.maximum(histogram.sum(axis=1, keepdims=True), _FULL_CONTRAST))


def _compute_lbp(padded: NDArray[np.int16], weights: FloatArray) -> FloatArray:
    threshold = padded[:, 1:-1, 1:-1] + _NOISE_THRESHOLD
    codes = np.zeros(threshold.shape, np.uint8)
    for row, column in _LBP_NEIGHBOURS:
        neighbour = padded[:, row : row + PART_PATCH_SIZE, column : column + PART_PATCH_SIZE]
        codes += codes + (neighbour > threshold)  # shift left and append one bit
    return np.sqrt(_accumulate_histogram(_LBP_BINS, _split_into_blocks(codes), weights))


def _compute_colour_moments(
    lightness: ImageArray, a: FloatArray, b: FloatArray, weights: FloatArray
) -> FloatArray:
    """Return the mean, standard deviation and skewness of L, a and b, relative to mid-grey."""
    lab = np.stack([lightness * np.float32(100 / 255) - 50, a, b], axis=1) / _LAB_SCALE
    total_weight = weights.sum(axis=1, keepdims=True)
    distribution = (weights / np.maximum(total_weight, 1e-12))[..., None]
    mean = lab @ distribution
    centred = lab - mean
    squared = centred * centred
    # Skewness has half the weight, because a small shift of equal-width stripes flips its sign.
    moments = [mean, np.sqrt(squared @ distribution), np.cbrt((squared * centred) @ distribution) / 2]
    attenuated: FloatArray = np.concatenate(moments, axis=1)[..., 0] * np.sqrt(total_weight)
    return attenuated


def _compute_colour_histogram(
    lightness: ImageArray, a: FloatArray, b: FloatArray, weights: FloatArray
) -> FloatArray:
    chroma, hue = _convert_to_polar(a, b)
    saturation = np.clip((chroma - _GREY_CHROMA) / (_FULL_CHROMA - _GREY_CHROMA), 0, 1)
    greys = _accumulate_histogram(_GREY_BINS, lightness, weights * (1 - saturation))
    lightness_weights = _LIGHTNESS_BINS.T.take(lightness, axis=1) * (weights * saturation)
    colours = lightness_weights.swapaxes(0, 1) @ _HUE_BINS.take(hue, axis=0)
    return np.sqrt(np.concatenate([greys, colours.reshape(len(greys), -1)], axis=1))


def _compute_skin_fractions(skin_mask: FloatArray) -> FloatArray:
    """Measure the top and bottom half of each block separately, to locate a sleeve's end or a neckline."""
    halves = _split_into_blocks(skin_mask).reshape(-1, 2, _PIXELS_PER_BLOCK // 2)
    return np.sqrt(halves.sum(axis=2) / _PIXELS_PER_BLOCK)

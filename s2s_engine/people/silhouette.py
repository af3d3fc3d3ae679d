"""Segments the foreground from a uniform background, for photos without a usable pose."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from s2s_engine.arrays import convert_to_lab, resize_image
from s2s_engine.types import FloatArray, ImageArray

SILHOUETTE_SIZE = 128
# This many outer pixels are ignored, because many catalogue photos have a thin border line.
BORDER_WIDTH = 2
# In CIELAB units per pixel. It is low because a white shirt on white has only a weak contour.
MIN_EDGE_GRADIENT = 0.55
MIN_FOREGROUND_FRACTION = 0.01
_KERNEL = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Silhouette:
    mask: FloatArray  # (SILHOUETTE_SIZE, SILHOUETTE_SIZE), over the full photo
    # If False, the mask is only the rectangle of a letterboxed image, including that image's background.
    has_uniform_background: bool


def extract_silhouette(photo: ImageArray) -> Silhouette | None:
    """Return None if no foreground can be separated from the photo's border."""
    mask = _segment_foreground(photo)
    if mask is None:
        return None
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    if max(width, height) < SILHOUETTE_SIZE - 2 or mask.sum() < 0.97 * width * height:
        return Silhouette(mask, True)
    # A filled rectangle that spans the photo is a letterboxed image, as in a screenshot.
    y_scale, x_scale = np.array(photo.shape[:2]) / SILHOUETTE_SIZE
    rows = slice(int(top * y_scale), int((top + height) * y_scale) + 1)
    columns = slice(int(left * x_scale), int((left + width) * x_scale) + 1)
    inner_mask = _segment_foreground(photo[rows, columns])
    if inner_mask is not None:
        mask[top : top + height, left : left + width] = resize_image(inner_mask, width, height)
    return Silhouette(mask, inner_mask is not None)


def _segment_foreground(photo: ImageArray) -> FloatArray | None:
    lab = convert_to_lab(resize_image(photo, SILHOUETTE_SIZE, SILHOUETTE_SIZE))
    interior = lab[BORDER_WIDTH:-BORDER_WIDTH, BORDER_WIDTH:-BORDER_WIDTH]
    lab = np.pad(interior, ((BORDER_WIDTH, BORDER_WIDTH), (BORDER_WIDTH, BORDER_WIDTH), (0, 0)), "edge")
    dx, dy = (cv2.Sobel(lab, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    gradient = np.sqrt(np.einsum("yxc,yxc->yx", dx, dx) + np.einsum("yxc,yxc->yx", dy, dy))
    # Strong edges cause JPEG ringing, so the threshold increases with them.
    edges = gradient > max(MIN_EDGE_GRADIENT, 0.05 * np.percentile(gradient, 98))
    if _get_border_pixels(edges).mean() > 0.3:
        return None

    # A garment has no edge where the photo truncates it, but its colour differs from the background.
    colour_offsets = lab - np.median(_get_border_pixels(lab), axis=0)
    differs_in_colour = np.einsum("yxc,yxc->yx", colour_offsets, colour_offsets) > 16**2
    mask = ndimage.binary_fill_holes(
        cv2.morphologyEx((edges | differs_in_colour).astype(np.uint8), cv2.MORPH_CLOSE, _KERNEL)
    )
    enclosed = _find_enclosed_pixels(mask)
    if mask.sum() < 0.7 * enclosed.sum() and differs_in_colour.sum() < 0.3 * enclosed.sum():
        mask = enclosed  # a pale garment whose contour has gaps
    mask = _remove_small_components(cv2.erode(mask.astype(np.uint8), _KERNEL) > 0)
    if mask.mean() < MIN_FOREGROUND_FRACTION or _get_border_pixels(mask).mean() > 0.55:
        return None
    return mask.astype(np.float32)


def _get_border_pixels(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _find_enclosed_pixels(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the pixels that have a mask pixel in at least three of the four axis directions."""
    directions = [
        np.logical_or.accumulate(mask[flip], axis=axis)[flip]
        for axis in (0, 1)
        for flip in (np.s_[:, :], np.s_[::-1, ::-1])
    ]
    return np.asarray(np.sum(directions, axis=0) >= 3)


def _remove_small_components(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Remove noise, logos and captions: connected components of at most 20% of the largest area."""
    labels, _ = ndimage.label(mask)
    areas = np.bincount(labels.ravel())
    areas[0] = 0
    return np.asarray(areas[labels] > 0.2 * areas.max())

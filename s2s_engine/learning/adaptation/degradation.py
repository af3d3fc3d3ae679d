"""Makes a product photo look like a buyer's photo: cropped, warped, badly lit, blurred and compressed."""

import cv2
import numpy as np

from s2s_engine.arrays import crop_image, resize_image
from s2s_engine.types import Box, FloatArray, ImageArray

MAX_SIDE = 320
MIN_SIDE = 16
# The margin around the garment, as a fraction of the size of its box.
BOX_MARGIN = 0.15
MIRROR_PROBABILITY = 0.4

_UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)


def degrade_photo(photo: ImageArray, box: Box, rng: np.random.Generator) -> ImageArray:
    """Return a random close-up of the garment in `box`."""
    corners = np.reshape(box, (2, 2))
    margins = np.outer([-BOX_MARGIN, BOX_MARGIN], corners[1] - corners[0])
    left, top, right, bottom = np.clip(corners + margins, 0, 1).ravel()
    image, _ = crop_image(photo, (left, top, right, bottom))
    size = np.array(image.shape[1::-1]) * min(MAX_SIDE / max(image.shape), 1)
    image = resize_image(image, *np.maximum(size, MIN_SIDE).astype(int))
    pixels = _relight_image(_warp_image(image, rng).astype(np.float32) / 255, rng)
    blurred = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.3, 1.4))
    noisy = blurred + rng.normal(0, rng.uniform(0, 0.025), pixels.shape)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 85))]
    _, jpeg = cv2.imencode(".jpg", (noisy.clip(0, 1) * 255).astype(np.uint8), quality)
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)


def _warp_image(image: ImageArray, rng: np.random.Generator) -> ImageArray:
    """Apply a random crop, rotation, perspective, mirror and elastic deformation."""
    image_size = np.array(image.shape[1::-1])
    crop_size = image_size * np.sqrt(rng.uniform(0.45, 1)) * rng.uniform(0.88, 1, 2)
    centre = rng.uniform(0.15, 0.85, 2) * (image_size - crop_size) + crop_size / 2
    rotation = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 5), 1)[:, :2]
    source_corners = centre + (_UNIT_SQUARE - 0.5 + rng.uniform(-0.1, 0.1, (4, 2))) * crop_size @ rotation
    if rng.random() < MIRROR_PROBABILITY:
        source_corners = source_corners[[1, 0, 3, 2]]
    width, height = crop_size.astype(int).tolist()
    homography = cv2.getPerspectiveTransform(
        (_UNIT_SQUARE * (width, height)).astype(np.float32), source_corners.astype(np.float32)
    )
    grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    displacement = _upsample_field(rng.normal(0, 0.012 * width, (6, 6, 2)), width, height)
    x, y = cv2.split(cv2.perspectiveTransform(grid, homography) + displacement)
    return np.asarray(cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.uint8)


def _relight_image(pixels: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Apply lower saturation, a gamma, dim and uneven light, a colour cast and haze."""
    grey = pixels.mean(axis=2, keepdims=True)
    pixels = np.clip(grey + (pixels - grey) * rng.uniform(0.55, 1.05), 0, 1) ** rng.uniform(0.8, 1.3)
    shading = _upsample_field(rng.uniform(0.65, 1.1, (3, 3)), *pixels.shape[1::-1])[..., None]
    warmth = rng.normal(0.02, 0.06) * np.array([1, 0, -1])
    channel_gains = rng.uniform(0.55, 1.05) * np.exp(rng.normal(0, 0.06, 3) + warmth)
    return np.asarray(pixels * shading * channel_gains + rng.uniform(0, 0.08), np.float32)


def _upsample_field(field: np.ndarray, width: int, height: int) -> FloatArray:
    resized = cv2.resize(field.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    return np.asarray(resized, np.float32)

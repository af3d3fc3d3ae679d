"""Vector normalisation, and image resizing, cropping and colour conversion.

OpenCV is imported on first use, because ranking and the command line need only `l2_normalize`.
"""

import math
from dataclasses import replace
from typing import cast

import numpy as np
from numpy.typing import NDArray

from s2s_engine.types import Box, FloatArray, Garment, ImageArray


def l2_normalize(vectors: FloatArray) -> FloatArray:
    """Scale the vectors along the last axis to unit length. A zero vector stays zero."""
    normalized: FloatArray = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return normalized


def resize_image[T: (np.uint8, np.float32)](image: NDArray[T], width: int, height: int) -> NDArray[T]:
    """Resize with anti-aliasing. Aliasing would turn fine stripes into other patterns."""
    import cv2

    is_downscaling = width < image.shape[1] or height < image.shape[0]
    if is_downscaling and (width > image.shape[1] or height > image.shape[0]):
        # INTER_AREA averages only when neither dimension increases, so downscale first.
        image = resize_image(image, min(width, image.shape[1]), min(height, image.shape[0]))
        is_downscaling = False
    interpolation = cv2.INTER_AREA if is_downscaling else cv2.INTER_LINEAR
    return cast(NDArray[T], cv2.resize(image, (int(width), int(height)), interpolation=interpolation))


def convert_to_lab(image: ImageArray) -> FloatArray:
    """Convert sRGB to CIELAB, with lightness in [0, 100]."""
    import cv2

    return np.asarray(cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2Lab), np.float32)


def crop_image(image: ImageArray, box: Box) -> tuple[ImageArray, Box]:
    """Return the crop and its exact box, which is `box` rounded outwards to pixel boundaries."""
    height, width = image.shape[:2]
    left, top = math.floor(box[0] * width), math.floor(box[1] * height)
    right, bottom = math.ceil(box[2] * width), math.ceil(box[3] * height)
    crop_box = left / width, top / height, right / width, bottom / height
    return np.ascontiguousarray(image[top:bottom, left:right]), crop_box


def uncrop_garment(garment: Garment, crop_box: Box) -> Garment:
    """Convert the garment's coordinates from the crop at `crop_box` to the full photo."""
    start, stop = np.array(crop_box, np.float32).reshape(2, 2)
    left, top, right, bottom = (start + np.reshape(garment.box, (2, 2)) * (stop - start)).ravel().tolist()
    corners = start + garment.part_corners * (stop - start)
    features = garment.features
    if descriptors := features.descriptors:
        positions = start + descriptors.positions * (stop - start)
        features = replace(features, descriptors=replace(descriptors, positions=positions))
    return replace(garment, box=(left, top, right, bottom), features=features, part_corners=corners)

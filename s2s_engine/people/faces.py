"""Detects faces with BlazeFace and blurs them. Nothing about a face is stored or inferred."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit

from s2s_engine.arrays import resize_image
from s2s_engine.runtime import LiteModel
from s2s_engine.types import FloatArray, ImageArray

DETECTOR_FILE = "face_detection_full_range_sparse.tflite"

INPUT_SIZE = 192
ANCHOR_STRIDE = 4
# Far below the detector's default of 0.6, because a false positive is harmless and a missed face is not.
SCORE_THRESHOLD = 0.35
# The detector finds faces down to about 1/20 of its window, so this scale sets the minimum face size.
MIN_WINDOW_SCALE = 1 / 4
WINDOW_OVERLAP = 0.25
# Faces above this fraction of a window are easy to detect. At that size, a low score means a knee or a bag.
LARGE_FACE_FRACTION, LARGE_FACE_SCORE_THRESHOLD = 0.16, 0.5
# A detection spans the eyebrows to the chin. The blurred area is enlarged to include the forehead and ears.
BLUR_SCALE = 1.6


class FaceBlurrer:
    def __init__(self, models_directory: Path) -> None:
        self._detector = LiteModel(models_directory / DETECTOR_FILE, threads=1)
        centres = np.arange(ANCHOR_STRIDE / 2, INPUT_SIZE, ANCHOR_STRIDE, dtype=np.float32)
        self._anchors = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2)
        self._lock = threading.Lock()

    def blur_faces(
        self, photo: ImageArray, estimate_faces: Callable[[], Sequence[FloatArray]] = tuple
    ) -> ImageArray:
        """Return a copy of `photo` with its detected faces blurred, or else those of `estimate_faces`."""
        blurred = photo.copy()
        for x, y, size in self.detect_faces(photo).tolist() or [face.tolist() for face in estimate_faces()]:
            _blur_ellipse(blurred, x, y - 0.1 * size, BLUR_SCALE * size / 2)
        return blurred

    def detect_faces(self, photo: ImageArray) -> FloatArray:
        """Return (faces, 3): the centre x, centre y and size of each face, in pixels."""
        windows = _generate_windows(*photo.shape[1::-1])
        with self._lock:
            detections = np.concatenate([self._detect_in_window(photo, *window) for window in windows])
        x, y, size, score = detections.T
        boxes = np.column_stack([x - size / 2, y - size / 2, size, size])
        indices = cv2.dnn.NMSBoxes(boxes.tolist(), score.tolist(), SCORE_THRESHOLD, 0.5)
        return detections[list(indices), :3]

    def _detect_in_window(self, photo: ImageArray, left: int, top: int, size: int) -> FloatArray:
        """Return (detections, 4): x, y, size and score, in photo coordinates."""
        crop, scale = photo[top : top + size, left : left + size], INPUT_SIZE / size
        height, width = (max(round(length * scale), 1) for length in crop.shape[:2])
        batch = np.zeros((1, INPUT_SIZE, INPUT_SIZE, 3), np.float32)
        batch[0, :height, :width] = resize_image(crop, width, height) / np.float32(127.5) - 1
        offsets, logits = self._detector.run(batch)
        scores, face_sizes = expit(logits[0, :, 0]), offsets[0, :, 2:4].max(axis=1)
        is_zoomed = size < max(photo.shape[:2])
        is_large = is_zoomed & (face_sizes > LARGE_FACE_FRACTION * INPUT_SIZE)
        is_face = scores > np.where(is_large, LARGE_FACE_SCORE_THRESHOLD, SCORE_THRESHOLD)
        centres = (offsets[0, is_face, :2] + self._anchors[is_face]) / scale + (left, top)
        return np.column_stack([centres, face_sizes[is_face] / scale, scores[is_face]])


def _generate_windows(width: int, height: int) -> Iterator[tuple[int, int, int]]:
    """Yield (left, top, size) of overlapping square windows at three scales, starting with the full photo."""
    longest_side = max(width, height)
    for scale in np.geomspace(1, MIN_WINDOW_SCALE, 3):
        size = math.ceil(longest_side * scale)
        for top in _compute_window_offsets(height, size):
            for left in _compute_window_offsets(width, size):
                yield left, top, size


def _compute_window_offsets(length: int, window_size: int) -> list[int]:
    max_offset = max(length - window_size, 0)
    window_count = math.ceil(max_offset / (window_size * (1 - WINDOW_OVERLAP))) + 1
    return [round(offset) for offset in np.linspace(0, max_offset, window_count)]


def _blur_ellipse(photo: ImageArray, x: float, y: float, radius: float) -> None:
    """Blend in a 4 × 4 downsampling of the area, in place. Unlike a Gaussian blur, it cannot be inverted."""
    radii = np.array([1.2, 1.4]) * max(radius, 2)
    corners = np.clip([(x, y) - radii, (x, y) + radii + 1], 0, photo.shape[1::-1]).astype(int)
    (left, top), (right, bottom) = corners
    patch = photo[top:bottom, left:right]
    if not patch.size:
        return
    blurred = cv2.resize(resize_image(patch, 4, 4), patch.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    rows, columns = np.ogrid[top:bottom, left:right]
    distance = np.hypot((columns - x) / radii[0], (rows - y) / radii[1])
    alpha = np.clip((1 - distance) * 5, 0, 1)[..., None]
    patch[:] = np.rint(alpha * blurred + (1 - alpha) * patch)

"""Crops and scales a subject to the backbone's patch grid, and selects the patches to encode."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from s2s_engine.arrays import resize_image
from s2s_engine.backbone.checkpoint import GRID_SIZE, PATCH_SIZE, REGISTER_CELLS
from s2s_engine.types import FloatArray, ImageArray

# Inference time increases with the patch count. With background patches dropped, this many retrieve
# garments as accurately as all 196.
PATCH_BUDGET = 128
CROP_MARGIN = 0.02
# The side of a detail in patches. It is about the size of a print in a product photo, and local descriptors
# match only at similar scales.
DETAIL_GRID_SIZE = 6
# Masks have half the resolution of the backbone's input.
MASK_CELL_SIZE = PATCH_SIZE // 2
MASK_SIZE = GRID_SIZE * MASK_CELL_SIZE


@dataclass(frozen=True)
class Frame:
    """The backbone's input for one subject, and its position in the photo."""

    image: ImageArray  # (IMAGE_SIZE, IMAGE_SIZE, 3)
    foreground: FloatArray  # (MASK_SIZE, MASK_SIZE)
    cells: NDArray[np.intp]  # (tokens,): row-major grid indices of the patches to encode
    origin: FloatArray  # (2,): x and y of the image's top left corner, in photo pixels
    extent: FloatArray  # (2,): the image's width and height, in photo pixels

    def map_to_photo(self, points: FloatArray) -> FloatArray:
        """Convert `points` (..., 2) from mask coordinates to photo pixels."""
        return np.asarray(points * self.extent / MASK_SIZE + self.origin, np.float32)

    def map_to_mask(self, points: FloatArray) -> FloatArray:
        """Convert `points` (..., 2) from photo pixels to mask coordinates."""
        return np.asarray((points - self.origin) * MASK_SIZE / self.extent, np.float32)

    def is_truncated_at_bottom(self, mask: FloatArray) -> bool:
        """Return whether `mask` has over half of its maximum width at the bottom of the foreground."""
        last_row = int(np.flatnonzero(self.foreground.max(axis=1) > 0.5)[-1])
        widths = mask.sum(axis=1)
        return bool(widths[max(last_row - 2, 0)] > 0.5 * widths.max())


def frame_subject(photo: ImageArray, subject_mask: FloatArray | None) -> Frame:
    """`subject_mask` covers the full photo at any resolution. If it is None, all patches are selected."""
    if subject_mask is None:
        full_mask, origin = np.ones((1, 1), np.float32), np.zeros(2, np.float32)
        return _build_frame(photo, full_mask, origin, GRID_SIZE, GRID_SIZE, GRID_SIZE * GRID_SIZE)
    left, top, width, height = cv2.boundingRect((subject_mask > 0.5).astype(np.uint8))
    margins = np.outer([-CROP_MARGIN, CROP_MARGIN], [width, height])
    corners = np.array([[left, top], [left + width, top + height]]) + margins
    mask_size, photo_size = np.array(subject_mask.shape[::-1]), np.array(photo.shape[1::-1])
    corners = np.clip([np.floor(corners[0]), np.ceil(corners[1])], 0, mask_size).astype(int)
    mask = subject_mask[corners[0, 1] : corners[1, 1], corners[0, 0] : corners[1, 0]]
    mask = resize_image(mask, MASK_SIZE, MASK_SIZE)
    start, stop = corners * photo_size / mask_size
    (left, top), (right, bottom) = np.floor(start).astype(int), np.ceil(stop).astype(int)

    # Stretch to the full grid, as in the backbone's training, then shrink until the subject fits the budget.
    column_count = row_count = GRID_SIZE
    max_foreground_cells = PATCH_BUDGET - len(REGISTER_CELLS) + 2
    while np.count_nonzero(resize_image(mask, column_count, row_count) > 0.15) > max_foreground_cells:
        if column_count * (bottom - top) > row_count * (right - left):
            column_count -= 1
        else:
            row_count -= 1
    origin = np.array([left, top], np.float32)
    return _build_frame(photo[top:bottom, left:right], mask, origin, column_count, row_count, PATCH_BUDGET)


def frame_detail(crop: ImageArray) -> Frame:
    """Scale the crop of a logo or print to about DETAIL_GRID_SIZE² patches, keeping its aspect ratio."""
    stretch = np.sqrt(crop.shape[1] / crop.shape[0])
    sides = np.clip(np.rint(DETAIL_GRID_SIZE * np.array([stretch, 1 / stretch])), 2, GRID_SIZE - 2)
    column_count, row_count = sides.astype(int).tolist()
    patch_count = column_count * row_count + len(REGISTER_CELLS)
    full_mask, origin = np.ones((1, 1), np.float32), np.zeros(2, np.float32)
    return _build_frame(crop, full_mask, origin, column_count, row_count, patch_count)


def compute_token_coverage(mask: FloatArray, cells: NDArray[np.intp]) -> FloatArray:
    """Return (tokens,): the fraction of each cell that `mask` covers.

    Register cells get 0, because their tokens do not describe their pixels.
    """
    coverage = _compute_cell_means(mask)
    coverage[REGISTER_CELLS] = 0
    return coverage[cells]


def _compute_cell_means(mask: FloatArray) -> FloatArray:
    return resize_image(mask, GRID_SIZE, GRID_SIZE).ravel()


def _build_frame(
    crop: ImageArray,
    mask: FloatArray,
    crop_origin: FloatArray,
    column_count: int,
    row_count: int,
    patch_count: int,
) -> Frame:
    offset = (GRID_SIZE - np.array([column_count, row_count])) // 2
    # In cells: (top, bottom) and (left, right).
    padding = np.array(
        [[offset[1], GRID_SIZE - row_count - offset[1]], [offset[0], GRID_SIZE - column_count - offset[0]]]
    )
    image = resize_image(crop, column_count * PATCH_SIZE, row_count * PATCH_SIZE)
    image = np.pad(image, [*padding * PATCH_SIZE, (0, 0)], "edge")
    foreground = resize_image(mask, column_count * MASK_CELL_SIZE, row_count * MASK_CELL_SIZE)
    foreground = np.pad(foreground, padding * MASK_CELL_SIZE)

    coverage = _compute_cell_means(foreground)
    # The blur assigns any remaining budget to the patches nearest to the subject.
    priority = coverage + 0.3 * cv2.GaussianBlur(coverage.reshape(GRID_SIZE, GRID_SIZE), (0, 0), 2).ravel()
    priority[REGISTER_CELLS] = np.inf
    cell_size = np.array(crop.shape[1::-1]) / (column_count, row_count)
    return Frame(
        image=image,
        foreground=foreground,
        cells=np.sort(np.argsort(-priority, kind="stable")[:patch_count]),
        origin=(crop_origin - offset * cell_size).astype(np.float32),
        extent=(GRID_SIZE * cell_size).astype(np.float32),
    )

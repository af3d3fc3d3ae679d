"""Describes each part by the paper's block features and by the backbone tokens that overlap it."""

import functools

import cv2
import numpy as np

from s2s_engine.arrays import l2_normalize, resize_image
from s2s_engine.backbone.checkpoint import GRID_SIZE
from s2s_engine.description.block_features import PART_PATCH_SIZE, compute_block_features
from s2s_engine.people.framing import MASK_CELL_SIZE, Frame
from s2s_engine.types import FloatArray, ImageArray

# A part with a smaller fraction of garment and skin pixels is occluded or outside the photo.
MIN_VISIBLE_FRACTION = 0.12
# The weight of the block features in the similarity of two parts. The backbone tokens have the remainder.
BLOCK_FEATURE_WEIGHT = 0.3

_Y, _X = (np.indices((PART_PATCH_SIZE, PART_PATCH_SIZE), np.float32).reshape(2, -1) + 0.5) / PART_PATCH_SIZE
# Each pixel of a patch as an affine combination of the part's four corners.
_CORNER_WEIGHTS = np.stack([1 - _X - _Y, _X, 0 * _X, _Y], axis=1)


def describe_parts(
    photo: ImageArray,
    frame: Frame,
    corners: FloatArray,
    garment_mask: FloatArray,
    skin_mask: FloatArray,
    cell_features: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Return the features (parts, part_dim), which are zero for occluded parts, and skin fractions (parts,).

    The masks cover `frame`. `cell_features` is (GRID_SIZE², components).
    """
    part_count, cell_count = len(corners), GRID_SIZE * GRID_SIZE
    mask_points = _build_sampling_grid(frame.map_to_mask(corners))
    x, y = cv2.split(mask_points - 0.5)
    garment, skin = (
        np.asarray(cv2.remap(mask, x, y, cv2.INTER_LINEAR), np.float32).reshape(
            part_count, PART_PATCH_SIZE, -1
        )
        for mask in (garment_mask, skin_mask)
    )
    blocks = compute_block_features(extract_part_patches(photo, corners), garment, skin).reshape(
        part_count, -1
    )

    grid_coordinates = np.clip(mask_points[::2, ::2] / MASK_CELL_SIZE, 0, GRID_SIZE - 1).astype(np.intp)
    cells = grid_coordinates.reshape(part_count, -1, 2) @ (1, GRID_SIZE)
    cells += np.arange(part_count)[:, None] * cell_count
    weights = np.bincount(
        cells.ravel(), (garment + 0.05 * skin)[:, ::2, ::2].ravel(), part_count * cell_count
    )
    pooled = l2_normalize(weights.reshape(part_count, -1).astype(np.float32) @ cell_features)
    pooled *= np.minimum(garment.mean(axis=(1, 2)) / MIN_VISIBLE_FRACTION, 1)[:, None]

    features = np.concatenate(
        [l2_normalize(blocks) * BLOCK_FEATURE_WEIGHT**0.5, pooled * (1 - BLOCK_FEATURE_WEIGHT) ** 0.5], axis=1
    )
    visible_fractions = (garment + skin).mean(axis=(1, 2))
    skin_fractions = (skin.mean(axis=(1, 2)) + 0.02) / (visible_fractions + 0.04)
    return features * (visible_fractions >= MIN_VISIBLE_FRACTION)[:, None], skin_fractions


@functools.cache
def get_skin_part_features(part_dim: int) -> FloatArray:
    """Return the features (part_dim,) of a part that shows only skin, as below a short sleeve."""
    empty_mask = np.zeros((1, PART_PATCH_SIZE, PART_PATCH_SIZE), np.float32)
    blocks = compute_block_features(np.zeros((*empty_mask.shape, 3), np.uint8), empty_mask, empty_mask + 0.5)
    return np.pad(l2_normalize(blocks.ravel()) * BLOCK_FEATURE_WEIGHT**0.5, (0, part_dim - blocks.size))


def extract_part_patches(photo: ImageArray, corners: FloatArray) -> ImageArray:
    """Return (parts, PART_PATCH_SIZE, PART_PATCH_SIZE, 3): each part's pixels, warped upright."""
    photo_size = np.array(photo.shape[1::-1])
    start = np.clip(corners.min(axis=(0, 1)), 0, photo_size - 1).astype(int)
    stop = np.clip(corners.max(axis=(0, 1)) + 1, start + 1, photo_size).astype(int)
    # Downscale before sampling, so that a fine weave does not alias into a pattern.
    scale = PART_PATCH_SIZE / max(float(np.linalg.norm(corners[0, 1] - corners[0, 0])), PART_PATCH_SIZE)
    crop_size = np.maximum(np.rint((stop - start) * scale), 1).astype(int)
    crop = resize_image(photo[start[1] : stop[1], start[0] : stop[0]], *crop_size)
    x, y = cv2.split(_build_sampling_grid((corners - start) * crop_size / (stop - start) - 0.5))
    patches = cv2.remap(crop, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(patches, np.uint8).reshape(-1, PART_PATCH_SIZE, PART_PATCH_SIZE, 3)


def _build_sampling_grid(corners: FloatArray) -> FloatArray:
    """Return (parts * PART_PATCH_SIZE, PART_PATCH_SIZE, 2): source coordinates of the stacked patches."""
    return (_CORNER_WEIGHTS @ corners).astype(np.float32).reshape(-1, PART_PATCH_SIZE, 2)

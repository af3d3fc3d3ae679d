"""Computes the pooled and local descriptors that identify one item among similar ones."""

import numpy as np

from s2s_engine.arrays import l2_normalize
from s2s_engine.backbone.checkpoint import GRID_SIZE
from s2s_engine.description.statistics import MIDDLE_HIDDEN_INDEX, FeatureStatistics
from s2s_engine.parsing.outfit import GarmentSegment, Outfit
from s2s_engine.people.framing import MASK_CELL_SIZE, compute_token_coverage
from s2s_engine.types import Box, Descriptors, FloatArray

MAX_LOCAL_DESCRIPTORS = 96
LOCAL_DESCRIPTOR_SIZE = 128
MIN_LOCAL_WEIGHT = 0.02
# Without a pose, segmentation often assigns a print to the background, so those tokens keep this weight.
CONTEXT_WEIGHT = 0.3
# A garment with a pose becomes a close-up as its box grows between these fractions of the photo's area.
CLOSE_UP_AREAS = (0.5, 0.7)


def compute_descriptors(
    outfit: Outfit, segment: GarmentSegment, statistics: FeatureStatistics, photo_size: FloatArray, box: Box
) -> Descriptors:
    frame, tokens = outfit.subject.frame, outfit.tokens
    coverage, foreground, skin = (
        compute_token_coverage(mask, tokens.cells)
        for mask in (segment.mask, frame.foreground, outfit.masks.skin)
    )
    # Without a pose the frame shows little but this garment, and is more reliable than the mask.
    frame_weight = 0 if outfit.subject.skeleton else min(segment.area / (outfit.combined.area + 1e-6), 1)
    embedding = l2_normalize(frame_weight * outfit.frame_embedding + (1 - frame_weight) * segment.embedding)
    pooling_weights = (coverage + 1e-9) / np.sum(coverage + 1e-9)
    mean = pooling_weights @ tokens.middle_hidden
    # A print is a minority of the tokens: it barely moves their mean, but it shows in their deviation.
    deviation = np.sqrt(pooling_weights @ np.square(tokens.middle_hidden - mean))

    weights = coverage + CONTEXT_WEIGHT * frame_weight * foreground * (1 - skin)
    rows = np.argsort(-weights, kind="stable")[:MAX_LOCAL_DESCRIPTORS]
    rows = rows[: max(np.count_nonzero(weights[rows] > MIN_LOCAL_WEIGHT), 1)]
    centred = tokens.middle_hidden[rows] - statistics.means[:, :, MIDDLE_HIDDEN_INDEX].mean(axis=(0, 1))
    local = l2_normalize(centred @ statistics.token_axes[MIDDLE_HIDDEN_INDEX, :, :LOCAL_DESCRIPTOR_SIZE])
    grid_rows, grid_columns = np.divmod(tokens.cells[rows], GRID_SIZE)
    cell_centres = (np.stack([grid_columns, grid_rows], axis=1, dtype=np.float32) + 0.5) * MASK_CELL_SIZE

    left, top, right, bottom = box
    close_up = np.interp((right - left) * (bottom - top), CLOSE_UP_AREAS, (0, 1))
    return Descriptors(
        pooled=np.stack([embedding, mean, deviation], dtype=np.float32),
        local=np.rint(local * Descriptors.LOCAL_SCALE).astype(np.int8),
        positions=frame.map_to_photo(cell_centres) / photo_size,
        weights=weights[rows].astype(np.float32),
        close_up=float(close_up) if outfit.subject.skeleton else 1.0,
    )

"""Segments a subject into upper garment, inner layer, lower garment, skin and background.

Patches are classified zero-shot, the probabilities are smoothed over similar patches, and a colour model
refines the result to pixel resolution.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from s2s_engine.arrays import convert_to_lab, l2_normalize, resize_image
from s2s_engine.backbone.checkpoint import GRID_SIZE
from s2s_engine.backbone.prompts import ZeroShotClassifier
from s2s_engine.backbone.vision import PatchTokens
from s2s_engine.people.framing import MASK_CELL_SIZE, MASK_SIZE, compute_token_coverage
from s2s_engine.people.subjects import Subject
from s2s_engine.types import FloatArray

# The areas, in patches, above which a jacket and the layer under it are separate garments.
MIN_OUTER_AREA = 10
MIN_INNER_AREA = 3.5
# A garment is worn if the ratio of skin area to clothing area exceeds this.
MIN_SKIN_RATIO = 0.02

# The foreground prior of an unsegmented subject, which increases with distance from the photo's border.
_BORDER_DISTANCE = np.minimum(np.arange(MASK_SIZE), np.arange(MASK_SIZE)[::-1]) / MASK_SIZE
_CENTRE_PRIOR = np.minimum(0.15 + 4 * np.minimum.outer(_BORDER_DISTANCE, _BORDER_DISTANCE), 0.8).astype(
    np.float32
)
# These quantise CIELAB to 16 bins per channel.
_LAB_OFFSETS, _LAB_BIN_WIDTHS = np.array([[0, 48, 48], [10, 6, 6]], np.float32)


@dataclass(frozen=True)
class SegmentationMasks:
    """Soft masks (MASK_SIZE, MASK_SIZE) over a frame. With hair, bags and background they sum to 1."""

    upper: FloatArray  # the outermost upper garment
    inner: FloatArray  # the garment visible under an open jacket; zero if there is none
    lower: FloatArray
    skin: FloatArray
    below_hips: NDArray[np.bool_]  # (MASK_SIZE, 1)
    lab: FloatArray  # (MASK_SIZE, MASK_SIZE, 3): the frame in CIELAB
    is_worn: bool


def segment_subject(
    subject: Subject, tokens: PatchTokens, classifier: ZeroShotClassifier
) -> SegmentationMasks:
    frame = subject.frame
    coverage = compute_token_coverage(frame.foreground, tokens.cells)
    coordinates = np.stack([tokens.cells % GRID_SIZE, tokens.cells // GRID_SIZE], axis=1).astype(np.float32)
    affinity = _compute_patch_affinity(tokens, coverage)
    smoothing = softmax(affinity - np.square(coordinates[:, None] - coordinates).sum(axis=2) / 30, axis=1)
    scores = {
        label: smoothing @ probabilities
        for label, probabilities in classifier.predict_by_label(tokens.embeddings).items()
    }
    if subject.is_segmented:
        # Inside a foreground mask, a patch classified as background is usually untextured fabric.
        scores["background"] *= 0.05
    else:
        scores["background"] += _compute_background_odds(affinity, coordinates, coverage)
    total = sum(scores.values()) + 1e-6
    upper_score = scores["outer"] + scores["top"] + scores["dress"]
    p_clothing = (upper_score + scores["lower"]) / total

    centres = frame.map_to_photo((coordinates + 0.5) * MASK_CELL_SIZE)
    upper_log_odds = np.log((upper_score + 0.02) / (scores["lower"] + 0.02))
    p_upper = _compute_upper_probabilities(subject, centres, upper_log_odds, p_clothing * coverage)
    p_inner = _compute_inner_probabilities(subject, centres, scores, p_clothing * p_upper * coverage)
    p_skin = scores["skin"] / total
    patch_probabilities = [
        p_clothing * p_upper * (1 - p_inner),
        p_clothing * p_upper * p_inner,
        p_clothing * (1 - p_upper),
        p_skin,
        1 - p_clothing - p_skin,
    ]

    lab = convert_to_lab(resize_image(frame.image, MASK_SIZE, MASK_SIZE))
    # Without a pose the foreground mask includes shadows, so it is softened for the colour model to correct.
    foreground = frame.foreground * (
        1 if subject.skeleton else 0.8 if subject.is_segmented else _CENTRE_PRIOR
    )
    coarse_masks = _upsample_to_masks(np.stack(patch_probabilities, axis=1), tokens, coverage) * foreground
    coarse_masks[-1] += 1 - foreground
    upper, inner, lower, skin, _ = _refine_by_colour(coarse_masks, lab)
    is_worn = bool(subject.skeleton) or _has_visible_skin(skin, upper + lower, lab)
    if not is_worn:
        upper, lower = (mask + skin * mask / (upper + lower + 1e-6) for mask in (upper, lower))
        skin = np.zeros_like(skin)
    below_hips = (np.arange(MASK_SIZE) > _locate_hip_row(subject, lower))[:, None]
    return SegmentationMasks(upper, inner, lower, skin, below_hips, lab, is_worn)


def _has_visible_skin(skin: FloatArray, clothing: FloatArray, lab: FloatArray) -> bool:
    """Verify the skin mask by colour, because the backbone also classifies an empty neckline as a neck."""
    has_skin_tone = (lab[..., 1] > 4) & (lab[..., 2] > 4) & (lab[..., 0] < 90)
    clothing_colour = np.average(lab.reshape(-1, 3), axis=0, weights=clothing.ravel() + 1e-6)
    differs_from_clothing = np.abs(lab - clothing_colour).sum(axis=2) > 16
    return bool(skin[has_skin_tone & differs_from_clothing].sum() > MIN_SKIN_RATIO * clothing.sum())


def _locate_hip_row(subject: Subject, lower: FloatArray) -> float:
    if skeleton := subject.skeleton:
        return float(subject.frame.map_to_mask(skeleton.hips.mean(axis=0) + 0.2 * skeleton.spine)[1])
    return float(np.average(np.arange(MASK_SIZE), weights=lower.sum(axis=1) + 1e-6))


def _compute_patch_affinity(tokens: PatchTokens, coverage: FloatArray) -> FloatArray:
    """Return (tokens, tokens): the log odds that two patches have the same label."""
    centred = l2_normalize(tokens.middle_hidden - coverage @ tokens.middle_hidden / (coverage.sum() + 1e-6))
    return np.asarray(8 * np.minimum(centred @ centred.T, 0.75) + np.log(coverage + 1e-6), np.float32)


def _compute_background_odds(
    affinity: FloatArray, coordinates: FloatArray, coverage: FloatArray
) -> FloatArray:
    """Score patches by their affinity to the left and right borders.

    Background patches often take the label of the photo's subject, but still resemble the borders.
    """
    is_border = (coordinates[:, 0] == 0) | (coordinates[:, 0] == GRID_SIZE - 1)
    border_ratio = softmax(affinity / 1.5, axis=1) @ is_border / np.average(is_border, weights=coverage)
    return np.asarray(np.minimum(2 * border_ratio, 2) ** 4 / 2, np.float32)


def _compute_upper_probabilities(
    subject: Subject, centres: FloatArray, log_odds: FloatArray, clothing_weights: FloatArray
) -> FloatArray:
    """Return P(upper garment) for each patch, from its `log_odds` and the most probable hem position."""
    if skeleton := subject.skeleton:
        positions = skeleton.project_vertically(centres)
        hem_candidates = np.linspace(0.5, 2.6, 43, dtype=np.float32)
        # Most tops end near the hips. Coats and dresses end anywhere below them.
        log_prior: NDArray[np.number] = -np.minimum(np.square(hem_candidates - 0.9) * 25, 4)
    else:
        positions = 2.5 * (centres[:, 1] - subject.frame.origin[1]) / subject.frame.extent[1]
        hem_candidates = np.linspace(-0.2, 2.7, 30, dtype=np.float32)
        # Without a person, one garment is more probable than two.
        log_prior = np.where((hem_candidates < 0) | (hem_candidates > 2.5), 0, -5)
    log_likelihood = (positions < hem_candidates[:, None]) @ (log_odds * clothing_weights)
    hem_position = hem_candidates[(log_likelihood + log_prior).argmax()]
    return np.asarray(expit(log_odds + np.clip(12 * (hem_position - positions), -4, 5)), np.float32)


def _compute_inner_probabilities(
    subject: Subject, centres: FloatArray, scores: dict[str, FloatArray], upper_weights: FloatArray
) -> FloatArray:
    """Return, for each upper patch, the probability that it shows a garment under an open jacket."""
    if not (skeleton := subject.skeleton):
        return np.zeros_like(upper_weights)
    p_central = expit(20 * (0.24 - np.abs(skeleton.project_horizontally(centres))))
    p_not_outer = (scores["top"] + scores["dress"]) / (
        scores["top"] + scores["dress"] + scores["outer"] + 1e-6
    )
    side_weights = upper_weights * (1 - p_central)
    p_inner = expit(12 * (p_not_outer - 0.55)) * p_central
    has_outerwear = side_weights @ (1 - p_not_outer) > max(0.6 * side_weights.sum(), MIN_OUTER_AREA)
    if has_outerwear and upper_weights @ p_inner > MIN_INNER_AREA:
        return p_inner
    return np.zeros_like(upper_weights)


def _upsample_to_masks(probabilities: FloatArray, tokens: PatchTokens, coverage: FloatArray) -> FloatArray:
    """Convert (tokens, labels) to one mask per label. Cells without a token are filled from neighbours."""
    cell_scores = np.zeros((GRID_SIZE * GRID_SIZE, probabilities.shape[1]), np.float32)
    cell_scores[tokens.cells] = np.maximum(probabilities, 0) * coverage[:, None]
    grids = cell_scores.T.reshape(-1, GRID_SIZE, GRID_SIZE)
    masks = np.stack(
        [resize_image(grid + 0.05 * cv2.blur(grid, (3, 3)), MASK_SIZE, MASK_SIZE) for grid in grids]
    )
    return np.asarray(masks / (masks.sum(axis=0) + 1e-9))


def _refine_by_colour(masks: FloatArray, lab: FloatArray) -> FloatArray:
    """Reweight each pixel's labels by the likelihood of its colour under this photo's label histograms."""
    channel_bins = np.clip((lab + _LAB_OFFSETS) / _LAB_BIN_WIDTHS, 0, 15).astype(np.intp)
    colour_bins = (channel_bins @ (256, 16, 1)).ravel()
    prior = masks.reshape(len(masks), -1)
    counts = np.stack([np.bincount(colour_bins, mask * mask, 16**3) for mask in prior]).astype(np.float32)
    likelihood = counts / (counts.sum(axis=1, keepdims=True) + 1e-6) + 1e-3
    posterior = (prior * prior * likelihood.take(colour_bins, axis=1)).reshape(masks.shape)
    return np.asarray(posterior / (posterior.sum(axis=0) + 1e-12))

"""Computes the stored and searched features of a garment from its mask and patch tokens."""

import numpy as np

from s2s_engine.arrays import l2_normalize
from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.backbone.checkpoint import GRID_SIZE
from s2s_engine.backbone.prompts import ZeroShotClassifiers
from s2s_engine.description.colour import compute_colour_histogram, compute_main_colour, sample_colours
from s2s_engine.description.descriptors import compute_descriptors
from s2s_engine.description.part_features import describe_parts, get_skin_part_features
from s2s_engine.description.statistics import EMBEDDING_INDEX, LAST_HIDDEN_INDEX, FeatureStatistics
from s2s_engine.description.zero_shot import (
    compute_colour_likelihood,
    compute_kind_likelihood,
    compute_sleeve_likelihood,
    predict_attributes,
)
from s2s_engine.parsing.outfit import GarmentSegment, Outfit
from s2s_engine.parsing.parts import PART_GROUPS, locate_parts
from s2s_engine.parsing.skeleton_estimation import estimate_skeleton
from s2s_engine.people.framing import Frame, compute_token_coverage
from s2s_engine.types import REGIONS, Box, Features, FloatArray, Garment, ImageArray

# The weight of each backbone vector in the similarity of two garments.
BACKBONE_WEIGHTS = np.array([0.4, 0.4, 0.2], np.float32)
PART_COMPONENT_COUNT = 128
# The number of sleeve parts, out of six and counted from the shoulder, that each sleeve length covers.
COVERED_SLEEVE_PARTS = {"sleeveless": 0, "short": 2, "long": 6}


def compute_backbone_vectors(outfit: Outfit, segment: GarmentSegment) -> FloatArray:
    """Return (3, dim): the pooled embedding, and the mean tokens of the middle and last layers."""
    weights, tokens = _compute_token_weights(outfit, segment), outfit.tokens
    return np.stack(
        [segment.embedding, weights @ tokens.middle_hidden, weights @ l2_normalize(tokens.last_hidden)]
    )


def describe_garment(
    photo: ImageArray,
    outfit: Outfit,
    segment: GarmentSegment,
    classifiers: ZeroShotClassifiers,
    statistics: FeatureStatistics,
) -> Garment:
    frame, detected_skeleton = outfit.subject.frame, outfit.subject.skeleton
    tokens, masks = outfit.tokens, outfit.masks
    means = statistics.means[outfit.photo_type, REGIONS.index(segment.region)]
    points = _get_foreground_points(segment.mask, frame)

    skeleton = detected_skeleton or estimate_skeleton(segment.region, segment.mask, frame)
    hem_position = float(np.quantile(skeleton.project_vertically(points), 0.98))
    corners = locate_parts(segment.region, skeleton, max(hem_position, 0.6))
    part_axes = statistics.token_axes[LAST_HIDDEN_INDEX, :, :PART_COMPONENT_COUNT]
    cell_features = np.zeros((GRID_SIZE * GRID_SIZE, part_axes.shape[1]), np.float32)
    cell_features[tokens.cells] = (l2_normalize(tokens.last_hidden) - means[LAST_HIDDEN_INDEX]) @ part_axes
    parts, skin_fractions = describe_parts(photo, frame, corners, segment.mask, masks.skin, cell_features)

    colours = sample_colours(masks.lab, segment.mask)
    likelihoods = {"colour": compute_colour_likelihood(colours)}
    if segment.region == "upper" and detected_skeleton:
        likelihoods["sleeve_length"] = compute_sleeve_likelihood(skin_fractions)
    elif not masks.is_worn:
        width, height = np.ptp(points, axis=0) + 1
        likelihoods["upper_kind"] = compute_kind_likelihood(float(height / width))
    patch_embedding = l2_normalize(_compute_token_weights(outfit, segment) @ l2_normalize(tokens.embeddings))
    attributes = predict_attributes(
        segment, patch_embedding, means[EMBEDDING_INDEX], classifiers, likelihoods
    )

    # The parts that a flat-lay garment does not cover would show skin when it is worn.
    if not masks.is_worn and segment.region == "upper":
        covered_count = COVERED_SLEEVE_PARTS[ATTRIBUTES["sleeve_length"].predict_value(attributes).value]
        parts[list(PART_GROUPS["upper"]["sleeves"][covered_count:])] = get_skin_part_features(parts.shape[1])
    elif not masks.is_worn:
        is_below_hem = skeleton.project_vertically(corners.mean(axis=1)) > hem_position + 0.1
        parts[is_below_hem] = get_skin_part_features(parts.shape[1])

    whitened = l2_normalize(
        np.vecmat(compute_backbone_vectors(outfit, segment) - means, statistics.token_axes)
    )
    weighted = whitened * np.sqrt(BACKBONE_WEIGHTS)[:, None]
    feature_vector = np.concatenate(
        [attributes, compute_main_colour(colours), compute_colour_histogram(colours), weighted.ravel()]
    )
    photo_size = np.array(photo.shape[1::-1], np.float32)
    box = _compute_bounding_box(points / photo_size)
    descriptors = compute_descriptors(outfit, segment, statistics, photo_size, box)
    return Garment(
        region=segment.region,
        box=box,
        features=Features(feature_vector, attributes, parts, descriptors),
        part_corners=corners / photo_size,
        is_worn=masks.is_worn,
        is_region_uncertain=outfit.is_region_uncertain,
    )


def _compute_token_weights(outfit: Outfit, segment: GarmentSegment) -> FloatArray:
    """Return (tokens,) weights that sum to 1 and are proportional to the segment's coverage."""
    coverage = compute_token_coverage(segment.mask, outfit.tokens.cells) + 1e-9
    return np.asarray(coverage / coverage.sum())


def _get_foreground_points(mask: FloatArray, frame: Frame) -> FloatArray:
    """Return the photo coordinates (points, 2) at which `mask` is at least half of its maximum."""
    rows, columns = np.nonzero(mask >= 0.5 * mask.max())
    return frame.map_to_photo(np.stack([columns, rows], axis=1).astype(np.float32) + 0.5)


def _compute_bounding_box(points: FloatArray) -> Box:
    """Return the box around `points`, without the outermost 0.2% on each side."""
    left, top, right, bottom = np.quantile(points, [0.002, 0.998], axis=0).clip(0, 1).ravel().tolist()
    return left, top, right, bottom

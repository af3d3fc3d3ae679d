"""Re-rank a shortlist against a query.

Attribute agreement orders similar items but does not single out the exact match; appearance does the
opposite. Attributes therefore dominate the score until appearance exceeds EXACT_MATCH_THRESHOLD, except
in a close-up, where appearance is reliable and attributes are not.

Appearance is measured in standard deviations of the similarity between a photo and an unrelated product.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.ranking.local_matching import compute_local_scores
from s2s_engine.ranking.query import SIMILARITY_DEVIATION, TEXT_WEIGHT, Query, apply_descriptor_weights
from s2s_engine.types import Features, FloatArray

# The non-linear terms of visual similarity. The linear terms are in query.py; all four sum to 1.
MAIN_COLOUR_WEIGHT = 0.06
PARTS_WEIGHT = 0.34
# The typical visual similarity between a photo and an unrelated product.
SIMILARITY_MEAN = 0.16

LOCAL_MATCHING_COUNT = 30
LOCAL_SCORE_WEIGHT = 18.0

# Appearance above the threshold is weighted by `Query.exact_match_weight`, through a softplus.
EXACT_MATCH_THRESHOLD = 9.0
# A match is verified if its appearance is at least this, and leads every other product's by the margin.
MIN_VERIFIED_APPEARANCE = 7.0
MIN_VERIFIED_MARGIN = 3.8

EMPHASISED_PARTS_WEIGHT = 1.5
# The typical values for a product that a text describes well, and for a very similar item.
REFERENCE_TEXT_SIMILARITY = 0.17
REFERENCE_APPEARANCE = 6.0

# An ideal similar item scores 0.75. A match below this threshold misses much of the query.
WEAK_MATCH_THRESHOLD = 0.53
# A garment is of another kind if the probability that the kinds agree is below this.
MIN_KIND_AGREEMENT = 0.1
OTHER_KIND_PENALTY = 0.4


class CandidateScores(NamedTuple):
    scores: FloatArray  # from 0 to 1
    appearance: FloatArray  # zeros for a query without a photo


def score_candidates(query: Query, candidates: Sequence[Features]) -> CandidateScores:
    appearance = np.zeros(len(candidates), np.float32)
    if not candidates:
        return CandidateScores(appearance, appearance)
    attributes = np.stack([candidate.attributes for candidate in candidates])
    kind_deficit = np.maximum(1 - query.compute_kind_agreement(attributes) / MIN_KIND_AGREEMENT, 0)
    raw_scores = attributes @ query.attribute_weights - OTHER_KIND_PENALTY * kind_deficit
    reference_score = query.max_attribute_score
    if query.text_embedding is not None:
        embeddings = [candidate.feature_vector[FEATURE_SLICES["backbone"]] for candidate in candidates]
        raw_scores += np.stack(embeddings) @ query.text_embedding
        reference_score += TEXT_WEIGHT * REFERENCE_TEXT_SIMILARITY
    if query.appearance_weight:
        similarity, part_similarity = compute_similarity(query.target, candidates)
        appearance = _compute_appearance(query, candidates, similarity)
        raw_scores += (
            query.appearance_weight * appearance
            + query.exact_match_weight * np.logaddexp(0, appearance - EXACT_MATCH_THRESHOLD)
            + EMPHASISED_PARTS_WEIGHT * part_similarity @ query.part_weights
        )
        reference_score += query.appearance_weight * REFERENCE_APPEARANCE
    # Normalised by the score of an ideal similar item, so that scores are comparable across queries.
    ratios = np.maximum(raw_scores, 0) / max(reference_score, 1e-6)
    # Logarithmic above the reference, or the scores of near duplicates would all round to 1.
    scores = 1 - 4 ** -(np.minimum(ratios, 1) + np.log(np.maximum(ratios, 1)))
    return CandidateScores(np.asarray(scores, np.float32), appearance)


def is_verified_match(appearance: float, runner_up_appearance: float) -> bool:
    """Return whether a product is an exact match. `runner_up_appearance` is the best of all others."""
    return appearance >= MIN_VERIFIED_APPEARANCE and appearance - runner_up_appearance >= MIN_VERIFIED_MARGIN


def is_weak_match(query: Query, candidate: Features, score: float) -> bool:
    """A garment of another kind is a weak match whatever its score."""
    kind_agreement = query.compute_kind_agreement(candidate.attributes)
    return bool(score < WEAK_MATCH_THRESHOLD or kind_agreement < MIN_KIND_AGREEMENT)


def compute_similarity(target: Features, candidates: Sequence[Features]) -> tuple[FloatArray, FloatArray]:
    """Return visual similarity to `target`, at most 1: per candidate (n,) and per part (n, parts)."""
    feature_vectors = np.stack([candidate.feature_vector for candidate in candidates], dtype=np.float32)
    parts = np.stack([candidate.parts for candidate in candidates], dtype=np.float32)
    inner_products = np.vecdot(parts, target.parts)
    squared_norms, target_squared_norms = np.vecdot(parts, parts), np.vecdot(target.parts, target.parts)
    colour_columns = FEATURE_SLICES["main_colour"]
    colour_distance = np.linalg.norm(
        feature_vectors[:, colour_columns] - target.feature_vector[colour_columns], axis=1
    )
    norm_products = np.sqrt(squared_norms.sum(axis=1) * target_squared_norms.sum() + 1e-9)
    similarity = (
        feature_vectors @ apply_descriptor_weights(target.feature_vector)
        + MAIN_COLOUR_WEIGHT * np.exp(-colour_distance / 1.5)
        + PARTS_WEIGHT * inner_products.sum(axis=1) / norm_products
    )
    return similarity, inner_products / np.sqrt(squared_norms * target_squared_norms + 1e-9)


def _compute_appearance(query: Query, candidates: Sequence[Features], similarity: FloatArray) -> FloatArray:
    """Combine the signals that the target and all candidates have.

    Embeddings are missing until a shop has adapted, and descriptors until an upgrade's reindex has finished.
    """
    target, share = query.target, query.similarity_share
    appearance = (similarity - SIMILARITY_MEAN) / SIMILARITY_DEVIATION
    embeddings = [candidate.embedding for candidate in candidates if candidate.embedding is not None]
    if target.embedding is not None and len(embeddings) == len(candidates):
        appearance = share * appearance + (1 - share) * (np.stack(embeddings) @ target.embedding)
    descriptors = [candidate.descriptors for candidate in candidates if candidate.descriptors]
    if target.descriptors and len(descriptors) == len(candidates):
        rows = np.argsort(-appearance)[:LOCAL_MATCHING_COUNT]
        local_scores = compute_local_scores(target.descriptors, [descriptors[row] for row in rows])
        appearance[rows] += LOCAL_SCORE_WEIGHT * local_scores
    return np.asarray(appearance, np.float32)

"""Ranks garments by whether they contain a detail: a logo or print that a shopper has selected.

The detail's image embedding retrieves the shortlist, and its local descriptors order it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from s2s_engine.arrays import l2_normalize
from s2s_engine.description.statistics import EMBEDDING_INDEX
from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.ranking.query import Query
from s2s_engine.ranking.scoring import WEAK_MATCH_THRESHOLD, CandidateScores
from s2s_engine.types import Descriptors, Features, FloatArray

DETAIL_SHORTLIST_SIZE = 200
# A descriptor scores by its similarity above this quantile of the shortlist, which discounts the fabric
# around the logo. The baseline is capped, so that a logo still scores if most candidates contain it.
BASELINE_QUANTILE = 0.75
MAX_BASELINE = 0.5
# A match is weak if its local score is below this minimum, or below this fraction of the best one.
MIN_LOCAL_SCORE = 0.12
MIN_RELATIVE_SCORE = 0.65


def reduce_to_detail(features: Features) -> Features:
    """Zero the attributes, colours, parts and mean tokens, which would describe the garment instead."""
    feature_vector = np.zeros_like(features.feature_vector)
    source, target = (
        vector[FEATURE_SLICES["backbone"]].reshape(3, -1)
        for vector in (features.feature_vector, feature_vector)
    )
    target[EMBEDDING_INDEX] = l2_normalize(source[EMBEDDING_INDEX])
    attributes, parts = np.zeros_like(features.attributes), np.zeros_like(features.parts)
    return Features(feature_vector, attributes, parts, features.descriptors)


def is_detail(features: Features | None) -> bool:
    """Return whether `features` come from `reduce_to_detail`. A garment always has attributes and colours."""
    if features is None or features.descriptors is None:
        return False
    return not features.feature_vector[: FEATURE_SLICES["backbone"].start].any()


def convert_to_detail_query(query: Query) -> Query:
    """Enlarge the shortlist and disable exact matches, because a logo does not identify one product."""
    return replace(query, exact_match_weight=0, shortlist_size=DETAIL_SHORTLIST_SIZE)


def score_detail_candidates(query: Query, candidates: Sequence[Features]) -> CandidateScores:
    appearance = np.zeros(len(candidates), np.float32)
    if not candidates:
        return CandidateScores(appearance, appearance)
    assert query.target.descriptors, "A detail query needs target.descriptors."
    local_scores = _compute_local_scores(query.target.descriptors, candidates)
    # Nonzero only if the shopper added text or attributes.
    modifier_scores = np.stack([candidate.attributes for candidate in candidates]) @ query.attribute_weights
    if query.text_embedding is not None:
        embeddings = [candidate.feature_vector[FEATURE_SLICES["backbone"]] for candidate in candidates]
        modifier_scores += np.stack(embeddings) @ query.text_embedding
    ratios = local_scores / max(MIN_LOCAL_SCORE, MIN_RELATIVE_SCORE * local_scores.max())
    ratios *= np.exp(modifier_scores - modifier_scores.max())
    return CandidateScores(np.asarray(1 - (1 - WEAK_MATCH_THRESHOLD) ** ratios, np.float32), appearance)


def _compute_local_scores(detail: Descriptors, candidates: Sequence[Features]) -> FloatArray:
    """Return each candidate's root mean square excess similarity, or 0 if it has no descriptors."""
    columns = detail.local.T / np.float32(Descriptors.LOCAL_SCALE**2)
    best = np.zeros((len(candidates), len(detail.local)), np.float32)
    for row, candidate in enumerate(candidates):
        if candidate.descriptors:
            best[row] = (candidate.descriptors.local.astype(np.float32) @ columns).max(axis=0)
    baseline = np.minimum(np.quantile(best, BASELINE_QUANTILE, axis=0, method="lower"), MAX_BASELINE)
    return np.asarray(np.sqrt(np.square(np.maximum(best - baseline, 0)).mean(axis=1)), np.float32)

"""Build a search query from example garments, attribute requests and text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from s2s_engine.attributes import ATTRIBUTES, VALUE_COUNT, Attribute
from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.parsing.parts import PART_GROUPS
from s2s_engine.types import Features, FloatArray, Region

# The linear terms of visual similarity. The non-linear terms are in scoring.py; all four sum to 1.
EMBEDDING_WEIGHT = 0.48
COLOUR_HISTOGRAM_WEIGHT = 0.12

ATTRIBUTE_SCORE_WEIGHT = 0.25
# Partial credit for an attribute value that is similar to the query's value.
SIMILAR_VALUE_CREDIT = 0.8
# The colour that a photo shows depends on the light, so its probabilities are flattened by this power.
COLOUR_EXPONENT = 0.6

# The standard deviation of the visual similarity between a photo and unrelated products.
SIMILARITY_DEVIATION = 0.04
# Visual similarity's share of appearance once a shop has adapted embeddings, which have the rest. It relies
# on colour and aligned parts, so it leads for a person in a scene, and the embeddings lead in a close-up.
SCENE_SIMILARITY_SHARE = 0.75
CLOSE_UP_SIMILARITY_SHARE = 0.03
# The score for one standard deviation of appearance. Attributes barely discriminate between lower-body
# garments, and are unreliable in a close-up, so appearance weighs more there.
APPEARANCE_WEIGHTS: dict[Region, float] = {"upper": 0.008, "lower": 0.25}
CLOSE_UP_APPEARANCE_WEIGHT = 0.7
# Appearance above scoring.EXACT_MATCH_THRESHOLD is weighted by EXACT_MATCH_WEIGHT.
EXACT_MATCH_WEIGHT = 1.0

EMPHASISED_ATTRIBUTE_WEIGHT = 3.0
# Lower, so that a near duplicate with the wrong collar does not outrank all garments with the right one.
EMPHASISED_EXACT_MATCH_WEIGHT = 0.12

REQUESTED_ATTRIBUTE_WEIGHT = 4.0
# An explicit request for "floral" is stricter than a photo that is merely classified as floral.
REQUESTED_SIMILAR_VALUE_CREDIT = 0.3
# Similarity to the example must not outweigh the modification that the shopper requested.
MAX_MODIFIED_APPEARANCE_WEIGHT = 0.04
TEXT_WEIGHT = 5.0

SHORTLIST_SIZE = 60
# Added to the appearance weight during retrieval, so that the exact match is shortlisted.
SHORTLIST_EXACT_MATCH_WEIGHT = 0.06
# Retrieval ignores part features, so the shortlist is longer when parts are emphasised.
EMPHASISED_SHORTLIST_SIZE = 250


class InvalidPartError(ValueError):
    """A requested part does not exist or is not visible. The message is shown to shoppers."""


class DomainTransfer(Protocol):
    def map_to_shop_domain(self, region: Region, features: Features) -> Features:
        """Estimate the features that a street garment would have in a product photo."""


class EmbeddingModel(Protocol):
    @property
    def regression(self) -> FloatArray:
        """(backbone columns, embedding dim): predicts a product's embedding from its feature vector."""

    @property
    def query_scale(self) -> float:
        """The length of a query's embedding. That of a product is 1."""

    def transform_features(
        self, region: Region, garments: Sequence[Features], is_shop_photo: bool
    ) -> list[Features]:
        """Set `embedding` on each garment that has descriptors."""


@dataclass(frozen=True)
class QueryExample:
    features: Features
    parts: tuple[str, ...] = ()  # keys of `PART_GROUPS[region]` to emphasise


@dataclass(frozen=True)
class QueryModifier:
    """Requirements in addition to the examples. In a text-only search, they are the entire query."""

    requested: Mapping[str, str] = field(default_factory=dict)  # attribute name -> value
    excluded: frozenset[tuple[str, str]] = frozenset()  # (attribute name, value)
    text_embedding: FloatArray | None = None  # unit vector in the backbone's embedding space


NO_MODIFIER = QueryModifier()


@dataclass(frozen=True)
class Query:
    region: Region
    target: Features  # in the shop domain; only `attributes` is set if there are no examples
    shortlist_vector: FloatArray  # retrieval ranks feature vectors by their inner product with this
    attribute_weights: FloatArray  # (attribute values,): the score for having each value
    text_embedding: FloatArray | None  # scaled by TEXT_WEIGHT
    part_weights: FloatArray  # (parts,): sums to 1, or all zeros if no part is emphasised
    appearance_weight: float
    similarity_share: float  # of appearance; the adapted embeddings have the rest
    exact_match_weight: float  # 0 if no product can be an exact match
    shortlist_size: int

    def compute_kind_agreement(self, attributes: FloatArray) -> FloatArray:
        """Return the probability that each row of `attributes` is of the query's kind or a similar one."""
        name = f"{self.region}_kind"
        columns = ATTRIBUTES[name].columns
        probabilities = self.target.attributes[columns]
        if not probabilities.any():
            return np.ones(attributes.shape[:-1], np.float32)
        return np.asarray(
            attributes[..., columns] @ (_CREDIT_MATRICES[name] @ probabilities) / probabilities.sum()
        )

    @property
    def max_attribute_score(self) -> float:
        return sum(
            float(self.attribute_weights[attribute.columns].max()) for attribute in ATTRIBUTES.values()
        )


def build_query(
    region: Region,
    examples: Sequence[QueryExample],
    transfer: DomainTransfer | None,
    modifier: QueryModifier = NO_MODIFIER,
    adaptation: EmbeddingModel | None = None,
    is_shop_photo: bool = False,
) -> Query:
    """Start from the first example, substitute each example's emphasised parts, then apply `modifier`."""
    example_features = [example.features.to_float32() for example in examples]
    if transfer and not is_shop_photo:
        example_features = [transfer.map_to_shop_domain(region, features) for features in example_features]
    base = example_features[0] if example_features else _create_zero_features(modifier)
    if adaptation:
        (base,) = adaptation.transform_features(region, [base], is_shop_photo)
    feature_vector, probabilities = base.feature_vector.copy(), base.attributes.copy()
    parts = base.parts.copy()
    part_weights = np.zeros(len(parts), np.float32)
    importance = {name: attribute.weight for name, attribute in ATTRIBUTES.items()}
    for example, features in zip(examples, example_features, strict=True):
        for part_group in example.parts:
            rows = _get_visible_part_rows(region, part_group, features)
            parts[rows], part_weights[rows] = features.parts[rows], 1 / len(rows)
            for attribute in ATTRIBUTES.values():
                if part_group in attribute.parts:
                    probabilities[attribute.columns] = features.attributes[attribute.columns]
                    importance[attribute.name] = EMPHASISED_ATTRIBUTE_WEIGHT

    original_probabilities = probabilities.copy()
    requested_names, exclusion_mask = _apply_modifier(region, modifier, probabilities)
    attribute_weights = _compute_attribute_weights(probabilities, importance, requested_names, exclusion_mask)
    changed_names = {
        name
        for name, attribute in ATTRIBUTES.items()
        if original_probabilities[attribute.columns].argmax() != probabilities[attribute.columns].argmax()
    }
    if "colour" in changed_names:
        feature_vector[FEATURE_SLICES["colours"]] = 0

    text_embedding = None
    if modifier.text_embedding is not None and modifier.text_embedding.any():
        text_embedding = TEXT_WEIGHT * modifier.text_embedding
    is_modified = bool(changed_names) or text_embedding is not None
    has_emphasis = part_weights.any()
    # A combination of several garments, or a modified garment, has no exact match.
    has_exact_match = len(examples) == 1 and not is_modified
    close_up = base.descriptors.close_up if base.descriptors and not is_shop_photo else 0
    appearance_weight = APPEARANCE_WEIGHTS[region] if examples else 0
    if is_modified:
        appearance_weight = min(appearance_weight, MAX_MODIFIED_APPEARANCE_WEIGHT)
    elif has_exact_match and not has_emphasis:
        appearance_weight += close_up * (CLOSE_UP_APPEARANCE_WEIGHT - appearance_weight)

    embedding, similarity_share = None, 1.0
    shortlist_vector = apply_descriptor_weights(feature_vector) / SIMILARITY_DEVIATION
    if adaptation and base.embedding is not None:
        embedding = adaptation.query_scale * base.embedding
        similarity_share = float(
            np.interp(close_up, (0, 1), (SCENE_SIMILARITY_SHARE, CLOSE_UP_SIMILARITY_SHARE))
        )
        shortlist_vector *= similarity_share
        shortlist_vector[FEATURE_SLICES["backbone"]] += (1 - similarity_share) * (
            adaptation.regression @ embedding
        )
    shortlist_vector *= appearance_weight + SHORTLIST_EXACT_MATCH_WEIGHT * has_exact_match
    shortlist_vector[FEATURE_SLICES["attributes"]] = attribute_weights
    if text_embedding is not None:
        shortlist_vector[FEATURE_SLICES["backbone"]] += text_embedding

    exact_match_weight = EMPHASISED_EXACT_MATCH_WEIGHT if has_emphasis else EXACT_MATCH_WEIGHT
    return Query(
        region=region,
        target=Features(feature_vector, probabilities, parts, base.descriptors, embedding),
        shortlist_vector=shortlist_vector,
        attribute_weights=attribute_weights,
        text_embedding=text_embedding,
        part_weights=part_weights / max(float(part_weights.sum()), 1),
        appearance_weight=appearance_weight,
        similarity_share=similarity_share,
        exact_match_weight=exact_match_weight * has_exact_match,
        shortlist_size=EMPHASISED_SHORTLIST_SIZE if has_emphasis else SHORTLIST_SIZE,
    )


def apply_descriptor_weights(feature_vector: FloatArray) -> FloatArray:
    """Return the vector whose inner product with a feature vector gives the linear terms of similarity."""
    weighted = np.zeros_like(feature_vector)
    for descriptor, weight in ("backbone", EMBEDDING_WEIGHT), ("colours", COLOUR_HISTOGRAM_WEIGHT):
        weighted[FEATURE_SLICES[descriptor]] = weight * feature_vector[FEATURE_SLICES[descriptor]]
    return weighted


def _get_visible_part_rows(region: Region, part_group: str, features: Features) -> list[int]:
    if part_group not in PART_GROUPS[region]:
        raise InvalidPartError(
            f"“{part_group}” is not a part. Choose from: {', '.join(PART_GROUPS[region])}."
        )
    rows = [row for row in PART_GROUPS[region][part_group] if features.parts[row].any()]
    if not rows:
        raise InvalidPartError(f"That photo does not show the {part_group}.")
    return rows


def _create_zero_features(modifier: QueryModifier) -> Features:
    assert modifier.text_embedding is not None, "A query without examples needs modifier.text_embedding."
    feature_vector = np.zeros(FEATURE_SLICES["backbone"].start + len(modifier.text_embedding), np.float32)
    return Features(feature_vector, np.zeros(VALUE_COUNT, np.float32), np.zeros((0, 0), np.float32))


def _apply_modifier(
    region: Region, modifier: QueryModifier, probabilities: FloatArray
) -> tuple[set[str], FloatArray]:
    """Update `probabilities` in place. Return the requested attribute names and a mask of excluded values."""
    applicable = {name: attribute for name, attribute in ATTRIBUTES.items() if region in attribute.regions}
    exclusion_mask = np.zeros_like(probabilities)
    for name, value in modifier.excluded:
        if name in applicable:
            exclusion_mask[applicable[name].columns.start + applicable[name].values.index(value)] = 1
    probabilities *= 1 - exclusion_mask
    requested_names = modifier.requested.keys() & applicable.keys()
    for name in requested_names:
        attribute = applicable[name]
        probabilities[attribute.columns] = [value == modifier.requested[name] for value in attribute.values]
    return requested_names, exclusion_mask


def _compute_attribute_weights(
    probabilities: FloatArray,
    importance: Mapping[str, float],
    requested_names: set[str],
    exclusion_mask: FloatArray,
) -> FloatArray:
    weights = []
    for name, attribute in ATTRIBUTES.items():
        if name in requested_names:
            credit = max(importance[name], REQUESTED_ATTRIBUTE_WEIGHT) * _REQUESTED_CREDIT_MATRICES[name]
        else:
            credit = importance[name] * _CREDIT_MATRICES[name]
        values = probabilities[attribute.columns]
        if name == "colour" and values.any():
            values = values.sum() * values**COLOUR_EXPONENT / np.sum(values**COLOUR_EXPONENT)
        weights.append(credit @ values)
    return ATTRIBUTE_SCORE_WEIGHT * (np.concatenate(weights) - REQUESTED_ATTRIBUTE_WEIGHT * exclusion_mask)


def _build_credit_matrix(attribute: Attribute, similar_value_credit: float) -> FloatArray:
    """Return (values, values): 1 for equal values, `similar_value_credit` for similar values, else 0."""
    matrix = np.zeros((len(attribute.values),) * 2, np.float32)
    for similar_values in attribute.similar_values:
        indices = [attribute.values.index(value) for value in similar_values]
        matrix[np.ix_(indices, indices)] = similar_value_credit
    np.fill_diagonal(matrix, 1)
    return matrix


_CREDIT_MATRICES = {
    name: _build_credit_matrix(attribute, SIMILAR_VALUE_CREDIT) for name, attribute in ATTRIBUTES.items()
}
_REQUESTED_CREDIT_MATRICES = {
    name: _build_credit_matrix(attribute, REQUESTED_SIMILAR_VALUE_CREDIT)
    for name, attribute in ATTRIBUTES.items()
}

"""Parse a product's tags, category and colour names into attribute constraints, and apply them.

Parsing is conservative, because a wrong constraint is worse than a missing one.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.text.phrases import AttributeValue, parse_mentions
from s2s_engine.types import FloatArray, Region

# Attribute name -> the allowed values, one of which is true for the garment.
type AttributeConstraints = dict[str, frozenset[str]]

_GARMENT_TYPE_ATTRIBUTES = ("upper_kind", "lower_kind")
# The key of a "key: value" tag -> the attributes that it can refer to.
_ATTRIBUTES_BY_TAG_KEY = {
    key: attribute_names
    for keys, attribute_names in {
        "colour, color, farbe, couleur, kleur": ("colour",),
        "pattern, print, muster, motif": ("pattern",),
        "colour or pattern": ("colour", "pattern"),
        "material, fabric": ("material",),
        "sleeve, sleeves, sleeve length": ("sleeve_length",),
        "neckline, neck": ("neckline",),
        "collar": ("collar",),
        "fit": ("upper_fit", "lower_fit"),
        "length": ("upper_length", "lower_length"),
        "waist, rise": ("waist",),
        "type, kind, category": _GARMENT_TYPE_ATTRIBUTES,
    }.items()
    for key in keys.split(", ")
}
# Shops list jeans under "Trousers", so a category also allows these garment types.
_CATEGORY_SUBTYPES = {
    "trousers": {"jeans", "joggers", "leggings"},
    "shirt": {"t-shirt", "blouse"},
    "t-shirt": {"tank top"},
    "sweater": {"cardigan", "sweatshirt"},
    "jacket": {"blazer", "coat"},
    "coat": {"jacket"},
}
# Keeps an allowed value possible when its probability has been rounded to zero.
_PROBABILITY_SMOOTHING = 1e-3
_ATTRIBUTE_INDEX_BY_COLUMN = np.concatenate(
    [[index] * len(attribute.values) for index, attribute in enumerate(ATTRIBUTES.values())]
)
_SAME_ATTRIBUTE = np.equal.outer(_ATTRIBUTE_INDEX_BY_COLUMN, _ATTRIBUTE_INDEX_BY_COLUMN).astype(np.float32)


def parse_constraints(
    tags: Iterable[str] = (), category: str = "", colours: Iterable[str] = ()
) -> AttributeConstraints:
    """`colours` names the colour variants that the photo may show. Precedence: colours, tags, category."""
    category_values = _group_by_attribute(_parse_exact_mentions(split_category_path(category)[-1]))
    constraints = {
        name: values.union(*(_CATEGORY_SUBTYPES.get(value, ()) for value in values))
        for name, values in category_values.items()
        if name in _GARMENT_TYPE_ATTRIBUTES
    }
    constraints |= _group_by_attribute(value for tag in tags for value in _parse_tag(tag))
    if variant_colours := [_parse_tag(f"colour: {colour}") for colour in colours if colour]:
        # With colour variants, the tags describe all of the product's colours, not the one in this photo.
        constraints.pop("colour", None)
        if all(variant_colours):
            constraints |= _group_by_attribute(value for values in variant_colours for value in values)
    if "patterned" in constraints.get("pattern", ()):
        constraints["pattern"] |= get_similar_values("pattern", "patterned")
    return constraints


def split_category_path(category: str) -> list[str]:
    return re.split("[>›»/]", category)


def merge_constraints(product_constraints: Iterable[AttributeConstraints]) -> AttributeConstraints:
    """For products that share a photo: keep the attributes that all constrain, with the union of values."""
    first, *others = product_constraints
    shared_names = (name for name in first if all(name in other for other in others))
    return {name: first[name].union(*(other[name] for other in others)) for name in shared_names}


def apply_attribute_constraints(
    region: Region, probabilities: FloatArray, constraints: Mapping[str, frozenset[str]]
) -> FloatArray:
    """Return `probabilities` renormalised, with exactly zero for every value that `constraints` excludes.

    Attributes of another region, and values that are not in attributes.toml, are ignored.
    """
    is_allowed = np.array(
        [
            region in attribute.regions and value in constraints.get(name, ())
            for name, attribute in ATTRIBUTES.items()
            for value in attribute.values
        ]
    )
    constrained = restrict_probabilities(probabilities, is_allowed)
    return np.where(sum_by_attribute(constrained) > 0, constrained, probabilities)


def restrict_probabilities(probabilities: FloatArray, is_allowed: NDArray[np.bool_]) -> FloatArray:
    """Renormalise each attribute over its allowed values. An attribute with no allowed value gets zeros."""
    masked = is_allowed * (probabilities + np.float32(_PROBABILITY_SMOOTHING))
    return np.asarray(masked / np.maximum(sum_by_attribute(masked), 1e-12), np.float32)


def sum_by_attribute(values: FloatArray) -> FloatArray:
    """Return (n, attribute values), in which each column holds the sum over all columns of its attribute."""
    return values @ _SAME_ATTRIBUTE


def get_similar_values(attribute_name: str, value: str) -> frozenset[str]:
    """Return `value` and the values that attributes.toml lists as similar to it."""
    groups = ATTRIBUTES[attribute_name].similar_values
    return frozenset({value}.union(*(group for group in groups if value in group)))


@lru_cache(65536)
def _parse_tag(tag: str) -> frozenset[AttributeValue]:
    key, *remainder = re.split("[:_]", tag.casefold(), maxsplit=1)
    key = key.strip()
    if not remainder or key not in _ATTRIBUTES_BY_TAG_KEY:
        return _parse_exact_mentions(tag)
    # "sleeve: long" is parsed as "long sleeve", and "sleeve: none" as "no sleeve".
    tag_value = "no" if remainder[0].strip() == "none" else remainder[0]
    for phrase in tag_value, f"{tag_value} {key}":
        candidates = parse_mentions(phrase).candidates
        if values := frozenset(pair for pair in candidates if pair[0] in _ATTRIBUTES_BY_TAG_KEY[key]):
            break
    return values


@lru_cache(4096)
def _parse_exact_mentions(text: str) -> frozenset[AttributeValue]:
    """Return nothing if `text` has other words: "Black Friday" is no colour, "Shirts & Tops" no type."""
    mentions = parse_mentions(text)
    return frozenset() if mentions.has_unmatched_words else mentions.candidates


def _group_by_attribute(attribute_values: Iterable[AttributeValue]) -> AttributeConstraints:
    values_by_name = defaultdict(set)
    for name, value in attribute_values:
        values_by_name[name].add(value)
    return {name: frozenset(values) for name, values in values_by_name.items()}

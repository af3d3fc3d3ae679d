"""Synthetic features in which per-photo nuisance dimensions dominate until a metric learns to ignore them."""

import numpy as np

from s2s_engine.arrays import l2_normalize
from s2s_engine.attributes import ATTRIBUTES, VALUE_COUNT
from s2s_engine.layout import FEATURE_SLICES, PART_SLICES
from s2s_engine.parsing.parts import PART_NAMES
from s2s_engine.types import Features

_NUISANCE_DIM = 4


def make_features(design, shot=0, region="upper", width=64, part_width=8, **values):
    """Return the features of photo number `shot` of garment number `design`, with the attribute `values`."""
    garment_rng, photo_rng = np.random.default_rng(design), np.random.default_rng([design, shot, 1])
    embedding = l2_normalize(garment_rng.standard_normal(width) + 0.3 * photo_rng.standard_normal(width))
    embedding[:_NUISANCE_DIM] += 0.5 * photo_rng.standard_normal(_NUISANCE_DIM)
    attributes = np.zeros(VALUE_COUNT, np.float32)
    for name, value in ({"colour": "navy"} | values).items():
        attributes[ATTRIBUTES[name].columns.start + ATTRIBUTES[name].values.index(value)] = 1
    feature_vector = np.zeros(FEATURE_SLICES["backbone"].start + width, np.float32)
    feature_vector[FEATURE_SLICES["attributes"]] = attributes
    feature_vector[FEATURE_SLICES["backbone"]] = l2_normalize(embedding)
    feature_vector[FEATURE_SLICES["colours"]] = l2_normalize(1 + 0.1 * photo_rng.random(189))
    parts_shape = len(PART_NAMES[region]), PART_SLICES["backbone"].start + part_width
    return Features(feature_vector, attributes, l2_normalize(photo_rng.random(parts_shape, np.float32)))

"""Predicts attributes by zero-shot classification, combined with likelihoods from pixels and geometry."""

import numpy as np

from s2s_engine.attributes import ATTRIBUTES, VALUE_COUNT
from s2s_engine.backbone.prompts import ZeroShotClassifiers
from s2s_engine.description.colour import compute_colour_name_fractions
from s2s_engine.parsing.outfit import GarmentSegment
from s2s_engine.parsing.parts import PART_GROUPS
from s2s_engine.types import FloatArray

# Lower than the backbone's logit scale, which is overconfident on fine-grained labels.
ATTRIBUTE_LOGIT_SCALE = 80.0


def predict_attributes(
    segment: GarmentSegment,
    patch_embedding: FloatArray,
    mean_embedding: FloatArray,
    classifiers: ZeroShotClassifiers,
    likelihoods: dict[str, FloatArray],
) -> FloatArray:
    """Return (VALUE_COUNT,) probabilities. `likelihoods` multiplies those of the attributes that it names."""
    all_probabilities = np.zeros(VALUE_COUNT, np.float32)
    for name, attribute in ATTRIBUTES.items():
        if segment.region not in attribute.regions:
            continue
        classifier = classifiers[name]
        embedding = segment.embedding - attribute.mean_subtraction * mean_embedding
        probabilities = classifier.predict_probabilities(embedding, ATTRIBUTE_LOGIT_SCALE)
        probabilities = probabilities * likelihoods.get(name, 1)
        if attribute.patch_weight:
            probabilities *= classifier.predict_probabilities(patch_embedding) ** attribute.patch_weight
        probabilities **= attribute.inverse_temperature
        all_probabilities[attribute.columns] = probabilities / probabilities.sum()
    return all_probabilities


def compute_colour_likelihood(colours: FloatArray) -> FloatArray:
    return (compute_colour_name_fractions(colours) + 0.01) ** 0.8


def compute_sleeve_likelihood(skin_fractions: FloatArray) -> FloatArray:
    """Return the likelihood of each sleeve length, given the skin fraction of each upper part."""
    upper_arm, _, forearm = skin_fractions[list(PART_GROUPS["upper"]["sleeves"])].reshape(3, 2).mean(axis=1)
    return np.exp(1.5 * np.array([upper_arm, forearm - upper_arm, 1 - forearm], np.float32))


def compute_kind_likelihood(height_to_width: float) -> FloatArray:
    """Return the likelihood of each upper kind, given the aspect ratio of a flat-lay garment.

    The backbone's input is stretched to a square, in which a plain dress resembles a T-shirt.
    """
    is_dress = np.array([value == "dress" for value in ATTRIBUTES["upper_kind"].values], np.float32)
    return np.exp(4 * is_dress * min(max(height_to_width - 1.55, -0.5), 0.5))

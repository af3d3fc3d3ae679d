"""The garment attributes defined in attributes.toml, and predictions from their probabilities."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from s2s_engine.types import FloatArray, Region

# A prediction is reported only if its probability exceeds the uniform probability by this margin.
MIN_CONFIDENCE_MARGIN = 0.25


@dataclass(frozen=True)
class Prediction:
    value: str
    confidence: float


@dataclass(frozen=True)
class Attribute:
    """One table of attributes.toml, whose header documents the fields."""

    name: str
    regions: list[Region]
    weight: float
    prompt_templates: list[str]
    phrases: dict[str, list[str]]  # keyed by attribute value
    columns: slice  # in `Features.attributes`
    parts: list[str] = field(default_factory=list)
    similar_values: list[list[str]] = field(default_factory=list)
    excluded_by: dict[str, list[str]] = field(default_factory=dict)
    mean_subtraction: float = 0.0
    patch_weight: float = 0.0
    inverse_temperature: float = 1.0
    swatches: dict[str, list[str]] = field(default_factory=dict)

    @property
    def values(self) -> list[str]:
        return list(self.phrases)

    @property
    def min_confidence(self) -> float:
        return 1 / len(self.phrases) + MIN_CONFIDENCE_MARGIN

    def predict_value(self, probabilities: FloatArray) -> Prediction:
        """Return the most probable value. `probabilities` (VALUE_COUNT,) covers all attributes."""
        value_probabilities = probabilities[self.columns]
        index = int(value_probabilities.argmax())
        return Prediction(self.values[index], float(value_probabilities[index]))


def _load_attributes() -> dict[str, Attribute]:
    attributes, start = {}, 0
    for name, table in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items():
        phrases = table.pop("values")
        attributes[name] = Attribute(
            name, phrases=phrases, columns=slice(start, start + len(phrases)), **table
        )
        start += len(phrases)
    return attributes


ATTRIBUTES = _load_attributes()
VALUE_COUNT = sum(len(attribute.values) for attribute in ATTRIBUTES.values())


def name_attributes(probabilities: FloatArray) -> dict[str, Prediction]:
    """Return the predictions that reach `min_confidence` and are not excluded by another attribute."""
    predictions = {name: attribute.predict_value(probabilities) for name, attribute in ATTRIBUTES.items()}

    def is_excluded(attribute: Attribute) -> bool:
        return any(predictions[name].value in values for name, values in attribute.excluded_by.items())

    return {
        name: prediction
        for name, prediction in predictions.items()
        if prediction.confidence >= ATTRIBUTES[name].min_confidence and not is_excluded(ATTRIBUTES[name])
    }

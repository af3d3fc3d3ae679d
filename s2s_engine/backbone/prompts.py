"""The text prompts of attributes.toml and prompts.toml, and the zero-shot classifiers built from them."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax

from s2s_engine.arrays import l2_normalize
from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.types import FloatArray

# Close to the backbone's learned scale from cosine similarities to logits.
LOGIT_SCALE = 100.0

_CONFIG = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
# For each classifier, its prompt templates and the phrases of each label.
_CLASSIFIER_SPECS: dict[str, tuple[list[str], dict[str, list[str]]]] = {
    **{name: (attribute.prompt_templates, attribute.phrases) for name, attribute in ATTRIBUTES.items()},
    **{name: ([_CONFIG["prompt_template"]], _CONFIG[name]) for name in ("patch", "subject")},
}


@dataclass(frozen=True)
class ZeroShotClassifier:
    labels: list[str]
    phrase_embeddings: FloatArray  # (phrases, dim), unit rows
    phrase_labels: FloatArray  # (phrases, labels), one-hot rows

    def predict_probabilities(self, embeddings: FloatArray, logit_scale: float = LOGIT_SCALE) -> FloatArray:
        """Return (..., labels) for `embeddings` (..., dim) of approximately unit length."""
        logits = logit_scale * embeddings @ self.phrase_embeddings.T
        return np.asarray(softmax(logits, axis=-1) @ self.phrase_labels)

    def predict_by_label(self, embeddings: FloatArray) -> dict[str, FloatArray]:
        """Return the probabilities (...) of each label for `embeddings` (..., dim) of any length."""
        probabilities = self.predict_probabilities(l2_normalize(embeddings))
        return dict(zip(self.labels, np.moveaxis(probabilities, -1, 0), strict=True))


# The keys are the attribute names, "patch" and "subject".
type ZeroShotClassifiers = dict[str, ZeroShotClassifier]


def list_prompts() -> list[str]:
    """Return all distinct prompts, in the row order of vocabulary.npy."""
    return sorted(
        {
            template.format(phrase)
            for templates, phrases_by_label in _CLASSIFIER_SPECS.values()
            for phrases in phrases_by_label.values()
            for phrase in phrases
            for template in templates
        }
    )


def build_classifiers(prompt_embeddings: FloatArray) -> ZeroShotClassifiers:
    """`prompt_embeddings` has one row for each prompt of `list_prompts()`."""
    embeddings_by_prompt = dict(zip(list_prompts(), prompt_embeddings, strict=True))

    def build_classifier(templates: list[str], phrases_by_label: dict[str, list[str]]) -> ZeroShotClassifier:
        embeddings = [
            [embeddings_by_prompt[template.format(phrase)] for template in templates]
            for phrases in phrases_by_label.values()
            for phrase in phrases
        ]
        phrase_counts = [len(phrases) for phrases in phrases_by_label.values()]
        phrase_labels = np.eye(len(phrases_by_label), dtype=np.float32).repeat(phrase_counts, axis=0)
        return ZeroShotClassifier(
            list(phrases_by_label), l2_normalize(np.mean(embeddings, axis=1)), phrase_labels
        )

    return {name: build_classifier(*spec) for name, spec in _CLASSIFIER_SPECS.items()}

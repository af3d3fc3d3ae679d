from dataclasses import replace
from itertools import product

import pytest

from tests.support.factories import get_garment_jpeg
from webapp.learning.registry import MODEL_REGISTRY


@pytest.fixture
def draw_tops():
    """Return a function that draws 30 tops, keyed by "colour pattern category"."""
    designs = list(
        product(
            ["red", "navy", "green", "pink", "grey"], ["plain", "striped"], ["t-shirt", "shirt", "sweater"]
        )
    )
    return lambda seed: {
        f"{colour} {pattern} {category}": get_garment_jpeg(category, colour, pattern, seed)
        for colour, pattern, category in designs
    }


@pytest.fixture
def force_acceptance(monkeypatch):
    """Return a function that makes a model type pass validation, which a few drawings may not."""

    def patch_model_type(model_type):
        def train_model(*arguments):
            return replace(model_type.train(*arguments), is_accepted=True)

        monkeypatch.setitem(MODEL_REGISTRY, model_type.name, replace(model_type, train=train_model))

    return patch_model_type

import numpy as np
import pytest

from s2s_engine.attributes import ATTRIBUTES, VALUE_COUNT
from s2s_engine.learning.tagger.constraints import (
    apply_attribute_constraints,
    merge_constraints,
    parse_constraints,
)


def format_constraints(constraints):
    return {name: "|".join(sorted(values)) for name, values in constraints.items()}


@pytest.mark.parametrize(
    ("product_fields", "expected"),
    [
        ({"tags": ["Navy", "long-sleeved"]}, {"colour": "navy", "sleeve_length": "long"}),
        ({"tags": ["Black Friday", "gifts in red boxes", "not striped", "season: blue"]}, {}),
        ({"tags": ["sleeve: none", "Color_Dark Olive"]}, {"sleeve_length": "sleeveless", "colour": "green"}),
        ({"tags": ["pattern: solid", "colour: denim blue"]}, {"pattern": "plain", "colour": "blue"}),
        ({"tags": ["colour: black/white"]}, {"colour": "black|white"}),
        ({"colours": ["Khaki"]}, {"colour": "beige|green"}),
        ({"tags": ["print"]}, {"pattern": "animal print|dotted|floral|graphic|patterned"}),
        ({"tags": ["shirt dress"], "category": "Shirts"}, {"upper_kind": "dress"}),
        ({"category": "Women > Black > Dresses"}, {"upper_kind": "dress"}),
        ({"category": "Clothing > Shirts & Tops"}, {}),
        ({"category": "Pants"}, {"lower_kind": "jeans|joggers|leggings|trousers"}),
        ({"tags": ["red", "blue"], "colours": ["Red"]}, {"colour": "red"}),
        ({"tags": ["red"], "colours": ["Red", "Midsummer"]}, {}),
    ],
)
def test_only_unambiguous_attribute_text_produces_constraints(product_fields, expected):
    assert format_constraints(parse_constraints(**product_fields)) == expected


def test_merge_keeps_only_attributes_that_all_products_constrain():
    merged = merge_constraints([parse_constraints(["red", "striped"]), parse_constraints(["pink"])])
    assert format_constraints(merged) == {"colour": "pink|red"}


def test_constraints_zero_excluded_values_and_preserve_other_attributes():
    rng = np.random.default_rng(0)
    for _ in range(50):
        zero_shot = np.zeros(VALUE_COUNT, np.float32)
        for attribute in ATTRIBUTES.values():
            if "lower" in attribute.regions:
                zero_shot[attribute.columns] = rng.dirichlet(np.full(len(attribute.values), 0.05))
        constraints = {
            name: frozenset(rng.choice(attribute.values, 2))
            for name, attribute in ATTRIBUTES.items()
            if rng.random() < 0.5
        }
        unknown_material = {"material": frozenset({"unknown value"})}
        constrained = apply_attribute_constraints("lower", zero_shot, constraints | unknown_material)
        for name, attribute in ATTRIBUTES.items():
            probabilities = constrained[attribute.columns]
            if name in constraints and name != "material" and "lower" in attribute.regions:
                possible_values = np.array(attribute.values)[probabilities.astype(np.float16) > 0]
                assert set(possible_values) == constraints[name]
                assert probabilities.sum() == pytest.approx(1)
            else:
                assert np.array_equal(probabilities, zero_shot[attribute.columns])

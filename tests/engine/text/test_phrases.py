import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies

from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.text import phrases
from s2s_engine.text.phrases import get_requested_values, parse_mentions
from s2s_engine.text.queries import infer_query_regions

PHRASES = tomllib.loads(Path(phrases.__file__).with_suffix(".toml").read_text("utf-8"))


def test_every_value_has_phrases_that_match_it():
    for name, attribute in ATTRIBUTES.items():
        assert set(attribute.values) - {"none"} <= PHRASES[name].keys() <= set(attribute.values)
        for value, phrase_list in PHRASES[name].items():
            assert all(
                (name, value) in parse_mentions(phrase.upper()).candidates
                for phrase in phrase_list.split(",")
            )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Black sleeveless cocktail dress",
            {"colour": "black", "sleeve_length": "sleeveless", "upper_kind": "dress"},
        ),
        ("T-shirt dress", {"upper_kind": "dress"}),
        ("dress shirts", {"upper_kind": "shirt"}),
        ("a jacket with jeans", {"upper_kind": "jacket"}),
        ("navy-blue and white stripes", {"colour": "navy", "pattern": "striped"}),
        ("short sleeves", {"sleeve_length": "short"}),
        ("denim shorts", {"material": "denim", "lower_kind": "shorts"}),
        ("no sleeves", {"sleeve_length": "sleeveless"}),
        ("green instead of black", {"colour": "green"}),
        ("colour: Grün", {"colour": "green"}),
        ("summer sale", {}),
    ],
)
def test_requested_values_are_parsed(text, expected):
    assert get_requested_values(text) == expected


def test_negation_applies_only_to_next_phrase():
    mentions = parse_mentions("not in black, floral")
    assert (mentions.requested, mentions.excluded) == ({"pattern": "floral"}, {("colour", "black")})
    assert not mentions.has_unmatched_words and parse_mentions("not black, for a wedding").has_unmatched_words


@pytest.mark.parametrize(
    ("text", "regions"),
    [("sleeveless", ["upper"]), ("lace top", ["upper"]), ("red", ["upper", "lower"]), ("leather bag", [])],
)
def test_query_regions_are_inferred(text, regions):
    assert infer_query_regions(text, {}) == regions


@settings(derandomize=True, max_examples=200)
@given(strategies.lists(strategies.sampled_from(["not", "red", "shirt", "mini", "of"]) | strategies.text()))
def test_arbitrary_text_gives_valid_values_regardless_of_separators(words):
    mentions = parse_mentions(" ".join(words))
    assert all(
        value in ATTRIBUTES[name].values for name, value in [*mentions.requested.items(), *mentions.excluded]
    )
    assert parse_mentions(" -, ".join(words)) == mentions

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from s2s_engine.attributes import name_attributes
from s2s_engine.ranking.query import InvalidPartError, QueryExample, build_query
from s2s_engine.ranking.scoring import is_weak_match, score_candidates
from tests.support.synthetic_features import make_features
from tests.support.synthetic_images import draw_garment

PRODUCT_KEYS = list(product(["t-shirt", "sweater", "shirt", "tank top"], ["red", "blue"]))


@pytest.fixture(scope="module")
def catalogue(extractor):
    return {key: extractor.extract_product_garment(draw_garment(*key)).features for key in PRODUCT_KEYS}


def rank_products(catalogue, *examples):
    scores = score_candidates(build_query("upper", examples, None), list(catalogue.values())).scores
    assert scores.min() >= 0 and scores.max() <= 1
    return [PRODUCT_KEYS[row] for row in np.argsort(-scores)]


@pytest.mark.parametrize("key", PRODUCT_KEYS)
def test_product_ranks_first_for_its_own_features(catalogue, key):
    query = build_query("upper", [QueryExample(catalogue[key])], None)

    assert max(catalogue, key=lambda other: catalogue[other].feature_vector @ query.shortlist_vector) == key
    assert rank_products(catalogue, QueryExample(catalogue[key]))[0] == key


def test_emphasised_collar_favours_the_garment_that_has_it(catalogue):
    def compute_score_advantage(*parts):
        query = build_query("upper", [QueryExample(catalogue["shirt", "red"], parts)], None)
        with_collar, with_colour = score_candidates(
            query, [catalogue["shirt", "blue"], catalogue["sweater", "red"]]
        ).scores
        return with_collar - with_colour

    assert compute_score_advantage("collar") > max(compute_score_advantage(), 0)


def test_second_example_replaces_sleeves_but_not_colour(catalogue):
    examples = [
        QueryExample(catalogue["t-shirt", "red"], ("collar",)),
        QueryExample(catalogue["shirt", "blue"], ("sleeves",)),
    ]
    attributes = name_attributes(build_query("upper", examples, None).target.attributes)

    assert rank_products(catalogue, *examples)[0] == ("sweater", "red")
    assert (attributes["colour"].value, attributes["sleeve_length"].value) == ("red", "long")


def test_build_query_rejects_unknown_or_occluded_part(catalogue):
    features = catalogue[PRODUCT_KEYS[0]]
    with pytest.raises(InvalidPartError, match=r"“knees” is not a part.*collar"):
        build_query("upper", [QueryExample(features, ("knees",))], None)
    with pytest.raises(InvalidPartError, match="does not show the hem"):
        build_query("upper", [QueryExample(replace(features, parts=0 * features.parts), ("hem",))], None)


def test_other_kind_is_weak_and_ranks_after_the_same_kind_whatever_its_colour():
    def make_garment(design, kind, colour):
        return make_features(design, upper_kind=kind, colour=colour, pattern="plain", sleeve_length="short")

    query = build_query("upper", [QueryExample(make_garment(0, "dress", "white"))], None)
    candidates = [
        make_garment(1, "dress", "white"),
        make_garment(2, "dress", "red"),
        make_garment(3, "t-shirt", "white"),
    ]
    scores = score_candidates(query, candidates).scores

    assert scores[0] > scores[1] > scores[2]
    assert [is_weak_match(query, *pair) for pair in zip(candidates, scores, strict=True)] == [
        False,
        False,
        True,
    ]

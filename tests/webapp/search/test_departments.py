"""A product's matches keep to its department, and children's and adults' products mix only on request."""

from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.search_helpers import (
    create_products,
    get_result_ids,
    make_search_client,
    search_by_features,
)
from tests.support.storefront_client import StorefrontClient
from tests.support.synthetic_features import make_features
from webapp.catalogue.filters import Filters
from webapp.search import queries, recommendations
from webapp.search.facets import get_facets
from webapp.search.services import get_match_page, search_by_product, search_by_text
from webapp.search.types import SearchOptions

DEPARTMENTS = WOMEN, MEN, UNISEX, KIDS, NONE = "women", "men", "unisex", "kids", ""
ADULTS = {WOMEN, MEN, UNISEX, NONE}


@pytest.fixture
def search_client(shop, monkeypatch):
    """Product n is in DEPARTMENTS[n % 5]."""
    create_products(shop, range(20))
    for index, department in enumerate(DEPARTMENTS):
        shop.products.filter(external_id__in=map(str, range(index, 20, 5))).update(department=department)
    text_encoder = SimpleNamespace(embed_text=lambda text: np.zeros(64, np.float32))
    monkeypatch.setattr(queries, "get_extractor", lambda version: text_encoder)
    get_facets.cache_clear()
    return make_search_client(shop)


def get_department(external_id):
    return DEPARTMENTS[int(external_id) % 5]


def get_departments(client, result):
    """Return the departments of all pages' matches."""
    return list(map(get_department, get_result_ids(get_match_page(client, result.search_id, 0, 0, 50))))


@pytest.mark.parametrize("limit", [2, 20])
@pytest.mark.parametrize(("external_id", "department"), [("0", WOMEN), ("1", MEN)])
def test_similar_products_are_of_the_same_department_and_then_of_none(
    search_client, external_id, department, limit
):
    result = search_by_product(search_client, external_id, SearchOptions(limit=limit))

    departments = get_departments(search_client, result)
    assert (set(departments[:7]), departments[7:]) == ({department, UNISEX}, [NONE] * 4)


@pytest.mark.parametrize(
    ("external_id", "filter_values", "expected"),
    [("2", (), ADULTS), ("3", (), {KIDS}), ("4", (), ADULTS), ("3", (MEN, KIDS), {MEN, UNISEX, KIDS})],
)
def test_similar_products_keep_to_the_age_group_unless_filtered(
    search_client, external_id, filter_values, expected
):
    options = SearchOptions(limit=2, filters=Filters(departments=filter_values))

    result = search_by_product(search_client, external_id, options)

    assert set(get_departments(search_client, result)) == expected


@pytest.mark.parametrize("limit", [1, 20])
@pytest.mark.parametrize(
    ("design", "text", "expected"),
    [(0, "", ADULTS), (3, "", {KIDS}), (0, "for kids", {KIDS}), (3, "women's", ADULTS)],
)
def test_text_or_best_match_decides_the_age_group(search_client, design, text, expected, limit):
    result = search_by_features(search_client, make_features(design), text=text, limit=limit)

    assert set(get_departments(search_client, result)) == expected


def test_text_that_names_an_unstocked_age_group_still_finds_products(shop, search_client):
    shop.products.filter(department=KIDS).update(hidden=True)

    result = search_by_text(search_client, SearchOptions(text="girl power tee"))

    assert set(get_departments(search_client, result)) == ADULTS


def test_recommendations_from_clicks_keep_to_the_department(shop, search_client, monkeypatch):
    affinities = dict.fromkeys(shop.products.exclude(external_id="0").values_list("pk", flat=True), 0.5)
    recommender = SimpleNamespace(get_related_products=lambda *_: affinities)
    monkeypatch.setattr(recommendations, "get_live_model", lambda *_: SimpleNamespace(model=recommender))

    recommendation = recommendations.recommend_products(search_client, "0", SearchOptions(limit=7))

    assert recommendation.click_based_count == 7
    assert set(map(get_department, get_result_ids(recommendation.result))) == {WOMEN, UNISEX}


def test_shopper_can_switch_the_age_group(search_client):
    browser = StorefrontClient()
    adult_page, child_page = browser.get_results(like="0"), browser.get_results(like="3")

    for page, label, expected in (adult_page, "children’s", {KIDS}), (child_page, "adults’", ADULTS):
        switched_page = browser.get(page.get_link_url(f"Show {label} clothes instead"))
        assert set(map(get_department, switched_page.product_ids)) == expected

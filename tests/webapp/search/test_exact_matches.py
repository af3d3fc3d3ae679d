"""A match is exact only if it is far more similar to the photo than every other product is."""

import pytest

from tests.support.search_helpers import (
    create_photos,
    create_products,
    make_search_client,
    search_by_features,
)
from tests.support.synthetic_features import make_features
from webapp.search.services import reload_search


@pytest.fixture
def search_client(shop):
    create_products(shop, range(30))
    return make_search_client(shop)


def get_exact_ids(result):
    return [match.offer.external_id for match in result.garments[0].matches if match.is_exact]


def test_item_in_the_photo_is_exact_also_after_a_reload(search_client):
    result = search_by_features(search_client, make_features(7))

    assert get_exact_ids(result) == get_exact_ids(reload_search(search_client, result.search_id, 20)) == ["7"]


def test_exact_match_comes_first_although_its_attributes_differ(shop, search_client):
    create_products(shop, [99], colour="red", upper_kind="dress")

    first, *_ = search_by_features(search_client, make_features(99, upper_kind="shirt")).garments[0].matches

    assert (first.offer.external_id, first.is_exact, first.is_weak) == ("99", True, False)


def test_no_match_is_exact_if_the_shop_lacks_the_item(search_client):
    assert get_exact_ids(search_by_features(search_client, make_features(99))) == []


def test_other_view_of_the_product_is_not_the_runner_up_but_another_product_is(shop, search_client):
    create_photos(shop, {7: make_features(7)})
    assert get_exact_ids(search_by_features(search_client, make_features(7))) == ["7"]

    create_photos(shop, {8: make_features(7)})
    assert get_exact_ids(search_by_features(search_client, make_features(7))) == []

"""Each image appears once in a result, and is the product's front view in the matched colour."""

import pytest

from tests.support.factories import SAMPLE_PHOTOS, import_and_index, make_product_record, replace_variants
from tests.support.search_helpers import (
    create_photos,
    create_products,
    get_result_ids,
    make_search_client,
    search_by_features,
)
from tests.support.synthetic_features import make_features
from webapp.search.services import decode_upload, get_match_page, reload_search, search_by_photos
from webapp.search.types import SearchOptions


@pytest.fixture
def search_client(shop):
    create_products(shop, range(6))
    return make_search_client(shop)


def add_photo(shop, external_id, design, **attributes):
    create_photos(shop, {external_id: make_features(design, **attributes)})
    return shop.photos.latest("pk")


def get_first_digest(client, features):
    result = reload_search(client, search_by_features(client, features).search_id)
    return result.garments[0].matches[0].offer.photo_digest


@pytest.mark.parametrize("limit", [1, 20])
def test_shared_image_appears_once_over_all_pages_with_a_product_in_stock(shop, search_client, limit):
    products = {product.external_id: product for product in shop.products.all()}
    products["1"].photos.set(products["0"].photos.all())
    replace_variants(products["0"], {"in_stock": False})
    products["2"].photos.add(*products["0"].photos.all())

    result = search_by_features(search_client, make_features(0), limit=limit)

    first_id, *other_ids = get_result_ids(get_match_page(search_client, result.search_id, 0, 0, 20))
    assert (first_id, sorted(other_ids)) == ("1", ["2", "3", "4", "5"])


def test_file_that_is_stored_under_two_declared_regions_appears_once(shop, extractor):
    records = [
        make_product_record("a", SAMPLE_PHOTOS["u1"], title="Top"),
        make_product_record("b", SAMPLE_PHOTOS["u1"], title="The Margot"),
        make_product_record("c", SAMPLE_PHOTOS["u2"]),
    ]
    import_and_index(shop, records)

    result = search_by_photos(make_search_client(shop), [decode_upload(SAMPLE_PHOTOS["u1"])], SearchOptions())

    assert get_result_ids(result) in (["a", "c"], ["b", "c"])


def test_match_shows_the_first_photo_in_the_matched_colour(shop, search_client):
    navy_front = shop.photos.get(products__external_id="0")
    add_photo(shop, "0", 50)
    red_front = add_photo(shop, "0", 51, colour="red")
    add_photo(shop, "0", 52, colour="red")

    assert get_first_digest(search_client, make_features(50)) == navy_front.digest
    assert get_first_digest(search_client, make_features(52, colour="red")) == red_front.digest


def test_match_shows_the_photo_of_its_colour_variant(shop, search_client):
    variant_photo = add_photo(shop, "0", 50)
    add_photo(shop, "0", 51)
    replace_variants(shop.products.get(external_id="0"), {"colour": "Midnight", "photo": variant_photo})

    assert get_first_digest(search_client, make_features(51)) == variant_photo.digest


def test_shared_front_view_is_not_repeated(shop, search_client):
    shared_front = shop.photos.get(products__external_id="0")
    shop.products.get(external_id="1").photos.set([shared_front])
    add_photo(shop, "1", 50)

    result = reload_search(search_client, search_by_features(search_client, make_features(50)).search_id)

    digests = [match.offer.photo_digest for match in result.garments[0].matches]
    assert len(set(digests)) == len(digests) == 6

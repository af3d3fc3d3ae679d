from contextlib import ExitStack
from decimal import Decimal

import numpy as np
import pytest
from django.test import Client
from skimage.data import astronaut

from s2s_engine.version import EXTRACTOR_VERSION
from tests.support.api_client import get_error, get_match_ids
from tests.support.factories import (
    LANDSCAPE_JPEG,
    SAMPLE_PHOTOS,
    SAMPLE_PRODUCTS,
    get_garment_jpeg,
    import_and_index,
    make_product_record,
)
from tests.support.synthetic_images import encode_image
from webapp.catalogue.models import Garment, Product, Role
from webapp.limits import concurrency
from webapp.search.models import Search

SEARCH_URL = "/api/v1/search"
RED_SHIRT_JPEG = SAMPLE_PHOTOS["u1"]


@pytest.mark.parametrize("product_id", SAMPLE_PHOTOS)
def test_product_photo_ranks_its_product_first_within_region(indexed_shop, api_client, product_id):
    match_ids = get_match_ids(api_client.search(SAMPLE_PHOTOS[product_id]))
    assert match_ids[0] == product_id
    assert sorted(match_ids) == [
        other_id for other_id in sorted(SAMPLE_PHOTOS) if other_id[0] == product_id[0]
    ]


def test_response_has_documented_structure(shop, api_client):
    fields = {"title": "Tee", "price": Decimal("19.9"), "currency": "EUR", "url": "https://shop.example/1"}
    import_and_index(
        shop,
        [
            make_product_record("red", RED_SHIRT_JPEG, **fields),
            make_product_record("green", SAMPLE_PHOTOS["u6"]),
        ],
    )
    (garment,) = api_client.search(get_garment_jpeg("t-shirt", "red", seed=1)).json()["garments"]
    left, top, right, bottom = garment["box"]
    assert garment["region"] == "upper"
    assert 0 <= left < 0.5 < right <= 1
    assert 0 <= top < 0.5 < bottom <= 1
    assert garment["attributes"]["colour"]["value"] == "red"
    assert 0.5 <= garment["attributes"]["colour"]["confidence"] <= 1

    red, green = garment["matches"]
    thumbnail = Client().get(red["product"].pop("image_url"))
    assert (thumbnail.status_code, thumbnail["Content-Type"]) == (200, "image/jpeg")
    defaults = {"brand": "", "regular_price": None, "in_stock": True, "colour": "", "sizes": []}
    assert red["product"] == defaults | fields | {"id": "red", "price": "19.90"}
    assert green["product"]["price"] is None
    assert 1 >= red["score"] > green["score"] >= 0
    assert red["attributes"]["colour"] == {"value": "red", "matches": True}
    assert green["attributes"]["colour"] == {"value": "green", "matches": False}


def test_thumbnail_urls_follow_shop_and_scheme_of_each_request(
    indexed_shop, other_shop, api_client, other_shop_api_client
):
    import_and_index(other_shop, SAMPLE_PRODUCTS[:1])
    for client, is_secure, expected_prefix in [
        (api_client, False, f"http://testserver/photos/{indexed_shop.pk}/"),
        (api_client, True, f"https://testserver/photos/{indexed_shop.pk}/"),
        (other_shop_api_client, False, f"http://testserver/photos/{other_shop.pk}/"),
    ]:
        result = client.client.post(SEARCH_URL, {"words": "red t-shirt"}, secure=is_secure).json()
        assert result["garments"][0]["matches"][0]["product"]["image_url"].startswith(expected_prefix)


def test_requested_region_comes_first(indexed_shop, api_client):
    response = api_client.search(encode_image(astronaut()), region="upper", limit=2)
    assert response.json()["garments"][0]["region"] == "upper"
    assert [product_id[0] for product_id in get_match_ids(response)] == ["u", "u"]


def test_photo_without_clothing_returns_no_garments(indexed_shop, api_client):
    response = api_client.search(LANDSCAPE_JPEG)
    assert (response.status_code, response.json()["garments"]) == (200, [])


def test_product_appears_once_with_best_photo_and_page_stays_full(shop, api_client, monkeypatch):
    photos = [SAMPLE_PHOTOS["u4"], *(RED_SHIRT_JPEG + bytes(padding) for padding in range(6))]
    import_and_index(shop, [make_product_record("many", *photos), *SAMPLE_PRODUCTS[1:3]])
    monkeypatch.setattr("s2s_engine.ranking.query.SHORTLIST_SIZE", 3)
    response = api_client.search(RED_SHIRT_JPEG, limit=3)
    assert sorted(get_match_ids(response)) == ["many", "u2", "u3"]
    assert response.json()["garments"][0]["matches"][0]["attributes"]["colour"]["value"] == "red"


def test_matches_exclude_other_shops_and_auxiliary_photos(indexed_shop, other_shop, other_shop_api_client):
    import_and_index(other_shop, [make_product_record("street", RED_SHIRT_JPEG)], Role.AUXILIARY)
    assert get_match_ids(other_shop_api_client.search(RED_SHIRT_JPEG)) == []
    import_and_index(other_shop, [make_product_record("sweater", SAMPLE_PHOTOS["u4"])])
    assert get_match_ids(other_shop_api_client.search(RED_SHIRT_JPEG)) == ["sweater"]


def test_product_change_affects_next_search(indexed_shop, api_client):
    assert get_match_ids(api_client.search(RED_SHIRT_JPEG))[0] == "u1"
    import_and_index(indexed_shop, [make_product_record("u1", SAMPLE_PHOTOS["l1"])])
    assert "u1" not in get_match_ids(api_client.search(RED_SHIRT_JPEG))


def test_search_is_logged_with_features_and_positions_but_no_photo(indexed_shop, api_client, tmp_path):
    files_before = sorted(tmp_path.rglob("*"))
    response = api_client.search(SAMPLE_PHOTOS["u3"], visitor="v-17", limit=4)
    search = Search.objects.get(pk=response.json()["search_id"])
    assert (search.shop, search.visitor) == (indexed_shop, "v-17")
    assert (search.extractor_version, search.model_versions) == (EXTRACTOR_VERSION, {})
    logged_garment = search.garments.get()
    logged_ids = [Product.objects.get(pk=pk).external_id for pk in logged_garment.shown_product_ids]
    assert logged_ids == get_match_ids(response)
    assert logged_garment.scores == sorted(logged_garment.scores, reverse=True)
    nearest_garment = min(
        Garment.objects.all(),
        key=lambda garment: np.linalg.norm(garment.feature_vector - logged_garment.feature_vector),
    )
    assert nearest_garment.photo.products.get().external_id == "u3"
    assert sorted(tmp_path.rglob("*")) == files_before


@pytest.mark.parametrize(
    ("photo", "fields", "error_code"),
    [
        (b"", {}, "empty"),
        (b"<html>", {}, "not_an_image"),
        (RED_SHIRT_JPEG[:3000], {}, "truncated"),
        (RED_SHIRT_JPEG, {"region": "hat"}, "invalid"),
        (RED_SHIRT_JPEG, {"max_prize": 5}, "invalid"),
        (RED_SHIRT_JPEG, {"min_price": 9, "max_price": 5}, "invalid"),
        (RED_SHIRT_JPEG, {"attributes": "colour:grean"}, "invalid"),
        (RED_SHIRT_JPEG, {"attributes": "colour:green,colour:red"}, "invalid"),
        (RED_SHIRT_JPEG, {"box": "0.5,0,0.5,1"}, "invalid"),
        (RED_SHIRT_JPEG, {"box": "0,0,nan,1"}, "invalid"),
        (RED_SHIRT_JPEG, {"box": "0,0,1"}, "invalid"),
        (RED_SHIRT_JPEG, {"limit": 0}, "invalid"),
        (RED_SHIRT_JPEG, {"limit": 101}, "invalid"),
        (RED_SHIRT_JPEG, {"limit": "many"}, "invalid"),
        (RED_SHIRT_JPEG, {"visitor": "v" * 201}, "invalid"),
        (RED_SHIRT_JPEG, {"visitor": "a\0b"}, "invalid"),
    ],
    ids=lambda value: "photo" if isinstance(value, bytes) else str(value)[:20],
)
def test_invalid_input_is_rejected_and_not_logged(api_client, photo, fields, error_code):
    response = api_client.search(photo, **fields)
    assert get_error(response) == (400, error_code)
    assert all(name in response.json()["error"]["message"] for name in fields)
    assert not Search.objects.exists()


def test_empty_optional_form_fields_are_ignored(indexed_shop, api_client):
    names = "region", "limit", "visitor", "parts", "box", "brands", "image_url", "min_price"
    assert get_match_ids(api_client.search(RED_SHIRT_JPEG, **dict.fromkeys(names, "")))[0] == "u1"


def test_protocol_errors_use_same_error_format(api_client, settings):
    client = api_client.client
    assert get_error(client.post(SEARCH_URL, {"limit": 5})) == (400, "invalid")
    assert get_error(client.post(SEARCH_URL, "x", "text/plain")) == (415, "unsupported_media_type")
    assert get_error(client.get(SEARCH_URL)) == (405, "method_not_allowed")
    assert get_error(client.post("/api/v1/nothing")) == (404, "not_found")
    assert get_error(api_client.get("filters", unknown=1)) == (400, "invalid")
    assert get_error(api_client.search(b"", visitor="v" * 200_000)) == (413, "too_large")
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 1000
    assert get_error(api_client.search(RED_SHIRT_JPEG)) == (413, "too_large")


def test_response_is_json_for_any_accept_header(api_client):
    response = api_client.client.get("/api/v1/filters", headers={"Accept": "text/html"})
    assert (response.status_code, response["Content-Type"]) == (200, "application/json")


def test_overloaded_server_rejects_photos_but_serves_text_queries(indexed_shop, api_client, monkeypatch):
    monkeypatch.setattr(concurrency, "PHOTO_LIMITER", concurrency.ConcurrencyLimiter(mean_duration=60))
    with ExitStack() as slots:
        for _ in range(concurrency.MAX_CONCURRENCY):
            slots.enter_context(concurrency.PHOTO_LIMITER.acquire_slot())
        response = api_client.search(RED_SHIRT_JPEG)
        assert (get_error(response), response["Retry-After"]) == ((503, "overloaded"), "15")
        assert get_error(api_client.search(b"small")) == (503, "overloaded")
        assert get_match_ids(api_client.post("search", words="red t-shirt"))[0] == "u1"
    assert get_match_ids(api_client.search(RED_SHIRT_JPEG))[0] == "u1"

"""Filters, text queries, pagination, boxes, similar products and detection."""

from decimal import Decimal

import numpy as np
import pytest

from tests.support.api_client import get_error, get_match_ids
from tests.support.factories import (
    LANDSCAPE_JPEG,
    SAMPLE_PHOTOS,
    get_garment_jpeg,
    import_and_index,
    make_product_record,
    make_upload,
)
from tests.support.synthetic_images import draw_garment, encode_image
from webapp.imports.types import ProductRecord, VariantRecord
from webapp.search.models import Click, QueryPhoto, Search

pytestmark = pytest.mark.usefixtures("indexed_shop")

TWO_TOPS_JPEG = encode_image(np.hstack([draw_garment("t-shirt", "red"), draw_garment("sweater", "green")]))


def get_product_ids(matches):
    return [match["product"]["id"] for match in matches]


def test_filters_apply_to_form_and_json_requests(shop, api_client):
    record = make_product_record("u3", brand="Acme, Inc", department="men", price=Decimal(30), in_stock=False)
    import_and_index(shop, [record])
    fields = {"brand": "ΗΛΙΟΣ", "department": "women"}
    import_and_index(
        shop, [ProductRecord("u4", (), fields, (VariantRecord({"size": "M", "price": Decimal(60)}),))]
    )
    for filters, expected_ids in [
        ({"brands": ["acme, inc", "ΗΛΙΟΣ"]}, {"u3", "u4"}),
        ({"brands": ["Acme, Inc", "ΗΛΙΟΣ"], "in_stock": True}, {"u4"}),
        ({"departments": ["men"]}, {"u3"}),
        ({"sizes": ["m"]}, {"u4"}),
        ({"min_price": "30.01"}, {"u4"}),
        ({"max_price": 30}, {"u3"}),
        ({"attributes": ["colour:green"]}, {"u4", "u6"}),
    ]:
        form_response = api_client.search(SAMPLE_PHOTOS["u1"], **filters)
        assert set(get_match_ids(form_response)) == expected_ids, filters
        json_response = api_client.refine({"search_id": form_response.json()["search_id"]}, **filters)
        assert set(get_match_ids(json_response)) == expected_ids, filters
    assert "green" in api_client.get("filters").json()["attributes"]["colour"]


def test_text_searches_alone_or_modifies_photo_query(api_client):
    assert get_match_ids(api_client.post("search", words="yellow dress"))[0] == "u5"
    assert get_match_ids(api_client.client.post("/api/v1/search", {"words": "purple skirt"}))[0] == "l2"
    assert get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"], words="in green"))[0] == "u6"
    assert get_error(api_client.post("search", words=" ")) == (400, "invalid")
    assert get_error(api_client.post("search", words="dress", parts=["collar"])) == (400, "invalid")


def test_multiple_photos_form_one_query(api_client):
    def search_photos(*photos):
        return api_client.client.post("/api/v1/search", {"image": [make_upload(photo) for photo in photos]})

    def get_scores(response):
        (garment,) = response.json()["garments"]
        return {match["product"]["id"]: match["score"] for match in garment["matches"]}

    single_scores = get_scores(search_photos(SAMPLE_PHOTOS["u1"]))
    merged_scores = get_scores(search_photos(SAMPLE_PHOTOS["u1"], SAMPLE_PHOTOS["u6"]))
    assert merged_scores["u6"] > single_scores["u6"] and merged_scores["u1"] < single_scores["u1"]
    assert get_error(search_photos(*[b""] * 5)) == (400, "invalid")


def test_cursors_return_each_match_once_and_later_pages_accept_clicks(api_client, other_shop_api_client):
    result = api_client.search(SAMPLE_PHOTOS["u1"], limit=2).json()
    (garment,) = result["garments"]
    cursor, first_page_ids = garment["next_cursor"], get_product_ids(garment["matches"])
    later_matches = api_client.get_all_pages("matches", "matches", cursor=cursor, limit=3)
    all_ids = get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"]))
    assert first_page_ids + get_product_ids(later_matches) == all_ids
    second_page = api_client.get("matches", cursor=cursor, limit=3).json()
    assert get_product_ids(second_page["matches"]) == all_ids[2:5]
    assert api_client.click(result["search_id"], all_ids[5]).status_code == 201
    assert Click.objects.get().position == 6
    reloaded = api_client.get(f"searches/{result['search_id']}").json()["garments"][0]
    assert (get_product_ids(reloaded["matches"]), reloaded["next_cursor"]) == (first_page_ids, cursor)

    assert get_error(other_shop_api_client.get("matches", cursor=cursor)) == (404, "unknown_search")
    assert get_error(api_client.get("matches", cursor=cursor[1:])) == (400, "invalid")


def test_box_selects_garment_and_stored_photo_is_reusable_until_deleted(api_client, other_shop_api_client):
    response = api_client.search(TWO_TOPS_JPEG, box="0, 0, 0.5, 1", keep_photo=True)
    path, right_box = f"searches/{response.json()['search_id']}", [0.5, 0, 1, 1]
    assert (get_match_ids(response)[0], response.json()["garments"][0]["box"]) == ("u1", [0, 0, 0.5, 1])
    assert get_error(other_shop_api_client.post(f"{path}/box", box=right_box)) == (404, "unknown_search")
    assert get_match_ids(api_client.post(f"{path}/box", box=right_box))[0] == "u4"
    assert [api_client.client.delete(f"/api/v1/{path}/photo").status_code for _ in range(2)] == [204, 204]
    assert get_error(api_client.post(f"{path}/box", box=right_box)) == (410, "photo_gone")


def test_photo_is_not_stored_by_default(api_client):
    api_client.search(SAMPLE_PHOTOS["u1"])
    assert not QueryPhoto.objects.exists()


def test_similar_products_exclude_query_product(shop, api_client, other_shop_api_client):
    import_and_index(shop, [make_product_record("tees/red 2", get_garment_jpeg("t-shirt", "red", seed=1))])
    similar_ids = get_match_ids(api_client.post("similar", product_id="tees/red 2"))
    assert similar_ids[0] == "u1" and "tees/red 2" not in similar_ids
    recommendation = api_client.post("also-liked", product_id="tees/red 2")
    assert (get_match_ids(recommendation), recommendation.json()["from_clicks"]) == (similar_ids, 0)
    assert api_client.click(recommendation.json()["search_id"], "u1").status_code == 201
    assert get_error(other_shop_api_client.post("similar", product_id="u1")) == (404, "unknown_product")


def test_detect_returns_same_garments_as_search_without_logging(api_client):
    def detect_garments(photo):
        return api_client.client.post("/api/v1/detect", {"image": make_upload(photo)}).json()

    (garment,) = detect_garments(SAMPLE_PHOTOS["u5"])["garments"]
    assert detect_garments(LANDSCAPE_JPEG) == {"garments": []}
    assert not Search.objects.exists()
    assert garment["attributes"]["upper_kind"]["value"] == "dress"
    assert "matches" not in garment
    assert api_client.search(SAMPLE_PHOTOS["u5"]).json()["garments"][0].items() >= garment.items()
    assert get_error(api_client.post("detect")) == (400, "invalid")

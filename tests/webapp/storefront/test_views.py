"""The storefront as used without JavaScript, through its links and forms."""

from dataclasses import replace
from decimal import Decimal
from types import SimpleNamespace

import pytest
from django.http import QueryDict
from django.test import Client

from tests.support.api_client import get_error
from tests.support.factories import (
    LANDSCAPE_JPEG,
    SAMPLE_PHOTOS,
    import_and_index,
    make_product_record,
    make_upload,
)
from tests.support.storefront_client import FETCH_HEADERS, StorefrontClient
from webapp.catalogue.models import Product, Variant
from webapp.imports.types import VariantRecord
from webapp.limits import concurrency, rate_limits
from webapp.search import recommendations
from webapp.search.models import Click, Search
from webapp.search.offers import MAX_PRODUCTS_PER_PHOTO
from webapp.storefront import query_string, services
from webapp.storefront.query_string import parse_page_query

pytestmark = pytest.mark.usefixtures("shop", "extractor")


def test_empty_shop_and_empty_region_show_guidance(shop):
    assert "log in and add photos" in StorefrontClient().landing_page.text
    import_and_index(shop, [make_product_record("a", SAMPLE_PHOTOS["l1"])])
    assert "log in and add photos" not in StorefrontClient().landing_page.text
    assert "nothing of this kind yet" in StorefrontClient().search(SAMPLE_PHOTOS["u1"]).text


def test_card_shows_matching_and_differing_attributes_and_weak_badge(indexed_shop):
    page = StorefrontClient().search(SAMPLE_PHOTOS["u1"])
    cards = dict(zip(page.product_ids, page.text.split("data-product=")[1:], strict=True))
    assert page.product_ids[0] == "u1"
    assert "The same: </span>red" in cards["u1"]
    assert "Different: </span>green" in cards["u6"]
    assert "Weak match" not in cards["u1"]
    assert "Weak match" in cards["u5"]
    assert "really close" not in page.text


def test_verified_match_is_marked_and_other_photo_results_are_called_similar(indexed_shop):
    storefront = StorefrontClient()
    page = storefront.search(SAMPLE_PHOTOS["u5"])
    for exact_page in page, storefront.get(page.url), storefront.get(f"{page.url}&pages=2"):
        assert exact_page.text.count("Exact match") == 1
        assert "Exact match" in exact_page.text.split("data-product=")[1]
        assert "similar items" not in exact_page.text
    for other_page in storefront.get_results(words="yellow dress"), storefront.get_results(like="u1"):
        assert "exact match" not in other_page.text.lower()

    Product.objects.filter(external_id="u5").update(hidden=True)
    for similar_page in storefront.get(page.url), storefront.search(SAMPLE_PHOTOS["u5"]):
        assert "Exact match" not in similar_page.text
        assert "similar items" in similar_page.text


def test_shopper_can_switch_the_region_under_a_box(indexed_shop):
    storefront = StorefrontClient()
    page = storefront.search(SAMPLE_PHOTOS["u1"])
    box_page = storefront.post(page.get_attribute("data-search-url"), box="0,0,1,1")
    assert box_page.product_ids[0] == "u1"
    assert '<input type="hidden" name="region" value="lower">' in box_page.text

    lower_page = storefront.post(box_page.get_form_action("box"), box="0,0,1,1", region="lower")
    assert sorted(lower_page.product_ids) == ["l1", "l2", "l3"]


def test_product_fields_and_text_query_are_html_escaped(shop):
    markup = '"><b>'
    record = make_product_record(markup, SAMPLE_PHOTOS["u1"], title="<script>alert(1)</script>", brand=markup)
    import_and_index(shop, [record])
    storefront = StorefrontClient()
    text_page = storefront.get_results(words=f"red shirt {markup}", brand=markup)
    assert text_page.product_ids == [markup]
    for page in storefront.landing_page, text_page, storefront.get_results(like=markup):
        assert "&lt;script&gt;alert(1)" in page.response.text
        assert markup not in page.response.text
        assert "<script>alert" not in page.response.text


def test_reload_returns_same_results_without_a_new_search(indexed_shop, extractor):
    storefront = StorefrontClient()
    photo_page = storefront.search(SAMPLE_PHOTOS["u1"])
    extractor.call_count = 0
    refined_page = storefront.refine(photo_page, colour="green", part="0.collar")
    assert sorted(refined_page.product_ids) == ["u4", "u6"]
    for page in photo_page, refined_page:
        assert storefront.get(page.url).product_ids == page.product_ids
    assert (Search.objects.count(), extractor.call_count) == (2, 0)


def test_pagination_continues_after_reload(indexed_shop, monkeypatch):
    for module in query_string, services:
        monkeypatch.setattr(module, "PAGE_SIZE", 2)
    storefront = StorefrontClient()
    first_page = storefront.search(SAMPLE_PHOTOS["u1"])
    second_page = storefront.get(first_page.get_link_url("Show more"))
    reloaded_ids = storefront.get(second_page.url).product_ids
    assert reloaded_ids == first_page.product_ids + second_page.product_ids
    Product.objects.filter(external_id=first_page.product_ids[0]).update(hidden=True)
    last_page = storefront.get(storefront.get(second_page.url).get_link_url("Show more"))
    upper_ids = sorted(name for name in SAMPLE_PHOTOS if name.startswith("u"))
    assert sorted(reloaded_ids + last_page.product_ids) == upper_ids
    assert "That is all" in last_page.text


def test_empty_filtered_results_link_to_unfiltered_results(indexed_shop):
    storefront = StorefrontClient()
    empty_page = storefront.refine(storefront.search(SAMPLE_PHOTOS["u1"]), brand="Unknown")
    assert empty_page.product_ids == []
    assert storefront.get(empty_page.get_link_url("Clear filters")).product_ids[0] == "u1"


def test_ambiguous_text_query_has_a_tab_per_region(indexed_shop):
    storefront = StorefrontClient()
    upper_page = storefront.get_results(words="blue")
    lower_page = storefront.get(upper_page.get_link_url("Bottom"))
    assert upper_page.product_ids[0].startswith("u")
    assert lower_page.product_ids[0] == "l1"
    assert storefront.refine(lower_page, colour="purple").product_ids == ["l2"]
    assert "No clothing found" in storefront.get_results(words="leather handbag").text


def test_text_and_product_search_urls_work_in_another_browser(indexed_shop):
    for parameters in {"words": "green sweater"}, {"like": "u1"}:
        page = StorefrontClient().get_results(**parameters)
        assert StorefrontClient().get(page.url).product_ids == page.product_ids != []


def test_product_search_shows_price_and_url_of_selected_colour_variant(shop):
    variants = tuple(
        VariantRecord(
            {"colour": colour, "price": price, "url": f"https://shop.example/{colour}"}, f"tee-{index}.jpg"
        )
        for index, (colour, price) in enumerate([("red", Decimal(20)), ("green", Decimal(35))])
    )
    record = make_product_record("tee", SAMPLE_PHOTOS["u1"], SAMPLE_PHOTOS["u6"], currency="EUR")
    records_with_same_photo = [
        make_product_record(f"duplicate {index}", SAMPLE_PHOTOS["u6"])
        for index in range(MAX_PRODUCTS_PER_PHOTO)
    ]
    import_and_index(shop, [*records_with_same_photo, replace(record, variants=variants)])
    for variant in Variant.objects.get(colour="red"), Variant.objects.get(colour="green"):
        page = StorefrontClient().get_results(like="tee", like_photo=variant.photo.digest)
        example_html = page.text[: page.text.index('id="results-panel"')]
        assert f"€{variant.price:.2f}" in example_html
        assert variant.url in example_html


def test_multiple_photos_form_one_search_and_added_photo_can_be_removed(indexed_shop):
    storefront = StorefrontClient()
    merged_page = storefront.search(SAMPLE_PHOTOS["u1"], SAMPLE_PHOTOS["u6"])
    assert set(merged_page.product_ids[:2]) == {"u1", "u6"}
    assert "From 2 photos" in merged_page.text

    page = storefront.search(SAMPLE_PHOTOS["u3"])
    for name in "u1", "u4":
        page = storefront.post(page.get_form_action("add-photo"), image=make_upload(SAMPLE_PHOTOS[name]))
    page = storefront.refine(page, part=["0.collar", "1.chest", "2.sleeves"])
    query = parse_page_query(QueryDict(page.url.partition("?")[2])).without_photo(1)
    assert list(map(str, query.extra_search_ids)) == page.query["other"][1:]
    assert query.parts == ("0.collar", "1.sleeves")
    assert Search.objects.get(pk=query.extra_search_ids[0]).garments.get().shown_product_ids == []
    error_page = storefront.post(page.get_form_action("add-photo"), image=make_upload(LANDSCAPE_JPEG))
    assert "no garment of this kind" in error_page.text


def test_product_search_shows_recommendations_once_a_model_is_live(indexed_shop, monkeypatch):
    storefront = StorefrontClient()
    assert "also liked" not in storefront.get_results(like="u1").text
    dress_id = Product.objects.get(external_id="u5").pk
    recommender = SimpleNamespace(get_related_products=lambda *_: {dress_id: 0.9})
    monkeypatch.setattr(recommendations, "get_live_model", lambda *_: SimpleNamespace(model=recommender))
    first_page = storefront.get_results(like="u1")
    for page in first_page, storefront.get(first_page.url):
        recommended_html, similar_html = page.text.partition("Shoppers also liked")[2].split("Looks alike")
        assert (recommended_html.count("data-product"), similar_html.count("data-product")) == (1, 4)
        assert page.product_ids[0] == "u5"
    assert storefront.post(first_page.get_attribute("data-click-url"), product="u5").status_code == 204


def test_only_the_searching_browser_can_refine_or_click(indexed_shop, api_client):
    storefront, other_browser = StorefrontClient(), StorefrontClient(**FETCH_HEADERS)
    page = storefront.search(SAMPLE_PHOTOS["u1"])
    click_url = page.get_attribute("data-click-url")
    for error_page in other_browser.get(page.url), other_browser.post(click_url, product="u1"):
        assert get_error(error_page.response) == (404, "unknown_search")
    assert get_error(api_client.click(page.query["shown"][0], "u1")) == (404, "unknown_search")
    assert storefront.post(click_url, product="u1").status_code == 204
    assert Click.objects.get().position == 1


@pytest.mark.parametrize("headers", [{}, {"X-Shopper": "bad:token"}, {"Cookie": "shopper=bad:token"}])
def test_post_without_valid_token_is_rejected(headers):
    data = {"image": make_upload(SAMPLE_PHOTOS["u1"])}
    response = Client().post("/shops/main/search", data, headers=headers)
    assert (response.status_code, Search.objects.count()) == (403, 0)
    assert "needs a cookie" in response.text


@pytest.mark.parametrize("path", ["", "embed", "embed.js"])
def test_unknown_shop_returns_404(path):
    assert Client().get(f"/shops/unknown/{path}").status_code == 404


def test_invalid_input_returns_400_with_the_search_form(indexed_shop):
    storefront = StorefrontClient()
    page = storefront.search(SAMPLE_PHOTOS["u1"])
    invalid_parameters = {
        "garment": 7,
        "part": "0.hat",
        "colour": "mauve",
        "min_price": "NaN",
        "words": "a\0",
        "pages": -1,
    }
    box_search_url = page.get_attribute("data-search-url")
    error_pages = [
        *(storefront.refine(page, **{name: value}) for name, value in invalid_parameters.items()),
        *(storefront.post(box_search_url, box=box) for box in ("", "0,0,1,nan", "1,1,0,0")),
        storefront.search(),
        storefront.search(*[b"x"] * 5),
        storefront.post(f"{storefront.base_path}add-photo"),
    ]
    assert [error_page.status_code for error_page in error_pages] == [400] * len(error_pages)
    assert all("Choose a photo" in error_page.text for error_page in error_pages)


def test_new_cookie_and_forwarded_header_do_not_reset_rate_limit(monkeypatch):
    monkeypatch.setitem(rate_limits.SHOPPER_RATE_LIMITS, "photo", 1)
    StorefrontClient().search(LANDSCAPE_JPEG)
    page = StorefrontClient(**{"X-Forwarded-For": "192.0.2.1"}).search(LANDSCAPE_JPEG)
    assert page.status_code == 429
    assert f"Try again in {page.response['Retry-After']} seconds" in page.text


def test_overloaded_server_returns_503_with_retry_after(monkeypatch):
    monkeypatch.setattr(concurrency, "MAX_CONCURRENCY", 1)
    monkeypatch.setattr(concurrency, "MAX_WAIT_SECONDS", 0)
    with concurrency.PHOTO_LIMITER.acquire_slot():
        response = StorefrontClient(**FETCH_HEADERS).search(LANDSCAPE_JPEG).response
    assert get_error(response) == (503, "overloaded")
    assert int(response["Retry-After"]) > 0


def test_zero_price_with_huge_exponent_is_accepted(indexed_shop):
    indexed_shop.products.get(external_id="u1").variants.update(price=5)
    assert StorefrontClient().get_results(words="shirt", min_price="0e9999999999").product_ids == ["u1"]


def test_embedded_page_searches_only_its_own_shop(indexed_shop, other_shop):
    import_and_index(other_shop, [make_product_record("other-1", SAMPLE_PHOTOS["u4"])])
    storefront = StorefrontClient("other", is_embedded=True)
    assert storefront.search(SAMPLE_PHOTOS["u1"]).product_ids == ["other-1"]
    assert storefront.get_results(like="u1").status_code == 404
    assert "Manage" not in storefront.landing_page.text

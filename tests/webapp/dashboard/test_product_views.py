from decimal import Decimal

import pytest
from django.core.files.storage import default_storage
from django.urls import reverse

from tests.support.api_client import get_match_ids
from tests.support.factories import (
    LANDSCAPE_JPEG,
    SAMPLE_PHOTOS,
    bulk_create_products,
    create_product,
    import_and_index,
    make_product_record,
)
from webapp.catalogue.models import Product
from webapp.dashboard.views import products as product_views

pytestmark = pytest.mark.usefixtures("extractor")


def get_listed_ids(shop_admin_client, **query):
    return [
        product.external_id
        for product, _ in shop_admin_client.get("/manage/main/products/", query).context["tiles"]
    ]


def post_bulk_action(shop_admin_client, shop, action, *external_ids, query="", **fields):
    product_ids = list(shop.products.filter(external_id__in=external_ids).values_list("pk", flat=True))
    url = f"/manage/main/products/change?{query}"
    return shop_admin_client.post(url, {"action": action, "selected_ids": product_ids, **fields}, follow=True)


def create_products_without_photos(shop, *titles):
    bulk_create_products(Product(shop=shop, external_id=title, title=title) for title in titles)


def test_search_matches_substrings_case_insensitively(shop_admin_client, shop, other_shop):
    create_product(shop, "A-17", title="Red tee", brand="Émile", category="Tops")
    create_products_without_photos(shop, "Green knit", "100% wool")
    create_products_without_photos(other_shop, "Red tee")
    for text in "TEE red", "a-1", "émile", "ÉMI top", "red\0":
        assert get_listed_ids(shop_admin_client, q=text, page="99") == ["A-17"], text
    assert get_listed_ids(shop_admin_client, q="%") == ["100% wool"]
    assert get_listed_ids(shop_admin_client, q="_") == get_listed_ids(shop_admin_client, q="red knit") == []


def test_filters_match_overview_totals(shop_admin_client, shop):
    import_and_index(
        shop,
        [
            make_product_record("valid", SAMPLE_PHOTOS["u1"], LANDSCAPE_JPEG),
            make_product_record("landscape", LANDSCAPE_JPEG),
            make_product_record("invalid", b"x"),
        ],
    )
    create_product(shop, "hidden", hidden=True)
    create_product(shop, "sold_out", in_stock=False)
    create_product(shop, "withdrawn", withdrawn=True)
    totals = shop_admin_client.get("/manage/main/").context["product_totals"]
    for name in "hidden", "sold_out", "withdrawn":
        assert get_listed_ids(shop_admin_client, show=name) == [name]
        assert totals[f"{name}_count"] == 1
    assert get_listed_ids(shop_admin_client, show="not_clothing") == ["landscape"]
    assert get_listed_ids(shop_admin_client, show="failed") == ["invalid"]
    assert len(get_listed_ids(shop_admin_client, show="nonsense")) == totals["all_count"] == 6


def test_tile_prefers_photo_that_has_not_failed(shop_admin_client, shop):
    import_and_index(shop, [make_product_record("tee", b"x", SAMPLE_PHOTOS["u1"])])
    assert [photo.name for _, photo in shop_admin_client.get("/manage/main/products/").context["tiles"]] == [
        "tee-1.jpg"
    ]


def test_pagination_lists_every_product_once_with_bounded_queries(
    shop_admin_client, shop, django_assert_max_num_queries
):
    create_products_without_photos(shop, *map(str, range(130)))
    with django_assert_max_num_queries(3 * 8):
        pages = [get_listed_ids(shop_admin_client, page=number) for number in (1, 2, 3)]
    assert [external_id for page in pages for external_id in page] == [
        str(number) for number in reversed(range(130))
    ]


def test_edit_appears_in_search_and_survives_unchanged_import(shop_admin_client, shop, api_client):
    records = [make_product_record("a", SAMPLE_PHOTOS["u1"], title="Tee", price=Decimal(10), currency="EUR")]
    import_and_index(shop, records)
    fields = {"title": "<b>Best tee", "price": "19,90", "currency": "eur", "in_stock": "on"}
    response = shop_admin_client.post(
        reverse("product", args=["main", shop.products.get().pk]), fields, follow=True
    )
    assert "&lt;b&gt;Best tee</h1>" in response.text
    import_and_index(shop, records)
    result_product = api_client.search(SAMPLE_PHOTOS["u1"]).json()["garments"][0]["matches"][0]["product"]
    assert (result_product["title"], result_product["price"], result_product["currency"]) == (
        "<b>Best tee",
        "19.90",
        "EUR",
    )


def test_hidden_product_stays_excluded_after_import(shop_admin_client, shop, api_client):
    records = [make_product_record("a", SAMPLE_PHOTOS["u1"]), make_product_record("b", SAMPLE_PHOTOS["u4"])]
    import_and_index(shop, records)
    assert "1 product is hidden" in post_bulk_action(shop_admin_client, shop, "hide", "a").text
    import_and_index(shop, records)
    assert get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"])) == ["b"]
    post_bulk_action(shop_admin_client, shop, "show", "a")
    assert get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"])) == ["a", "b"]


def test_delete_removes_only_unshared_photos_and_files(
    shop_admin_client, shop, api_client, django_capture_on_commit_callbacks
):
    import_and_index(
        shop,
        [
            make_product_record("a", SAMPLE_PHOTOS["u1"], SAMPLE_PHOTOS["u4"]),
            make_product_record("b", SAMPLE_PHOTOS["u4"]),
        ],
    )
    exclusive_photo, shared_photo = shop.photos.order_by("pk")
    api_client.click(api_client.search(SAMPLE_PHOTOS["u1"]).json()["search_id"], "a")
    with django_capture_on_commit_callbacks(execute=True):
        post_bulk_action(shop_admin_client, shop, "delete", "a")
    assert get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"])) == ["b"]
    assert shop.garments.get().photo == shop.photos.get() == shared_photo
    for photo, should_exist in (exclusive_photo, False), (shared_photo, True):
        assert default_storage.exists(photo.original_path) == should_exist
        assert default_storage.exists(photo.thumbnail_path) == should_exist


def test_select_all_affects_only_products_matching_query(shop_admin_client, shop, other_shop, monkeypatch):
    for target_shop in shop, other_shop:
        create_products_without_photos(target_shop, "old 1", "old 2", "old 3", "new")
    post_bulk_action(shop_admin_client, shop, "delete", query=f"q={'old+' * 10}sock", select_all="3")
    post_bulk_action(shop_admin_client, shop, "hide", query="q=old", select_all="3")
    assert Product.objects.filter(hidden=True).count() == 3
    monkeypatch.setattr(product_views, "MAX_DELETIONS_PER_REQUEST", 2)
    assert (
        "the remaining 1"
        in post_bulk_action(shop_admin_client, shop, "delete", query="show=hidden", select_all="3").text
    )
    assert get_listed_ids(shop_admin_client) == ["new", "old 1"]
    assert "0 products are deleted" in post_bulk_action(shop_admin_client, shop, "delete").text
    assert (
        shop_admin_client.post(
            "/manage/main/products/change", {"action": "hide", "selected_ids": "x"}
        ).status_code
        == 400
    )

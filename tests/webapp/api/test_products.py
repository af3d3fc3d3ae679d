"""Listing, saving and deleting products in batches."""

from uuid import uuid4

from tests.support.api_client import ApiClient, get_error, get_match_ids
from tests.support.factories import LANDSCAPE_JPEG, SAMPLE_PHOTOS, process_pending_photos
from tests.webapp.api.batches import save_products, summarize_results
from webapp.api.products.serializers import MAX_BATCH_PRODUCTS
from webapp.imports import batches


def test_product_is_created_searched_partially_updated_and_deleted(
    write_client, http_server, red_photo_url, extractor
):
    green_photo_url = http_server.add_route("/green.jpg", SAMPLE_PHOTOS["u6"])
    variants = [
        {"id": "sku-1", "colour": "Red", "size": "S", "price": "19.90", "image": red_photo_url},
        {"colour": "Green", "size": "M", "price": 25, "image": green_photo_url},
    ]
    fields = {"title": "Tee", "department": "men", "tags": ["summer", "a, b"], "currency": "EUR"}
    product = {"id": "a/1", "images": [red_photo_url, green_photo_url], "variants": variants, **fields}
    assert summarize_results(save_products(write_client, product)) == [("a/1", "created", "pending")]
    process_pending_photos()
    offer = write_client.search(SAMPLE_PHOTOS["u6"]).json()["garments"][0]["matches"][0]["product"]
    assert (offer["id"], offer["colour"], offer["price"]) == ("a/1", "Green", "25.00")

    extractor.call_count, download_count = 0, len(http_server.requested_paths)
    assert summarize_results(save_products(write_client, product)) == [("a/1", "unchanged", "indexed")]
    results = save_products(write_client, {"id": "a/1", "withdrawn": True})
    assert summarize_results(results) == [("a/1", "updated", "indexed")]
    save_products(write_client, {"id": "a/1", "title": "Women's tee"})
    process_pending_photos()
    assert (extractor.call_count, len(http_server.requested_paths)) == (0, download_count)
    (stored_product,) = write_client.get("products", id="a/1").json()["products"]
    expected_fields = fields | {"title": "Women's tee", "withdrawn": True, "price": "19.90"}
    assert stored_product.items() >= expected_fields.items()
    assert [(variant["id"], variant["size"], variant["image"]) for variant in stored_product["variants"]] == [
        ("sku-1", "S", red_photo_url),
        ("", "M", green_photo_url),
    ]
    assert get_match_ids(write_client.search(SAMPLE_PHOTOS["u6"])) == []

    results = write_client.post("products/delete", ids=["a/1", "b"]).json()["results"]
    assert results == [{"id": "a/1", "deleted": True}, {"id": "b", "deleted": False}]
    assert write_client.get("products").json() == {"products": [], "next_cursor": None}


def test_invalid_product_fails_without_affecting_batch(shop, write_client, http_server, red_photo_url):
    images = [red_photo_url]
    invalid_products_by_message = {
        "price": {"id": "1", "images": images, "price": "cheap"},
        "not an http or https URL": {"id": "2", "images": images, "url": "javascript:alert(1)"},
        "needs an image": {"id": "3"},
        "prize: Unknown field": {"id": "4", "images": images, "prize": 5},
        "same id": {"id": "valid", "images": images},
        "not in `images`": {"id": "5", "variants": [{"size": "S", "image": red_photo_url}]},
        "Null": {"id": "\0", "images": images},
        "Surrogate": {"id": "\ud800", "images": images},
        "Expected a JSON string": {"id": 1.10, "images": images},
        "dictionary": "text",
        "404": {"id": "6", "images": [f"{http_server.url}/gone.jpg"]},
        "not a valid http": {"id": "7", "images": ["photos/red.jpg"]},
    }
    results = save_products(
        write_client, {"id": "valid", "images": images}, *invalid_products_by_message.values()
    )
    assert (results[0]["change"], results[0]["problems"]) == ("created", [])
    for expected_message, result in zip(invalid_products_by_message, results[1:], strict=True):
        assert result["status"] == "failed" and expected_message in result["problems"][0]["cause"], result
    stored_ids = {result["id"] for result in results if result["change"]}
    assert set(shop.products.values_list("external_id", flat=True)) == stored_ids == {"valid", "6", "7"}


def test_batch_over_limits_is_rejected_entirely(shop, write_client, red_photo_url):
    too_many_photos = [
        {"id": str(index), "images": [f"{red_photo_url}?{index}.{photo_index}" for photo_index in range(250)]}
        for index in range(9)
    ]
    for products in [], [{"id": "a"}] * (MAX_BATCH_PRODUCTS + 1), too_many_photos:
        assert get_error(write_client.post("products", products=products)) == (400, "invalid")
    assert get_error(write_client.post("products", products=[{"title": "x" * 2_000_000}])) == (
        413,
        "too_large",
    )
    assert not shop.products.exists()


def test_photo_that_times_out_is_downloaded_by_next_batch(write_client, red_photo_url, monkeypatch):
    product = {"id": "a", "images": [red_photo_url]}
    with monkeypatch.context() as patch:
        patch.setattr(batches, "BATCH_DOWNLOAD_TIMEOUT", 0)
        assert "total timeout" in save_products(write_client, product)[0]["problems"][0]["cause"]
    assert summarize_results(save_products(write_client, product)) == [("a", "updated", "pending")]


def test_pagination_survives_deletions_and_is_scoped_to_shop(write_client, http_server, other_shop):
    photo_url = http_server.add_route("/hills.jpg", LANDSCAPE_JPEG)
    save_products(write_client, *({"id": product_id, "images": [photo_url]} for product_id in "abcde"))
    process_pending_photos()
    first_page = write_client.get("products", limit=2).json()
    write_client.post("products/delete", ids=["a", "c"])
    products = first_page["products"] + write_client.get_all_pages(
        "products", "products", limit=1, cursor=first_page["next_cursor"]
    )
    assert [product["id"] for product in products] == list("abde")
    assert {product["status"] for product in products} == {"not_clothing"}

    other_shop_client = ApiClient(other_shop, "write")
    assert other_shop_client.get("products").json()["products"] == []
    assert not other_shop_client.post("products/delete", ids=["b"]).json()["results"][0]["deleted"]


def test_variant_writes_merge_and_unlisted_variants_keep_their_data(write_client, red_photo_url):
    def save_and_get(**fields):
        (result,) = save_products(
            write_client, {"id": "a", **fields}, headers={"Idempotency-Key": str(uuid4())}
        )
        assert result["problems"] == []
        return write_client.get("products", id="a").json()["products"][0]

    def get_values(variants):
        return [
            (variant["id"], variant["size"], variant["price"], variant["barcode"]) for variant in variants
        ]

    small, medium = {"id": "s", "size": "S", "barcode": "0123"}, {"id": "m", "size": "M", "price": "2.5"}
    product = save_and_get(images=[red_photo_url], currency="KWD", price="1.255", variants=[small, medium])
    expected_values = [("s", "S", "1.255", "0123"), ("m", "M", "2.500", "")]
    assert (product["price"], get_values(product["variants"])) == ("1.255", expected_values)

    product = save_and_get(variant_updates=[{"id": "s", "in_stock": False}])
    assert (product["price"], get_values(product["variants"])) == ("2.500", expected_values)

    sale = {"sale_price": "2.000", "sale_starts_at": "2099-01-01T00:00:00Z"}
    product = save_and_get(variants=[{"id": "m", **sale}])
    assert product["variants"][0].items() >= sale.items()
    assert product["sale_price"] is None
    assert get_values(product["withdrawn_variants"]) == expected_values[:1]
    assert save_and_get(sale_starts_at=None)["sale_price"] == "2.000"

    product = save_and_get(variant_updates=[{"id": "m", "withdrawn": True}])
    assert (product["price"], product["in_stock"], product["variants"]) == (None, False, [])


def test_product_without_options_lists_no_variants(write_client, red_photo_url):
    values = {"price": "1200", "currency": "JPY", "in_stock": False, "url": "https://shop.example/a"}
    save_products(write_client, {"id": "a", "images": [red_photo_url], **values})
    (product,) = write_client.get("products").json()["products"]
    assert product.items() >= (values | {"variants": []}).items()
    (result,) = save_products(write_client, {"id": "a", "sale_price": 1300})
    assert "exceeds the price" in result["problems"][0]["cause"]

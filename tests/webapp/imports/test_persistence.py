from decimal import Decimal

import pytest
from django.core.files.storage import default_storage

from tests.support.api_client import get_match_ids
from tests.support.factories import (
    LANDSCAPE_JPEG,
    SAMPLE_PHOTOS,
    SAMPLE_PRODUCTS,
    get_garment_jpeg,
    import_and_index,
    import_products,
    make_product_record,
    process_pending_photos,
)
from webapp.catalogue.models import Garment, Photo, Product, Role
from webapp.catalogue.selectors import PhotoCounts, count_photos, get_failed_photos
from webapp.dashboard.selectors import find_products
from webapp.imports.persistence import import_uploaded_photo
from webapp.imports.photo_sources import make_file_source
from webapp.imports.types import ProductRecord

pytestmark = pytest.mark.usefixtures("extractor")


def get_primary_keys():
    models = Product, Photo, Garment, Product.photos.through
    return [set(model.objects.values_list("pk", flat=True)) for model in models]


def test_reimport_creates_no_rows_and_runs_no_inference(indexed_shop, extractor):
    before = get_primary_keys(), extractor.call_count
    result = import_products(indexed_shop, SAMPLE_PRODUCTS)
    process_pending_photos()
    assert (get_primary_keys(), extractor.call_count) == before
    assert {saved.change for saved in result.saved} == {"unchanged"}


def test_price_change_updates_only_the_price(shop, extractor):
    import_and_index(shop, [make_product_record("a", SAMPLE_PHOTOS["u1"], price=Decimal(5), brand="Acme")])
    before = get_primary_keys(), extractor.call_count
    result = import_products(shop, [make_product_record("a", SAMPLE_PHOTOS["u1"], price=Decimal(7))])
    process_pending_photos()
    assert (get_primary_keys(), extractor.call_count) == before
    assert [(saved.record.external_id, saved.change) for saved in result.saved] == [("a", "updated")]
    assert shop.products.values_list("variants__price", "brand").get() == (7, "Acme")


def test_shared_placeholder_is_embedded_once_and_limited_in_results(indexed_shop, api_client, extractor):
    extractor.call_count = 0
    import_and_index(
        indexed_shop,
        [make_product_record(f"copy{index}", get_garment_jpeg("t-shirt", "pink")) for index in range(300)],
    )
    assert extractor.call_count == 1
    assert count_photos(indexed_shop).indexed == 300 + len(SAMPLE_PRODUCTS)
    match_ids = get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"], limit=20))
    assert sum(match_id.startswith("copy") for match_id in match_ids) == 1
    assert {name for name in SAMPLE_PHOTOS if name[0] == "u"} <= set(match_ids)


def test_invalid_photo_fails_without_affecting_others(shop):
    invalid_records = [
        make_product_record("truncated", SAMPLE_PHOTOS["u1"][:3000]),
        make_product_record("text", b"<html>"),
        make_product_record("empty", b""),
    ]
    import_and_index(shop, [*invalid_records, make_product_record("valid", SAMPLE_PHOTOS["u1"])])
    assert count_photos(shop) == PhotoCounts(indexed=1, not_clothing=0, pending=0, failed=3)
    for photo, message in zip(get_failed_photos(shop), ["cut short", "not a JPEG", "empty"], strict=True):
        assert message in photo.error_message


def test_replaced_photo_and_its_files_are_deleted_unless_shared(shop, django_capture_on_commit_callbacks):
    import_and_index(
        shop,
        [
            make_product_record("a", SAMPLE_PHOTOS["u1"]),
            make_product_record("b", SAMPLE_PHOTOS["u2"]),
            make_product_record("c", SAMPLE_PHOTOS["u2"]),
        ],
    )
    old_photo, shared_photo = Photo.objects.order_by("pk")
    with django_capture_on_commit_callbacks(execute=True):
        import_products(
            shop,
            [make_product_record("a", SAMPLE_PHOTOS["u3"]), make_product_record("b", SAMPLE_PHOTOS["u3"])],
        )
    assert not Photo.objects.filter(pk=old_photo.pk).exists()
    assert not default_storage.exists(old_photo.original_path)
    assert not default_storage.exists(old_photo.thumbnail_path)
    assert [product.external_id for product in shared_photo.products.all()] == ["c"]
    assert default_storage.exists(shared_photo.original_path)


def test_missing_file_keeps_existing_photo_and_error_clears_when_fixed(shop, api_client, tmp_path):
    import_and_index(shop, [make_product_record("a", SAMPLE_PHOTOS["u1"])])
    for _ in range(2):
        import_and_index(shop, [ProductRecord("a", (make_file_source(tmp_path / "typo.jpg", "typo.jpg"),))])
    assert [(photo.name, photo.error_message) for photo in get_failed_photos(shop)] == [
        ("typo.jpg", "The file does not exist.")
    ]
    assert get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"])) == ["a"]
    import_and_index(shop, [make_product_record("a", SAMPLE_PHOTOS["u1"])])
    assert count_photos(shop) == PhotoCounts(indexed=1, not_clothing=0, pending=0, failed=0)


def test_corrected_auxiliary_photo_replaces_failed_photo(shop):
    import_and_index(shop, [make_product_record("street", b"broken")], Role.AUXILIARY)
    import_and_index(shop, [make_product_record("street", SAMPLE_PHOTOS["u1"])], Role.AUXILIARY)
    assert list(shop.photos.values_list("status", flat=True)) == ["indexed"]
    assert not shop.products.exists()


def test_non_clothing_photo_is_stored_but_excluded_from_search(shop, api_client):
    gift_card = make_product_record("card", SAMPLE_PHOTOS["u1"], title="Gift card")
    import_and_index(
        shop,
        [
            gift_card,
            make_product_record("landscape", LANDSCAPE_JPEG),
            make_product_record("top", SAMPLE_PHOTOS["u2"]),
        ],
    )
    assert {product.external_id for product in find_products(shop, filter_name="not_clothing")} == {
        "card",
        "landscape",
    }
    assert get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"])) == ["top"]


def test_product_text_determines_region_of_shared_photo(shop):
    import_and_index(
        shop,
        [
            make_product_record("a", SAMPLE_PHOTOS["u5"], title="Blouse"),
            make_product_record("b", SAMPLE_PHOTOS["u5"], category="Skirts"),
        ],
    )
    assert dict(shop.products.values_list("external_id", "photos__garments__region")) == {
        "a": "upper",
        "b": "lower",
    }


def test_uploads_with_same_name_are_deduplicated_by_content(shop):
    for photo in SAMPLE_PHOTOS["u1"], SAMPLE_PHOTOS["u2"], SAMPLE_PHOTOS["u1"], SAMPLE_PHOTOS["u2"]:
        import_uploaded_photo(shop, Role.CATALOGUE, "image.jpg", photo)
    assert (shop.products.count(), shop.photos.count()) == (2, 2)


def test_products_and_photos_are_isolated_between_shops(shop, other_shop):
    import_and_index(shop, [make_product_record("a", SAMPLE_PHOTOS["u1"])])
    import_and_index(other_shop, [make_product_record("a", SAMPLE_PHOTOS["u1"], brand="Acme")])
    assert shop.products.get().brand == ""
    assert shop.products.get().photos.get().shop == shop
    assert other_shop.products.get().photos.get().shop == other_shop

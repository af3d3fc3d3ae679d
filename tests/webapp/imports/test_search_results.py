"""Imported catalogues as they appear in search results and exports."""

import pytest
from django.test import Client

from s2s_engine.types import Descriptors
from tests.support import sample_feeds
from tests.support.api_client import get_match_ids
from tests.support.factories import (
    SAMPLE_PHOTOS,
    get_garment_jpeg,
    import_and_index,
    make_product_record,
    make_upload,
)
from tests.support.feeds import get_failure_messages, run_import
from webapp.catalogue.models import Garment, Photo, Product, Role, Variant
from webapp.catalogue.products import delete_products

PHOTO_FILES = {
    "red": SAMPLE_PHOTOS["u1"],
    "green": SAMPLE_PHOTOS["u6"],
    "back": get_garment_jpeg("t-shirt", "green", seed=1),
    "skirt": SAMPLE_PHOTOS["l2"],
}


@pytest.fixture
def import_feed(shop, extractor, tmp_path):
    for name, content in PHOTO_FILES.items():
        (tmp_path / f"{name}.jpg").write_bytes(content)

    def import_feed(content, target_shop=shop, **options):
        (tmp_path / "feed").write_bytes(content.encode() if isinstance(content, str) else content)
        return run_import(target_shop, tmp_path / "feed", **options)

    return import_feed


def get_search_page(photo):
    client = Client()
    client.get("/")
    return client.post("/shops/main/search", {"image": make_upload(photo)}, follow=True)


def get_match_fields(api_client, photo, *names, **fields):
    matches = api_client.search(photo, **fields).json()["garments"][0]["matches"]
    return [tuple(match["product"][name] for name in names) for match in matches]


def test_product_appears_once_in_matching_colour_variant(import_feed, api_client):
    import_feed(sample_feeds.MERCHANT_RSS)
    names = "id", "colour", "price", "regular_price", "sizes", "url"
    red = "shirt", "Red", "39.90", "49.90", ["S"], "https://shop.example/shirt-r-s"
    green = "shirt", "Green", "59.00", None, ["S"], "https://shop.example/shirt-g-s"
    assert [get_match_fields(api_client, PHOTO_FILES[name], *names) for name in ("red", "green", "back")] == [
        [red],
        [green],
        [green],
    ]
    assert get_match_fields(api_client, PHOTO_FILES["red"], "image_url") != get_match_fields(
        api_client, PHOTO_FILES["green"], "image_url"
    )
    page = get_search_page(PHOTO_FILES["red"]).text
    assert all(text in page for text in ("Red · S", "€39.90 <s>", "shirt-r-s"))


def test_out_of_stock_variant_is_flagged_or_replaced_when_filtering(import_feed, api_client):
    import_feed(sample_feeds.NATIVE_CSV.replace("39.90,3", "39.90,0"))
    assert get_match_fields(api_client, PHOTO_FILES["red"], "colour", "in_stock", "sizes") == [
        ("Red", False, [])
    ]
    assert get_match_fields(api_client, PHOTO_FILES["red"], "colour", "in_stock", in_stock=True) == [
        ("Green", True)
    ]


def test_first_import_options_become_shop_defaults(shop, import_feed):
    import_feed(sample_feeds.SHOPIFY_CSV, currency="CHF", shop_url="https://my.example")
    delete_products(shop, shop.products.all())
    import_feed(sample_feeds.SHOPIFY_CSV)
    assert shop.products.filter(external_id="skirt").values_list("currency", "variants__url").get() == (
        "CHF",
        "https://my.example/products/skirt",
    )


def test_non_clothing_titles_are_stored_but_excluded_from_search(shop, import_feed, api_client):
    titles = ["Running shoes", "Leather bag", "Gift card", "Size chart", "Blouse"]
    job = import_feed("id,title,image\n" + "".join(f"{title},{title},red.jpg\n" for title in titles))
    assert (shop.products.count(), job.photos_not_clothing) == (5, 4)
    assert get_match_ids(api_client.search(PHOTO_FILES["red"])) == ["Blouse"]


def test_shared_placeholder_url_is_downloaded_and_embedded_once(
    import_feed, http_server, extractor, api_client
):
    url = http_server.add_route("/soon.jpg", SAMPLE_PHOTOS["u2"])
    job = import_feed("id,image\nreal,red.jpg\n" + "".join(f"p{index},{url}\n" for index in range(2000)))
    assert (job.photos_indexed, len(http_server.requested_paths), extractor.call_count) == (2001, 1, 2)
    assert len(match_ids := get_match_ids(api_client.search(SAMPLE_PHOTOS["u2"]))) == 2
    assert "real" in match_ids


def copy_instance(instance, **changes):
    columns = {field.attname: getattr(instance, field.attname) for field in instance._meta.fields}
    return type(instance)(**columns | {"id": None} | changes)


def perturb_descriptors(garment, index):
    """Make a clone count as another image, because a result shows identical images once."""
    descriptors = Descriptors.from_bytes(garment.descriptors)
    descriptors.pooled[0, 0] = index / 2**16
    return descriptors.to_bytes()


def test_page_is_full_when_filtered_products_dominate_shortlist(shop, other_shop, api_client):
    # 1,200 distractors are more similar than the 12 expected matches. They are cloned to avoid inference.
    expected_records = [
        make_product_record(f"expected{index}", SAMPLE_PHOTOS["u4"] + bytes(index)) for index in range(12)
    ]

    def create_distractors(target_shop, **variant_fields):
        import_and_index(
            target_shop, [make_product_record("distractor", SAMPLE_PHOTOS["u1"], **variant_fields)]
        )
        photo, garment = (
            target_shop.photos.get(name="distractor-0.jpg"),
            target_shop.garments.get(photo__name="distractor-0.jpg"),
        )
        photos = Photo.objects.bulk_create(
            copy_instance(photo, digest=str(index), name="copy") for index in range(1200)
        )
        Garment.objects.bulk_create(
            copy_instance(garment, photo_id=clone.pk, descriptors=perturb_descriptors(garment, index))
            for index, clone in enumerate(photos)
        )
        products = Product.objects.bulk_create(
            Product(shop=target_shop, external_id=clone.digest) for clone in photos
        )
        Variant.objects.bulk_create(Variant(product=product, **variant_fields) for product in products)
        link_model = Product.photos.through
        link_model.objects.bulk_create(
            link_model(product=product, photo=clone) for product, clone in zip(products, photos, strict=True)
        )
        return target_shop.products.exclude(external_id__startswith="expected")

    def get_page_ids(**fields):
        return sorted(get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"], **fields)))

    expected_ids = sorted(record.external_id for record in expected_records)
    import_and_index(shop, expected_records)
    for index, garment in enumerate(shop.garments.all()):
        shop.garments.filter(pk=garment.pk).update(descriptors=perturb_descriptors(garment, index))
    create_distractors(other_shop)
    assert get_page_ids() == expected_ids
    distractors = create_distractors(shop, in_stock=False)
    assert not set(get_page_ids()) & set(expected_ids)
    assert get_page_ids(in_stock=True) == expected_ids
    distractors.update(hidden=True)
    assert get_page_ids() == expected_ids
    distractors.update(hidden=False, withdrawn=True)
    assert get_page_ids() == expected_ids
    distractors.update(withdrawn=False)
    delete_products(shop, distractors)
    assert get_page_ids() == expected_ids


def dump_catalogue(shop):
    variants = [
        variant | {"id": None} for variant in Variant.objects.order_by("product", "position").values()
    ]
    links = set(Product.photos.through.objects.values_list())
    return list(shop.products.order_by("pk").values()), variants, links


def test_markup_and_formulas_are_escaped_and_export_round_trips(shop, import_feed, shop_admin_client):
    job = import_feed(
        "id,image,title,url,size,hidden\n007,red.jpg,<script>alert(1)</script> top,,10-12,\n"
        "=A1,green.jpg,\"=1+1, 'so'\",,,yes\nmissing,missing.jpg,,,,\n"
        "script,green.jpg,,javascript:alert(1),,\n"
    )
    assert "is not an http or https URL" in get_failure_messages(job)[-1]
    pages = (
        shop_admin_client.get("/manage/main/products/"),
        get_search_page(PHOTO_FILES["red"]),
    )
    for page in pages:
        assert "&lt;script&gt;alert" in page.text
        assert "<script>alert" not in page.text
    import_feed(sample_feeds.WOOCOMMERCE_CSV, currency="EUR", shop_url="https://my.example")
    before = dump_catalogue(shop)
    export = shop_admin_client.get("/manage/main/products/export.csv").getvalue()
    assert b"\"'=1+1" in export
    job = import_feed(export)
    assert (job.failure, job.products_unchanged, dump_catalogue(shop)) == ("", 5, before)

    shop.products.update(title="", hidden=False)
    Variant.objects.all().delete()
    import_feed(export)
    assert dump_catalogue(shop) == before


def test_stored_photo_reference_is_scoped_to_shop_and_role(shop, other_shop, import_feed):
    import_feed("id,image\na,red.jpg\n")
    import_and_index(shop, [make_product_record("street", SAMPLE_PHOTOS["u2"])], Role.AUXILIARY)
    catalogue_photo, auxiliary_photo = shop.photos.order_by("pk")
    assert (
        import_feed(f"id,image\nb,stored:{catalogue_photo.digest}\n", target_shop=other_shop).photos_failed
        == 1
    )
    assert import_feed(f"id,image\nb,stored:{auxiliary_photo.digest}\n").photos_failed == 1


def test_stored_photo_can_move_to_product_in_later_batch(shop, import_feed):
    import_feed("id,image\na,red.jpg\n")
    rows = [
        "a,green.jpg",
        *(f"p{index},green.jpg" for index in range(20)),
        f"z,stored:{shop.photos.get().digest}",
    ]
    assert get_failure_messages(import_feed("\n".join(["id,image", *rows]))) == []
    assert shop.products.get(external_id="z").photos.get().name == "red.jpg"

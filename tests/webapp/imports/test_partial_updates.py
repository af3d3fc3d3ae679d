"""Imports and API calls that specify only some fields leave the others unchanged."""

import pytest

from tests.support.api_client import get_error
from tests.support.factories import SAMPLE_PHOTOS, make_upload
from tests.support.feeds import finish_import, get_failure_messages, run_import

INITIAL_FEED = """\
id,image,title,tags,variant,colour,size,price,url,in_stock
a,blue.jpg,Linen shirt,summer,a-1,Blue,S,49.90,https://shop.example/blue,yes
a,blue.jpg,,,a-2,Blue,M,49.90,https://shop.example/blue,no
a,red.jpg,,,a-3,Red,M,54.90,https://shop.example/red,yes
"""
BLUE_VARIANTS, RED_VARIANT = (("a-1", "S", "blue.jpg"), ("a-2", "M", "blue.jpg")), ("a-3", "M", "red.jpg")


@pytest.fixture
def import_feed(shop, extractor, tmp_path):
    for name, photo_key in {"blue": "u2", "red": "u1", "a": "u6"}.items():
        (tmp_path / f"{name}.jpg").write_bytes(SAMPLE_PHOTOS[photo_key])

    def import_feed(text, **options):
        (tmp_path / "feed.csv").write_text(text)
        return run_import(shop, tmp_path / "feed.csv", **options)

    import_feed(INITIAL_FEED, currency="EUR")
    return import_feed


def get_prices_and_stock(shop):
    variants = shop.products.get().variants.filter(withdrawn=False)
    return [(f"{variant.price:.2f}", variant.in_stock) for variant in variants]


def test_stock_feed_preserves_prices_urls_and_photos(shop, import_feed):
    import_feed("id,image,colour,size,in_stock\na,,blue,S,0\na,,Blue,M,0\na,,Red,M,4\n")
    variants = shop.products.get().variants
    assert get_prices_and_stock(shop) == [("49.90", False), ("49.90", False), ("54.90", True)]
    assert list(variants.values_list("external_id", "size", "photo__name")) == [*BLUE_VARIANTS, RED_VARIANT]
    assert variants.last().url == "https://shop.example/red"


def test_colour_price_applies_to_all_sizes_and_preserves_stock(shop, import_feed):
    price_feed = "id,image,colour,price\na,blue.jpg,Blue,30\na,red.jpg,Red,20\n"
    import_feed(price_feed)
    assert get_prices_and_stock(shop) == [("30.00", True), ("30.00", False), ("20.00", True)]
    assert import_feed(price_feed).products_unchanged == 1


def test_api_price_and_stock_apply_to_all_variants(shop, import_feed, write_client):
    before = get_prices_and_stock(shop)
    write_client.post("products", products=[{"id": "a", "price": "19.90"}])
    assert get_prices_and_stock(shop) == [("19.90", in_stock) for _, in_stock in before]
    write_client.post("products", products=[{"id": "a", "in_stock": False}])
    offer = write_client.search(SAMPLE_PHOTOS["u1"]).json()["garments"][0]["matches"][0]["product"]
    assert (offer["price"], offer["in_stock"]) == ("19.90", False)


def test_api_variants_replace_stored_variants_and_inherit_stock(shop, import_feed, write_client):
    write_client.post("products", products=[{"id": "a", "in_stock": False, "variants": [{"size": "M"}]}])
    assert get_prices_and_stock(shop) == [("49.90", False)]


def test_photo_import_preserves_existing_title(shop, import_feed, tmp_path):
    run_import(shop, tmp_path / "a.jpg")
    assert shop.products.filter(photos__name="a.jpg").get().title == "Linen shirt"


@pytest.mark.parametrize("header", ["id,image,price", "Handle,Image Src,Title"])
def test_withdrawn_flag_persists_unless_feed_sets_it(shop, import_feed, header):
    shop.products.update(withdrawn=True)
    assert import_feed(f"{header}\na,red.jpg,5\n").products_changed == 1
    assert (shop.products.get().withdrawn, shop.products.get().variants.count()) == (True, 3)


def test_merchant_feed_preserves_fields_without_columns(shop, import_feed):
    import_feed("id,image_link,availability\na,red.jpg,in_stock\n")
    assert shop.products.values_list("title", "tags").get() == ("Linen shirt", ["summer"])
    assert get_prices_and_stock(shop) == [("49.90", True), ("49.90", True), ("54.90", True)]


def test_attribute_column_without_tags_column_keeps_the_other_tags(shop, import_feed):
    import_feed("id,material\na,silk\n")
    assert shop.products.get().tags == ["summer", "material: silk"]


def test_merchant_feed_replaces_only_its_named_tags(shop, import_feed):
    for pattern, tags in [
        ("<pattern>striped</pattern>", ["summer", "pattern: striped"]),
        ("<material>silk</material>", ["summer", "pattern: striped", "material: silk"]),
        ("<pattern/>", ["summer", "material: silk"]),
    ]:
        import_feed(f"<rss><item><id>a</id><image_link>red.jpg</image_link>{pattern}</item></rss>")
        assert shop.products.get().tags == tags


@pytest.mark.parametrize(
    "feed",
    [
        "id,image,title,price\na,,Shirt,\n",
        "id,image,colour,price\na,a.jpg,Blue,49.90\na,red.jpg,Red,54.90\n",
        "id,image,variant,colour\na,,a-1,Navy\na,,a-2,Navy\na,,a-3,Red\n",
        "Handle,Image Src,Variant SKU\na,,a-1\na,,a-2\na,,a-3\n",
        "id,item_group_id,image_link\na-1,a,\na-2,a,\na-3,a,\n",
        "Type,SKU,Name,Images,Parent\nvariable,a,A,,\nvariation,a-1,,,a\nvariation,a-2,,,a\nvariation,a-3,,,a\n",
    ],
    ids=["blank price", "by colour", "renamed", "Shopify", "Merchant", "WooCommerce"],
)
def test_variants_preserve_omitted_sizes_prices_and_stock(shop, import_feed, feed):
    variants = shop.products.get().variants.values_list("size", "price", "in_stock")
    before = list(variants.all())
    assert (import_feed(feed).failed_rows.count(), list(variants.all())) == (0, before)


def test_colour_on_several_rows_preserves_all_sizes(shop, import_feed):
    shop.products.get().variants.create(position=3, colour="Blue", size="L")
    import_feed("id,image,colour,price\na,blue.jpg,Blue,30\na,a.jpg,Blue,30\n")
    variants = shop.products.get().variants.filter(colour="Blue")
    assert list(variants.values_list("size", "price")) == [(size, 30) for size in "SML"]


def test_empty_currency_defaults_to_product_then_shop(shop, import_feed):
    shop.products.update(currency="CHF")
    import_feed("id,image,price,currency\na,,5,\nb,red.jpg,5,\n")
    assert dict(shop.products.values_list("external_id", "currency")) == {"a": "CHF", "b": "EUR"}


def test_column_mapping_accepts_aliases_and_rejects_unknown_fields(shop, import_feed):
    table = "id,image,Preis\na,,7\n"
    assert 'no field "cost"' in import_feed(table, columns={"Preis": "cost"}).failure
    import_feed(table, columns={"Preis": "Regular Price"})
    assert {price for price, _ in get_prices_and_stock(shop)} == {"7.00"}


def test_first_listed_photo_is_used_for_similar_products(shop, import_feed, api_client):
    def get_scores(images):
        import_feed(f"id,image\nb,red.jpg\nc,{images}\n")
        matches = api_client.post("similar", product_id="c").json()["garments"][0]["matches"]
        return [match["score"] for match in matches if match["product"]["id"] == "b"]

    shop.products.all().delete()
    assert get_scores("a.jpg|blue.jpg") == get_scores("a.jpg") != get_scores("blue.jpg|a.jpg")


def test_ambiguous_photo_file_name_is_rejected(shop, write_client):
    table = make_upload(b"id,image\na,a/front.jpg\nb,b/front.jpg\n", "table.csv")
    photos = [make_upload(SAMPLE_PHOTOS[photo_key], "front.jpg") for photo_key in ("u1", "u2", "u3")]
    assert get_error(write_client.client.post("/api/v1/imports", {"file": photos[:2]})) == (400, "invalid")
    write_client.client.post("/api/v1/imports", {"file": [table, photos[2]]})
    assert [
        "several directories" in message
        for message in get_failure_messages(finish_import(shop.imports.get()))
    ] == [True, True]


def test_directory_with_export_is_read_as_feed_and_other_tables_are_reported(shop, import_feed, tmp_path):
    assert "feed.csv: The file was skipped" in get_failure_messages(run_import(shop, tmp_path))[0]
    (tmp_path / "catalogue.csv").write_text("id,image,title\nz,red.jpg,Tee\n")
    assert run_import(shop, tmp_path).products_new == 1
    assert shop.products.get(external_id="z").title == "Tee"


@pytest.mark.parametrize(
    "feed",
    [
        "<rss><item><id>x</id><title>{}</title></item><item><id>y</id><image_link>a.jpg</image_link></item></rss>",
        "a.jpg,,set,x,apparel,{}\na.jpg,,set,y,apparel,Tee\n",
    ],
    ids=["Merchant", "Vision"],
)
def test_oversized_cell_skips_only_its_product(shop, import_feed, feed):
    (message,) = get_failure_messages(import_feed(feed.format("a" + "!" * 101)))
    assert "consecutive spaces or symbols" in message
    assert set(shop.products.values_list("external_id", flat=True)) == {"a", "y"}

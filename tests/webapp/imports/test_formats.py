"""Parsing of each feed format, without network access."""

import csv
import gzip
import io
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from s2s_engine.photos import read_photo
from tests.support import sample_feeds
from tests.support.feeds import get_values, read_source
from tests.support.synthetic_images import encode_image
from webapp.imports.errors import FailureReason, MissingColumnsError, PhotoUnavailableError, SourceError
from webapp.imports.http_client import HttpClient

REAL_SAMPLES_DIRECTORY = Path(__file__).resolve().parents[4] / "shared" / "data" / "formats" / "feeds"
requires_real_samples = pytest.mark.skipif(
    not REAL_SAMPLES_DIRECTORY.exists(), reason="the real sample feeds are not available"
)


def make_workbook(*sheets):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(buffer)
    return buffer.getvalue()


def get_records_by_id(source):
    return {record.external_id: record for record in source.records}


FEEDS = {
    name: text for name, text in vars(sample_feeds).items() if name[0] != "_" and name != "VISION_CSV"
} | {
    "gzipped": gzip.compress(sample_feeds.MERCHANT_RSS.encode()),
    "xml in utf-16": sample_feeds.MERCHANT_RSS.encode("utf-16"),
    "xml after a blank line": f"\n{sample_feeds.MERCHANT_RSS}",
    "native workbook": make_workbook(
        [["Notes"]], [["Spring"], [], *csv.reader(io.StringIO(sample_feeds.NATIVE_CSV))]
    ),
    "shopify workbook": make_workbook(csv.reader(io.StringIO(sample_feeds.SHOPIFY_CSV))),
}


@pytest.mark.parametrize("content", FEEDS.values(), ids=FEEDS)
def test_all_formats_yield_same_catalogue(parse_feed, content):
    source = parse_feed(content, currency="EUR")
    assert source.errors == []
    shirt, skirt = source.records
    names = "title", "category", "brand"
    assert [[record.external_id, *map(record.fields.get, names)] for record in (shirt, skirt)] == [
        ["shirt", "Café shirt", "Shirts", "Acme"],
        ["skirt", "Skirt", "Skirts", "Acme"],
    ]
    assert [photo.name for photo in shirt.photos] == ["red.jpg", "green.jpg", "back.jpg"]
    names = "external_id", "colour", "size", "price", "sale_price", "in_stock"
    variants = [variant for variant in shirt.variants if not variant.values.get("withdrawn")]
    assert [(*map(variant.values.get, names), variant.photo_name) for variant in variants] == [
        ("shirt-r-s", "Red", "S", Decimal("49.90"), Decimal("39.90"), True, "red.jpg"),
        ("shirt-r-m", "Red", "M", Decimal("49.90"), None, False, "red.jpg"),
        ("shirt-g-s", "Green", "S", 59, None, True, "green.jpg"),
    ]
    assert get_values(skirt, "price", "sale_price", "in_stock") == [(20, None, True)]


@pytest.mark.parametrize(
    ("content", "missing_options", "url"),
    [
        (sample_feeds.SHOPIFY_CSV, {"currency", "shop_url"}, "https://my.example/products/shirt"),
        (
            sample_feeds.WOOCOMMERCE_CSV,
            {"currency", "shop_url"},
            "https://my.example/?post_type=product&p=10",
        ),
        (sample_feeds.MERCHANT_RSS, set(), "https://shop.example/shirt-r-s"),
        (sample_feeds.MERCHANT_ATOM, set(), "https://shop.example/shirt-r-s"),
        (sample_feeds.NATIVE_CSV, {"currency"}, None),
    ],
    ids=["shopify", "woocommerce", "rss", "atom", "native"],
)
def test_format_reports_missing_options_and_builds_product_urls(parse_feed, content, missing_options, url):
    source = parse_feed(content, shop_url="https://my.example/")
    assert (source.missing_options, get_values(source.records[0], "url")[0]) == (missing_options, url)


def test_shopify_handles_drafts_gift_cards_and_variants_without_sku(parse_feed):
    records = get_records_by_id(
        parse_feed(
            "Handle,Title,Status,Gift Card,Option1 Name,Option1 Value,Variant SKU,Variant Price,Image Src\n"
            "draft,Coat,draft,false,Fabric,Wool,,90,a.jpg\ndraft,,,,,Linen,,80,\n"
            "card,A present,active,true,Title,Default Title,,25,b.jpg\n"
        )
    )
    assert records["draft"].fields["withdrawn"]
    assert get_values(records["draft"], "external_id", "price") == [("Wool", 90), ("Linen", 80)]
    assert (records["card"].fields["withdrawn"], records["card"].fields["category"]) == (False, "Gift cards")


def test_shopify_columns_take_precedence_over_google_shopping_columns(parse_feed):
    source = parse_feed(
        "Handle,Title,Image Src,Product Category,Google Shopping / Google Product Category,"
        "Google Shopping / Gender,Target gender (product.metafields.shopify.target-gender)\n"
        "a,A,a.jpg,Shirts,Clothing,,female\nb,B,b.jpg,,Skirts,male,\nc,C,c.jpg,,212,,\n"
    )
    actual = [(record.fields["category"], record.fields.get("department")) for record in source.records]
    assert actual == [
        ("Shirts", "women"),
        ("Skirts", "men"),
        ("Apparel & Accessories > Clothing > Shirts & Tops", None),
    ]


@pytest.mark.parametrize(
    "feed",
    [
        "Handle,Title,Option1 Value,Image Src\na,A,Default Title,a.jpg\n",
        "ID,Type,Name,Images\n1,simple,A,a.jpg\n",
    ],
    ids=["shopify", "woocommerce"],
)
def test_absent_columns_are_omitted_from_record(parse_feed, feed):
    (record,) = parse_feed(feed).records
    names = {name for variant in record.variants for name in variant.values} | record.fields.keys()
    assert not names & {"brand", "category", "price", "sale_price", "in_stock", "barcode"}


def test_woocommerce_id_does_not_collide_with_sku(parse_feed):
    source = parse_feed(
        "ID,Type,SKU,Name,Images,Parent\n1,variable,2,Shirt,a.jpg,\n2,variable,,Skirt,b.jpg,\n"
        "3,variation,shirt-s,,,2\n4,variation,skirt-s,,,id:2\n"
    )
    actual = [
        (record.external_id, record.fields["title"], *get_values(record, "external_id"))
        for record in source.records
    ]
    assert actual == [("2", "Shirt", "shirt-s"), ("id:2", "Skirt", "skirt-s")]


def test_woocommerce_unsearchable_products_are_withdrawn(parse_feed):
    rows = [
        f"{visibility},simple,A,a.jpg,{visibility}"
        for visibility in ("visible", "search", "catalog", "hidden")
    ]
    source = parse_feed("\n".join(["SKU,Type,Name,Images,Visibility in catalog", *rows]))
    assert [record.external_id for record in source.records if record.fields["withdrawn"]] == [
        "catalog",
        "hidden",
    ]


def test_woocommerce_size_is_read_from_any_attribute_column(parse_feed):
    feed = "ID,Type,Name,Images,Attribute 9 name,Attribute 9 value(s)\n1,simple,A,a.jpg,Size,M\n"
    assert get_values(parse_feed(feed).records[0], "size") == ["M"]


def test_woocommerce_handles_statuses_escapes_sale_dates_and_orphans(parse_feed):
    source = parse_feed(
        "ID,Type,SKU,Name,Published,Date sale price ends,Sale price,Regular price,Categories,Images,Parent\n"
        '1,simple,,Black &amp; white,1,2001-01-31,5,9,"Sale, Women > Tops\\, tees","a\\,b.jpg, c.JPG,d",\n'
        "2,simple,,B,0,2999-01-31 23:59:59,5,9,,a.jpg,\n"
        "3,simple,,C,'-1,,,9,,a.jpg,\n4,simple,,D,2,,,9,,a.jpg,\n5,variation,,E,1,,,9,,a.jpg,id:99\n"
    )
    first = source.records[0]
    assert (first.fields["title"], first.fields["category"]) == ("Black & white", "Women > Tops, tees")
    assert [photo.name for photo in first.photos] == ["a,b.jpg", "c.JPG", "d"]
    assert [record.fields["withdrawn"] for record in source.records] == [False, True, True, True]
    assert get_values(first, "sale_price", "sale_ends_at") == [(5, datetime(2001, 2, 1, tzinfo=UTC))]
    assert list(map(str, source.errors)) == ['Line 6: The variation\'s parent "id:99" is not in the file.']


def test_woocommerce_in_unknown_language_is_detected_and_needs_mapping(parse_feed):
    feed = "ID,Rodzaj,Nazwa,Obrazki\n7,simple,Koszula,a.jpg\n"
    with pytest.raises(MissingColumnsError) as exc_info:
        parse_feed(feed)
    assert exc_info.value.source.format == "WooCommerce export"
    source = parse_feed(feed, columns={"Rodzaj": "type", "Nazwa": "name", "Obrazki": "images"})
    assert [(record.external_id, record.fields["title"]) for record in source.records] == [("7", "Koszula")]


def test_unknown_columns_have_samples_and_parse_with_mapping(parse_feed):
    feed = "Lagerliste\nArtikel;Bild;Name\n7;a.jpg;Hemd\n"
    with pytest.raises(MissingColumnsError) as exc_info:
        parse_feed(feed)
    assert exc_info.value.source.columns == [
        ("Artikel", "", "7"),
        ("Bild", "", "a.jpg"),
        ("Name", "title", "Hemd"),
    ]
    (record,) = parse_feed(feed, columns={"Artikel": "id", "Bild": "image", "Name": "brand"}).records
    assert (record.external_id, record.fields) == ("7", {"brand": "Hemd"})


def test_multiline_cell_does_not_shift_column_samples(parse_feed):
    assert ("Variant Price", "price", "39.90") in parse_feed(sample_feeds.SHOPIFY_CSV).columns


def test_tsv_cell_may_begin_with_quoted_word(parse_feed):
    (record,) = parse_feed('id\ttitle\timage_link\n1\t"Anna" 24" skirt\ta.jpg\n').records
    assert record.fields["title"] == '"Anna" 24" skirt'


def test_workbook_numbers_are_read_as_displayed(parse_feed):
    workbook = openpyxl.load_workbook(
        io.BytesIO(
            make_workbook([["id", "image", "price"], [7, "a.jpg", 19.9], [4006381333931, "b.jpg", 12.125]])
        )
    )
    workbook.worksheets[1]["A2"].number_format = "000"
    workbook.save(buffer := io.BytesIO())
    actual = [
        (record.external_id, *get_values(record, "price")) for record in parse_feed(buffer.getvalue()).records
    ]
    assert actual == [("007", Decimal("19.90")), ("4006381333931", Decimal("12.125"))]


def test_second_product_worksheet_is_reported_as_skipped(parse_feed):
    source = parse_feed(make_workbook(*([["id", "image"], [external_id, "a.jpg"]] for external_id in "ab")))
    assert [record.external_id for record in source.records] == ["a"]
    assert "was skipped" in str(*source.errors)


def test_merchant_table_accepts_repeated_images_and_product_types(parse_feed):
    source = parse_feed(
        "id\timage_link\tadditional_image_link\tadditional image link\tproduct_type\tproduct_type\n"
        "1\ta.jpg\tb.jpg\tc.jpg, d.jpg\tTops, tees > Linen,Sale > Shoes\tNew\n2\te.jpg\t\t\t\tSkirts\n"
    )
    actual = [
        ([photo.name[0] for photo in record.photos], record.fields["category"]) for record in source.records
    ]
    assert actual == [(list("abcd"), "Tops, tees > Linen"), (["e"], "Skirts")]


@pytest.mark.parametrize(
    "feed",
    [
        'id\timage_link\tstructured_title\n1\ta.jpg\ttrained_algorithmic_media:"Skirt: 24"""\n',
        'id\timage_link\tstructured_title\n1\ta.jpg\tSkirt: 24"\n',
        'id\timage_link\ttitle\titem_group_title\n1\ta.jpg\tSkirt, red, S\tSkirt: 24"\n',
        '<rss xmlns:g="http://base.google.com/ns/1.0"><channel><item><g:id>1</g:id><g:structured_title>'
        '<g:digital_source_type>default</g:digital_source_type><g:content>Skirt: 24"</g:content>'
        "</g:structured_title></item></channel></rss>",
    ],
    ids=["structured", "no source type", "group title", "xml"],
)
def test_merchant_title_is_read_from_structured_or_group_title(parse_feed, feed):
    assert parse_feed(feed).records[0].fields["title"] == 'Skirt: 24"'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (sample_feeds.MERCHANT_RSS[:-200], "truncated"),
        (gzip.compress(sample_feeds.MERCHANT_RSS.encode())[:-40], "truncated"),
        (make_workbook([["id", "image"]])[:-200], "truncated"),
        ("<rss><channel></channel></rss>", "lists no products"),
        ("<!doctype html><html><p>Back soon</html>", "malformed"),
        ("<html><p>Back soon</p></html>", "HTML page"),
        ('<!DOCTYPE rss [<!ENTITY a "aaaa">]><rss>&a;</rss>', "declares entities"),
        ("<rss>" + "<a>" * 100, "nested more than"),
    ],
    ids=range(8),
)
def test_malformed_feed_is_rejected(parse_feed, content, message):
    with pytest.raises(SourceError, match=message):
        parse_feed(content)


def test_vision_rows_become_products_and_polygon_crops_photo(parse_feed, tmp_path):
    (tmp_path / "bucket").mkdir()
    for name in "red", "back", "skirt":
        (tmp_path / "bucket" / f"{name}.jpg").write_bytes(encode_image(np.zeros((200, 400, 3), np.uint8)))
    source = parse_feed(sample_feeds.VISION_CSV + "gs://bucket/red.jpg,,summer,invalid,apparel,,,1,2,3\n")
    shirt, skirt = source.records
    assert shirt.external_id == "shirt"
    assert shirt.fields == {"title": "Café shirt", "brand": "Acme", "tags": ["color: red"]}
    sizes = [read_photo(photo.read()).shape[:2] for photo in (*shirt.photos, *skirt.photos)]
    assert sizes == [(200, 400), (100, 200), (60, 100)]
    assert [(error.line, error.external_id) for error in source.errors] == [(5, "invalid")]


def test_vision_accepts_missing_or_swapped_category_and_repeated_labels(parse_feed):
    source = parse_feed(
        "gs://b/1.jpg,,set,1,,Coat,,\n"
        'gs://b/2.jpg,,set,2,Shirt,apparel-v2,"category=tops,category=shirts,style=formal,style=mens",\n'
        "gs://b/3.jpg,,set,3,apparel-v2,Skirt,style=formal,\n"
    )
    actual = [[*map(record.fields.get, ("title", "category", "department"))] for record in source.records]
    assert actual == [["Coat", None, None], ["Shirt", "tops > shirts", "men"], ["Skirt", None, None]]


def test_vision_falls_back_to_public_bucket_url(parse_feed, monkeypatch):
    def raise_forbidden(client, url):
        raise PhotoUnavailableError(FailureReason.HTTP_ERROR, status=f"403 for {url}")

    monkeypatch.setattr(HttpClient, "fetch_photo", raise_forbidden)
    with pytest.raises(
        PhotoUnavailableError, match=r"storage.googleapis.com/bucket/red.jpg.* copy it to the directory"
    ):
        parse_feed(sample_feeds.VISION_CSV).records[0].photos[0].read()


@requires_real_samples
def test_real_shopify_export_is_parsed(connection_attempts):
    source = read_source(REAL_SAMPLES_DIRECTORY / "shopify.csv")
    top = get_records_by_id(source)["classic-varsity-top"]
    assert (len(source.records), source.errors, connection_attempts) == (20, [], [])
    assert get_values(top, "size", "price") == [
        ("Small", 60),
        ("Medium", 60),
        ("Large", 60),
    ]
    assert all(len(record.photos) == 1 and all(get_values(record, "in_stock")) for record in source.records)


@requires_real_samples
def test_real_woocommerce_export_is_parsed(connection_attempts):
    source = read_source(REAL_SAMPLES_DIRECTORY / "woocommerce.csv")
    records = get_records_by_id(source)
    assert (len(records), source.errors, connection_attempts) == (15, [], [])
    hoodie, tee = records["cc-hoodie"], records["cc-tee"]
    assert ((45, 42) in get_values(hoodie, "price", "sale_price"), len(hoodie.variants)) == (True, 6)
    assert all(
        variant.values["colour"].lower() in variant.photo_name for variant in hoodie.variants + tee.variants
    )
    assert len(set(get_values(tee, "colour", "size"))) == 9
    assert get_values(records["cp-donation"], "url")[0].endswith("/donate/")

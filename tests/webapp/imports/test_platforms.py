"""What is particular to each platform's export."""

from datetime import UTC, datetime
from decimal import Decimal

from s2s_engine.text.product_titles import infer_product_region
from tests.support import sample_feeds
from tests.support.catalogue_state import get_variant_values, import_text
from tests.support.factories import create_product
from tests.support.feeds import get_failure_messages, get_values


def test_shopify_orders_photos_and_reads_codes_and_three_decimals(parse_feed):
    (record,) = parse_feed(
        "Handle,Title,Variant SKU,Variant Barcode,Variant Price,Variant Compare At Price,Image Src,"
        "Image Position\ncoat,Coat,'4711,'012345678905,9.250,12.500,c.jpg,10\ncoat,,,,,,b.jpg,2\n"
        "coat,,,,,,a.jpg,1\n",
        currency="KWD",
    ).records
    assert [photo.name for photo in record.photos] == ["a.jpg", "b.jpg", "c.jpg"]
    assert get_values(record, "external_id", "barcode", "price", "sale_price") == [
        ("4711", "012345678905", Decimal("12.5"), Decimal("9.25"))
    ]


def test_shopify_stock_changes_only_where_a_quantity_is_given(shop, tmp_path):
    variants = [{"external_id": f"c-{size}", "size": size, "price": 9, "in_stock": False} for size in "SM"]
    create_product(shop, "coat", variants=variants)

    def import_stock(headers, *rows):
        lines = [f"Handle,Option1 Name,Option1 Value,{headers}", *(f"coat,Size,{row}" for row in rows)]
        assert get_failure_messages(import_text(shop, tmp_path, "\n".join(lines))) == []
        assert get_variant_values(shop, "coat", "external_id", "price") == [("c-S", 9), ("c-M", 9)]
        return get_variant_values(shop, "coat", "in_stock")

    assert import_stock("Variant Inventory Tracker,Variant Inventory Policy", "S,shopify,deny") == [False] * 2
    assert import_stock("Variant Inventory Qty", "S,0", "M,2") == [False, True]
    rows = "S,c-S,Shop,0", "S,c-S,Depot,3", "M,c-M,Shop,not stocked", "M,c-M,Depot,0"
    assert import_stock("SKU,Location,Available (not editable)", *rows) == [True, False]


def test_woocommerce_repeated_sku_fails_the_later_product_with_its_variations(parse_feed):
    source = parse_feed(
        "ID,Type,SKU,Name,Images,Parent\n1,simple,A,Coat,a.jpg,\n2.0,variable,A,Skirt,b.jpg,\n"
        "3,variation,B,,,id:2\n"
    )
    assert [(record.fields["title"], len(record.photos)) for record in source.records] == [("Coat", 1)]
    assert [(error.line, "already that of line 2" in error.message) for error in source.errors] == [
        (3, True),
        (4, True),
    ]


def test_woocommerce_variation_has_parent_colour_dates_and_status(parse_feed):
    (record,) = parse_feed(
        'Type,SKU,Name,Parent,Published,Sale price,Date sale price starts,"GTIN, UPC, EAN, or ISBN",'
        "Attribute 1 name,Attribute 1 value(s)\nvariable,A,Coat,,1,,,,Colour,Olive\n"
        "variation,A-1,,A,1,5,02.03.2030,123,Size,S\nvariation,A-2,,A,0,,,,Size,M\n"
    ).records
    assert get_values(record, "colour", "barcode", "sale_starts_at", "withdrawn") == [
        ("Olive", "123", datetime(2030, 3, 2, tzinfo=UTC), False),
        ("Olive", "", None, True),
    ]


def test_google_category_decides_where_the_product_type_names_no_garment(parse_feed):
    source = parse_feed(
        "id\timage_link\tgoogle_product_category\tproduct_type\n1\ta.jpg\t1581\t\n"
        "2\ta.jpg\tApparel & Accessories > Clothing > Shorts\tOutlet\n3\ta.jpg\t212\tJeans\n"
    )
    regions = {infer_product_region("", record.fields["category"]) for record in source.records}
    assert regions == {infer_product_region("", "Trousers")} != {None}


def test_merchant_xml_item_names_only_its_elements_and_passes_on_sale_dates(parse_feed):
    stock, sale = parse_feed(
        "<rss><item><id>1</id><availability>out of stock</availability></item><item><id>2</id>"
        "<sale_price>5 USD</sale_price><sale_price_effective_date>2001-01-01T00:00-0800/2002-01-01T00:00Z"
        "</sale_price_effective_date></item></rss>"
    ).records
    assert (stock.fields, stock.variants[0].values) == ({}, {"in_stock": False})
    assert get_values(sale, "sale_price", "sale_starts_at", "sale_ends_at") == [
        (5, datetime(2001, 1, 1, 8, tzinfo=UTC), datetime(2002, 1, 1, tzinfo=UTC))
    ]


def test_meta_template_is_read(parse_feed):
    source = parse_feed(
        "# Required | A unique content ID,# Required | The availability\n"
        "id,availability,image_link,additional_image_link,fb_product_category,status,gtin,override\n"
        '1,available for order,a.jpg,"https://x.example/b.jpg;https://x.example/c.jpg",Dresses,active,123,\n'
        '2,mark_as_sold,a.jpg,"[""https://x.example/b.jpg""]",,archived,,\n3,in stock,,,,,,FR\n'
    )
    assert (source.format, source.records[0].fields["category"]) == ("Meta catalogue feed", "Dresses")
    assert [
        (len(record.photos), *get_values(record, "in_stock", "withdrawn", "barcode"))
        for record in source.records
    ] == [(3, (True, False, "123")), (2, (False, True, ""))]
    assert "primary feed" in str(*source.errors)


def test_magento_builds_urls_and_prefers_a_local_photo(parse_feed, tmp_path):
    (tmp_path / "red.jpg").write_bytes(b"local")
    feed = sample_feeds.MAGENTO_CSV.replace("red.jpg", "/red.jpg").replace("back.jpg", "/b/a/back.jpg")
    shirt = parse_feed(feed, shop_url="https://shop.example").records[0]
    assert shirt.photos[0].read() == b"local"
    assert shirt.photos[2].get_origin() == "https://shop.example/media/catalog/product/b/a/back.jpg"
    assert set(get_values(shirt, "url")) == {"https://shop.example/shirt.html"}
    assert shirt.fields["tags"] == ["material: Linen", "material: Silk"]


def test_magento_infers_date_order_from_the_whole_file(parse_feed):
    feed = 'sku,special_price,special_price_from_date,updated_at\na,5,3/4/30,"{}, 4:30 PM"\n'
    for updated_at, month in ("6/23/26", 3), ("23/6/26", 4):
        assert get_values(parse_feed(feed.format(updated_at)).records[0], "sale_starts_at")[0].month == month
    assert "ambiguous" in str(*parse_feed(feed.format("6/7/26")).errors)


def test_magento_child_without_its_parent_updates_the_stored_variant(shop, tmp_path):
    create_product(shop, "coat", variants=[{"external_id": f"c-{size}", "size": size} for size in "SM"])
    import_text(shop, tmp_path, "sku,store_view_code,visibility,qty\nc-M,,Not Visible Individually,0.0000\n")
    assert get_variant_values(shop, "coat", "in_stock") == [True, False]

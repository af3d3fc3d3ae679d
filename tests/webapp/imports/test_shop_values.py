"""Encodings, sizes, ids, dates and currencies, as shops and their platforms write them."""

import io
import unicodedata
from datetime import UTC, datetime
from importlib import import_module

import openpyxl
import pytest
from django.apps import apps

from tests.support.catalogue_state import get_variant_values, import_text
from tests.support.factories import create_product
from tests.support.feeds import get_failure_messages, get_values, read_source
from webapp.catalogue.sizes import get_size_sort_key, normalize_size, split_sizes
from webapp.imports.errors import SourceError
from webapp.imports.readers.dates import parse_sale_time
from webapp.imports.readers.values import join_tags, parse_cells, split_tags


@pytest.mark.parametrize(
    ("encoding", "title"),
    [
        ("cp1250", "Sukienka żółta w białe grochy"),
        ("cp1251", "Красное платье"),
        ("cp1252", "Chemise à carreaux d’été"),
        ("cp1254", "Kırmızı gömlek"),
        ("shift_jis", "コットンのワンピース"),
        ("utf-16-le", "Größe"),
    ],
)
def test_encoding_is_detected_after_a_long_ascii_prefix(parse_feed, encoding, title):
    source = parse_feed(f"id,note,title\na,{'x' * 300_000},Shirt\nb,,{title}\n".encode(encoding))
    assert source.records[1].fields["title"] == title
    assert title.encode(encoding).decode(source.encoding) == title
    assert title in source.encoding_sample or encoding == "utf-16-le"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,title\na,Grüne Schürze\n".encode() + b"b,Caf\xe9\n", "not valid UTF-8 text: the byte 0xe9"),
        (("id,title\n" + "a,Grüne Schürze\n" * 9000).encode() + b"b,Caf\xe9\n", "not valid utf-8 text"),
        (b"id,image,title\na,a.jpg,\xbd zip\n", "encoding is ambiguous"),
    ],
    ids=["stray byte", "stray byte after the sample", "tie"],
)
def test_ambiguous_encoding_is_rejected(parse_feed, content, message):
    with pytest.raises(SourceError, match=message):
        parse_feed(content)


def test_encoding_option_overrides_detection_and_xml_declaration(parse_feed):
    assert parse_feed(b"id,title\na,\xbd zip\n", encoding="cp1252").records[0].fields["title"] == "½ zip"
    xml = '<?xml version="1.0" encoding="{}"?><rss><item><id>1</id><title>シャツ</title></item></rss>'
    for declared_encoding, options in ("Shift_JIS", {}), ("ISO-8859-1", {"encoding": "shift_jis"}):
        source = parse_feed(xml.format(declared_encoding).encode("shift_jis"), **options)
        assert source.records[0].fields["title"] == "シャツ"


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        *((text, ("36", "38", "40")) for text in ("36,38,40", "36/38/40", "36, 38 | 40")),
        *((text, ("S", "M", "L")) for text in ("S/M/L", "S;M;L", "S,M,L")),
        ("6,7,8", ("6", "7", "8")),
        ("9,5; 10", ("9,5", "10")),
        *((text, (text,)) for text in ("9,5", "S/M", "32/34", "UK 8 / EU 36 / US 4")),
    ],
)
def test_size_list_is_split(text, sizes):
    assert split_sizes(text) == sizes


def test_sizes_are_normalized_and_sorted_in_ascending_order():
    spellings = [
        ["XXS", "2XS"],
        ["S", "small"],
        ["S/M", "Small / Medium"],
        ["M"],
        ["XL", "X-Large", "X Large", "extra large", "ＸＬ"],
        ["3XL", "XXXL"],
        ["6-12 months", "6 – 12 Months"],
        ["2"],
        ["9.5", "9,5", "9½"],
        ["10", "10.0"],
        ["One size", "OS"],
    ]
    assert [len(set(map(normalize_size, group))) for group in spellings] == [1] * len(spellings)
    sizes = [group[0] for group in spellings]
    assert sorted(sizes[1::2] + sizes[::2], key=get_size_sort_key) == sizes


def test_workbook_dates_are_sale_dates_but_no_sizes_or_ids(parse_feed):
    workbook, date = openpyxl.Workbook(), datetime(2030, 10, 12).date()
    for row in ["id", "size", "sale_ends_at"], ["a", date], [date, "S"], [1.1, "S", date]:
        workbook.active.append(row)
    workbook.active["A4"].number_format = "0.00"
    workbook.save(buffer := io.BytesIO())
    source = parse_feed(buffer.getvalue())
    assert ["to the date" in error.message for error in source.errors] == [True, True]
    assert [(record.external_id, *get_values(record, "sale_ends_at")) for record in source.records] == [
        ("1.10", datetime(2030, 10, 13, tzinfo=UTC))
    ]


@pytest.mark.parametrize(
    "text", ["2030-03-14", "14.03.2030", "14/3/30", "3/14/2030", "2030/3/14", "2030-03-14T16:00-0800"]
)
def test_sale_end_is_parsed(text):
    assert parse_sale_time(text, True) == datetime(2030, 3, 15, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"sale_ends_at": "03/04/2030"}, "ambiguous"),
        ({"sale_ends_at": "31.02.2030"}, "not an ISO date"),
        ({"price": "€5", "currency": "USD"}, "is in EUR"),
        ({"price": "9 EUR", "sale_price": "5 USD"}, "is in USD"),
        ({"barcode": "4.00638E+12"}, "rounded the barcode"),
    ],
)
def test_contradictory_or_damaged_cell_is_rejected(cells, message):
    with pytest.raises(ValueError, match=message):
        parse_cells(cells)


def test_tags_with_separators_round_trip():
    tags = ["black, white", "a|b;c", "back\\", "plain"]
    assert split_tags(join_tags(tags)) == tags


def test_prices_are_read_in_the_currency_of_their_product_or_shop(shop, tmp_path):
    shop.currency = "EUR"
    shop.save()
    for external_id, currency in ("eur", "EUR"), ("cad", "CAD"), ("kwd", "KWD"):
        create_product(shop, external_id, price=1, currency=currency)
    job = import_text(shop, tmp_path, "id,price\neur,$20\ncad,$20\nkwd,12.505\n")
    assert ["not one of EUR" in message for message in get_failure_messages(job)] == [True]
    prices = [float(*get_variant_values(shop, name, "price")) for name in ("eur", "cad", "kwd")]
    assert prices == [1, 20, 12.505]


def test_file_names_and_table_cells_give_the_same_ids(parse_feed, tmp_path):
    (directory := tmp_path / "photos").mkdir()
    decomposed_name = unicodedata.normalize("NFD", "Rock grün")
    for name in decomposed_name, "red top ":
        (directory / f"{name}.jpg").touch()
    for source in read_source(directory), parse_feed(f"id,title\n{decomposed_name},A\nred top\u200b,B\n"):
        assert [record.external_id for record in source.records] == ["Rock grün", "red top"]


def test_migration_normalizes_stored_ids_without_merging_products(shop):
    for external_id in unicodedata.normalize("NFD", "grün"), "top ", "top":
        create_product(shop, external_id, variants=[{"external_id": "'123"}])
    import_module("webapp.catalogue.migrations.0005_normalize_ids").normalize_ids(apps, None)
    actual = set(shop.products.values_list("external_id", "variants__external_id"))
    assert actual == {("grün", "123"), ("top ", "123"), ("top", "123")}


def test_symlinked_directory_is_read_and_a_cycle_is_reported(tmp_path):
    for name in "root", "archive":
        (tmp_path / name).mkdir()
    (tmp_path / "archive" / "coat.jpg").touch()
    (tmp_path / "root" / "winter").symlink_to(tmp_path / "archive")
    (tmp_path / "archive" / "loop").symlink_to(tmp_path / "root")
    source = read_source(tmp_path / "root")
    assert [record.external_id for record in source.records] == ["winter/coat"]
    assert [error.external_id for error in source.errors] == ["winter/loop"]

"""Reading directories and native feeds in the dialects that spreadsheets produce."""

import csv
import io
import os
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.feeds import read_source
from webapp.catalogue.models import Role
from webapp.imports import photo_sources
from webapp.imports.errors import PhotoUnavailableError, SourceError
from webapp.imports.readers import sources

BASE_CSV = (
    "id,image,title,price\n007,photos/a.jpg,Café blouse,19.90\n007,b.jpg,,\nB2,c.jpg,Größe 38 – coat,5\n"
)
EXPECTED_RECORDS = [
    ("007", ["photos/a.jpg", "b.jpg"], {"title": "Café blouse", "price": Decimal("19.90")}),
    ("B2", ["c.jpg"], {"title": "Größe 38 – coat", "price": Decimal(5)}),
]


def get_flat_fields(record):
    return record.fields | (record.variants[0].values if record.variants else {})


def summarize_records(source):
    return [
        (record.external_id, [photo.name for photo in record.photos], get_flat_fields(record))
        for record in source.records
    ]


DIALECTS = {
    "base": BASE_CSV,
    "utf-8 with a BOM": BASE_CSV.encode("utf-8-sig"),
    "utf-16": BASE_CSV.encode("utf-16"),
    "windows-1252": BASE_CSV.encode("cp1252"),
    "windows line endings": BASE_CSV.replace("\n", "\r\n"),
    "old mac line endings": BASE_CSV.replace("\n", "\r"),
    "tabs": BASE_CSV.replace(",", "\t"),
    "semicolons and a decimal comma": BASE_CSV.replace(",", ";").replace("19.90", "19,90"),
    "a quoted decimal comma": BASE_CSV.replace("19.90", '"19,90"'),
    "a sep line": "sep=;\n" + BASE_CSV.replace(",", ";"),
    "title line before header": 'Spring range, "final\n,,,\n' + BASE_CSV,
    "empty rows": BASE_CSV.replace("\n", "\n\n,,,\n"),
    "letter case and spaces": BASE_CSV.replace("id,image,title,price", "ID, Image ,TITLE,Price"),
    "empty columns": BASE_CSV.replace("\n", ",,\n"),
    "short rows": BASE_CSV.replace("b.jpg,,", "b.jpg"),
    "repeated header": BASE_CSV.replace("B2", "id,image,title,price\nB2"),
}


@pytest.mark.parametrize("content", DIALECTS.values(), ids=DIALECTS)
def test_csv_dialects_parse_identically(parse_feed, content):
    source = parse_feed(content)
    assert (summarize_records(source), source.errors) == (EXPECTED_RECORDS, [])


WORDS = ["Café", "Größe", "señora", "–", "€5", "l’été", "Å", "50%", '12"', "a,b", "a;b", "=1+1", "<b>", "tee"]
TITLES = st.lists(st.lists(st.sampled_from(WORDS), max_size=4).map(" ".join), min_size=1, max_size=5)


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(TITLES, st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
def test_generated_csv_round_trips(parse_feed, titles, delimiter, encoding):
    text = io.StringIO()
    rows = [(number, "a.jpg", title) for number, title in enumerate(titles)]
    csv.writer(text, delimiter=delimiter).writerows([("id", "image", "title"), *rows])
    assert [
        record.fields.get("title", "") for record in parse_feed(text.getvalue().encode(encoding)).records
    ] == titles


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("invalid,a.jpg,,javascript:alert(1)", "not an http or https URL"),
        ("invalid,a.jpg,1.234,", "is ambiguous"),
        ("invalid,a.jpg,19,90,https://shop.example/", "more cells than the header"),
        (",a.jpg,,", "id is empty"),
        ("8.7123E+12,a.jpg,,", "rounded the id"),
        ("x" * 256 + ",a.jpg,,", "longer than 255"),
    ],
)
def test_invalid_row_is_skipped_with_line_and_message(parse_feed, row, message):
    source = parse_feed(f"id,image,price,url\n\n{row}\nvalid,b.jpg,1,https://shop.example/valid\n")
    assert [record.external_id for record in source.records] == ["valid"]
    (error,) = source.errors
    assert error.line == 3
    assert message in error.message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        ("Artikel,Bild\nshirt,a.jpg\n", 'no header with "id"'),
        ("id,image\n", "no rows"),
        ("id,image,ID\n1,a.jpg,2\n", '"id" is duplicated'),
        ('id,image\n1,"a.jpg\n2,b.jpg\n', "Line 2: A quotation mark"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08\x00\xa3", "corrupt or truncated"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\x00\x00\x81", "not a CSV, XLSX"),
    ],
)
def test_unusable_feed_raises_source_error(parse_feed, content, message):
    with pytest.raises(SourceError, match=message):
        parse_feed(content)


def test_feed_over_size_limit_is_rejected(parse_feed, monkeypatch):
    monkeypatch.setattr(sources, "MAX_FEED_BYTES", 10)
    with pytest.raises(SourceError, match="exceeds the limit"):
        parse_feed(BASE_CSV)


def test_auxiliary_feed_needs_no_id_column(parse_feed):
    assert [
        record.photos[0].name for record in parse_feed("image\na.jpg\nb.jpg", Role.AUXILIARY).records
    ] == [
        "a.jpg",
        "b.jpg",
    ]


def test_photo_paths_are_relative_to_feed_with_either_slash(parse_feed, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "a.jpg").write_bytes(b"A")
    (record,) = parse_feed("id,image\n1,photos/a.jpg\n1,photos\\a.jpg\n").records
    assert [photo.read() for photo in record.photos] == [b"A", b"A"]


@pytest.mark.parametrize(
    ("image", "message"),
    [
        ("missing.jpg", "does not exist"),
        ("file:///a.jpg", "not a valid http or https URL"),
        ("pipe", "not a regular file"),
        ("feed.csv", "exceeds the limit"),
    ],
)
def test_unavailable_photo_raises_with_reason(parse_feed, tmp_path, monkeypatch, image, message):
    os.mkfifo(tmp_path / "pipe")
    monkeypatch.setattr(photo_sources, "MAX_PHOTO_BYTES", 5)
    with pytest.raises(PhotoUnavailableError, match=message):
        parse_feed(f"id,image\n1,{image}\n").records[0].photos[0].read()


def test_nfc_and_nfd_file_names_match(parse_feed, tmp_path):
    (tmp_path / "cafe\u0301.jpg").write_bytes(b"A")
    (record,) = parse_feed("id,image\ncafé,café.jpg\ncafe\u0301,cafe\u0301.jpg\n").records
    assert [photo.read() for photo in record.photos] == [b"A"]


def test_directory_yields_photos_and_skips_system_files(tmp_path):
    photos = ["women/tops/Red_T-shirt.JPG", "wrap-skirt.heic", "wrap-skirt.png"]
    ignored_files = [
        ".DS_Store",
        "._wrap-skirt.png",
        ".trash/a.jpg",
        "__MACOSX/a.jpg",
        "Thumbs.db",
        "notes.txt",
    ]
    for name in photos + ignored_files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert summarize_records(read_source(tmp_path, Role.CATALOGUE)) == [
        ("wrap-skirt", photos[1:], {"title": "wrap skirt", "category": ""}),
        ("women/tops/Red_T-shirt", photos[:1], {"title": "Red T-shirt", "category": "women/tops"}),
    ]


def test_directory_without_photos_is_rejected(tmp_path):
    with pytest.raises(SourceError, match="no photos"):
        read_source(tmp_path, Role.CATALOGUE)

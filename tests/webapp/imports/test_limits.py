"""Each test slightly exceeds one of the file and feed limits in docs/limits.md."""

import gzip
import struct
import time
import tracemalloc
import zipfile

import pytest

from tests.support.feeds import WORKBOOK_PARTS, WORKSHEET_PATH, make_zip, read_source
from webapp.imports import uploads
from webapp.imports.errors import SourceError
from webapp.imports.models import ImportJob
from webapp.imports.readers import archives, rows, sheets, sources, workbook_limits

HEADER = "id,image,title,category,brand,colour,size,url,price,tags\n"


def make_row(**cells):
    cells = {"id": "invalid", "image": "a.jpg"} | cells
    return ",".join(cells.get(name, "") for name in HEADER.strip().split(",")) + "\n"


def join_numbers(count):
    return "|".join(map(str, range(count)))


def make_workbook_with_rows(rows_xml):
    sheet = WORKBOOK_PARTS[WORKSHEET_PATH].replace("</sheetData>", f"{rows_xml}</sheetData>")
    return make_zip(WORKBOOK_PARTS | {WORKSHEET_PATH: sheet})


def make_zip_with_directory_size(size):
    end_record = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, size, 4, 0)
    return b"PK\3\4" + bytes(size) + end_record


@pytest.fixture
def parse_feed(tmp_path):
    """Return a parser that asserts upper bounds on peak memory and CPU time."""

    def parse_feed(content):
        (tmp_path / "feed").write_bytes(content.encode() if isinstance(content, str) else content)
        started_at = time.process_time()
        tracemalloc.start()
        try:
            return read_source(tmp_path / "feed")
        finally:
            _, peak_bytes = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            assert peak_bytes < 100_000_000
            assert time.process_time() - started_at < 10

    return parse_feed


OVERSIZED_FILES = {
    "longer than 10,000,000 characters": lambda: HEADER + "," * 10_000_001,
    "more than 1,000 columns": lambda: "id,image" + ",note" * 999 + "\n1,a.jpg",
    "central directory exceeds 50 MB": lambda: make_zip_with_directory_size(50_000_001),
    "over 10 MB in one row": lambda: make_workbook_with_rows(
        f"<row><c><v>{'row>' * 2_600_000}</v></c></row>"
    ),
    "50,000 XML elements in one row": lambda: make_workbook_with_rows(f"<row>{'<c/><row/>' * 30_000}</row>"),
    "workbook is nested more than 50": lambda: make_workbook_with_rows("<a>" * 50 + "</a>" * 50),
    "10,000,000 characters for one item": lambda: "<rss><item><title>" + "x" * 10_100_000,
    "nested more than 50 levels deep": lambda: "<rss>" + "<a>" * 50,
}


@pytest.mark.parametrize("message", OVERSIZED_FILES)
def test_file_over_limit_is_rejected(parse_feed, message):
    with pytest.raises(SourceError, match=message):
        parse_feed(OVERSIZED_FILES[message]())


OVERSIZED_ROWS = {
    "title is longer than 500": make_row(title="x" * 501),
    "category is longer than 500": make_row(category="x" * 501),
    "brand is longer than 200": make_row(brand="x" * 201),
    "colour is longer than 200": make_row(colour="x" * 201),
    "size is longer than 200": make_row(size="x" * 201),
    "url is longer than 2000": make_row(url="https://shop.example/".ljust(2001, "x")),
    "image is longer than 2000": make_row(image="x" * 2001),
    "tag is longer than 2000": make_row(tags="x" * 2001),
    "price is longer than 50": make_row(price="0" * 51),
    "too large": make_row(price="10000000000"),
    "250 photos": make_row(image=join_numbers(251)),
    "2048 variants": "".join(make_row(colour=str(index), size=join_numbers(3)) for index in range(683)),
    "longer than 100,000 characters": make_row(tags="x|" * 50_001),
    "more than 100 consecutive spaces or symbols": make_row(image=f"a{' ' * 101}b"),
    '"title" has more than 100 consecutive': make_row(title="a" + "\u0301\u0316" * 40_000),
}


@pytest.mark.parametrize("message", OVERSIZED_ROWS)
def test_product_over_limit_is_skipped(parse_feed, message):
    source = parse_feed(HEADER + OVERSIZED_ROWS[message] + make_row(id="valid"))
    assert [record.external_id for record in source.records] == ["valid"]
    assert [(error.external_id, message in error.message) for error in source.errors] == [("invalid", True)]


def test_large_feed_with_emoji_is_streamed(tmp_path):
    row = "{},a.jpg,Shirt 👕," + "soft cotton " * 1000 + "😀\n"
    (tmp_path / "feed").write_text("id,image,title,description\n" + "".join(map(row.format, range(3000))))
    read_source(tmp_path / "feed")  # loads the detector's models
    tracemalloc.start()
    source = read_source(tmp_path / "feed")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(source.records), peak_bytes < (tmp_path / "feed").stat().st_size) == (3000, True)


def test_ignored_column_has_no_cell_limits(parse_feed):
    source = parse_feed(f"id,image,description\n1,a.jpg,a{' ' * 200_000}b\n")
    assert (len(source.records), source.errors) == (1, [])


# The limits are lowered, because reaching the real values takes seconds.
@pytest.mark.parametrize(
    ("module", "limit", "content", "message"),
    [
        (sheets, "MAX_ROWS", HEADER + "\n" * 3, "more than 3 rows"),
        (sheets, "MAX_ROWS", make_workbook_with_rows('<row r="2000000000"/>'), "more than 3 rows"),
        (sheets, "MAX_WORKSHEET_CELLS", make_workbook_with_rows(""), "more than 3 cells"),
        (workbook_limits, "MAX_WORKBOOK_BYTES", make_workbook_with_rows(""), "workbook exceeds the limit"),
        (archives, "MAX_MEMBERS", make_zip({f"{index}.jpg": "" for index in range(4)}), "more than 3 files"),
        (sources, "MAX_FEED_BYTES", gzip.compress(bytes(1_000_000)) * 1000, "feed exceeds the limit"),
        (rows, "MAX_PRODUCTS", HEADER + "1\n2\n3\n,a.jpg\n", "more than 3 products"),
    ],
    ids=range(7),
)
def test_lowered_limit_is_enforced(parse_feed, monkeypatch, module, limit, content, message):
    monkeypatch.setattr(module, limit, 3)
    with pytest.raises(SourceError, match=message):
        parse_feed(content)


@pytest.mark.parametrize(
    ("item_type", "column"), [("photos", "image"), ("variants", "size"), ("tags", "tags")]
)
def test_feed_totals_count_distinct_items_per_product(parse_feed, monkeypatch, item_type, column):
    monkeypatch.setitem(rows.MAX_ITEMS_PER_FEED, item_type, 4)
    ids = "ab" if item_type == "variants" else "aabb"
    feed = HEADER + "".join(make_row(id=external_id, **{column: join_numbers(2)}) for external_id in ids)
    assert len(parse_feed(feed).records) == 2
    with pytest.raises(SourceError, match=f"more than 4 {item_type}"):
        parse_feed(feed + make_row(id="c", **{column: "1"}))


@pytest.mark.parametrize(
    ("name", "offset", "message"),
    [("a.zip", 10**10, "10 GB"), ("é" * 120 + "x", 0, "240 bytes")],
    ids=range(2),
)
def test_upload_over_limit_is_rejected(name, offset, message):
    with pytest.raises(SourceError, match=message):
        uploads.save_chunk(ImportJob(), name, b"x", offset)


def test_zip_member_with_leading_slashes_is_read(parse_feed):
    assert len(parse_feed(make_zip({zipfile.ZipInfo("//feed.csv"): HEADER + make_row()})).records) == 1

"""Any file content must give either storable records or a SourceError."""

import gzip
import json
import re
import zipfile
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support import sample_feeds
from tests.support.feeds import WORKBOOK_PARTS, WORKSHEET_PATH, make_zip
from webapp.catalogue.models import Product, Role, Variant
from webapp.imports.errors import PhotoUnavailableError, SourceError, UnknownColumnsError
from webapp.imports.formats.native import EXPORT_COLUMNS
from webapp.imports.readers.sources import open_source_reader
from webapp.imports.types import ImportOptions

SAMPLE_FEEDS = [text for name, text in vars(sample_feeds).items() if name.isupper() and name[0] != "_"]
FUZZ_TOKENS = [
    *("", " ", ",", ";", "\t", "|", '"', "'", "\n", "\r", "\0", "\\", "/", "//", "..", "#", "=", "<", "&"),
    *("0", "-1", "1e999", "nan", "9999999999.999", "9" * 30, "٣", "²", "1.234", "€", "5 ß", "\u0301", "😀"),
    *("9999-12-31", "0001-01-01T00:00+23:59", "http://[", "gs://", "stored:", "#box=", "#box=1", "id:10"),
    *("31.12.2030", "1/2/30", "1E+99", "12.500 KWD", "kr", "sku=", "color=", "configurable", "S/M/L", "½"),
    *("id", "image", "variation", "variable", "&#0;", "&#xD800;", "<item>", "</item>", "x" * 300, " " * 300),
]
ZIP_MEMBERS = {"shop/feed.csv": sample_feeds.NATIVE_CSV, "shop/red.jpg": "red", "shop/green.jpg": "green"}


def mutate_text(rng, text, token_pattern=r"[^,;\t\n<>\"]+|."):
    tokens = re.findall(token_pattern, text, re.DOTALL)
    for _ in range(rng.randint(1, 5)):
        index, replacement = rng.randrange(len(tokens)), rng.choice(rng.choice([FUZZ_TOKENS, tokens]))
        tokens[index] = rng.choice([replacement, replacement, tokens[index] + replacement])
    return "".join(tokens)


def corrupt_bytes(rng, content):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        index, replacement = rng.randrange(len(content)), rng.choice([b"\0", b"\xff" * 4, rng.randbytes(1)])
        content[index : index + len(replacement)] = replacement
    return content[: rng.choice([None, None, None, rng.randrange(len(content))])]


def make_mutated_text(rng):
    encoding = rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"])
    return mutate_text(rng, rng.choice(SAMPLE_FEEDS)).encode(encoding, "replace")


def make_corrupt_text(rng):
    return corrupt_bytes(rng, rng.choice([bytes, gzip.compress])(make_mutated_text(rng)))


def make_mutated_zip(rng):
    return make_zip(
        {zipfile.ZipInfo(mutate_text(rng, name, ".")): content for name, content in ZIP_MEMBERS.items()}
    )


def make_corrupt_zip(rng):
    return corrupt_bytes(rng, make_zip(rng.choice([ZIP_MEMBERS, WORKBOOK_PARTS])))


def make_mutated_workbook(rng):
    name = rng.choice([*WORKBOOK_PARTS, *[WORKSHEET_PATH] * 5])
    return make_zip(WORKBOOK_PARTS | {name: mutate_text(rng, WORKBOOK_PARTS[name], r"\w+|[^\w]+")})


FILE_GENERATORS = [
    make_mutated_text,
    make_corrupt_text,
    make_mutated_zip,
    make_corrupt_zip,
    make_mutated_workbook,
]


def assert_is_storable(source):
    stored_values = [
        source.errors,
        source.columns,
        [(record.external_id, record.fields, record.variants) for record in source.records],
        source.encoding_sample,
    ]
    assert not re.search(
        r"(?<!\\)\\u0000", json.dumps(stored_values, default=str, ensure_ascii=False).encode().decode()
    )
    for record in source.records:
        variants = [variant.values for variant in record.variants]
        for model, values in (
            (Product, {"external_id": record.external_id, **record.fields}),
            *((Variant, variant) for variant in variants),
        ):
            for name in values.keys() - {"url"}:
                model._meta.get_field(name).run_validators(values[name])


def parse_and_validate(path, rng):
    options = ImportOptions(
        columns={rng.choice(FUZZ_TOKENS): rng.choice(EXPORT_COLUMNS)}, shop_url="https://shop.example"
    )
    try:
        with open_source_reader(rng.choice(list(Role)), options) as reader:
            source = reader.read_upload(path.parent)
            for photo in (
                photo for record in source.records for photo in record.photos if not photo.is_remote
            ):
                with suppress(PhotoUnavailableError):
                    photo.read()
    except UnknownColumnsError as error:
        source = error.source
    except SourceError as error:
        assert str(error).endswith(".")
        assert "\0" not in str(error).encode().decode()
        return
    assert_is_storable(source)


@pytest.mark.parametrize("generate_file", FILE_GENERATORS)
@settings(derandomize=True, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck))
@given(rng=st.randoms(use_true_random=True))
def test_mutated_file_gives_storable_records_or_source_error(tmp_path, generate_file, rng):
    (tmp_path / "feed").write_bytes(generate_file(rng))
    parse_and_validate(tmp_path / "feed", rng)

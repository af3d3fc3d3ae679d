"""Parses cell text into field values: prices, dates, URLs and tags. Invalid text raises ValueError."""

import re
import sys
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator

from webapp.catalogue.identifiers import normalize_id
from webapp.catalogue.models import MAX_EXTERNAL_ID_LENGTH
from webapp.catalogue.models.products import MAX_BARCODE_LENGTH
from webapp.catalogue.money import parse_currency, parse_price
from webapp.imports.readers.dates import parse_sale_time
from webapp.imports.readers.departments import parse_department

MAX_CELL_LENGTH = 2000
MAX_TAGS_PER_PRODUCT = 500

# Columns that become "name: value" tags, with their header aliases. A colour column creates variants instead.
ATTRIBUTE_COLUMNS = {
    "pattern": ["print", "muster", "motif"],
    "material": ["materials", "fabric", "composition"],
    "sleeve": ["sleeves", "sleeve length", "sleeve length type"],
    "neckline": ["neck"],
    "collar": [],
    "fit": [],
    "length": ["dress length", "skirt length"],
    "waist": ["rise", "waist rise"],
    "style": [],
}

_MAX_FIELD_LENGTHS = {
    "external_id": MAX_EXTERNAL_ID_LENGTH,
    "title": 500,
    "category": 500,
    "brand": 200,
    "colour": 200,
    "size": 200,
    "barcode": MAX_BARCODE_LENGTH,
}
_TRUE_WORDS = {"yes", "y", "true", "x", "ja", "oui", "si", "sí", "sì", "sim", "wahr", "vrai", "verdadero"}
_TRUE_WORDS |= {"instock", "available", "limitedavailability", "backorder", "onbackorder", "preorder"}
_TRUE_WORDS |= {"availablefororder"}
_FALSE_WORDS = {"no", "n", "false", "nein", "non", "nee", "não", "falsch", "faux", "falso"}
_FALSE_WORDS |= {"outofstock", "soldout", "unavailable", "discontinued", "pending", "markassold"}
_NUMBER = re.compile(r"-?[0-9][0-9.,' ]*")
_SCIENTIFIC_NOTATION = re.compile(r"\d(?:[.,]\d+)?E\+\d+")
# What a spreadsheet makes of a size such as 10-12 or 3/4.
_DATE = re.compile(
    r"\d{4}-\d\d-\d\d( [\d:]+)?|\d\d?([./])\d\d?\2\d{4}"
    r"|\d\d?(-|\. ?)(Jan|Feb|Mar|Mrz|Apr|Ma[iy]|Ju[nl]|Aug|Sep|O[ck]t|Nov|De[cz])"
)
_TAG = re.compile(r"(?:\\[,;|\\]|[^,;|\n])+")
_TAG_SEPARATOR = re.compile(r"[,;|\n]")

_URL_WITH_PATH = re.compile(r"(?P<origin>https?://[\w.:-]+/)\S*")

_validate_url = lru_cache(256)(URLValidator(schemes=["http", "https"]))


def parse_cells(cells: Mapping[str, str], default_currency: str = "") -> dict[str, Any]:
    """Parse cells by field name. An empty cell gives an empty value, but an empty boolean is omitted.

    `default_currency` resolves shared symbols and three-digit decimals. It is not part of the result.
    """
    values: dict[str, Any] = {}
    for name, text in cells.items():
        validate_text(name, text)
        if name in ("price", "sale_price", "currency"):
            values[name] = "" if name == "currency" else None
        elif name in ("in_stock", "hidden", "withdrawn"):
            if text:
                values[name] = parse_boolean(text, name)
        elif name in ("sale_starts_at", "sale_ends_at"):
            values[name] = parse_sale_time(text, name == "sale_ends_at") if text else None
        elif name == "department":
            # An unrecognised value such as "Sportswear" is omitted, so that the department is inferred.
            if (department := parse_department(text)) or not text:
                values[name] = department
        elif name == "url":
            values[name] = parse_url(text)
        elif name in ("external_id", "barcode"):
            values[name] = normalize_id(" ".join(text.split()))
            _reject_rounded_number(values[name], "barcode" if name == "barcode" else "SKU")
        elif name == "size" and _DATE.fullmatch(text):
            raise ValueError(
                f'A spreadsheet has converted the size to the date "{text}". Format its column as text.'
            )
        else:
            values[name] = " ".join(text.split())
    return values | _parse_prices(cells, default_currency)


def _parse_prices(cells: Mapping[str, str], default_currency: str) -> dict[str, Any]:
    """Return the non-blank prices, and the currency if a cell states one."""
    values: dict[str, Any] = {}
    currency = parse_currency(text, default_currency) if (text := cells.get("currency")) else ""
    for name in "price", "sale_price":
        if text := cells.get(name):
            values[name], stated_currency = parse_price(text, currency or default_currency)
            if currency and stated_currency not in ("", currency):
                raise ValueError(
                    f'The {name} "{text}" is in {stated_currency}, but the row is in {currency}.'
                )
            currency = currency or stated_currency
    if values.get("sale_price") == 0:  # Many exporters write 0 for "not on sale".
        values["sale_price"] = None
    return values | {"currency": currency} if currency else values


def validate_text(field_name: str, text: str) -> None:
    label = "id" if field_name == "external_id" else field_name
    if len(text) > (max_length := _MAX_FIELD_LENGTHS.get(field_name, MAX_CELL_LENGTH)):
        raise ValueError(f"The {label} is longer than {max_length} characters.")
    if "\0" in text:
        raise ValueError(f"The {label} contains a NUL character.")


def validate_external_id(external_id: str) -> None:
    validate_text("external_id", external_id)
    if not external_id:
        raise ValueError("The id is empty.")
    _reject_rounded_number(external_id, "id")


def _reject_rounded_number(text: str, label: str) -> None:
    if _SCIENTIFIC_NOTATION.fullmatch(text):
        raise ValueError(f'A spreadsheet has rounded the {label} to "{text}". Format its column as text.')


def parse_boolean(text: str, field_name: str) -> bool:
    """Parse a yes/no word or a number. A number, such as a stock quantity, is true if it is positive."""
    word = re.sub(r"[\s_-]", "", text.casefold())
    if word in _TRUE_WORDS or word in _FALSE_WORDS:
        return word in _TRUE_WORDS
    if _NUMBER.fullmatch(text):
        return text[0] != "-" and any(digit in text for digit in "123456789")
    raise ValueError(f'The value of {field_name} must be yes, no or a number, not "{text[:50]}".')


def parse_url(text: str) -> str:
    url = text.replace(" ", "%20")
    if url:
        validate_text("url", url)
        try:
            # Django's validator is slow, and a feed has few origins.
            match = _URL_WITH_PATH.fullmatch(url)
            _validate_url(match["origin"] if match else url)
        except ValidationError as error:
            raise ValueError(f'"{text}" is not an http or https URL.') from error
    return url


def clean_tags(tags: Iterable[str]) -> list[str]:
    """Remove duplicates, and validate the number and length of the tags."""
    unique_tags = list(dict.fromkeys(tags))
    if len(unique_tags) > MAX_TAGS_PER_PRODUCT:
        raise ValueError(f"A product may have at most {MAX_TAGS_PER_PRODUCT} tags.")
    for tag in unique_tags:
        validate_text("tag", tag)
    return unique_tags


def split_tags(text: str) -> list[str]:
    return _split_named_values("", text)


def join_tags(tags: Iterable[str]) -> str:
    """Escape separators with a backslash, which `split_tags` reverses."""
    return ", ".join(re.sub(r"[,;|\\]", r"\\\g<0>", tag) for tag in tags)


def build_named_tags(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """Convert a pair such as ("Material", "silk, wool") to "material: silk" and "material: wool"."""
    return [tag for name, text in pairs if text for tag in _split_named_values(name, text)]


def extract_tags(
    cells: Mapping[str, str], attribute_columns: Iterable[str] = ATTRIBUTE_COLUMNS
) -> list[str] | None:
    """Return the tags in the "tags" column and `attribute_columns`, or None if the row has no such column."""
    pairs = [
        ("" if name == "tags" else name, cells[name])
        for name in ("tags", *attribute_columns)
        if name in cells
    ]
    return build_named_tags(pairs) if pairs else None


def _split_named_values(name: str, text: str) -> list[str]:
    name = " ".join(_TAG_SEPARATOR.sub(" ", name).lower().split())
    values = [value for item in _TAG.findall(text) if (value := " ".join(item.split()))]
    if "\\" in text:
        values = [re.sub(r"\\([,;|\\])", r"\1", value) for value in values]
    # Tags repeat across a catalogue, so interning them saves memory.
    return [sys.intern(f"{name}: {value}" if name else value) for value in values]

"""Google Merchant Center feeds and Meta catalogue feeds, which extend them: RSS, Atom and tables."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import IO
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from webapp.imports.errors import SourceError
from webapp.imports.formats.google_taxonomy import combine_categories, resolve_google_category
from webapp.imports.readers.departments import merge_department_cells
from webapp.imports.readers.rows import FeedRow
from webapp.imports.readers.sheets import MAX_ROW_LENGTH, clean_cell
from webapp.imports.readers.tables import Table, TableFormat
from webapp.imports.readers.text_files import TextFile
from webapp.imports.readers.values import extract_tags
from webapp.imports.readers.workbook_limits import MAX_XML_DEPTH
from webapp.imports.types import ImportOptions

FORMAT_NAME = "Google Merchant feed"
MAX_ELEMENTS_PER_ITEM = 10_000  # including the elements since the previous item

_ATTRIBUTE_FIELDS = ("pattern", "material")
_META_FIELDS = ("fb_product_category", "quantity_to_sell_on_facebook", "override")
FIELDS = (
    *("id", "item_group_id", "title", "brand", "product_type", "google_product_category", "link"),
    *("image_link", "additional_image_link", "price", "sale_price", "sale_price_effective_date"),
    *("availability", "color", "size", "gender", "age_group", *_ATTRIBUTE_FIELDS),
    *("item_group_title", "structured_title", "gtin", "status", *_META_FIELDS),
)
# Model field -> the feed fields that it is derived from, where the names differ.
_SOURCE_FIELDS = {
    "title": {"title", "item_group_title", "structured_title"},
    "category": {"product_type", "google_product_category", "fb_product_category"},
    "external_id": {"item_group_id"},
    "colour": {"color"},
    "barcode": {"gtin"},
    "sale_starts_at": {"sale_price", "sale_price_effective_date"},
    "sale_ends_at": {"sale_price", "sale_price_effective_date"},
    "in_stock": {"availability", "quantity_to_sell_on_facebook"},
    "withdrawn": {"status"},
    "url": {"link"},
}
# A table may have one column for each value of these fields.
_REPEATABLE_FIELDS = ("additional_image_link", "product_type")
_GOOGLE_NAMESPACE = re.compile(r"\{https?://base\.google\.com/ns/1\.0/?")
_URL_SEPARATOR = re.compile(r"\s*\n\s*|,\s+|\s*[,;|\s]\s*(?=https?://)")
_WITHDRAWN_BY_STATUS = {"active": "no", "published": "no", "archived": "yes", "staging": "yes"}
_PRODUCT_TYPE_SEPARATOR = re.compile(r"\n|,(?! )")
_STRUCTURED_TITLE = re.compile(
    r'(?:default|trained_algorithmic_media)?:(?:"(?P<quoted>.*)"|(?P<unquoted>.*))', re.DOTALL
)


def _build_row(line: int | None, cells: dict[str, str], row_error: str = "") -> FeedRow:
    def get_cell(name: str) -> str:
        return cells.get(name, "")

    if get_cell("override"):
        row_error = "The row overrides values for one country or language. Import the primary feed instead."
    meta_category = "" if get_cell("fb_product_category").isdigit() else get_cell("fb_product_category")
    standard_category = resolve_google_category(get_cell("google_product_category")) or meta_category
    category = combine_categories(get_cell("product_type"), standard_category)
    group_id = get_cell("item_group_id")
    # A variant's title usually includes its colour and size. AI-generated titles are in structured_title.
    title = get_cell("item_group_title") or get_cell("title") or get_cell("structured_title")
    has_no_sale = cells.get("sale_price") == ""
    start_date, _, end_date = ("" if has_no_sale else get_cell("sale_price_effective_date")).partition("/")
    product = {"title": title, "brand": get_cell("brand"), "category": category}
    department = merge_department_cells({"gender": get_cell("gender"), "age group": get_cell("age_group")})
    variant = {
        "external_id": get_cell("id") if group_id else "",
        "colour": get_cell("color"),
        "size": get_cell("size"),
        "price": get_cell("price"),
        "sale_price": get_cell("sale_price"),
        "sale_starts_at": start_date.strip(),
        "sale_ends_at": end_date.strip(),
        "barcode": get_cell("gtin").partition(",")[0],
        "in_stock": get_cell("availability") or get_cell("quantity_to_sell_on_facebook"),
        "withdrawn": _WITHDRAWN_BY_STATUS.get(get_cell("status").casefold(), ""),
        "url": get_cell("link"),
    }
    return FeedRow(
        line,
        external_id=group_id or get_cell("id"),
        product=_drop_fields_without_columns(product, cells) | department,
        photos=[get_cell("image_link"), *_split_urls(get_cell("additional_image_link"))],
        variant=_drop_fields_without_columns(variant, cells),
        variant_photo=get_cell("image_link"),
        error=row_error,
        tags=extract_tags(cells, _ATTRIBUTE_FIELDS),
        tag_names=tuple(name for name in _ATTRIBUTE_FIELDS if name in cells),
        first_value_wins=True,
    )


def _split_urls(text: str) -> list[str]:
    """Split a delimited list, or the JSON array that Meta also accepts."""
    return (
        re.findall(r'"([^"]+)"', text.replace("\\/", "/")) if text[:1] == "[" else _URL_SEPARATOR.split(text)
    )


def _drop_fields_without_columns(fields: dict[str, str], cells: dict[str, str]) -> dict[str, str]:
    return {name: text for name, text in fields.items() if cells.keys() & _SOURCE_FIELDS.get(name, {name})}


def _parse_table_rows(table: Table, options: ImportOptions) -> Iterator[FeedRow]:
    column_indices = {
        name: [index for index, field in enumerate(table.fields) if field == name]
        for name in _REPEATABLE_FIELDS
    }
    table.fields = [
        f"{name} {index}" if name in _REPEATABLE_FIELDS else name for index, name in enumerate(table.fields)
    ]
    for line, cells, error in table.iter_rows():
        for name, indices in column_indices.items():
            if indices:
                cells[name] = "\n".join(filter(None, (cells[f"{name} {index}"] for index in indices)))
        if product_types := cells.get("product_type"):
            # Google also uses only the first type.
            cells["product_type"] = _PRODUCT_TYPE_SEPARATOR.split(product_types)[0]
        if match := _STRUCTURED_TITLE.fullmatch(cells.get("structured_title", "")):
            cells["structured_title"] = match["unquoted"] or (match["quoted"] or "").replace('""', '"')
        yield _build_row(line, cells, error)


_HEADER_ALIASES = {
    "color": ["colour"],
    "image_link": ["image[0].url"],
    "quantity_to_sell_on_facebook": ["inventory"],
}
TABLE_FORMAT = TableFormat(
    name=FORMAT_NAME,
    fields={name: [f"g:{name}", *_HEADER_ALIASES.get(name, ())] for name in FIELDS},
    required_fields=frozenset({"id"}),
    parse_rows=_parse_table_rows,
    variant_fields=("item_group_id", "color", "size"),
    signature_headers=("image_link", "g:image_link", "g:id", "sale_price_effective_date"),
)
META_TABLE_FORMAT = replace(
    TABLE_FORMAT, name="Meta catalogue feed", signature_headers=(*_META_FIELDS, "image[0].url")
)


class _BoundedReader:
    """Limits the text that the XML parser buffers for one item."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self._is_started = file, False
        self.item_length = 0

    def read(self, size: int = -1, /) -> str:
        text = self._file.read(size)
        if not self._is_started:  # Feed generators often emit whitespace before the XML declaration.
            text, self._is_started = text.lstrip(), True
        self.item_length += len(text)
        if self.item_length > MAX_ROW_LENGTH:
            raise SourceError(f"The XML has more than {MAX_ROW_LENGTH:,} characters for one item.")
        return text


def parse_xml_rows(text_file: TextFile) -> Iterator[FeedRow]:
    """Stream an RSS or Atom feed, holding one item in memory at a time."""
    with text_file.open() as file:
        reader = _BoundedReader(file)
        open_elements: list[Element] = []
        element_count = 0
        try:
            for event, element in iterparse(reader, ("start", "end")):
                if event == "start":
                    open_elements.append(element)
                    _check_structure(open_elements)
                    if (element_count := element_count + 1) > MAX_ELEMENTS_PER_ITEM:
                        raise SourceError(
                            f"The XML has more than {MAX_ELEMENTS_PER_ITEM:,} elements for one item."
                        )
                    continue
                open_elements.pop()
                if _get_local_name(element) in ("item", "entry") and len(open_elements) <= 2:
                    cells, row_error = _extract_cells(element)
                    yield replace(
                        _build_row(None, cells, row_error), cells=[cells.get(name, "") for name in FIELDS]
                    )
                    open_elements[-1].clear()
                    element_count = reader.item_length = 0
        except DefusedXmlException as error:
            raise SourceError("The XML declares entities, which are not allowed in a feed.") from error
        except SourceError, UnicodeError:
            raise
        except (ParseError, LookupError, ValueError) as error:
            raise SourceError(f"The XML is truncated or malformed ({error}).") from error


def _check_structure(open_elements: list[Element]) -> None:
    if len(open_elements) > MAX_XML_DEPTH:
        raise SourceError(f"The XML is nested more than {MAX_XML_DEPTH} levels deep.")
    if len(open_elements) == 1 and _get_local_name(open_elements[0]) not in ("rss", "feed", "RDF", "channel"):
        raise SourceError("The file is an HTML page or another XML document, not an RSS or Atom feed.")


def _get_local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _extract_cells(item: Element) -> tuple[dict[str, str], str]:
    """Return the item's cells and its first error message, or "".

    Only direct children are read, because `g:shipping` also contains a price. Elements in Google's
    namespace take precedence over Atom's.
    """
    cells: dict[str, str] = {}
    errors: list[str] = []
    for child in sorted(item, key=lambda child: not _GOOGLE_NAMESPACE.match(child.tag)):
        name = _get_local_name(child)
        if name not in FIELDS or child.get("rel", "alternate") != "alternate":
            continue
        text = child.findtext("{*}content") or "".join(child.itertext())
        text = clean_cell(text, name, errors) or child.get("href", "")
        if name == "additional_image_link":
            cells[name] = f"{cells.get(name, '')}\n{text}"
        elif not cells.get(name):
            cells[name] = text
    # An item ends its sale by omitting the element.
    if "price" in cells:
        cells.setdefault("sale_price", "")
    return cells, errors[0] if errors else ""

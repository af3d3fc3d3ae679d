"""The product export of Magento 2 and Adobe Commerce."""

import html
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import quote

from webapp.imports.errors import PhotoUnavailableError
from webapp.imports.formats.options import extract_colour_and_size
from webapp.imports.photo_sources import PhotoResolver
from webapp.imports.readers.dates import convert_to_iso_date, infer_day_first
from webapp.imports.readers.departments import merge_department_cells
from webapp.imports.readers.rows import FeedRow
from webapp.imports.readers.tables import Table, TableFormat
from webapp.imports.readers.values import ATTRIBUTE_COLUMNS, build_named_tags, parse_boolean
from webapp.imports.types import ImportOptions, PhotoSource

_MEDIA_PATH = "/media/catalog/product"
_SALE_DATE_COLUMNS = {"sale_starts_at": "special_price_from_date", "sale_ends_at": "special_price_to_date"}
_DATE_COLUMNS = (*_SALE_DATE_COLUMNS.values(), "created_at", "updated_at")
# An export lists these in additional_attributes. An import file may give each its own column.
_ATTRIBUTE_FIELDS = {
    "color": ["colour"],
    "size": [],
    "brand": ["manufacturer"],
    "barcode": ["gtin", "ean", "upc"],
    "gender": [],
    **{name: [] for name in ATTRIBUTE_COLUMNS},
}
_COLUMNS = (
    *("sku", "store_view_code", "product_type", "categories", "name", "product_online", "visibility"),
    *("price", "special_price", "url_key", "base_image", "additional_images", "additional_attributes"),
    *("qty", "is_in_stock", "manage_stock", "allow_backorders", "configurable_variations", *_DATE_COLUMNS),
)
_NOT_VISIBLE = ("not visible individually", "1")
_UNSEARCHABLE_VISIBILITIES = (*_NOT_VISIBLE, "catalog", "2")
_ATTRIBUTE = re.compile(
    r'(?:\A|,)(\w{1,255})=(?:"((?:[^"]|"")*+)"(?=,|\Z)|(.*?)(?=,\w{1,255}=|\Z))', re.DOTALL
)


class _Parent(NamedTuple):
    sku: str
    is_in_stock: bool  # Magento sells no child of a parent that is out of stock.
    options: dict[str, str]  # the child's colour and size


def _parse_rows(table: Table, options: ImportOptions) -> Iterator[FeedRow]:
    # Two passes, because children usually precede their parent.
    parents_by_child: dict[str, list[_Parent]] = defaultdict(list)
    dates: set[str] = set()
    for _, cells, _ in table.iter_rows():
        dates.update(cells.get(name, "").partition(",")[0][:30] for name in _DATE_COLUMNS)
        if cells.get("store_view_code"):
            continue
        for variation in filter(None, cells.get("configurable_variations", "").split("|")):
            attributes = _parse_attributes(variation)
            parent = _Parent(
                cells["sku"],
                _get_flag(cells, "is_in_stock") != "0",
                extract_colour_and_size(attributes.items()),
            )
            parents_by_child[attributes.get("sku", "")].append(parent)
    is_day_first = infer_day_first(dates)  # Dates are in the locale of the user who exported the file.

    for line, cells, row_error in table.iter_rows():
        if cells.get("store_view_code"):  # a translation
            continue
        for code, value in _parse_attributes(cells.get("additional_attributes", "")).items():
            if (name := table.format.get_field_name(code)) in _ATTRIBUTE_FIELDS and not cells.get(name):
                cells[name] = value
        for name in cells.keys() & _SALE_DATE_COLUMNS.values():
            cells[name] = convert_to_iso_date(cells[name], is_day_first)
        parents: Sequence[_Parent | None] = parents_by_child.get(cells["sku"], [])
        for owner in parents or [None]:
            try:
                row = _build_row(line, cells, owner, options)
            except ValueError as error:
                row = FeedRow(line, owner.sku if owner else cells["sku"], error=str(error))
            row.error = row_error or row.error
            yield row


def _build_row(line: int, cells: dict[str, str], parent: _Parent | None, options: ImportOptions) -> FeedRow:
    photo_names = [cells.get("base_image", ""), *cells.get("additional_images", "").split(",")]
    photos = [name for name in map(str.strip, photo_names) if name not in ("", "no_selection")]
    visibility = cells.get("visibility", "").casefold()
    is_enabled = _get_flag(cells, "product_online") not in ("0", "2")
    is_configurable = cells.get("product_type", "").casefold() == "configurable"
    if parent or (visibility in _NOT_VISIBLE and not is_configurable):
        variant = _get_variant_fields(cells) | {"external_id": cells["sku"]}
        if cells.get("product_online"):
            variant["withdrawn"] = "no" if is_enabled else "yes"
        if not parent:  # In a partial export, the SKU identifies the stored variant.
            return FeedRow(line, "", variant=variant)
        variant |= {name: value for name, value in parent.options.items() if value}
        if not parent.is_in_stock:
            variant["in_stock"] = "no"
        return FeedRow(
            line,
            parent.sku,
            photos=photos,
            photo_position=1,  # after the parent's photos
            variant=variant,
            variant_photo=photos[0] if photos else "",
        )

    product = _get_product_fields(cells, options)
    if cells.get("product_online") or visibility:
        product["withdrawn"] = "no" if is_enabled and visibility not in _UNSEARCHABLE_VISIBILITIES else "yes"
    # A configurable product's own price and quantity mean nothing.
    if not is_configurable:
        product |= _get_variant_fields(cells)
    elif _get_flag(cells, "is_in_stock") == "0":
        product["in_stock"] = "no"
    attributes = [(name, cells[name]) for name in ATTRIBUTE_COLUMNS if name in cells]
    tags = build_named_tags(attributes) if attributes else None
    return FeedRow(line, cells["sku"], product, photos, tags=tags, tag_names=tuple(ATTRIBUTE_COLUMNS))


def _get_product_fields(cells: dict[str, str], options: ImportOptions) -> dict[str, str]:
    product = merge_department_cells(cells)
    for name, column in ("title", "name"), ("brand", "brand"):
        if column in cells:
            product[name] = html.unescape(cells[column])
    if "categories" in cells:
        # Each path starts with the store's root category. The deepest path is the most specific.
        paths = [re.split(r"(?<!\\)/", path)[1:] for path in re.split(r",(?! )", cells["categories"])]
        deepest_path = max(paths, key=len)
        product["category"] = html.unescape(" > ".join(deepest_path).replace("\\/", "/"))
        if cells["categories"]:
            product.setdefault("department", " ".join(name for path in paths for name in path))
    if options.shop_url and cells.get("url_key"):
        product["url"] = f"{options.shop_url.rstrip('/')}/{quote(cells['url_key'])}.html"
    return product


def _get_variant_fields(cells: dict[str, str]) -> dict[str, str]:
    columns = {"price": "price", "sale_price": "special_price", "barcode": "barcode", **_SALE_DATE_COLUMNS}
    variant = {name: cells[column] for name, column in columns.items() if column in cells}
    if variant.get("sale_price") == "":  # Magento keeps a start date for products that are not on sale.
        variant |= dict.fromkeys(_SALE_DATE_COLUMNS, "")
    variant |= {name: cells[code] for name, code in (("colour", "color"), ("size", "size")) if code in cells}
    if _get_flag(cells, "manage_stock") == "0":
        variant["in_stock"] = "yes"
    elif not parse_boolean(cells.get("is_in_stock") or "1", "is_in_stock"):
        variant["in_stock"] = "no"
    elif parse_boolean(cells.get("allow_backorders") or "0", "allow_backorders"):
        variant["in_stock"] = "yes"
    else:
        variant["in_stock"] = cells.get("qty") or cells.get("is_in_stock", "")
    return variant


def _get_flag(cells: dict[str, str], name: str) -> str:
    """Return a numeric code without the decimals that a spreadsheet may have added."""
    return re.split("[.,]", cells.get(name, ""))[0]


def _parse_attributes(text: str) -> dict[str, str]:
    """Parse `code=value` pairs. A value may contain commas, and may be in double quotes."""
    return {
        code: html.unescape(quoted.replace('""', '"') or unquoted).strip()
        for code, quoted, unquoted in _ATTRIBUTE.findall(text)
    }


def _wrap_resolver(resolver: PhotoResolver, options: ImportOptions) -> Callable[[str], PhotoSource]:
    """Resolve a media path to a copy beside the export, or else to the shop's media URL."""

    def resolve_photo(name: str) -> PhotoSource:
        if "://" in name or name.startswith("//"):
            return resolver(name)
        local_source = resolver(name.lstrip("/"))
        if not options.shop_url or _is_local_file(local_source):
            return replace(local_source, name=name)
        url = f"{options.shop_url.rstrip('/')}{_MEDIA_PATH}/{quote(name.lstrip('/'))}"
        return replace(resolver(url), name=name)

    return resolve_photo


def _is_local_file(source: PhotoSource) -> bool:
    try:
        return not source.is_remote and bool(source.get_origin() or source.read())
    except PhotoUnavailableError:
        return False


TABLE_FORMAT = TableFormat(
    name="Magento export",
    fields={name: [] for name in _COLUMNS} | _ATTRIBUTE_FIELDS,
    required_fields=frozenset({"sku"}),
    parse_rows=_parse_rows,
    variant_fields=("configurable_variations",),
    signature_headers=(
        *("store_view_code", "attribute_set_code", "product_online", "configurable_variations"),
        *("base_image", "additional_attributes", *_SALE_DATE_COLUMNS.values()),
    ),
    requires_shop_url=True,
    wrap_resolver=_wrap_resolver,
)

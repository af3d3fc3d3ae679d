"""Shopify's product and inventory exports, with either their legacy or their current headers."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from urllib.parse import quote

from webapp.catalogue.money import parse_price
from webapp.imports.formats.google_taxonomy import resolve_google_category
from webapp.imports.formats.options import extract_colour_and_size, extract_option_tags
from webapp.imports.readers.departments import merge_department_cells
from webapp.imports.readers.rows import FeedRow
from webapp.imports.readers.tables import Table, TableFormat
from webapp.imports.readers.values import extract_tags, parse_boolean
from webapp.imports.types import ImportOptions

_OPTION_PREFIXES = ("option1", "option2", "option3")
_OPTION_VALUE_FIELDS = tuple(f"{prefix} value" for prefix in _OPTION_PREFIXES)
_format_metafield_header = "{} (product.metafields.shopify.{})".format
_ATTRIBUTE_FIELDS = {
    "colour or pattern": [_format_metafield_header("Color", "color-pattern")],
    "material": [_format_metafield_header("Fabric", "fabric")],
    "sleeve": [_format_metafield_header("Sleeve length type", "sleeve-length-type")],
    "neckline": [_format_metafield_header("Neckline", "neckline")],
    "fit": [_format_metafield_header("Fit", "fit")],
    "length": [_format_metafield_header("Skirt/Dress length type", "skirt-dress-length-type")],
    "waist": [_format_metafield_header("Waist rise", "waist-rise")],
}
# An export has these columns as well as Shopify's own, and a shop may populate either set.
_GOOGLE_SHOPPING_FIELDS = {
    "product category": "Google Shopping / Google product category",
    "gender": "Google Shopping / Gender",
    "age group": "Google Shopping / Age group",
}
# Field name -> header aliases.
_FIELDS = {
    "handle": ["URL handle"],
    "title": [],
    "vendor": [],
    "type": [],
    "product category": ["Standardized Product Type"],
    "tags": [],
    "gender": [_format_metafield_header("Target gender", "target-gender")],
    "age group": [_format_metafield_header("Age group", "age-group")],
    **{header: [] for header in _GOOGLE_SHOPPING_FIELDS.values()},
    **_ATTRIBUTE_FIELDS,
    "published": ["Published on online store"],
    "status": [],
    "gift card": [],
    "sku": ["Variant SKU"],
    "barcode": ["Variant Barcode", "Variant Barcodes", "Barcodes"],
    "price": ["Variant Price"],
    "compare-at price": ["Variant Compare At Price"],
    "inventory tracker": ["Variant Inventory Tracker"],
    "inventory quantity": ["Variant Inventory Qty", "Available", "Available (not editable)"],
    "location": [],
    "inventory policy": ["Variant Inventory Policy", "Continue selling when out of stock"],
    "product image URL": ["Image Src"],
    "image position": [],
    "variant image URL": ["Variant Image"],
    **{f"{option} {part}": [] for option in _OPTION_PREFIXES for part in ("name", "value")},
}
_PRODUCT_FIELDS = ("vendor", "type", "product category", "tags", "published", "status")
_VARIANT_FIELDS = ("price", "option1 value", "sku", "barcode", "inventory quantity")


def _parse_rows(table: Table, options: ImportOptions) -> Iterator[FeedRow]:
    if "location" in table.fields:
        yield from _parse_inventory_rows(table)
        return
    if "inventory tracker" in table.fields and "inventory quantity" not in table.fields:
        table.warnings.append(
            "The export has no quantities, as when a shop has several locations. Tracked variants keep their "
            "stock, and new ones are in stock. Import Shopify's inventory export to set it."
        )
    # Option names, like all product fields, appear only on a product's first row.
    option_names_by_handle: dict[str, tuple[str, ...]] = {}
    for line, cells, row_error in table.iter_rows():
        handle = cells["handle"]
        row = FeedRow(line, handle, photos=[cells.get("product image URL", "")], error=row_error)
        if "image position" in cells:
            position = cells["image position"]
            row.photo_position = float(position) if position.isdecimal() else math.inf
        if any(names := tuple(cells.get(f"{prefix} name", "") for prefix in _OPTION_PREFIXES)):
            option_names_by_handle[handle] = names
        try:
            # Without a title column, a product's fields are on the rows that fill any of them.
            if cells.get("title", any(map(cells.get, _PRODUCT_FIELDS))):
                _apply_google_shopping_fallbacks(cells)
                row.product = _get_product_fields(cells, options) | merge_department_cells(cells)
                row.tags = extract_tags(cells, _ATTRIBUTE_FIELDS)
            if any(map(cells.get, _VARIANT_FIELDS)):
                variant_options = _get_options(cells, option_names_by_handle.get(handle, ()))
                row.variant = _get_variant_key(cells, variant_options) | _get_variant_fields(cells, options)
                # A file that only updates variants must not replace the product's tags.
                if "title" in cells and (option_tags := extract_option_tags(variant_options)):
                    row.tags = [*(row.tags or ()), *option_tags]
                row.variant_photo = cells.get("variant image URL", "")
        except ValueError as error:
            row.error = row_error or str(error)
        yield row


def _parse_inventory_rows(table: Table) -> Iterator[FeedRow]:
    """Read one row per variant and location. A variant is in stock if any location has some available."""

    def get_key(cells: dict[str, str]) -> tuple[str, ...]:
        return tuple(cells.get(name, "") for name in ("handle", "sku", *_OPTION_VALUE_FIELDS))

    def get_quantity(cells: dict[str, str]) -> str:
        quantity = cells.get("inventory quantity", "")
        return "0" if quantity.casefold() == "not stocked" else quantity

    stocked_keys = set()
    for _, cells, _ in table.iter_rows():
        with suppress(ValueError):  # The second pass reports it.
            if parse_boolean(get_quantity(cells), "available"):
                stocked_keys.add(get_key(cells))
    for line, cells, row_error in table.iter_rows():
        names = [cells.get(f"{prefix} name", "") for prefix in _OPTION_PREFIXES]
        variant = _get_variant_key(cells, _get_options(cells, names))
        variant["in_stock"] = "yes" if get_key(cells) in stocked_keys else get_quantity(cells)
        yield FeedRow(line, cells["handle"], variant=variant, error=row_error)


def _apply_google_shopping_fallbacks(cells: dict[str, str]) -> None:
    for name, google_name in _GOOGLE_SHOPPING_FIELDS.items():
        if not cells.get(name) and (value := resolve_google_category(cells.get(google_name, ""))):
            cells[name] = value


def _get_product_fields(cells: dict[str, str], options: ImportOptions) -> dict[str, str]:
    is_gift_card = parse_boolean(cells.get("gift card") or "no", "gift card")
    is_published = parse_boolean(cells.get("published") or "yes", "published")
    is_active = (cells.get("status") or "active").casefold() == "active"
    product = {"title": cells["title"]} if "title" in cells else {}
    if cells.keys() & {"published", "status"}:
        product["withdrawn"] = "no" if is_published and is_active else "yes"
    if "vendor" in cells:
        product["brand"] = cells["vendor"]
    if is_gift_card:
        product["category"] = "Gift cards"
    elif categories := [cells[name] for name in ("product category", "type") if name in cells]:
        product["category"] = " > ".join(dict.fromkeys(filter(None, categories)))
    if options.shop_url and "product image URL" in cells:
        product["url"] = f"{options.shop_url.rstrip('/')}/products/{quote(cells['handle'])}"
    return product


def _get_options(cells: dict[str, str], names: Sequence[str]) -> list[tuple[str, str]]:
    values = [cells.get(name, "") for name in _OPTION_VALUE_FIELDS]
    # Shopify gives a product without options a single "Default Title" variant.
    if values[0].casefold() in ("default title", ""):
        return []
    return list(zip(names or [""] * len(values), values, strict=True))


def _get_variant_key(cells: dict[str, str], options: list[tuple[str, str]]) -> dict[str, str]:
    """Return the SKU, colour and size. The option values stand in for a blank SKU."""
    key = extract_colour_and_size(options) if "option1 value" in cells else {}
    # Without a SKU column, the colour and size identify a stored variant without replacing its SKU.
    if "sku" in cells or "product image URL" in cells or extract_option_tags(options):
        key["external_id"] = cells.get("sku") or " / ".join(value for _, value in options if value)
    return key


def _get_variant_fields(cells: dict[str, str], options: ImportOptions) -> dict[str, str]:
    variant = {"barcode": re.split("[;,]", cells["barcode"])[0]} if "barcode" in cells else {}

    # Shopify's price is the amount paid. It is a sale price if the compare-at price is higher.
    price, compare_at_price = cells.get("price", ""), cells.get("compare-at price")
    if price:
        variant.update(price=price, sale_price="", sale_starts_at="", sale_ends_at="")
        currency = options.currency
        if compare_at_price and parse_price(compare_at_price, currency)[0] > parse_price(price, currency)[0]:
            variant.update(price=compare_at_price, sale_price=price)

    allows_backorders = cells.get("inventory policy", "").casefold() in ("continue", "true")
    is_untracked = cells.get("inventory tracker") == ""
    # A blank quantity leaves the stock unchanged.
    variant["in_stock"] = "yes" if allows_backorders or is_untracked else cells.get("inventory quantity", "")
    return variant


TABLE_FORMAT = TableFormat(
    name="Shopify export",
    fields=_FIELDS,
    required_fields=frozenset({"handle"}),
    parse_rows=_parse_rows,
    variant_fields=("sku", "option1 value"),
    signature_headers=(
        *("Image Src", "Product image URL", "Option1 Value", "Variant Price", "Variant Inventory Qty"),
        *("Inventory quantity", "Variant Barcode"),
    ),
    requires_shop_url=True,
)

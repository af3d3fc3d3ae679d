"""Groups the rows of any feed format into product records, which hold only the values that the rows name."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from webapp.catalogue.identifiers import normalize_id
from webapp.catalogue.sizes import split_sizes
from webapp.imports.errors import SourceError, describe_conflict
from webapp.imports.readers.values import clean_tags, parse_cells, validate_external_id, validate_text
from webapp.imports.types import (
    BLANK_VALUES,
    SALE_FIELDS,
    VARIANT_FIELDS,
    VARIANT_KEY_FIELDS,
    ParsedSource,
    PhotoSource,
    ProductRecord,
    RowError,
    VariantRecord,
)

MAX_PRODUCTS = 500_000
# A feed is held in memory, where a photo or a variant takes far more space than in the file.
MAX_ITEMS_PER_FEED = {"photos": 2_000_000, "variants": 2_000_000, "tags": 10_000_000}
MAX_PHOTOS_PER_PRODUCT = 250
MAX_VARIANTS_PER_PRODUCT = 2048

# A blank cell leaves these fields unchanged. Sheets leave them blank to mean "as before" or "as above".
_NON_CLEARABLE_FIELDS = ("price", "url")
_DEFAULT_FIELDS = VARIANT_FIELDS - {"withdrawn"}  # in `FeedRow.product`, these are defaults for variants
_PRODUCT_TEXT_FIELDS = ("title", "category", "brand", "department")


@dataclass(slots=True)
class FeedRow:
    """One row of a feed. `product` and `variant` map model field names to unparsed text.

    A variant field in `product` is a default for the variants that the source lists.
    """

    line: int | None
    external_id: str  # "" if the row identifies its variant by SKU or barcode alone
    product: dict[str, str] = field(default_factory=dict)
    photos: Sequence[str] = ()
    variant: dict[str, str] | None = None
    variant_photo: str = ""
    error: str = ""
    tags: Sequence[str] | None = None  # None if the row has no tag columns
    tag_names: tuple[str, ...] = ()  # if not empty, the row specifies only tags with these names
    cells: Sequence[str] = ()  # the raw cells, parallel to `ParsedSource.headers`
    first_value_wins: bool = False  # `product` may differ from that of the product's earlier rows
    photo_position: float = 0  # a product's photos are sorted by this, and then by row
    clears_blanks: bool = False  # every blank value clears its field, as a null does in the API


@dataclass(slots=True)
class _ProductAccumulator:
    line: int | None
    tag_names: tuple[str, ...]
    fields: dict[str, Any] = field(default_factory=dict)
    photos: dict[str, float] = field(default_factory=dict)  # name -> position
    variants: list[VariantRecord] = field(default_factory=list)
    has_only_variant_photos: bool = True

    def count_items(self) -> tuple[int, int, int]:
        """Return the counts in the order of MAX_ITEMS_PER_FEED."""
        return len(self.photos), len(self.variants), len(self.fields.get("tags", ()))


def group_rows_by_product(
    source: ParsedSource,
    rows: Iterable[FeedRow],
    resolve_photo: Callable[[str], PhotoSource],
    has_variants: bool,
) -> None:
    """Append one record per external id to `source`. An invalid row excludes its product, and no other."""
    products: dict[str, _ProductAccumulator] = {}
    remaining_capacity = dict(MAX_ITEMS_PER_FEED)
    for row in rows:
        external_id = normalize_id(row.external_id) or _get_variant_code(source, row)
        product = products.get(external_id) or _ProductAccumulator(row.line, row.tag_names)
        previous_counts = product.count_items()
        try:
            if row.error:
                raise ValueError(row.error)
            validate_external_id(external_id)
            _add_row(products.setdefault(external_id, product), row, source.get_default_currency(external_id))
        except ValueError as error:
            external_id = external_id[:255].replace("\0", "")
            source.errors.append(RowError(row.line, external_id, str(error)))
        if row.cells:
            source.row_store.add_row(external_id, row.line, row.cells)
        if len(products) + len(source.errors) > MAX_PRODUCTS:
            raise SourceError(
                f"The feed has more than {MAX_PRODUCTS:,} products and invalid rows. Split the feed."
            )
        for item_type, previous_count, count in zip(
            remaining_capacity, previous_counts, product.count_items(), strict=True
        ):
            remaining_capacity[item_type] -= count - previous_count
            if remaining_capacity[item_type] < 0:
                raise SourceError(
                    f"The feed has more than {MAX_ITEMS_PER_FEED[item_type]:,} {item_type}. Split the feed."
                )
    invalid_ids = {error.external_id for error in source.errors}
    for external_id in list(products):
        product = products.pop(external_id)
        if external_id not in invalid_ids:
            variants = _apply_variant_defaults(product)
            photos = tuple(map(resolve_photo, sorted(product.photos, key=product.photos.__getitem__)))
            source.records.append(
                ProductRecord(
                    external_id,
                    photos,
                    product.fields,
                    variants,
                    product.line,
                    product.tag_names,
                    has_variant_columns=has_variants,
                    has_only_variant_photos=product.has_only_variant_photos,
                )
            )
    if not source.records and not source.errors:
        raise SourceError("The feed lists no products: it has a header and no rows.")


def _get_variant_code(source: ParsedSource, row: FeedRow) -> str:
    """Return the SKU or barcode of a row that has no product id, and note that it needs a lookup."""
    for name in "external_id", "barcode":
        if code := normalize_id(" ".join((row.variant or {}).get(name, "").split())):
            source.variant_codes[code] = name
            return code
    return ""


def _add_row(product: _ProductAccumulator, row: FeedRow, default_currency: str) -> None:
    default_currency = product.fields.get("currency") or default_currency
    fields = parse_cells(row.product, default_currency)
    values = parse_cells(row.variant or {}, fields.get("currency") or default_currency)
    for photo_name in filter(None, [*row.photos, row.variant_photo]):
        validate_text("image", photo_name)
        position = row.photo_position if photo_name in row.photos or not row.photo_position else math.inf
        product.photos[photo_name] = min(position, product.photos.get(photo_name, position))
    if any(row.photos):
        product.has_only_variant_photos = False
    for currency in filter(None, [fields.pop("currency", ""), values.pop("currency", "")]):
        if currency != (product_currency := product.fields.setdefault("currency", currency)):
            raise ValueError(
                "The product's variants are priced in different currencies "
                f"({product_currency} and {currency})."
            )
    # A row without a title or any other product text only adds a photo or a variant.
    is_continuation = (
        "title" in fields
        and not (row.clears_blanks or row.tags)
        and not any(map(row.product.get, _PRODUCT_TEXT_FIELDS))
    )
    if is_continuation:
        fields = {name: value for name, value in fields.items() if value not in BLANK_VALUES}
    if row.tags is not None and (row.tag_names or not is_continuation):
        product.fields["tags"] = clean_tags([*product.fields.get("tags", ()), *row.tags])
        if row.tag_names != product.tag_names:
            product.tag_names = tuple({*product.tag_names, *row.tag_names})
    if not row.clears_blanks:
        for name in _NON_CLEARABLE_FIELDS:
            for named_values in fields, values:
                if named_values.get(name, True) in BLANK_VALUES:
                    del named_values[name]
    _add_product_fields(product, row, fields, values)
    if any(map(values.get, VARIANT_KEY_FIELDS)):
        sizes = split_sizes(values["size"]) if values.get("size") else ()
        for variant_values in [values | {"size": size} for size in sizes] if len(sizes) > 1 else [values]:
            product.variants.append(VariantRecord(variant_values, row.variant_photo, row.line))
    elif values and not (is_continuation and row.photos and all(v in BLANK_VALUES for v in values.values())):
        product.variants.append(VariantRecord(values, "", row.line))
    if len(product.photos) > MAX_PHOTOS_PER_PRODUCT or len(product.variants) > MAX_VARIANTS_PER_PRODUCT:
        product.photos.clear()
        product.variants.clear()
        raise ValueError(
            f"A product may have at most {MAX_PHOTOS_PER_PRODUCT} photos "
            f"and {MAX_VARIANTS_PER_PRODUCT} variants."
        )


def _add_product_fields(
    product: _ProductAccumulator, row: FeedRow, fields: dict[str, Any], variant_values: dict[str, Any]
) -> None:
    for name, value in fields.items():
        if (earlier_value := product.fields.get(name)) in BLANK_VALUES:
            product.fields[name] = value
        elif not (
            value in (earlier_value, *BLANK_VALUES)
            or row.first_value_wins
            or name in _DEFAULT_FIELDS
            or (name == "title" and _is_variant_title(value, variant_values))
        ):
            raise ValueError(describe_conflict(name, earlier_value, value))


def _is_variant_title(title: str, variant_values: dict[str, Any]) -> bool:
    """Return True for a title such as "Linen shirt, red" in the row of the red variant."""
    return any(
        re.search(rf"(?<!\w){re.escape(option)}(?!\w)", title, re.IGNORECASE)
        for option in map(variant_values.get, ("colour", "size"))
        if option
    )


def _apply_variant_defaults(product: _ProductAccumulator) -> tuple[VariantRecord, ...]:
    """Move the variant fields out of `product.fields`, into each variant that lacks its own value."""
    names = [name for name in product.fields if name in _DEFAULT_FIELDS]
    defaults = {name: product.fields.pop(name) for name in names}
    if not product.variants and defaults:
        return (VariantRecord(defaults, "", product.line),)
    for variant in product.variants if defaults else ():
        fill_blank_values(variant.values, defaults)
    return tuple(product.variants)


def fill_blank_values(values: dict[str, Any], defaults: dict[str, Any]) -> None:
    """Update `values` in place. A variant with its own price does not inherit the default sale."""
    has_price = values.get("price") is not None
    for name, default in defaults.items():
        if values.get(name) in BLANK_VALUES and not (has_price and name in SALE_FIELDS):
            values[name] = default

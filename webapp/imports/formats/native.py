"""Street2Shop's native table format, which requires only an identifier. The catalogue export uses it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from webapp.catalogue.models.products import VARIANT_VALUE_FIELDS
from webapp.imports.readers.departments import DEPARTMENT_COLUMNS, merge_department_cells
from webapp.imports.readers.rows import FeedRow
from webapp.imports.readers.tables import Table, TableFormat, normalize_header
from webapp.imports.readers.values import ATTRIBUTE_COLUMNS, extract_tags
from webapp.imports.types import ImportOptions

# Field name -> header aliases.
_FIELDS = {
    "id": ["product id", "product code", "item id", "article number", "item number", "sku", "code", "ref"],
    "image": ["images", "image url", "image urls", "image path", "photo", "photos", "photo url", "picture"],
    "title": ["name", "product name", "product title"],
    "category": ["categories", "product category", "product type", "type"],
    "brand": ["vendor", "manufacturer"],
    "department": [],
    "tags": ["tag", "keywords", "labels"],
    "price": ["regular price"],
    "sale_price": ["special price", "discount price"],
    "currency": [],
    "url": ["link", "product url", "product link"],
    "in_stock": ["stock", "availability", "available", "quantity", "qty", "inventory"],
    "hidden": [],
    "withdrawn": [],
    "variant": ["variant id", "variant sku"],
    "colour": ["color"],
    "size": ["sizes"],
    "barcode": ["ean", "gtin", "upc", "variant barcode"],
    "sale_starts_at": ["sale start", "sale starts", "sale start date", "sale from"],
    "sale_ends_at": ["sale end", "sale ends", "sale end date", "sale until"],
    "variant_image": ["variant photo"],
    "variant_withdrawn": [],
}
_FIELDS["image"] += ["image 1", "photo 1", "picture 1", "image url 1", "filename", "file"]
_EXTRA_IMAGE_FIELDS = {
    f"image {number}": [f"photo {number}", f"picture {number}", f"image url {number}"]
    for number in range(2, 9)
}

EXPORT_COLUMNS = (
    *("id", "title", "variant", "colour", "size", "price", "sale_price", "currency", "in_stock"),
    *("sale_starts_at", "sale_ends_at", "barcode", "url", "category", "brand", "department", "tags"),
    *("hidden", "withdrawn", "variant_withdrawn", "variant_image", "image"),
)
EXPORT_FILE_NAME = "catalogue.csv"
_RENAMED_VARIANT_FIELDS = {"external_id": "variant", "withdrawn": "variant_withdrawn"}
VARIANT_FIELD_BY_COLUMN = {_RENAMED_VARIANT_FIELDS.get(name, name): name for name in VARIANT_VALUE_FIELDS}

_PRODUCT_COLUMNS = ("title", "category", "brand", "currency", "hidden", "withdrawn")
_IDENTIFIER_COLUMNS = frozenset({"id", "variant", "barcode"})
# A comma or a space may be part of a file name or a URL, so it separates photos only in these contexts.
_PHOTO_SEPARATOR = re.compile(
    r"\s*[|\n]\s*|\s*[,;\s]\s*(?=https?://)|(?:(?<=\.jpg|\.png)|(?<=\.jpeg|\.webp))[,;]\s*", re.IGNORECASE
)


def _parse_rows(table: Table, options: ImportOptions) -> Iterator[FeedRow]:
    for line, cells, error in table.iter_rows():
        image_cells = [cells[name] for name in ("image", *_EXTRA_IMAGE_FIELDS) if cells.get(name)]
        photos = [name for cell in image_cells for name in _PHOTO_SEPARATOR.split(cell) if name]
        yield FeedRow(
            line,
            external_id=cells.get("id", "") if "id" in table.format.required_fields else f"line {line}",
            product={name: cells[name] for name in _PRODUCT_COLUMNS if name in cells}
            | merge_department_cells(cells),
            photos=photos,
            variant={
                name: cells[column] for column, name in VARIANT_FIELD_BY_COLUMN.items() if column in cells
            },
            variant_photo=cells.get("variant_image", photos[0] if photos else ""),
            error=error,
            tags=extract_tags(cells),
            tag_names=() if "tags" in cells else tuple(name for name in ATTRIBUTE_COLUMNS if name in cells),
        )


class _NativeTableFormat(TableFormat):
    def map_headers(self, headers: Sequence[str], column_mapping: Mapping[str, str]) -> list[str]:
        """Map "sku" to the variant if another column is the product's id."""
        fields = super().map_headers(headers, column_mapping)
        mapped_headers = set(map(normalize_header, column_mapping))
        if "id" in fields and "variant" not in fields and "sku" not in mapped_headers:
            for index, header in enumerate(headers):
                if not fields[index] and normalize_header(header) == "sku":
                    fields[index] = "variant"
        return fields


TABLE_FORMAT = _NativeTableFormat(
    name="Your own table",
    fields=_FIELDS | DEPARTMENT_COLUMNS | ATTRIBUTE_COLUMNS | _EXTRA_IMAGE_FIELDS,
    required_fields=frozenset({"id"}),
    parse_rows=_parse_rows,
    variant_fields=("variant", "colour", "size"),
    detector=lambda matched_fields, first_row: bool(matched_fields & _IDENTIFIER_COLUMNS),
)
# Auxiliary photos belong to no product, so they need no id.
AUXILIARY_TABLE_FORMAT = replace(TABLE_FORMAT, required_fields=frozenset({"image"}), detector=None)

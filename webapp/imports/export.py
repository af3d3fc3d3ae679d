"""Exports the catalogue in the native CSV format, which can be imported again without loss."""

import io
import time
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

from webapp.catalogue.models import Product, Role, Shop, Variant
from webapp.catalogue.money import count_display_decimals, format_amount
from webapp.core.csv_export import generate_csv_chunks
from webapp.imports.formats.native import EXPORT_COLUMNS, EXPORT_FILE_NAME, VARIANT_FIELD_BY_COLUMN
from webapp.imports.photo_sources import STORED_PHOTO_PREFIX
from webapp.imports.readers.values import join_tags
from webapp.storage.base import storage

_PRODUCT_BATCH_SIZE = 1000
_PRODUCT_FIELDS = ("title", "category", "brand", "department", "tags", "currency", "hidden", "withdrawn")
_ZIP_PHOTO_TEMPLATE = "photos/{}.jpg"


class _StreamBuffer(io.RawIOBase):
    """An unseekable buffer, which makes `zipfile` write its archive sequentially."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: Any) -> int:
        self._chunks.append(bytes(data))
        return len(data)

    def pop_bytes(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


def stream_catalogue_zip(shop: Shop) -> Iterator[bytes]:
    """Yield a ZIP of the CSV and the original photos, which any shop can import."""
    buffer = _StreamBuffer()
    with zipfile.ZipFile(buffer, "w") as archive:
        csv_info = zipfile.ZipInfo(EXPORT_FILE_NAME, time.localtime()[:6])
        with archive.open(csv_info, "w", force_zip64=True) as member:
            for chunk in generate_csv_chunks(EXPORT_COLUMNS, iter_catalogue_rows(shop, _ZIP_PHOTO_TEMPLATE)):
                member.write(chunk)
                yield buffer.pop_bytes()
        for photo in shop.photos.filter(role=Role.CATALOGUE).only("shop", "digest").iterator():
            # A photo whose download failed has no file, and fails again when the ZIP is imported.
            with suppress(FileNotFoundError), storage.open(photo.original_path) as file:
                archive.writestr(_ZIP_PHOTO_TEMPLATE.format(photo.digest), file.read())
            yield buffer.pop_bytes()
    yield buffer.pop_bytes()


def iter_catalogue_rows(
    shop: Shop, image_template: str = STORED_PHOTO_PREFIX + "{}"
) -> Iterator[list[object]]:
    """Yield one row per variant. Only a product's first row has its fields, so each value is in one cell.

    `image_template` is formatted with a photo's digest to give its name.
    """
    products, last_pk = shop.products.order_by("pk").values("pk", "external_id", *_PRODUCT_FIELDS), 0
    # Keyset pagination, so that a slow download holds neither memory nor a transaction.
    while batch := list(products.filter(pk__gt=last_pk)[:_PRODUCT_BATCH_SIZE]):
        product_ids, last_pk = [product["pk"] for product in batch], batch[-1]["pk"]
        digests_by_product, variants_by_product = defaultdict(list), defaultdict(list)
        links = Product.photos.through.objects.filter(product_id__in=product_ids).order_by("pk")
        for product_id, digest in links.values_list("product_id", "photo__digest"):
            digests_by_product[product_id].append(digest)
        variants = Variant.objects.filter(product_id__in=product_ids).order_by("position", "pk")
        for variant in variants.values("product_id", "photo__digest", *VARIANT_FIELD_BY_COLUMN.values()):
            variants_by_product[variant["product_id"]].append(variant)

        for product in batch:
            images = [image_template.format(digest) for digest in digests_by_product[product["pk"]]]
            product_cells = product | {"image": "|".join(images), "tags": join_tags(product["tags"])}
            for variant in variants_by_product[product["pk"]]:
                cells = {column: variant[name] for column, name in VARIANT_FIELD_BY_COLUMN.items()}
                if digest := variant["photo__digest"]:
                    cells["variant_image"] = image_template.format(digest)
                cells |= product_cells | {"id": product["external_id"]}
                yield [_format_value(cells.get(column), product["currency"]) for column in EXPORT_COLUMNS]
                product_cells = {}


def _format_value(value: Any, currency: str) -> object:
    match value:
        case bool():
            return "yes" if value else "no"
        case datetime():
            return value.isoformat()
        case Decimal() if count_display_decimals(value, currency) > 2:
            # A German spreadsheet would read a bare 1.250 as 1250.
            return f"{format_amount(value, currency)} {currency}" if currency else f"{value:.4f}"
        case Decimal():
            return Decimal(format_amount(value, currency))
    return value

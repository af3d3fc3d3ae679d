"""Regroups the records of a table such as `sku,in_stock`, whose ids are SKUs or barcodes, by product."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from webapp.catalogue.models import Shop
from webapp.core.db import fetch_rows
from webapp.imports.readers.tables import normalize_header
from webapp.imports.types import VARIANT_KEY_FIELDS, ParsedSource, ProductRecord, RowError, VariantRecord

# A variant's product id, SKU, colour and size.
type _Match = tuple[str, str, str, str]

_PRODUCT_IDS_SQL = "SELECT external_id FROM catalogue_product WHERE shop_id = %s AND external_id = ANY(%s)"
_VARIANTS_SQL = """
    SELECT variant.{column}, product.external_id, variant.external_id, colour, size
    FROM catalogue_variant AS variant JOIN catalogue_product AS product ON product.id = product_id
    WHERE shop_id = %s AND variant.{column} = ANY(%s)
"""


def resolve_variant_codes(shop: Shop, source: ParsedSource) -> None:
    """Replace each record whose id is a variant's code with an update of that variant, in place."""
    has_sku_header = any(
        column.field == "id" and normalize_header(column.header) == "sku" for column in source.columns
    )
    # With images, an unknown id under any other header is a new product.
    codes = {
        record.external_id
        for record in source.records
        if record.external_id in source.variant_codes
        or ((has_sku_header or not record.photos) and not _has_variant_skus(record))
    }
    if not codes:
        return
    codes.update(error.external_id for error in source.errors if error.external_id)
    product_ids = {row[0] for row in fetch_rows(_PRODUCT_IDS_SQL, [shop.pk, list(codes)], replan=True)}
    product_ids -= source.variant_codes.keys()
    if not has_sku_header:
        codes -= product_ids
    barcodes = {code for code, name in source.variant_codes.items() if name == "barcode"}
    matches = _find_variants(shop, "external_id", codes - barcodes) | _find_variants(
        shop, "barcode", barcodes
    )

    def get_product_id(code: str) -> str:
        candidates = {match[0] for match in matches.get(code, ())} | (
            {code} if code in product_ids else set()
        )
        if len(candidates) > 1:
            first, second, *_ = sorted(candidates)
            raise ValueError(
                f'"{code}" identifies both "{first}" and "{second}". Add a column with the product id.'
            )
        if not candidates and code in source.variant_codes:
            raise ValueError(f'No variant has the SKU or barcode "{code}".')
        return candidates.pop() if candidates else code

    for index, error in enumerate(source.errors):
        if len(owners := {match[0] for match in matches.get(error.external_id, ())}) == 1:
            source.errors[index] = error._replace(external_id=(product_id := owners.pop()))
            source.row_store.move_rows(error.external_id, product_id)
    failed_ids = {error.external_id for error in source.errors}
    records: dict[str, ProductRecord] = {}
    source.records.reverse()
    while source.records:
        record = source.records.pop()
        code = product_id = record.external_id
        try:
            product_id = get_product_id(code)
            if code in matches:
                source.row_store.move_rows(code, product_id)
                record = _address_variants(record, product_id, matches[code], code in barcodes)
            records[product_id] = (
                _join_records(records[product_id], record) if product_id in records else record
            )
        except ValueError as error:
            source.errors.append(RowError(record.line, product_id, str(error)))
            failed_ids.add(product_id)
    source.records = [record for product_id, record in records.items() if product_id not in failed_ids]
    source.variant_codes.clear()


def _has_variant_skus(record: ProductRecord) -> bool:
    return any(variant.values.get("external_id") for variant in record.variants)


def _find_variants(shop: Shop, column: str, codes: Collection[str]) -> dict[str, list[_Match]]:
    matches = defaultdict(list)
    if codes:
        for row in fetch_rows(_VARIANTS_SQL.format(column=column), [shop.pk, list(codes)], replan=True):
            matches[row[0]].append(row[1:])
    return dict(matches)


def _address_variants(
    record: ProductRecord, product_id: str, matches: list[_Match], is_barcode: bool
) -> ProductRecord:
    """Return the record with the product's id, and with the variants' keys in its rows."""
    if is_barcode:
        keys = [dict(zip(VARIANT_KEY_FIELDS, match[1:], strict=True)) for match in matches]
    else:
        keys = [{"external_id": record.external_id}]
    photo_name = record.photos[0].name if record.photos else ""
    variants = tuple(
        VariantRecord(variant.values | key, variant.photo_name or photo_name, variant.line)
        for variant in record.variants or [VariantRecord({}, "", record.line)]
        for key in keys
    )
    return replace(record, external_id=product_id, variants=variants, has_variant_columns=True)


def _join_records(first: ProductRecord, second: ProductRecord) -> ProductRecord:
    for name in first.fields.keys() & second.fields.keys():
        if first.fields[name] != second.fields[name]:
            raise ValueError(f"The rows of one product give different values for {name}.")
    photos = {photo.name: photo for photo in (*first.photos, *second.photos)}
    return replace(
        first,
        photos=tuple(photos.values()),
        fields=first.fields | second.fields,
        variants=first.variants + second.variants,
    )

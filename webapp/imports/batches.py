"""Saves or deletes a batch of products synchronously, within one API request."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from django.db import transaction

from webapp.catalogue.identifiers import normalize_id
from webapp.catalogue.models import Role, Shop
from webapp.catalogue.products import delete_products, lock_shop
from webapp.imports.errors import FailureReason
from webapp.imports.http_client import HttpClient
from webapp.imports.persistence import import_records
from webapp.imports.photo_sources import PhotoResolver, make_unavailable_source
from webapp.imports.readers.rows import FeedRow, group_rows_by_product
from webapp.imports.readers.sources import load_default_currencies
from webapp.imports.results import (
    RecordedRow,
    RowResult,
    build_recorded_rows,
    build_skipped_row,
    get_row_results,
)
from webapp.imports.types import ParsedSource, PhotoSource, ProductRecord

# In seconds. Reverse proxies commonly time out after 60.
BATCH_DOWNLOAD_TIMEOUT = 40.0


class BatchItem(NamedTuple):
    """One product, expressed as feed rows."""

    rows: Sequence[FeedRow]
    has_variants: bool = False  # the rows list all variants, so the others are withdrawn


def import_batch(shop: Shop, items: Sequence[BatchItem], author: str = "API") -> list[RowResult]:
    """Return one result per item, in order. An invalid item is skipped without affecting the others."""
    resolver = PhotoResolver(HttpClient(BATCH_DOWNLOAD_TIMEOUT), _reject_path)
    stored_products = shop.products.filter(
        external_id__in=[normalize_id(item.rows[0].external_id).replace("\0", "") for item in items]
    )
    get_default_currency = load_default_currencies(shop, stored_products)
    records: dict[str, ProductRecord] = {}
    rows: list[RecordedRow | str] = []  # a skipped row, or the external id of a record to save
    for item in items:
        source = ParsedSource("API", get_default_currency=get_default_currency)
        group_rows_by_product(source, item.rows, resolver, item.has_variants)
        if source.errors:
            rows.append(build_skipped_row(source.errors[0]))
        elif (external_id := source.records[0].external_id) in records:
            message = "An earlier item of this batch has the same id."
            rows.append(RecordedRow(None, external_id, None, error_message=message))
        else:
            for variant in source.records[0].variants:
                if variant.has_key:  # The API sends each variant in full, so an omitted option is blank.
                    for name in "colour", "size":
                        variant.values.setdefault(name, "")
            records[external_id] = replace(source.records[0], replaces_variants=item.has_variants)
            rows.append(external_id)
    # In the API, an omitted department keeps its stored value instead of being inferred again.
    products = shop.products.filter(external_id__in=records).exclude(department="")
    for external_id, department in products.values_list("external_id", "department"):
        records[external_id].fields.setdefault("department", department)
    result = import_records(shop, Role.CATALOGUE, list(records.values()), author)
    saved_rows = {row.external_id: row for row in build_recorded_rows(shop, result)}
    return get_row_results([saved_rows[row] if isinstance(row, str) else row for row in rows])


def _reject_path(name: str) -> PhotoSource:
    return make_unavailable_source(name, FailureReason.INVALID_URL)


@transaction.atomic
def delete_batch(shop: Shop, external_ids: Sequence[str]) -> set[str]:
    """Delete the products, and return the subset of `external_ids` that existed."""
    lock_shop(shop)
    products = shop.products.filter(external_id__in=map(normalize_id, external_ids))
    deleted_ids = set(products.values_list("external_id", flat=True))
    delete_products(shop, products)
    return {external_id for external_id in external_ids if normalize_id(external_id) in deleted_ids}

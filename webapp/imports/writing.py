"""Applies plans in bulk and records them in the history. Every change to a product passes through here."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from typing import Any

from django.db import connection
from django.db.models import Model

from webapp.catalogue.attributes import refresh_garment_attributes
from webapp.catalogue.models import Product, Shop, Variant
from webapp.catalogue.products import delete_orphaned_photos
from webapp.catalogue.sizes import normalize_size
from webapp.imports.history import Author, record_changes
from webapp.imports.photo_rows import PhotoRows, StoredPhoto
from webapp.imports.plans import ProductPlan, RowPlan

_ProductPhoto = Product.photos.through
# The inputs of `refresh_garment_attributes`.
_ATTRIBUTE_INPUTS = frozenset({"title", "tags", "category", "photos", "colour", "photo"})
_UPDATE_SQL = """
    UPDATE {table} AS target SET {assignments}
    FROM jsonb_populate_recordset(NULL::{table}, %s::jsonb) AS source WHERE target.id = source.id
"""


def apply_plans(
    shop: Shop,
    plans: Sequence[ProductPlan],
    author: Author,
    photo_rows: PhotoRows,
    protected_digests: Set[str] = frozenset(),
) -> None:
    """Write `plans`, which must have been loaded under the shop's lock in the current transaction.

    Photos that end up in no product are deleted, except those in `protected_digests`.
    """
    photo_plans = [
        plan
        for plan in plans
        if plan.may_change_region or any("photo" in row.changes for row in plan.variants)
    ]
    photo_rows.load_rows(digest for plan in photo_plans for digest in plan.photos)
    photo_rows.save_photos(
        [
            plan.photos[digest]
            for plan in photo_plans
            for digest in plan["photos"]
            if digest not in photo_rows.by_digest
        ]
    )
    photo_rows.align_regions(photo_plans)
    photos = photo_rows.by_digest
    plans = [plan for plan in plans if any(row.changes or row.is_new or row.is_deleted for row in plan.rows)]
    _write_products(shop, plans)
    _write_variants(plans, photos)
    relinked_plans = [plan for plan in photo_plans if "photos" in plan.changes]
    _ProductPhoto.objects.filter(
        product_id__in=[plan.pk for plan in relinked_plans if not plan.is_new]
    ).delete()
    _ProductPhoto.objects.bulk_create(
        _ProductPhoto(product_id=plan.pk, photo_id=photos[digest].id)
        for plan in relinked_plans
        for digest in plan["photos"]
    )
    record_changes(shop, plans, author)

    removed_digests = {digest for plan in relinked_plans for digest in plan.stored["photos"]}
    new_digests = {digest for digest, photo in photos.items() if photo.is_new}
    linked_digests = {digest for plan in relinked_plans for digest in plan["photos"]}
    if unlinked_digests := (removed_digests | new_digests) - linked_digests - protected_digests:
        delete_orphaned_photos([photos[digest].id for digest in unlinked_digests])
    refresh_digests = {
        digest
        for plan in plans
        if any(row.is_deleted or not _ATTRIBUTE_INPUTS.isdisjoint(row.changes) for row in plan.rows)
        for digest in (*plan["photos"], *plan.stored["photos"])
    } - new_digests
    if refresh_digests:
        refresh_garment_attributes(
            list(shop.photos.filter(digest__in=refresh_digests).values_list("pk", flat=True))
        )


def _write_products(shop: Shop, plans: Sequence[ProductPlan]) -> None:
    columns_by_row: dict[RowPlan, dict[str, Any]] = {}
    for plan in plans:
        columns_by_row[plan] = {name: value for name, value in plan.changes.items() if name != "photos"}
        if plan.is_new:
            columns_by_row[plan] |= {"shop_id": shop.pk, "external_id": plan.external_id}
    _write_rows(Product, columns_by_row)


def _write_variants(plans: Sequence[ProductPlan], photos: Mapping[str, StoredPhoto]) -> None:
    columns_by_row, deleted_pks = {}, []
    for plan in plans:
        for variant in plan.variants:
            if variant.is_deleted:
                deleted_pks.append(variant.pk)
                continue
            columns = columns_by_row[variant] = dict(variant.changes)
            if "photo" in columns:
                columns["photo_id"] = photos[digest].id if (digest := columns.pop("photo")) else None
            if "size" in columns:
                columns["size_key"] = normalize_size(columns["size"])
            if variant.is_new:
                columns["product_id"] = plan.pk
    if deleted_pks:
        Variant.objects.filter(pk__in=deleted_pks).delete()
    _write_rows(Variant, columns_by_row)


def _write_rows(model: type[Model], columns_by_row: Mapping[RowPlan, dict[str, Any]]) -> None:
    """Insert the new rows, and update the others with one statement per set of changed columns."""
    new_rows = [row for row in columns_by_row if row.is_new]
    instances = model._default_manager.bulk_create(
        [model(**columns_by_row[row]) for row in new_rows], batch_size=2000
    )
    for row, instance in zip(new_rows, instances, strict=True):
        row.pk = instance.pk
    updates_by_columns = defaultdict(list)
    for row, columns in columns_by_row.items():
        if columns and not row.is_new:
            updates_by_columns[frozenset(columns)].append(columns | {"id": row.pk})
    # `bulk_update` builds a CASE expression for each row and field, which is far slower.
    with connection.cursor() as cursor:
        for names, updates in updates_by_columns.items():
            assignments = ", ".join(f'"{name}" = source."{name}"' for name in sorted(names))
            sql = _UPDATE_SQL.format(table=model._meta.db_table, assignments=assignments)
            cursor.execute(sql, [json.dumps(updates, default=str)])

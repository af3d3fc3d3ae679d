"""The change history, from which undo, retry and the source of each value are derived.

`ProductChange.values` maps a key to [old value, new value]. The key is a product field ("title"), or a
variant's primary key and field ("12.price"). The field "*" marks the creation of the product or variant.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, Self

from django.db import connection, transaction
from django.utils import timezone

from webapp.catalogue.models import Product, Shop
from webapp.imports.models import UNDO_PERIOD, ImportJob, ProductChange
from webapp.imports.photos import get_original_path
from webapp.imports.plans import INTERNAL_FIELDS, PRODUCT_TEXT_FIELDS, PhotoRef, ProductPlan, RowPlan
from webapp.imports.types import VARIANT_FIELDS
from webapp.storage.base import storage

CREATION = "*"

_COMPACTION_BATCH_SIZE, _MAX_COMPACTION_BATCHES = 1000, 5
_PRODUCT_FIELDS = (*PRODUCT_TEXT_FIELDS, "currency", "hidden", "withdrawn", "photos")
_INSERT_SQL = """
    INSERT INTO imports_productchange
        (product_id, "values", photos, job_id, author, kind, created_at, is_compacted)
    SELECT product_id, "values", photos, %s, %s, %s, %s, false
    FROM jsonb_to_recordset(%s::jsonb) AS change(product_id bigint, "values" jsonb, photos jsonb)
"""

Kind = ProductChange.Kind


class Author(NamedTuple):
    label: str  # an administrator's name, or a description of the import or the API key
    job: ImportJob | None = None
    is_undo: bool = False

    @classmethod
    def from_job(cls, job: ImportJob, is_undo: bool = False) -> Self:
        return cls(f'{"Undo of import" if is_undo else "Import"} "{job.name}"', job, is_undo)


class ValueSource(NamedTuple):
    author: str
    job_id: int | None
    changed_at: datetime


def get_history_key(row: RowPlan, name: str) -> str:
    return name if isinstance(row, ProductPlan) else f"{row.pk}.{name}"


def parse_history_key(key: str) -> tuple[int | None, str]:
    """Return the variant's primary key, or None for the product, and the field."""
    variant_pk, _, name = key.rpartition(".")
    return int(variant_pk) if variant_pk else None, name


def record_changes(shop: Shop, plans: Sequence[ProductPlan], author: Author) -> None:
    """Record plans that have been written. For an import, retain the files of the photos that it removes."""
    changes = []
    for plan in filter(lambda plan: plan.is_changed, plans):
        values: dict[str, list[Any]] = {
            get_history_key(row, name): [row.stored[name], row[name]] for row, name in plan.iter_changes()
        }
        for row in [plan] if plan.is_new else plan.variants:
            if row.is_new:
                values[get_history_key(row, CREATION)] = []
        removed_photos = []
        if author.job and not author.is_undo and "photos" in plan.changes:
            removed_photos = [
                plan.photos[digest] for digest in plan.stored["photos"] if digest not in plan["photos"]
            ]
            _retain_files(shop, author.job, removed_photos)
        changes.append(
            {"product_id": plan.pk, "values": values, "photos": [photo[:4] for photo in removed_photos]}
        )
    if changes:
        job_id, kind = author.job.pk if author.job else None, Kind.UNDO if author.is_undo else Kind.CHANGE
        with connection.cursor() as cursor:
            cursor.execute(
                _INSERT_SQL, [job_id, author.label, kind, timezone.now(), json.dumps(changes, default=str)]
            )


def _get_retention_prefix(job: ImportJob) -> str:
    return f"{job.shop_id}/undo/{job.pk}"


def _retain_files(shop: Shop, job: ImportJob, photos: Iterable[PhotoRef]) -> None:
    # The rows are not retained, because a photo without a product would stay in the index and in training.
    for photo in photos:
        _copy_file(get_original_path(shop, photo.digest), f"{_get_retention_prefix(job)}/{photo.digest}")


def restore_photo_file(job: ImportJob, photo: PhotoRef) -> bool:
    """Restore the original of a photo that `job` removed. Return False if it is lost."""
    retained_path = f"{_get_retention_prefix(job)}/{photo.digest}"
    return bool(photo.error_message) or _copy_file(retained_path, get_original_path(job.shop, photo.digest))


def _copy_file(source_path: str, target_path: str) -> bool:
    if storage.exists(target_path):
        return True
    with suppress(FileNotFoundError), storage.open(source_path) as file:
        storage.save(target_path, file)
        return True
    return False


def delete_retained_photos(job: ImportJob) -> None:
    storage.delete_prefix(_get_retention_prefix(job))


def get_changes_since(plans: Iterable[ProductPlan], since: datetime) -> defaultdict[int, list[ProductChange]]:
    """Return the changes that are still in effect, oldest first, by the product's primary key."""
    product_pks = [plan.pk for plan in plans if not plan.is_new]
    changes_by_product = defaultdict(list)
    changes = ProductChange.objects.filter(
        product_id__in=product_pks, kind=Kind.CHANGE, created_at__gte=since
    )
    for change in changes.order_by("pk"):
        changes_by_product[change.product_id].append(change)
    return changes_by_product


def get_value_sources(product: Product) -> dict[tuple[int | None, str], ValueSource]:
    """Return who last changed each value, if known, by (variant's primary key or None, field)."""
    variant_pks = list(product.variants.values_list("pk", flat=True))
    sources: dict[tuple[int | None, str], ValueSource] = {}
    for change in product.changes.exclude(kind=Kind.UNDONE).order_by("pk"):
        for variant_pk, name in map(parse_history_key, change.values):
            keys: list[tuple[int | None, str]] = [(variant_pk, name)]
            if name == CREATION:
                created_pks = [variant_pk] if variant_pk else variant_pks
                keys = [(pk, field) for pk in created_pks for field in (*VARIANT_FIELDS, "photo")]
                keys += [] if variant_pk else [(None, field) for field in _PRODUCT_FIELDS]
            if name not in INTERNAL_FIELDS:
                sources |= dict.fromkeys(keys, ValueSource(change.author, change.job_id, change.created_at))
    return sources


def compact_history() -> None:
    """Of the changes that can no longer be undone, keep only the last one of each value."""
    expired = ProductChange.objects.filter(is_compacted=False, created_at__lt=timezone.now() - UNDO_PERIOD)
    for _ in range(_MAX_COMPACTION_BATCHES):
        if not (
            rows := list(expired.order_by("pk").values_list("pk", "product_id")[:_COMPACTION_BATCH_SIZE])
        ):
            return
        _compact_changes({product_pk for _, product_pk in rows}, max_pk=rows[-1][0])


@transaction.atomic
def _compact_changes(product_pks: Collection[int], max_pk: int) -> None:
    changes = ProductChange.objects.filter(product_id__in=product_pks, pk__lte=max_pk)
    later_keys: defaultdict[int, set[str]] = defaultdict(set)
    obsolete_pks = []
    for pk, product_pk, kind, values in changes.order_by("-pk").values_list(
        "pk", "product_id", "kind", "values"
    ):
        if kind == Kind.UNDONE or later_keys[product_pk].issuperset(values):
            obsolete_pks.append(pk)
        else:
            later_keys[product_pk].update(values)
    ProductChange.objects.filter(pk__in=obsolete_pks).delete()
    changes.filter(is_compacted=False).update(is_compacted=True)

"""Undoes an import. Each batch commits with its changes marked as undone, so that any process can resume."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models.functions import Now

from webapp.catalogue.models import Role
from webapp.catalogue.products import delete_photos, delete_products, lock_shop
from webapp.core import broker
from webapp.imports.gallery import set_gallery
from webapp.imports.history import (
    CREATION,
    Author,
    delete_retained_photos,
    get_changes_since,
    parse_history_key,
    restore_photo_file,
)
from webapp.imports.models import ImportJob, ProductChange
from webapp.imports.photo_rows import PhotoRows
from webapp.imports.planning import find_variant_error
from webapp.imports.plans import (
    INTERNAL_FIELDS,
    OVERRIDES_FIELD,
    PhotoRef,
    ProductPlan,
    RowPlan,
    decode_value,
    get_variant_label,
    load_plans,
)
from webapp.imports.results import iter_recorded_rows
from webapp.imports.types import SALE_FIELDS
from webapp.imports.uploads import delete_job_files
from webapp.imports.writing import apply_plans

MAX_REPORTED_EDITS = 1000
UNDO_BATCH_SIZE = 500

Status, Kind = ImportJob.Status, ProductChange.Kind


@transaction.atomic
def request_undo(job: ImportJob, author: str = "", enqueue: bool = True) -> bool:
    """Queue the undo, or return False if `job.can_undo` is false. A repeated request has no effect.

    If `enqueue` is false, the caller runs the job.
    """
    job.lock_and_refresh()
    if job.status in (Status.UNDOING, Status.UNDONE):
        return True
    if not job.can_undo:
        return False
    job.status, job.attempts, job.failure = Status.UNDOING, 0, ""
    # The report of an undo that failed midway is continued.
    job.undo_report = job.undo_report or {
        "restored": 0,
        "deleted": 0,
        "kept": 0,
        "kept_edits": [],
        "author": author,
    }
    job.save()
    job.pending_photos.all().delete()
    if enqueue:
        broker.enqueue_on_commit(broker.IMPORT_TASK, [job.pk])
    return True


def run_undo(job: ImportJob) -> None:
    if job.role == Role.AUXILIARY:
        _delete_auxiliary_photos(job)
    while _undo_batch(job):
        pass
    delete_retained_photos(job)
    delete_job_files(job)
    ImportJob.objects.filter(pk=job.pk).update(status=Status.UNDONE, finished_at=job.finished_at or Now())
    job.refresh_from_db()


@transaction.atomic
def _delete_auxiliary_photos(job: ImportJob) -> None:
    lock_shop(job.shop)
    rows = iter_recorded_rows(job, (0, 0))
    photo_ids = [photo_id for _, row in rows if row.change == "created" for photo_id, _ in row.photos]
    photos = job.shop.photos.filter(pk__in=photo_ids, role=Role.AUXILIARY)
    job.undo_report["deleted"] += photos.count()
    job.save(update_fields=["undo_report"])
    delete_photos(photos)


@transaction.atomic
def _undo_batch(job: ImportJob) -> bool:
    """Return False when no change is left."""
    shop, report = job.shop, job.undo_report
    lock_shop(shop)
    remaining = job.changes.filter(kind=Kind.CHANGE)
    external_ids = set(remaining.values_list("product__external_id", flat=True)[:UNDO_BATCH_SIZE])
    if not external_ids:
        return False
    plans = list(load_plans(shop, external_ids).values())
    changes_by_product = get_changes_since(plans, job.created_at)
    for plan in plans:
        kept_edits = _ProductUndo(job, plan).revert_changes(changes_by_product[plan.pk])
        report["kept"] += len(kept_edits)
        report["kept_edits"] += kept_edits[: MAX_REPORTED_EDITS - len(report["kept_edits"])]
        report["deleted" if plan.is_deleted else "restored"] += plan.is_changed
    remaining.filter(product_id__in=[plan.pk for plan in plans]).update(kind=Kind.UNDONE)
    retained_plans = [plan for plan in plans if not plan.is_deleted]
    apply_plans(shop, retained_plans, Author.from_job(job, is_undo=True), PhotoRows(shop, Role.CATALOGUE))
    delete_products(shop, shop.products.filter(pk__in=[plan.pk for plan in plans if plan.is_deleted]))
    job.attempts = 0
    job.save(update_fields=["undo_report", "attempts"])
    return True


class _ProductUndo:
    def __init__(self, job: ImportJob, plan: ProductPlan) -> None:
        self.job, self.plan = job, plan
        self.rows: dict[int | None, RowPlan] = {
            None: plan,
            **{variant.pk: variant for variant in plan.variants},
        }
        # (variant's primary key or None, field) -> the author of a later change
        self.later_authors: dict[tuple[int | None, str], str] = {}
        self.kept_edits: dict[str, None] = {}  # an ordered set

    def revert_changes(self, changes: Sequence[ProductChange]) -> list[str]:
        """Plan the reversal of the job's own `changes`. Return a description of each value that is kept."""
        for change in reversed(changes):
            if change.job_id == self.job.pk:
                self._revert_change(change)
                continue
            for key in map(parse_history_key, change.values):
                if key[1] not in INTERNAL_FIELDS:
                    self.later_authors.setdefault(key, change.author)
        for variant in self.plan.variants:
            if error := find_variant_error(variant):
                for name in "price", *SALE_FIELDS:
                    variant.changes.pop(name, None)
                self._report_kept_edit(
                    variant,
                    f"the prices are kept, because the old ones conflict with a later change. {error}",
                )
        if all(variant.is_deleted for variant in self.plan.variants) and self.plan.variants:
            self.plan.variants[0].is_deleted = False
        set_gallery(self.plan, [digest for digest in self.plan["photos"] if digest in self.plan.photos])
        return list(self.kept_edits)

    def _revert_change(self, change: ProductChange) -> None:
        # If a later change has replaced the photos, a restored file would be orphaned.
        for values in change.photos if (None, "photos") not in self.later_authors else ():
            photo = PhotoRef(*values)
            if photo.digest not in self.plan.photos and restore_photo_file(self.job, photo):
                self.plan.photos[photo.digest] = photo
        for key, values in change.values.items():
            variant_pk, name = parse_history_key(key)
            if (row := self.rows.get(variant_pk)) is None:
                continue
            if name == CREATION:
                self._revert_creation(row, variant_pk)
            elif name == OVERRIDES_FIELD:
                row[name] = values[0] | row[name]
            else:
                self._revert_value(row, variant_pk, name, *(decode_value(name, value) for value in values))

    def _revert_creation(self, row: RowPlan, variant_pk: int | None) -> None:
        later_changes = [
            f"{name.replace(CREATION, 'a new variant')} by {author}"
            for (pk, name), author in self.later_authors.items()
            if variant_pk in (None, pk)
        ]
        if later_changes:
            self._report_kept_edit(
                row, f"it is not deleted, because it was changed later ({later_changes[0]})."
            )
        else:
            row.is_deleted = True

    def _revert_value(
        self, row: RowPlan, variant_pk: int | None, name: str, old_value: Any, new_value: Any
    ) -> None:
        author = self.later_authors.get((variant_pk, name))
        if name == "currency":  # A later price depends on the current currency.
            author = author or next(
                (by for (_, field), by in self.later_authors.items() if field == "price"), None
            )
        is_photo_lost = name == "photo" and old_value is not None and old_value not in self.plan.photos
        if author is None and row[name] == new_value and not is_photo_lost:
            row[name] = old_value
        elif name not in INTERNAL_FIELDS and row[name] != old_value:
            changed_by = f" by {author}" if author else ""
            self._report_kept_edit(
                row, f"{name.replace('_', ' ')} is kept, because it was changed later{changed_by}."
            )

    def _report_kept_edit(self, row: RowPlan, message: str) -> None:
        label = get_variant_label(row)
        self.kept_edits[f"{self.plan.external_id}{f' ({label})' if label else ''}: {message}"] = None

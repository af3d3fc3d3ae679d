"""A retry repeats only the rows of a job that did not succeed, and never overwrites newer data."""

from collections.abc import Iterator, Sequence
from itertools import batched

from webapp.imports.gallery import set_gallery
from webapp.imports.history import CREATION, get_changes_since, get_history_key
from webapp.imports.models import ImportJob
from webapp.imports.planning import find_variant_error
from webapp.imports.plans import ProductPlan
from webapp.imports.progress import reset_progress
from webapp.imports.results import RecordedRow, get_row_results, iter_recorded_rows, record_rows

_PHOTO_FIELDS = ("photos", "photo")
_BATCH_SIZE = 500


def prepare_retry(job: ImportJob) -> None:
    """Keep the results of the rows that succeeded, and reset the rest. `job` is finished and locked."""
    is_done = job.status == ImportJob.Status.DONE
    # A cancellation removes the new products that were waiting, and a retry restores them.
    retried_statuses = (
        {"failed", "pending", "removed"} if job.status == ImportJob.Status.CANCELLED else {"failed"}
    )
    completed_rows, saved_ids = [], set(job.retry_state.get("saved_ids", ()))
    for batch in batched((row for _, row in iter_recorded_rows(job, (0, 0))), _BATCH_SIZE, strict=False):
        for row, result in zip(batch, get_row_results(batch), strict=True):
            if result.status not in retried_statuses and result.status != "pending":
                completed_rows.append(row)
            elif row.change:
                saved_ids.add(row.external_id)
    job.row_batches.all().delete()
    record_rows(job, completed_rows)
    job.retry_state = {
        "completed_batch_id": job.row_batches.order_by("pk").values_list("pk", flat=True).last() or 0,
        "saved_ids": sorted(saved_ids),  # Their values were saved, so only their photos are retried.
        "has_withdrawn": is_done or job.retry_state.get("has_withdrawn", False),
    }
    reset_progress(job)


def iter_completed_rows(job: ImportJob) -> Iterator[RecordedRow]:
    for (batch_id, _), row in iter_recorded_rows(job, (0, 0)) if job.retry_state else ():
        if batch_id > job.retry_state["completed_batch_id"]:
            return
        yield row


def restrict_retry_plans(job: ImportJob, plans: Sequence[ProductPlan]) -> None:
    """In a retry, drop each change to a value that another author has changed since the job was created."""
    if not job.retry_state:
        return
    saved_ids = set(job.retry_state["saved_ids"])
    changes_by_product = get_changes_since(plans, job.created_at)
    for plan in plans:
        if plan.is_new:
            continue
        newer_keys = {
            key for change in changes_by_product[plan.pk] if change.job_id != job.pk for key in change.values
        }
        is_saved = plan.external_id in saved_ids
        if is_saved or CREATION in newer_keys:
            plan.variants = [variant for variant in plan.variants if not variant.is_new]
        for row, name in plan.iter_changes():
            keys = {CREATION, get_history_key(row, CREATION), get_history_key(row, name)}
            if name in _PHOTO_FIELDS:
                keys.add("photos")
            if not newer_keys.isdisjoint(keys) or (is_saved and name not in _PHOTO_FIELDS):
                del row.changes[name]
        for variant in plan.variants:
            if find_variant_error(variant):  # The remaining changes contradict the newer values.
                variant.changes.clear()
        set_gallery(plan, plan["photos"])

"""Runs an import job, in a worker or in the CLI, so that any process can resume it after a crash.

Each batch of records commits together with the job's position. An advisory lock ensures a single runner,
and PostgreSQL releases it as soon as that runner's connection closes.
"""

import hashlib
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import batched

from django.db import Error as DatabaseError
from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now
from django.utils import timezone

from webapp.catalogue.models import Photo, Role
from webapp.catalogue.products import delete_photos, lock_shop
from webapp.core.db import IMPORT_JOB_LOCK_CLASS, fetch_rows
from webapp.core.errors import StorageRejectedError, describe_transient_error, is_transient_error
from webapp.imports.errors import SourceError, WrongHostError
from webapp.imports.jobs import roll_back_import
from webapp.imports.models import FailedRow, ImportJob, PendingPhoto
from webapp.imports.persistence import ImportContext, SaveResult, save_records
from webapp.imports.photo_rows import PhotoRows
from webapp.imports.plans import PhotoRef, load_plans
from webapp.imports.preparation import PreparedImport, prepare_import
from webapp.imports.previews import build_preview
from webapp.imports.progress import add_change_counts, add_status_counts, reset_progress, update_photo_counts
from webapp.imports.readers.sources import open_source
from webapp.imports.results import build_recorded_rows, build_skipped_row, record_rows
from webapp.imports.retry import iter_completed_rows
from webapp.imports.types import ChangeType, ParsedSource, ProductRecord, RowError
from webapp.imports.undo import run_undo
from webapp.imports.uploads import delete_job_files
from webapp.imports.writing import apply_plans

MAX_ATTEMPTS = 5
# The first batch is small, so that the photo workers start immediately. Later batches grow to save queries,
# while staying short enough not to block an upload or a cancellation.
_MIN_BATCH_SIZE, _MAX_BATCH_SIZE, _TARGET_BATCH_SECONDS = 8, 512, 1.0
_MAX_PHOTOS_PER_BATCH = 4000  # PostgreSQL limits the number of parameters in a query.

Status = ImportJob.Status

logger = logging.getLogger(__name__)


class _JobSupersededError(Exception):
    """The job was cancelled or restarted during this run."""


def run_job(job_id: int, on_batch: Callable[[ImportJob], None] = lambda job: None) -> SourceError | None:
    """Preview, import or undo the job. Return the SourceError that made the job fail, if any.

    Nothing happens if the job is deleted, is not runnable, or is locked by another process.
    A transient error is re-raised and leaves the job runnable.
    """
    with _try_job_lock(job_id) as acquired:
        runnable_job = ImportJob.objects.filter(pk=job_id, status__in=ImportJob.RUNNABLE)
        if not acquired or not runnable_job.update(attempts=F("attempts") + 1):
            return None
        job = ImportJob.objects.get(pk=job_id)
        try:
            if job.attempts > MAX_ATTEMPTS:
                raise SourceError(
                    f"The worker crashed {MAX_ATTEMPTS} times at the same position. Split the file."
                )
            if job.status == Status.PREVIEWING:
                preview = build_preview(job)
                runnable_job.filter(status=job.status, options=job.options).update(
                    status=Status.DRAFT, preview=preview.data
                )
            elif job.status == Status.UNDOING:
                run_undo(job)
            else:
                _import_source(job, on_batch)
        except _JobSupersededError, ImportJob.DoesNotExist:
            pass
        except WrongHostError as error:
            runnable_job.update(attempts=F("attempts") - 1, failure=str(error))
        except SourceError as error:
            _fail_job(job, str(error))
            return error
        except StorageRejectedError as error:
            _fail_job(job, str(error))
        except Exception as error:
            if is_transient_error(error):
                with suppress(DatabaseError):
                    runnable_job.update(attempts=0, failure=describe_transient_error(error))
                raise
            # First, because this raises if the cause is a lost connection, which is no failure.
            _fail_job(job, "The import failed with an internal error. See the server log.")
            logger.exception("Import job %s (%s) failed unexpectedly", job.pk, job.name)
    return None


@contextmanager
def _try_job_lock(job_id: int) -> Iterator[bool]:
    key = [IMPORT_JOB_LOCK_CLASS, job_id % 2**31]
    acquired = fetch_rows("SELECT pg_try_advisory_lock(%s::int, %s::int)", key)[0][0]
    try:
        yield acquired
    finally:
        if acquired:
            with suppress(DatabaseError):  # A lost connection has already released the lock.
                fetch_rows("SELECT pg_advisory_unlock(%s::int, %s::int)", key)


def _fail_job(job: ImportJob, message: str) -> None:
    queryset = ImportJob.objects.filter(pk=job.pk)
    queryset.filter(status=Status.PREVIEWING).update(status=Status.DRAFT, preview={"error": message})
    queryset.filter(status__in=[*ImportJob.ACTIVE, Status.UNDOING]).update(
        status=Status.FAILED, failure=message, finished_at=Now()
    )
    if job.is_remote:
        delete_job_files(job)


def _import_source(job: ImportJob, on_batch: Callable[[ImportJob], None]) -> None:
    with open_source(job) as source:
        prepared = prepare_import(job, source)
        context, _, truncation_warning = prepared
        if truncation_warning and job.feed_id:
            ImportJob.objects.filter(pk=job.pk).update(is_truncated=True)
            raise SourceError(
                f"{truncation_warning} Nothing was changed. "
                "If the feed is complete, accept it on the Import page."
            )
        if completed_ids := {row.external_id for row in iter_completed_rows(job)}:
            source.records = [record for record in source.records if record.external_id not in completed_ids]
        _start_reading(job, source)
        batch_size = _MIN_BATCH_SIZE
        while batch := _get_next_batch(source.records, job.position, batch_size):
            on_batch(job)
            started_at = time.monotonic()
            downloads = context.downloader.download_photos(batch)
            if not _commit_batch(job, context, batch, downloads):
                return
            batch_size = _adjust_batch_size(batch_size, time.monotonic() - started_at)
        _finish_reading(job, prepared)
    if job.is_remote:
        delete_job_files(job)
    update_photo_counts(job)


def _get_next_batch(
    records: Sequence[ProductRecord], position: int, batch_size: int
) -> Sequence[ProductRecord]:
    batch = records[position : position + batch_size]
    while sum(len(record.photos) for record in batch) > _MAX_PHOTOS_PER_BATCH and len(batch) > 1:
        batch = batch[: len(batch) // 2]
    return batch


def _adjust_batch_size(batch_size: int, elapsed_seconds: float) -> int:
    if elapsed_seconds < _TARGET_BATCH_SECONDS / 2:
        return min(2 * batch_size, _MAX_BATCH_SIZE)
    if elapsed_seconds > _TARGET_BATCH_SECONDS:
        return max(batch_size // 2, _MIN_BATCH_SIZE)
    return batch_size


def compute_source_digest(source: ParsedSource) -> str:
    """Hash the sequence of records, to detect whether a stored `position` still applies."""
    digest = hashlib.sha256()
    for record in source.records:
        digest.update(f"{record.external_id} {len(record.photos)}\n".encode())
    return digest.hexdigest()


@transaction.atomic
def _start_reading(job: ImportJob, source: ParsedSource) -> None:
    job.lock_and_refresh()
    if job.status not in (Status.WAITING, Status.READING):
        raise _JobSupersededError
    # The file may have changed since a crash, in which case the stored position would skip rows.
    if (source_digest := compute_source_digest(source)) != job.source_digest:
        reset_progress(job)
        job.source_digest, job.started_at = source_digest, timezone.now()
        job.photos_listed += sum(len(record.photos) for record in source.records)
        job.headers = [header.replace("\0", "") for header in source.headers]
        _create_failed_rows(job, source.errors)
        record_rows(job, map(build_skipped_row, source.errors), source.row_store)
    job.status = Status.READING
    job.save()


@transaction.atomic
def _commit_batch(
    job: ImportJob,
    context: ImportContext,
    batch: Sequence[ProductRecord],
    downloads: list[list[PhotoRef]],
) -> bool:
    """Save the batch and advance the position. Return False if the job has been cancelled.

    A cancelled job's batch is saved and then rolled back, so that its downloaded files are not orphaned.
    """
    lock_shop(context.shop)
    job.lock_and_refresh()
    if job.status not in (Status.READING, Status.CANCELLED):
        raise _JobSupersededError
    result = save_records(context, batch, downloads)
    _add_batch_counts(job, batch, result)
    _create_failed_rows(job, result.errors)
    record_rows(job, build_recorded_rows(context.shop, result), context.rules.source.row_store)
    job.position, job.attempts, job.failure = job.position + len(batch), 0, ""
    job.save()
    if job.status == Status.CANCELLED:
        roll_back_import(job)
    return job.status == Status.READING


def _create_failed_rows(job: ImportJob, errors: Sequence[RowError]) -> None:
    failed_rows = (
        FailedRow(job=job, line=line, external_id=external_id, error_message=message)
        for line, external_id, message in errors
    )
    FailedRow.objects.bulk_create(failed_rows, batch_size=2000)


def _add_batch_counts(job: ImportJob, batch: Sequence[ProductRecord], result: SaveResult) -> None:
    """Count the products and the reused photos, and create a PendingPhoto for every other photo."""
    is_catalogue = job.role == Role.CATALOGUE
    change_counts = Counter[ChangeType | None](item.change for item in result.saved)
    add_change_counts(job, change_counts)
    job.has_history |= bool(change_counts["created"] or change_counts["updated"])
    reused_counts: Counter[str] = Counter()
    pending_photos = []
    for record, change, photos in result.saved:
        for name, photo in photos:
            if photo.status in Photo.ANALYSED:
                reused_counts[photo.status] += 1
                continue
            pending_photos.append(
                PendingPhoto(
                    job=job,
                    photo_id=photo.id,
                    name=name,
                    line=record.line,
                    external_id=record.external_id,
                    is_new=change == "created" if is_catalogue else photo.is_new,
                )
            )
    PendingPhoto.objects.bulk_create(pending_photos)
    add_status_counts(job, reused_counts)
    job.photos_reused += reused_counts.total()
    # The photos of failed records are never analysed.
    job.photos_listed -= (
        sum(len(record.photos) for record in batch) - reused_counts.total() - len(pending_photos)
    )


@transaction.atomic
def _finish_reading(job: ImportJob, prepared: PreparedImport) -> None:
    lock_shop(job.shop)
    job.lock_and_refresh()
    if job.status != Status.READING:
        raise _JobSupersededError
    context, snapshot_diff, truncation_warning = prepared
    for digests in batched(context.protected_digests, _MAX_PHOTOS_PER_BATCH, strict=False):
        delete_photos(job.shop.photos.filter(digest__in=digests, role=Role.CATALOGUE, products=None))
    if not (job.products_new or job.products_changed or job.products_unchanged or job.photos_listed):
        job.status, job.failure, job.finished_at = Status.FAILED, "No row could be imported.", timezone.now()
    else:
        job.status = Status.INDEXING
        if truncation_warning and snapshot_diff.missing_ids:
            job.failed_rows.create(
                error_message=f"{truncation_warning} Nothing was withdrawn. "
                "If the feed is complete, import it again and accept shrinking."
            )
        elif not truncation_warning and not job.retry_state.get("has_withdrawn"):
            job.products_withdrawn = _withdraw_products(context, snapshot_diff.missing_ids)
            job.has_history |= job.products_withdrawn > 0
    job.save()


def _withdraw_products(context: ImportContext, external_ids: Sequence[str]) -> int:
    """Return the number of products withdrawn."""
    withdrawn_count = 0
    for batch_ids in batched(external_ids, _MAX_BATCH_SIZE, strict=False):
        plans = [plan for plan in load_plans(context.shop, batch_ids).values() if not plan.is_new]
        for plan in plans:
            plan["withdrawn"] = True
        context.restrict_plans(plans)
        apply_plans(context.shop, plans, context.author, PhotoRows(context.shop, context.role))
        withdrawn_count += sum(plan.is_changed for plan in plans)
    return withdrawn_count

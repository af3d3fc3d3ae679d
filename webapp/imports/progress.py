"""A job's progress, measured in photos."""

from collections import Counter
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from webapp.catalogue.models import Photo, Role, Shop
from webapp.imports.models import FailedRow, ImportJob
from webapp.imports.results import RecordedRow
from webapp.imports.types import ChangeType
from webapp.imports.uploads import delete_job_files

_FINISHED_PHOTO_STATUSES = (*Photo.ANALYSED, Photo.Status.FAILED)
_COUNTER_FIELDS = (
    *("position", "products_new", "products_changed", "products_unchanged"),
    *("photos_listed", "photos_reused", "photos_indexed", "photos_not_clothing", "photos_failed"),
)
_BATCH_SIZE = 5000
_MIN_PHOTOS_FOR_ESTIMATE = 5


class Progress(NamedTuple):
    done: int
    total: int  # 0 until the source has been parsed
    seconds_left: int | None


def get_recent_jobs(shop: Shop) -> QuerySet[ImportJob]:
    return shop.imports.exclude(status__in=ImportJob.UNCONFIRMED).defer("preview").order_by("-pk")


def get_progress(job: ImportJob) -> Progress:
    done_count, total_count = (
        job.photos_indexed + job.photos_not_clothing + job.photos_failed,
        job.photos_listed,
    )
    if not job.is_active or job.started_at is None:
        return Progress(done_count, total_count, None)
    # For a large job this join is slow, and the counts from the last sweep are accurate enough.
    if total_count - done_count <= _BATCH_SIZE:
        uncounted = job.pending_photos.filter(photo__status__in=_FINISHED_PHOTO_STATUSES).count()
        done_count = min(done_count + uncounted, total_count)
    # Reused photos take no time, so including them would overestimate the rate.
    analysed_count = done_count - job.photos_reused
    if analysed_count < _MIN_PHOTOS_FOR_ESTIMATE:
        return Progress(done_count, total_count, None)
    elapsed_seconds = (timezone.now() - job.started_at).total_seconds()
    seconds_left = round((total_count - done_count) * elapsed_seconds / analysed_count)
    return Progress(done_count, total_count, seconds_left)


@transaction.atomic
def update_photo_counts(job: ImportJob) -> None:
    """Refresh `job`, count its finished photos, and mark it as done when no photo is pending."""
    job.lock_and_refresh()
    finished_photos = job.pending_photos.filter(photo__status__in=_FINISHED_PHOTO_STATUSES).values_list(
        "pk", "line", "external_id", "name", "photo__status", "photo__error_message"
    )
    while rows := list(finished_photos[:_BATCH_SIZE]):
        FailedRow.objects.bulk_create(
            FailedRow(job=job, line=line, external_id=external_id, photo_name=name, error_message=message)
            for _, line, external_id, name, status, message in rows
            if status == Photo.Status.FAILED
        )
        add_status_counts(job, Counter(status for *_, status, _ in rows))
        job.pending_photos.filter(pk__in=[pk for pk, *_ in rows]).delete()
        job.save()
    if job.status == ImportJob.Status.INDEXING and not job.pending_photos.exists():
        job.status, job.finished_at = ImportJob.Status.DONE, timezone.now()
        job.save()
        if not job.can_retry:
            transaction.on_commit(lambda: delete_job_files(job))


def add_status_counts(job: ImportJob, status_counts: Counter[str]) -> None:
    job.photos_indexed += status_counts[Photo.Status.INDEXED]
    job.photos_not_clothing += status_counts[Photo.Status.NOT_CLOTHING]
    job.photos_failed += status_counts[Photo.Status.FAILED]


def reset_progress(job: ImportJob) -> None:
    """Discard the results of all rows, except those that succeeded before a retry."""
    job.failed_rows.all().delete()
    job.row_batches.filter(pk__gt=job.retry_state.get("completed_batch_id", 0)).delete()
    job.pending_photos.all().delete()
    for name in _COUNTER_FIELDS:
        setattr(job, name, 0)
    for values in job.row_batches.values_list("rows", flat=True).iterator(chunk_size=10):
        rows = [RecordedRow.from_json(row) for row in values]
        add_change_counts(job, Counter(row.change for row in rows))
        photo_ids = [photo_id for row in rows for photo_id, _ in row.photos]
        statuses = dict(Photo.objects.filter(pk__in=photo_ids).values_list("pk", "status"))
        status_counts = Counter(statuses[photo_id] for photo_id in photo_ids if photo_id in statuses)
        add_status_counts(job, status_counts)
        job.photos_reused += status_counts.total()
    job.photos_listed = job.photos_reused
    job.source_digest, job.started_at = "", None
    job.save()


def add_change_counts(job: ImportJob, change_counts: Counter[ChangeType | None]) -> None:
    if job.role == Role.CATALOGUE:
        job.products_new += change_counts["created"]
        job.products_changed += change_counts["updated"]
        job.products_unchanged += change_counts["unchanged"]

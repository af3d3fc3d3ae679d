"""The import job lifecycle, shared by the dashboard, the CLI and the API, and the scheduling of feeds."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now
from django.utils import timezone

from webapp.catalogue.models import Photo, Role, Shop
from webapp.catalogue.products import delete_photos, delete_products, lock_shop
from webapp.core import broker
from webapp.core.config import get_host_id
from webapp.imports.errors import SourceError
from webapp.imports.formats.photos import decode_file_name
from webapp.imports.history import compact_history, delete_retained_photos
from webapp.imports.models import SYNC_OPTION_KEY, UNDO_PERIOD, Feed, ImportJob, get_interval_name
from webapp.imports.progress import update_photo_counts
from webapp.imports.retry import prepare_retry
from webapp.imports.types import ImportOptions
from webapp.imports.uploads import delete_job_files

FINISHED_JOB_TTL = UNDO_PERIOD
DRAFT_TTL = timedelta(days=1)
MAX_JOBS_PER_FEED = 10  # finished jobs that are retained

Status = ImportJob.Status


def create_path_draft(shop: Shop, role: Role, path: Path) -> ImportJob:
    # Percent-encoded, because a path may not be valid UTF-8.
    location = f"file://{get_host_id()}{quote(str(path.absolute()), errors='surrogateescape')}"
    return shop.imports.create(role=role, name=decode_file_name(path.resolve().name), location=location)


def create_url_draft(shop: Shop, role: Role, url: str, feed: Feed | None = None) -> ImportJob:
    name, location = _split_feed_url(url)
    return shop.imports.create(role=role, name=name, location=location, feed=feed)


def _split_feed_url(url: str) -> tuple[str, str]:
    """Return the name to display, and the URL without its fragment."""
    url_parts = urlsplit(url)
    # The name omits the credentials and the query string, which often contains a secret.
    return f"{url_parts.hostname}{url_parts.path}", url_parts._replace(fragment="").geturl()


def create_upload_draft(shop: Shop, role: Role, name: str) -> ImportJob:
    """Create a job without files. The caller adds them with `uploads.save_chunk`."""
    return shop.imports.create(role=role, name=name)


def build_draft_options(options: ImportOptions, interval: timedelta | None) -> dict[str, Any]:
    """Return a draft's `options`. They include the interval, because only a synced URL is a snapshot."""
    return options.to_json() | {SYNC_OPTION_KEY: get_interval_name(interval)}


@transaction.atomic
def request_preview(job: ImportJob, options: ImportOptions, interval: timedelta | None = None) -> None:
    """Queue the preview for a worker, because parsing a large feed would block the web server for seconds."""
    draft_options = build_draft_options(options, interval if job.can_sync else None)
    if _transition_job(
        job, ImportJob.UNCONFIRMED, status=Status.PREVIEWING, options=draft_options, attempts=0
    ):
        broker.enqueue_on_commit(broker.IMPORT_TASK, [job.pk])


@transaction.atomic
def start_job(
    job: ImportJob,
    options: ImportOptions,
    interval: timedelta | None = None,
    enqueue: bool = True,
    author: str = "",
) -> None:
    """Confirm a draft. With `interval`, its URL becomes a feed. If `enqueue` is false, the caller runs it."""
    if not _transition_job(
        job,
        ImportJob.UNCONFIRMED,
        status=Status.WAITING,
        options=options.to_json(),
        attempts=0,
        author=author,
    ):
        return
    # The first values that an import specifies become the shop's defaults.
    if options.currency:
        Shop.objects.filter(pk=job.shop_id, currency="").update(currency=options.currency)
    if options.shop_url:
        Shop.objects.filter(pk=job.shop_id, url="").update(url=options.shop_url)
    if interval and job.can_sync:
        feed_fields = {
            "name": job.name,
            "interval": interval,
            "options": replace(options, accept_shrinking=False).to_json(),
            "due_at": timezone.now() + interval,
        }
        job.feed, _ = job.shop.feeds.update_or_create(url=job.location, defaults=feed_fields)
        job.save(update_fields=["feed"])
    if enqueue:
        broker.enqueue_on_commit(broker.IMPORT_TASK, [job.pk])


@transaction.atomic
def cancel_job(job: ImportJob) -> None:
    lock_shop(job.shop)
    if _transition_job(job, ImportJob.ACTIVE, status=Status.CANCELLED, failure="", finished_at=Now()):
        roll_back_import(job)


def roll_back_import(job: ImportJob) -> None:
    """Delete the job's new products that have no analysed photo, or its new, pending auxiliary photos."""
    update_photo_counts(job)
    new_photos = job.pending_photos.filter(is_new=True)
    if job.role == Role.AUXILIARY:
        delete_photos(job.shop.photos.filter(pk__in=new_photos.values("photo"), status=Photo.Status.PENDING))
    else:
        analysed_photos = Photo.objects.filter(products=OuterRef("pk"), status__in=Photo.ANALYSED)
        products = job.shop.products.filter(
            ~Exists(analysed_photos), external_id__in=new_photos.values("external_id")
        )
        job.products_new -= products.count()
        job.save(update_fields=["products_new"])
        delete_products(job.shop, products)
    job.pending_photos.all().delete()


@transaction.atomic
def retry_job(job: ImportJob) -> None:
    """Run the rows that did not succeed again. A URL is downloaded again."""
    job.lock_and_refresh()
    if not job.can_retry:
        return
    prepare_retry(job)
    if _transition_job(
        job,
        ImportJob.FINISHED,
        status=Status.WAITING,
        failure="",
        is_truncated=False,
        attempts=0,
        finished_at=None,
    ):
        if job.is_remote:
            delete_job_files(job)
        broker.enqueue_on_commit(broker.IMPORT_TASK, [job.pk])


def discard_job(job: ImportJob) -> None:
    delete_job_files(job)
    delete_retained_photos(job)
    job.delete()


def _transition_job(job: ImportJob, from_statuses: tuple[str, ...], **changes: Any) -> bool:
    """Apply `changes` if the status is in `from_statuses`. Return False otherwise, as for a double click."""
    row_count = ImportJob.objects.filter(pk=job.pk, status__in=from_statuses).update(**changes)
    job.refresh_from_db()
    return bool(row_count)


@transaction.atomic
def sync_feed(feed: Feed, accept_shrinking: bool = False) -> None:
    """Start a job for the feed, unless its previous job is still queued or running."""
    # The update locks the row, so two callers cannot both find the feed idle.
    feed_exists = Feed.objects.filter(pk=feed.pk).update(due_at=timezone.now() + feed.interval)
    if feed_exists and not feed.imports.filter(status__in=ImportJob.RUNNABLE).exists():
        job = create_url_draft(feed.shop, Role.CATALOGUE, feed.url, feed)
        start_job(job, replace(ImportOptions.from_json(feed.options), accept_shrinking=accept_shrinking))
        for old_job in feed.imports.filter(status__in=ImportJob.FINISHED).order_by("-pk")[MAX_JOBS_PER_FEED:]:
            if not old_job.can_undo:
                discard_job(old_job)


@transaction.atomic
def change_feed_url(feed: Feed, url: str) -> None:
    """Move the feed and the products that it has listed to `url`, and sync it."""
    name, url = _split_feed_url(url)
    lock_shop(feed.shop)
    feed.refresh_from_db(from_queryset=Feed.objects.select_for_update(no_key=True))
    if url != feed.url:
        if feed.shop.feeds.filter(url=url).exists():
            raise SourceError("Another feed already has that URL.")
        # A running job would keep writing the old URL into `snapshot_key`.
        if feed.imports.filter(status__in=ImportJob.RUNNABLE).exists():
            raise SourceError("The feed is being synced. Change its URL when the sync has finished.")
        feed.shop.products.filter(snapshot_key=feed.url).update(snapshot_key=url)
        feed.imports.update(location=url)  # for a retry
        feed.name, feed.url = name, url
        feed.save(update_fields=["name", "url"])
    sync_feed(feed)


def sweep_imports() -> None:
    """Requeue unfinished jobs, update their counts, sync the feeds that are due, and delete expired jobs."""
    # A duplicate message is harmless: `run_job` skips a job that another process is running.
    runnable_jobs = ImportJob.objects.filter(status__in=ImportJob.RUNNABLE)
    broker.enqueue_on_commit(broker.IMPORT_TASK, list(runnable_jobs.values_list("pk", flat=True)))
    for job in ImportJob.objects.filter(status__in=[Status.READING, Status.INDEXING]):
        update_photo_counts(job)
    for feed in Feed.objects.filter(due_at__lte=timezone.now()):
        sync_feed(feed)
    is_expired_draft = Q(status=Status.DRAFT, created_at__lt=Now() - DRAFT_TTL)
    for job in ImportJob.objects.filter(is_expired_draft | Q(finished_at__lt=Now() - FINISHED_JOB_TTL)):
        discard_job(job)
    compact_history()

"""Import jobs under crashes, transient errors, cancellation and retries."""

import errno
from datetime import timedelta

import psycopg
import pytest
from django.core.files.storage import default_storage
from django.db import connection
from django.utils import timezone

from tests.support.factories import SAMPLE_PHOTOS, has_stored_files, process_pending_photos
from tests.support.feeds import finish_import, get_failure_messages, run_import, start_import
from webapp.catalogue.analysis import analyse_photo
from webapp.catalogue.models import Role
from webapp.catalogue.photo_queue import claim_photo
from webapp.core import broker
from webapp.core.db import IMPORT_JOB_LOCK_CLASS
from webapp.imports import photo_sources
from webapp.imports.jobs import cancel_job, create_upload_draft, retry_job, start_job, sweep_imports
from webapp.imports.progress import get_progress
from webapp.imports.runner import MAX_ATTEMPTS, run_job
from webapp.imports.types import ImportOptions
from webapp.imports.uploads import save_chunk

pytestmark = pytest.mark.usefixtures("extractor")
PRODUCT_COUNT = 20  # more than the first batch


class SimulatedCrash(BaseException):
    pass


@pytest.fixture
def feed(tmp_path):
    for number in range(PRODUCT_COUNT):
        (tmp_path / f"{number}.jpg").write_bytes(SAMPLE_PHOTOS["u1"] + bytes(number))
    rows = [f"p{number},{number}.jpg," for number in range(PRODUCT_COUNT)]
    (tmp_path / "feed.csv").write_text("\n".join(["id,image,price", *rows, "invalid,0.jpg,free"]))
    return tmp_path / "feed.csv"


def call_after_first_batch(action):
    return lambda job: job.position and action()


def simulate_crash():
    raise SimulatedCrash


def assert_import_completed(job):
    assert job.status == "done"
    assert job.products_new == PRODUCT_COUNT
    assert job.photos_indexed == PRODUCT_COUNT
    assert len(get_failure_messages(job)) == 1
    assert job.shop.products.count() == job.shop.photos.count() == job.shop.garments.count() == PRODUCT_COUNT


def test_crashed_job_is_requeued_and_resumes(shop, feed, monkeypatch):
    job = start_import(shop, feed)
    with pytest.raises(SimulatedCrash):
        run_job(job.pk, call_after_first_batch(simulate_crash))
    assert shop.products.count() == 8
    messages = []
    monkeypatch.setattr(broker, "enqueue_on_commit", lambda *message: messages.append(message))
    sweep_imports()
    assert messages == [(broker.IMPORT_TASK, [job.pk])]
    assert_import_completed(finish_import(job))


def test_job_restarts_if_source_changed_after_crash(shop, feed):
    job = start_import(shop, feed)
    with pytest.raises(SimulatedCrash):
        run_job(job.pk, call_after_first_batch(simulate_crash))
    feed.write_text("id,image\nother,1.jpg\n")
    assert (finish_import(job).status, job.products_new, get_failure_messages(job)) == ("done", 1, [])


def test_full_disk_does_not_exhaust_attempts(shop, feed, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    job = start_import(shop, feed)
    with monkeypatch.context() as patch:
        patch.setattr(default_storage, "save", raise_disk_full)
        for _ in range(MAX_ATTEMPTS + 1):
            with pytest.raises(OSError, match="No space"):
                run_job(job.pk)
    job.refresh_from_db()
    assert (job.is_active, job.failure) == (True, "The disk is full.")
    assert_import_completed(finish_import(job))
    assert job.failure == ""


def test_job_fails_after_max_attempts(shop, feed):
    job = start_import(shop, feed)
    for _ in range(MAX_ATTEMPTS):
        with pytest.raises(SimulatedCrash):
            run_job(job.pk, lambda job: simulate_crash())
    assert (finish_import(job).status, job.can_retry) == ("failed", True)
    assert "crashed 5 times" in job.failure


def test_locked_job_is_skipped(shop, feed):
    job = start_import(shop, feed)
    with psycopg.connect(**connection.get_connection_params()) as other_connection:
        other_connection.execute("SELECT pg_advisory_lock(%s::int, %s::int)", [IMPORT_JOB_LOCK_CLASS, job.pk])
        assert finish_import(job).status == "waiting"
        other_connection.execute("SELECT pg_advisory_unlock_all()")
    assert_import_completed(finish_import(job))


def test_cancel_keeps_indexed_products_and_retry_imports_the_rest(
    shop, feed, django_capture_on_commit_callbacks
):
    job = start_import(shop, feed)

    def index_one_and_cancel():
        analyse_photo(claim_photo())
        cancel_job(job)

    with django_capture_on_commit_callbacks(execute=True):
        run_job(job.pk, call_after_first_batch(index_one_and_cancel))
    job.refresh_from_db()
    assert (job.status, job.products_new, shop.products.count()) == ("cancelled", 1, 1)
    assert list(shop.photos.values_list("status", flat=True)) == ["indexed"]
    assert len(list(feed.parent.glob("media/*/originals/*/*"))) == 1
    retry_job(job)
    assert finish_import(job).status == "done"
    assert_import_completed(job)


def test_cancel_deletes_pending_auxiliary_photos(shop, feed):
    job = start_import(shop, feed, role=Role.AUXILIARY)
    run_job(job.pk)
    assert shop.photos.count() == PRODUCT_COUNT
    cancel_job(job)
    assert shop.photos.count() == 0


def test_progress_counts_photos_and_estimates_remaining_time(shop, feed):
    job = start_import(shop, feed)
    run_job(job.pk)
    for _ in range(5):
        analyse_photo(claim_photo())
    job.refresh_from_db()
    job.started_at = timezone.now() - timedelta(seconds=100)
    assert get_progress(job) == (5, PRODUCT_COUNT, pytest.approx(300, abs=5))
    process_pending_photos()
    sweep_imports()
    job.refresh_from_db()
    assert_import_completed(job)


def test_small_import_has_priority_over_bulk_import(shop, feed, tmp_path):
    run_job(start_import(shop, feed).pk)
    (tmp_path / "new.jpg").write_bytes(SAMPLE_PHOTOS["u2"])
    run_job(start_import(shop, tmp_path / "new.jpg").pk)
    assert claim_photo().photo.name == "new.jpg"


def test_file_is_reread_only_after_it_changes(shop, feed, monkeypatch):
    monkeypatch.setattr(photo_sources, "_MIN_CACHEABLE_FILE_AGE_SECONDS", -1)
    run_import(shop, feed)
    check_photo_size, sizes = photo_sources.check_photo_size, []
    monkeypatch.setattr(
        photo_sources, "check_photo_size", lambda size: sizes.append(size) or check_photo_size(size)
    )
    (feed.parent / "3.jpg").write_bytes(SAMPLE_PHOTOS["u2"])
    job = run_import(shop, feed)
    assert job.products_changed == 1
    assert job.products_unchanged == PRODUCT_COUNT - 1
    assert sizes == [len(SAMPLE_PHOTOS["u2"])]


def test_row_without_photo_updates_but_does_not_create_product(shop, feed):
    run_import(shop, feed)
    feed.write_text("id,image,price\np1,,5\nnew,,5\n")
    assert get_failure_messages(run_import(shop, feed)) == [
        "Line 3: No product has this id or SKU. A new product needs an image."
    ]
    assert shop.products.filter(external_id="p1").values_list("variants__price", "photos__name").get() == (
        5,
        "1.jpg",
    )


@pytest.mark.parametrize(
    ("photo", "is_retained"), [(SAMPLE_PHOTOS["u1"], False), (b"broken", True)], ids=["valid", "invalid"]
)
def test_uploaded_files_are_retained_only_if_job_can_be_retried(
    shop, photo, is_retained, django_capture_on_commit_callbacks
):
    job = create_upload_draft(shop, Role.CATALOGUE, "a.jpg")
    save_chunk(job, "a.jpg", photo)
    start_job(job, ImportOptions())
    with django_capture_on_commit_callbacks(execute=True):
        finish_import(job)
    assert (job.status, job.can_retry, has_stored_files(job)) == ("done", is_retained, is_retained)


@pytest.mark.parametrize(
    ("status", "timestamp_field", "days"), [("draft", "created_at", 1), ("done", "finished_at", 30)]
)
def test_expired_job_and_its_files_are_deleted(shop, status, timestamp_field, days):
    expired_job, recent_job = (create_upload_draft(shop, Role.CATALOGUE, "a.jpg") for _ in range(2))
    save_chunk(expired_job, "a.jpg", b"photo")
    for job, minutes in (expired_job, 1), (recent_job, -1):
        timestamp = timezone.now() - timedelta(days=days, minutes=minutes)
        shop.imports.filter(pk=job.pk).update(status=status, **{timestamp_field: timestamp})
    sweep_imports()
    assert (list(shop.imports.all()), has_stored_files(expired_job)) == ([recent_job], False)

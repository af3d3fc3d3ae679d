"""Every photo is indexed exactly once or fails with an error message, despite crashes and outages."""

import errno
import os

import numpy as np
import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models import F

from tests.support.factories import (
    SAMPLE_PHOTOS,
    SAMPLE_PRODUCTS,
    import_and_index,
    import_products,
    make_product_record,
    process_pending_photos,
)
from webapp.catalogue import analysis
from webapp.catalogue.analysis import analyse_photo, process_photo_queue
from webapp.catalogue.models import Garment, Photo
from webapp.catalogue.photo_queue import CLAIM_TIMEOUT, MAX_ATTEMPTS, claim_photo, queue_photos, sweep_photos
from webapp.catalogue.selectors import count_photos
from webapp.core import broker


@pytest.fixture
def photo(shop, extractor):
    import_products(shop, [make_product_record("a", SAMPLE_PHOTOS["u1"])])
    return Photo.objects.get()


@pytest.fixture
def capture_tasks(monkeypatch, django_capture_on_commit_callbacks):
    def capture_tasks(action):
        task_names = []
        monkeypatch.setattr(broker, "_send_tasks", lambda task_name, row_ids: task_names.append(task_name))
        with django_capture_on_commit_callbacks(execute=True):
            action()
        return task_names

    return capture_tasks


def claim_as_dead_worker():
    claim = claim_photo()
    Photo.objects.filter(pk=claim.photo.pk).update(claimed_by=0)
    return claim


def raise_disk_full(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_worker_sends_notification_only_while_queue_has_work(photo, extractor, capture_tasks):
    assert capture_tasks(process_photo_queue) == [broker.INDEX_PHOTOS_TASK]
    assert capture_tasks(process_photo_queue) == []
    assert (extractor.call_count, Garment.objects.count()) == (1, 1)


def test_sweep_resends_lost_notification(photo, capture_tasks):
    assert capture_tasks(sweep_photos) == [broker.INDEX_PHOTOS_TASK]


def test_small_import_has_priority_over_bulk_import(shop, other_shop):
    import_products(other_shop, SAMPLE_PRODUCTS[:5])
    import_products(shop, [make_product_record("new", SAMPLE_PHOTOS["l1"])])
    assert [claim_photo().photo.name for _ in range(3)] == ["new-0.jpg", "u1-0.jpg", "u2-0.jpg"]


def test_import_succeeds_while_redis_is_down(
    shop, monkeypatch, tmp_path, django_capture_on_commit_callbacks, caplog
):
    monkeypatch.setattr(broker, "get_redis_url", lambda: f"unix://{tmp_path}/absent")
    monkeypatch.setattr(broker, "_get_celery_client", broker._get_celery_client.__wrapped__)
    with django_capture_on_commit_callbacks(execute=True):
        import_products(shop, [make_product_record("a", SAMPLE_PHOTOS["u1"])])
    assert count_photos(shop).pending == 1
    assert "Redis is unreachable" in caplog.text


def test_dead_workers_photo_is_requeued(photo):
    claim_as_dead_worker()
    assert claim_photo() is None
    sweep_photos()
    process_pending_photos()
    assert Garment.objects.count() == 1


def test_live_workers_claim_is_kept_until_timeout(photo):
    claim_photo()
    sweep_photos()
    assert claim_photo() is None
    Photo.objects.update(claimed_at=F("claimed_at") - CLAIM_TIMEOUT)
    sweep_photos()
    assert claim_photo().photo == photo


def test_photo_fails_after_max_worker_crashes(photo):
    for _ in range(MAX_ATTEMPTS):
        claim_as_dead_worker()
        sweep_photos()
    photo.refresh_from_db()
    assert (claim_photo(), photo.status) == (None, "failed")
    assert "crashed or timed out 3 times" in photo.error_message


def test_expired_claim_stores_no_duplicate_garment(photo, extractor):
    expired_claim = claim_as_dead_worker()
    sweep_photos()
    process_pending_photos()
    analyse_photo(expired_claim)
    assert (extractor.call_count, Garment.objects.count()) == (2, 1)


def test_requeueing_invalidates_current_claim(photo):
    stale_claim = claim_photo()
    queue_photos(Photo.objects.all())
    current_claim = claim_photo()
    analyse_photo(stale_claim)
    assert not Garment.objects.exists()
    analyse_photo(current_claim)
    assert Garment.objects.count() == 1


@pytest.mark.parametrize("function_name", ["save_thumbnail", "get_extractor"])
def test_full_disk_or_model_load_error_does_not_count_as_attempt(photo, monkeypatch, function_name):
    with monkeypatch.context() as patch:
        patch.setattr(analysis, "RETRY_DELAY_SECONDS", 0)
        patch.setattr(analysis, function_name, raise_disk_full if function_name == "save_thumbnail" else None)
        for _ in range(MAX_ATTEMPTS + 1):
            analyse_photo(claim_photo())
    assert Photo.objects.values_list("status", "attempts").get() == ("pending", 0)
    process_pending_photos()
    assert Garment.objects.count() == 1


def test_full_disk_leaves_no_partial_file(monkeypatch):
    default_storage.save("1/file", ContentFile(b"original"))
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        default_storage.save("1/file", ContentFile(b"other"))
    with default_storage.open("1/file") as file:
        assert (default_storage.listdir("1")[1], file.read()) == (["file"], b"original")


def test_extractor_exception_fails_photo_and_is_logged(photo, extractor, monkeypatch, caplog):
    monkeypatch.setitem(vars(extractor), "extract_product_garment", lambda *_: 1 / 0)
    process_pending_photos()
    assert count_photos(photo.shop).failed == 1
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(
    "feature_vector", [np.full(3, np.nan), np.zeros(20_000)], ids=["NaN", "too many dimensions"]
)
def test_vector_rejected_by_database_fails_photo(photo, monkeypatch, feature_vector):
    columns = dict.fromkeys(["feature_vector", "attributes", "parts"], feature_vector)
    monkeypatch.setattr("webapp.catalogue.photo_queue.get_feature_columns", lambda _: columns)
    analyse_photo(claim_photo())
    assert count_photos(photo.shop).failed == 1


def test_reimport_restores_missing_original(photo, shop):
    default_storage.delete(photo.original_path)
    process_pending_photos()
    assert "Import the photo again" in Photo.objects.get().error_message
    import_and_index(shop, [make_product_record("a", SAMPLE_PHOTOS["u1"])])
    assert count_photos(shop).indexed == 1

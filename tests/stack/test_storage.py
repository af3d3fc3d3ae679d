"""Both storage backends implement the same contract. The S3 backend runs against a real server."""

import os
import zipfile
from pathlib import Path

import pytest
from django.core.files.base import ContentFile

from tests.support.factories import SAMPLE_PHOTOS, has_stored_files, import_products, make_product_record
from tests.support.stack import write_sample_photos
from webapp.backups import backup
from webapp.catalogue import analysis
from webapp.catalogue.models import Role, Shop
from webapp.catalogue.photo_queue import claim_photo
from webapp.core.config import get_host_id
from webapp.core.errors import is_transient_error
from webapp.hosts.installation import StorageMismatchError, join_installation
from webapp.hosts.models import Installation
from webapp.imports.jobs import create_path_draft, create_upload_draft, start_job
from webapp.imports.runner import MAX_ATTEMPTS, run_job
from webapp.imports.types import ImportOptions
from webapp.imports.uploads import delete_job_files, open_local_copies, save_chunk
from webapp.storage.base import storage
from webapp.storage.s3 import S3Storage

pytestmark = pytest.mark.usefixtures("db", "isolated_home")


def configure_storage(settings, backend, **options):
    default = {"BACKEND": f"webapp.storage.{backend}", "OPTIONS": options}
    settings.STORAGES = settings.STORAGES | {"default": default}


@pytest.fixture
def local_backend(settings, tmp_path):
    configure_storage(settings, "filesystem.LocalStorage", location=tmp_path / "media")


@pytest.fixture(params=["local", "s3"])
def any_backend(request, settings, local_backend):
    if request.param == "s3":
        configure_storage(settings, "s3.S3Storage", url=request.getfixturevalue("s3_server").create_url())


@pytest.fixture
def shop():
    return Shop.objects.get()


def test_files_are_overwritten_listed_and_deleted(any_backend):
    for name, content in ("1/a", b"old"), ("1/a", b"new!"), ("1/b/é +%20?", b""), ("10/c", b"c"):
        assert storage.save(name, ContentFile(content)) == name
    assert (storage.open("1/a").read(), storage.size("1/a")) == (b"new!", 4)
    assert sorted(storage.list_files("1")) == ["1/a", "1/b/é +%20?"]
    storage.delete_prefix("1")
    storage.delete("1/a")
    assert list(storage.list_files("")) == ["10/c"]
    assert (storage.exists("1/a"), storage.exists("10/c")) == (False, True)
    with pytest.raises(FileNotFoundError):
        storage.open("1/a")


def test_upload_chunk_truncates_file_at_its_offset(any_backend, shop):
    job = create_upload_draft(shop, Role.CATALOGUE, "a")
    for offset, chunk in (0, b"0123456789"), (10, b"lost"), (14, b"too"), (7, b"abcd"), (11, b"e"):
        save_chunk(job, "a", chunk, offset)
    save_chunk(job, "a.1", b"")
    with open_local_copies(job) as directory:
        contents = {path.name: path.read_bytes() for path in directory.iterdir()}
    assert contents == {"a": b"0123456abcde", "a.1": b""}
    delete_job_files(job)
    assert not directory.exists() and not has_stored_files(job)


@pytest.mark.parametrize("is_deleted_before_listing", [True, False])
def test_backup_includes_photo_deleted_while_it_runs(
    any_backend, django_database_url, tmp_path, monkeypatch, is_deleted_before_listing
):
    storage.save("photo", ContentFile(b"referenced by the snapshot"))
    monkeypatch.setattr(
        backup, "dump_database", lambda *_: is_deleted_before_listing and storage.delete("photo")
    )
    monkeypatch.setattr(backup, "tqdm", lambda names, **_: (storage.delete("photo"), names)[1])
    backup.create_backup(django_database_url, tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        assert archive.read("media/photo") == b"referenced by the snapshot"
    assert not list(storage.list_files(""))


def test_storage_of_another_database_is_rejected(any_backend):
    join_installation()
    join_installation()
    Installation.objects.all().delete()
    with pytest.raises(StorageMismatchError, match="another database"):
        join_installation()


@pytest.mark.parametrize(
    ("url_replacement", "code"),
    [(("hunter2", "hunter3"), "SignatureDoesNotMatch"), (("/photos/", "/no-such-bucket/"), "NoSuchBucket")],
)
def test_wrong_secret_or_bucket_raises_permanent_error(s3_server, url_replacement, code):
    with pytest.raises(OSError, match=code) as error_info:
        S3Storage(s3_server.create_url().replace(*url_replacement)).open("photo")
    assert not is_transient_error(error_info.value)
    assert "hunter" not in str(error_info.value)


def test_list_files_ignores_directory_placeholders(s3_server):
    s3_storage = S3Storage(s3_server.create_url())
    for prefix in "", "1/":
        s3_storage._client.put_object(Body=b"", **s3_storage._locate_object(prefix))
    s3_storage.save("1/a", ContentFile(b""))
    assert list(s3_storage.list_files("")) == ["1/a"]


def test_save_fsyncs_file_then_directory(local_backend, monkeypatch):
    synced_inodes = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced_inodes.append(os.fstat(descriptor).st_ino))
    path = Path(storage.path(storage.save("1/a", ContentFile(b"photo"))))
    assert synced_inodes == [path.stat().st_ino, path.parent.stat().st_ino]


def test_malformed_url_error_omits_secret():
    with pytest.raises(ValueError, match="must have the form") as error_info:
        S3Storage("s3://me:hunter2@photos")
    assert "hunter2" not in str(error_info.value)


def test_photo_stays_pending_while_storage_is_unavailable(
    local_backend, settings, s3_server, shop, models_directory, monkeypatch
):
    import_products(shop, [make_product_record("u1", SAMPLE_PHOTOS["u1"])])
    configure_storage(settings, "s3.S3Storage", url=s3_server.create_url().replace("hunter2", "hunter3"))
    monkeypatch.setattr(analysis, "RETRY_DELAY_SECONDS", 0)
    analysis.analyse_photo(claim_photo())
    assert shop.photos.values_list("status", "attempts").get() == ("pending", 0)


def test_path_import_runs_only_on_originating_host(local_backend, shop, tmp_path, monkeypatch):
    job = create_path_draft(shop, Role.CATALOGUE, write_sample_photos(tmp_path / "what? #1"))
    start_job(job, ImportOptions())
    with monkeypatch.context() as patch:
        patch.setenv("S2S_HOME", str(tmp_path / "other-home"))
        for _ in range(MAX_ATTEMPTS + 1):
            run_job(job.pk)
    job.refresh_from_db()
    assert (job.status, shop.products.count()) == ("waiting", 0)
    assert f"host {get_host_id()}" in job.failure
    run_job(job.pk)
    job.refresh_from_db()
    assert (job.status, job.failure, shop.products.count()) == ("indexing", "", 2)

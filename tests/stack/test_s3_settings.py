"""The S3 backend's use of boto3's settings, and its errors, against a stub server."""

import hashlib
from base64 import b64encode

import pytest
from django.core.files.base import ContentFile

from tests.support.factories import SAMPLE_PHOTOS, import_products, make_product_record
from tests.support.feeds import run_import
from tests.support.http_server import StubHttpServer
from tests.support.stack import write_sample_photos
from webapp.catalogue import analysis
from webapp.catalogue.models import Shop
from webapp.catalogue.photo_queue import claim_photo
from webapp.core.errors import StorageUnavailableError, is_transient_error
from webapp.storage.s3 import S3Storage


@pytest.fixture(autouse=True)
def aws_config_path(monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws-config"))
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    return tmp_path / "aws-config"


@pytest.fixture
def stub_server():
    with StubHttpServer() as server:
        server.s3_url = f"http://key:secret@127.0.0.1:{server.port}/photos"
        yield server


def make_error_response(status, code):
    return status, {}, f"<Error><Code>{code}</Code><Message>Refused</Message></Error>".encode()


def build_object_url(s3_url):
    """Presigning resolves the endpoint without sending a request."""
    client = S3Storage(f"https://key:secret@{s3_url}")._client
    url = client.generate_presigned_url("get_object", {"Bucket": "photos", "Key": "a"})
    return url.partition("?")[0], client.meta.region_name


def test_region_and_addressing_style_follow_boto3_settings(monkeypatch, aws_config_path):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-north-1")
    assert build_object_url("store.example/photos") == ("https://store.example/photos/a", "eu-north-1")
    url, region = build_object_url("s3.eu-west-1.amazonaws.com/photos")
    assert (url.split(".")[:2], region) == (["https://photos", "s3"], "eu-west-1")
    aws_config_path.write_text("[default]\ns3 =\n  addressing_style = virtual\n")
    assert build_object_url("store.example/photos?region=auto") == ("https://photos.store.example/a", "auto")


@pytest.mark.parametrize("calculation", [None, "when_supported"])
def test_upload_has_one_checksum(stub_server, monkeypatch, calculation):
    checksums = {}

    def handle_request(request):
        checksums.update({name: request.headers[name] for name in ("Content-MD5", "x-amz-checksum-crc32")})
        assert request.rfile.read(int(request.headers["Content-Length"])) == b"photo"
        return b""

    if calculation:
        monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", calculation)
    stub_server.add_route("/photos/a", handle_request)
    S3Storage(stub_server.s3_url).save("a", ContentFile(b"photo"))
    expected_md5 = None if calculation else b64encode(hashlib.md5(b"photo").digest()).decode()
    assert (checksums["Content-MD5"], bool(checksums["x-amz-checksum-crc32"])) == (
        expected_md5,
        bool(calculation),
    )


@pytest.mark.parametrize(
    ("status", "code", "is_transient"),
    [(403, "AccessDenied", False), (503, "SlowDown", True), (400, "RequestTimeout", True)],
)
def test_error_is_classified_and_named(stub_server, status, code, is_transient):
    stub_server.add_route("/photos/a", make_error_response(status, code))
    with pytest.raises(StorageUnavailableError, match=code) as error_info:
        S3Storage(stub_server.s3_url).open("a")
    assert is_transient_error(error_info.value) == is_transient
    assert len(stub_server.requested_paths) == 1  # AWS_MAX_ATTEMPTS


def test_access_denied_fails_import_and_photo(
    db, isolated_home, settings, stub_server, tmp_path, models_directory
):
    def use_storage(backend, **options):
        settings.STORAGES = settings.STORAGES | {"default": {"BACKEND": backend, "OPTIONS": options}}

    shop = Shop.objects.get()
    use_storage("webapp.storage.filesystem.LocalStorage", location=tmp_path / "media")
    import_products(shop, [make_product_record("u1", SAMPLE_PHOTOS["u1"])])
    stub_server.default_response = make_error_response(403, "AccessDenied")
    use_storage("webapp.storage.s3.S3Storage", url=stub_server.s3_url)
    analysis.analyse_photo(claim_photo())
    photo = shop.photos.get()
    assert (photo.status, "(AccessDenied)" in photo.error_message) == ("failed", True)
    job = run_import(shop, write_sample_photos(tmp_path / "photos"))
    assert (job.status, "photo storage rejected the request" in job.failure) == ("failed", True)

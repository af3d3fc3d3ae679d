"""JSON keys and digests that existing databases contain. The expected values must never change."""

import hashlib

import pytest

from tests.support import sample_feeds
from tests.support.feeds import run_import, start_import
from webapp.catalogue.models import Role, Shop
from webapp.imports.errors import FailureReason, MissingColumnsError, PhotoUnavailableError
from webapp.imports.photos import compute_origin_key
from webapp.imports.previews import build_preview
from webapp.imports.results import RecordedRow
from webapp.imports.runner import run_job
from webapp.imports.types import ImportOptions, PhotoSource


def compute_sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.fixture
def write_feed(tmp_path):
    def write_feed(text):
        path = tmp_path / "feed.csv"
        path.write_text(text)
        return path

    return write_feed


def test_import_options_use_stored_keys():
    options = ImportOptions("EUR", "https://shop.example", {"Bild": "image"}, accept_shrinking=True)
    data = {
        "currency": "EUR",
        "address": "https://shop.example",
        "columns": {"Bild": "image"},
        "accept_shrinking": True,
        "encoding": "",
        "complete": False,
    }
    assert (options.to_json(), ImportOptions.from_json(data)) == (data, options)
    assert ImportOptions.from_json({}) == ImportOptions()


def test_recorded_row_uses_stored_order():
    row = RecordedRow(line=2, external_id="a", change="created", photos=[[7, "a.jpg"]], error_message="text")
    values = [2, "a", "created", [[7, "a.jpg"]], "text"]
    assert (row.to_json(), RecordedRow.from_json(values)) == (values, row)


def test_preview_uses_published_keys(shop, write_feed):
    data, error = build_preview(start_import(shop, write_feed(sample_feeds.SHOPIFY_CSV)))
    assert data.keys() == {
        *("format", "lacks", "columns", "has_unknown_columns", "fields", "products", "known", "variants"),
        *("photos", "photos_not_sent", "first_not_sent", "missing", "doubt", "left_out", "problems"),
        *("samples", "error", "encoding", "encoding_sample", "counts", "changes", "warnings", "departments"),
    }
    assert (data["lacks"], data["error"], error) == (["address", "currency"], "", None)
    assert data["columns"][0] == {"header": "Handle", "field": "handle", "sample": "shirt"}
    assert data["samples"][0].keys() == {
        *("id", "title", "price", "sale_price", "currency", "url", "department", "tags", "photos"),
        *("colours", "sizes"),
    }


def test_preview_and_runner_return_missing_columns_error(shop, write_feed):
    job = start_import(shop, write_feed("Artikel,Bild\n7,a.jpg\n"))
    assert isinstance(build_preview(job).error, MissingColumnsError)
    assert isinstance(run_job(job.pk), MissingColumnsError)


def test_source_and_unavailable_photo_digests_are_stable(shop, http_server, write_feed):
    url = f"{http_server.url}/b.jpg"
    job = run_import(shop, write_feed(f"id,image\na,a.jpg\nb,{url}\n"))
    assert job.source_digest == compute_sha256("a 1\nb 1\n")
    assert dict(shop.photos.values_list("name", "digest")) == {
        "a.jpg": compute_sha256("catalogue unavailable\na.jpg There is no such file."),
        url: compute_sha256(f"catalogue unavailable\n{url} The address answers HTTP 404 Not Found."),
    }


def test_origin_key_is_stable():
    source = PhotoSource("a.jpg", bytes, get_origin=lambda: "https://shop.example/a.jpg")
    expected_key = compute_sha256("catalogue origin in 3\nhttps://shop.example/a.jpg")
    assert compute_origin_key(Shop(pk=3), Role.CATALOGUE, source) == expected_key


@pytest.mark.parametrize("reason", FailureReason, ids=lambda reason: reason.name)
def test_every_failure_reason_has_digest_text(reason):
    params = {"host": "shop.example", "detail": "detail", "status": 503, "max_redirects": 5, "megabytes": 40}
    cause = PhotoUnavailableError(FailureReason.TIMEOUT)
    assert PhotoUnavailableError(reason, **params, bucket="bucket", error=cause).digest_text

import hashlib
import json
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.db.models import F

from tests.support.api_client import ApiClient, get_error
from tests.support.factories import SAMPLE_PHOTOS, make_upload
from tests.support.feeds import finish_import
from tests.webapp.api.batches import save_products, summarize_results
from webapp.api.idempotency import compute_request_digest
from webapp.api.keys import get_credentials
from webapp.api.models import IdempotencyRecord
from webapp.imports import batches

KEY_HEADERS = {"Idempotency-Key": "first"}


def test_retried_batch_is_replayed_without_writing(shop, write_client, other_shop, red_photo_url):
    product = {"id": "a", "images": [red_photo_url], "price": "10.00"}
    first_results = save_products(write_client, product, headers=KEY_HEADERS)
    save_products(write_client, {"id": "a", "price": "12.00"})
    retry = write_client.post("products", KEY_HEADERS, products=[product])
    assert (retry.json()["results"], retry["Idempotent-Replayed"]) == (first_results, "true")
    assert shop.products.get().variants.get().price == 12
    different_request = write_client.post("products", KEY_HEADERS, products=[{"id": "b"}])
    assert get_error(different_request) == (422, "idempotency_key_reused")
    save_products(ApiClient(other_shop, "write"), product, headers=KEY_HEADERS)
    assert other_shop.products.exists()

    IdempotencyRecord.objects.update(created_at=F("created_at") - timedelta(hours=25))
    assert save_products(write_client, product, headers=KEY_HEADERS)[0]["change"] == "updated"


def test_retried_upload_creates_no_second_import(shop, write_client):
    def upload_photo(content):
        return write_client.client.post(
            "/api/v1/imports", {"file": make_upload(content)}, headers=KEY_HEADERS
        )

    first, retry = upload_photo(SAMPLE_PHOTOS["u1"]), upload_photo(SAMPLE_PHOTOS["u1"])
    assert (retry.status_code, retry["Location"], retry.json()) == (202, first["Location"], first.json())
    assert get_error(upload_photo(SAMPLE_PHOTOS["u2"])) == (422, "idempotency_key_reused")
    assert finish_import(shop.imports.get()).photos_indexed == 1


def test_crashed_write_is_rolled_back_and_can_be_retried(shop, write_client, red_photo_url, monkeypatch):
    product = {"id": "a", "images": [red_photo_url]}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(batches, "get_row_results", lambda rows: 1 / 0)
        save_products(write_client, product, headers=KEY_HEADERS)
    assert not shop.products.exists()
    results = save_products(write_client, product, headers=KEY_HEADERS)
    assert summarize_results(results) == [("a", "created", "pending")]


def test_concurrent_retry_returns_409(shop, write_client, http_server, monkeypatch):
    # The retry uses another database connection, which cannot see this test's uncommitted API key.
    credentials_by_secret = {write_client.key: get_credentials(write_client.key)}
    monkeypatch.setattr("webapp.api.policies.get_credentials", credentials_by_secret.get)
    retries = []

    def retry_during_download(handler):
        retries.append(write_client.post("products", KEY_HEADERS, products=[product]))
        connection.close()
        return SAMPLE_PHOTOS["u1"]

    product = {"id": "a", "images": [http_server.add_route("/red.jpg", retry_during_download)]}
    results = save_products(write_client, product, headers=KEY_HEADERS)
    assert summarize_results(results) == [("a", "created", "pending")]
    assert (get_error(retries[0]), retries[0]["Retry-After"]) == ((409, "in_progress"), "1")


def test_digest_is_sha256_of_canonical_json(write_client):
    # The literal holds no Python name, error message or hash order, so it pins the digest for every process.
    canonical_json = (
        '["/api/v1/products", {"products": ['
        '{"id": "a", "price": "10.00", "variants": [{"id": "sku-1", "in_stock": false, "size": "M"}]}, '
        '{"invalid": {"id": "b", "prize": 5}}]}]'
    )
    variants = [{"size": "M", "in_stock": False, "id": "sku-1"}]
    products = [{"variants": variants, "price": 10, "id": "a"}, {"prize": 5, "id": "b"}]
    save_products(write_client, *products, headers=KEY_HEADERS)
    assert (
        IdempotencyRecord.objects.get().request_digest == hashlib.sha256(canonical_json.encode()).hexdigest()
    )


def test_digest_ignores_set_order_and_rejects_arbitrary_objects():
    letters = list("abcdefghijklmnop")
    assert compute_request_digest("/", {"tags": set(letters)}) == compute_request_digest(
        "/", {"tags": letters}
    )
    with pytest.raises(TypeError, match="object has no canonical JSON"):
        compute_request_digest("/", {"value": object()})


def test_records_from_before_migration_0002_are_replayed(shop, write_client):
    batch_body = {"results": [{"id": "a", "status": "pending", "change": "created", "problems": []}]}
    deletion_body = {"results": [{"id": "a", "deleted": True}]}
    deletion_digest = hashlib.sha256(b'["/api/v1/products/delete", {"ids": ["a"]}]').hexdigest()
    for key, digest, body in ("batch", "0" * 64, batch_body), ("deletion", deletion_digest, deletion_body):
        IdempotencyRecord.objects.create(
            shop=shop, idempotency_key=key, request_digest=digest, response_body=json.dumps(body)
        )
    import_module("webapp.api.migrations.0002_standard_names").replace_product_batch_digests(apps, None)

    batch_headers, deletion_headers = {"Idempotency-Key": "batch"}, {"Idempotency-Key": "deletion"}
    assert write_client.post("products", batch_headers, products=[{"id": "a"}]).json() == batch_body
    assert write_client.post("products/delete", deletion_headers, ids=["a"]).json() == deletion_body
    for headers in batch_headers, deletion_headers:
        response = write_client.post("products/delete", headers, ids=["b"])
        assert get_error(response) == (422, "idempotency_key_reused")

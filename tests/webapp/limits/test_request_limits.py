"""Exceeds each request field limit and rate limit in docs/limits.md by one."""

from uuid import uuid4

import pytest
from django.test import RequestFactory

from tests.support.api_client import ApiClient, get_error
from tests.support.factories import make_upload
from webapp.core.errors import RequestError
from webapp.limits.rate_limits import enforce_shopper_rate_limit


@pytest.fixture
def write_client(shop):
    """Overrides the shared fixture, because these requests fail before they need the extractor."""
    return ApiClient(shop, "write")


@pytest.mark.parametrize(
    ("path", "field", "value", "limit"),
    [
        ("search", "words", "x" * 201, 200),
        ("search", "brands", ["x"] * 101, 100),
        ("search", "sizes", ["x" * 201], 200),
        ("search", "image_url", ["x"] * 5, 4),
        ("search", "image_url", "x" * 2001, 2000),
        ("refine", "examples", [{"search_id": str(uuid4())}] * 5, 4),
        ("products/delete", "ids", ["x"] * 501, 500),
    ],
    ids=range(7),
)
def test_api_error_names_field_and_limit(write_client, path, field, value, limit):
    response = write_client.post(path, **{field: value})
    assert get_error(response) == (400, "invalid")
    assert field in response.json()["error"]["message"]
    assert f" {limit} " in response.json()["error"]["message"]


def test_page_size_and_idempotency_key_length_are_limited(write_client):
    assert get_error(write_client.get("products", limit=1001)) == (400, "invalid")
    response = write_client.post("products/delete", {"Idempotency-Key": "x" * 256}, ids=["a"])
    assert get_error(response) == (400, "invalid")


def test_form_with_too_many_files_or_fields_is_rejected(write_client):
    for form_data in {"file": [make_upload(b"") for _ in range(1001)]}, {"role": [""] * 1001}:
        assert write_client.client.post("/api/v1/imports", form_data).status_code == 400


@pytest.mark.parametrize("query", [{"words": "x" * 201}, {"words": "shirt", "size": list(range(201))}])
def test_storefront_rejects_oversized_query_string(shop, client, query):
    assert client.get("/shops/main/results", query).status_code == 400


@pytest.mark.parametrize(("action", "limit"), [("photo", 60), ("search", 300), ("click", 300)])
def test_shopper_rate_limit_sets_retry_after(servers, action, limit):
    request = RequestFactory().get("/")
    for _ in range(limit):
        enforce_shopper_rate_limit(request, action)
    with pytest.raises(RequestError) as error_info:
        enforce_shopper_rate_limit(request, action)
    assert error_info.value.status == 429
    assert 0 < error_info.value.retry_after <= 60

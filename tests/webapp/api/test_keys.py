"""API keys: creation, authentication, scopes and rate limits."""

import re

import pytest
from django.test import Client

from tests.support.api_client import ApiClient, get_error
from tests.support.factories import LANDSCAPE_JPEG, SAMPLE_PHOTOS, make_upload
from webapp.api.keys import get_credentials
from webapp.api.models import ApiKey
from webapp.api.scopes import DEFAULT_RATE_LIMIT

KEYS_PAGE_URL = "/manage/main/keys/"
FORM_DATA = {"name": "<b>website", "scope": "search", "per_minute": DEFAULT_RATE_LIMIT}


def extract_secret(response):
    return re.search(r'<code id="secret">(.+)</code>', response.text)[1]


def test_key_is_displayed_once_and_works_until_revoked(shop_admin_client):
    response = shop_admin_client.post(KEYS_PAGE_URL, FORM_DATA)
    secret = extract_secret(response)
    assert "no-store" in response["Cache-Control"]
    key_client = Client(headers={"Authorization": f"Bearer {secret}"})
    assert key_client.get("/api/v1/filters").status_code == 200
    page_html = shop_admin_client.get(KEYS_PAGE_URL).text
    assert "&lt;b&gt;website" in page_html
    assert secret[-4:] in page_html and secret not in page_html
    shop_admin_client.post(f"{KEYS_PAGE_URL}{get_credentials(secret).pk}/revoke")
    assert get_error(key_client.get("/api/v1/filters")) == (401, "authentication_failed")


def test_key_has_chosen_scope_and_rate_limit(shop_admin_client, shop):
    response = shop_admin_client.post(KEYS_PAGE_URL, FORM_DATA | {"scope": "write", "per_minute": 5})
    credentials = get_credentials(extract_secret(response))
    assert (credentials.shop_id, credentials.scope, credentials.per_minute) == (shop.pk, "write", 5)


@pytest.mark.parametrize("invalid_field", [{"scope": "all"}, {"per_minute": 0}, {"name": ""}])
def test_invalid_form_creates_no_key(shop_admin_client, shop, invalid_field):
    assert "errorlist" in shop_admin_client.post(KEYS_PAGE_URL, FORM_DATA | invalid_field).text
    assert not shop.api_keys.exists()


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer s2s_wrong", "Basic {secret}", "Bearer {digest}"])
def test_invalid_authorization_header_returns_401(api_client, header):
    headers = {"Authorization": header.format(secret=api_client.key, digest=ApiKey.objects.get().digest)}
    response = Client().post("/api/v1/search", {"image": make_upload(SAMPLE_PHOTOS["u1"])}, headers=headers)
    assert get_error(response)[0] == 401
    assert response["WWW-Authenticate"] == "Bearer"


def test_search_scope_cannot_access_products_or_imports(api_client, client):
    paths = client.get("/api/v1/openapi.json").json()["paths"]
    write_operations = [
        (path, method) for path in paths for method in paths[path] if re.search("/products|/imports", path)
    ]
    assert len(write_operations) > 10
    for path, method in write_operations:
        assert get_error(api_client.client.generic(method, path.format(job_id=1))) == (403, "wrong_scope"), (
            path
        )


def test_rate_limit_applies_per_key(shop, api_client):
    limited_client = ApiClient(shop, "search", 2)
    responses = [limited_client.search(LANDSCAPE_JPEG) for _ in range(3)]
    assert [response.status_code for response in responses] == [200, 200, 429]
    assert get_error(responses[2]) == (429, "throttled")
    assert 0 < int(responses[2]["Retry-After"]) <= 60
    assert api_client.search(LANDSCAPE_JPEG).status_code == 200


def test_forbidden_requests_count_towards_rate_limit(shop):
    limited_client = ApiClient(shop, "search", 2)
    assert [limited_client.get("products").status_code for _ in range(3)] == [403, 403, 429]

import json
import logging

import pytest
from django.db import IntegrityError, OperationalError
from prometheus_client import REGISTRY

from webapp.api.keys import create_key
from webapp.monitoring.logs import JsonFormatter


@pytest.fixture
def get_log_entries(caplog):
    caplog.set_level(logging.INFO)
    caplog.handler.setFormatter(JsonFormatter())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_request_is_logged_and_counted_by_route_only(shop, client, get_log_entries):
    labels = {"route": "/manage/<slug:slug>/", "method": "other", "status": "302"}
    count_before = REGISTRY.get_sample_value("street2shop_requests_total", labels) or 0
    response = client.generic("ALICE", "/manage/alice/?visitor=alice", REMOTE_ADDR="203.0.113.9")
    (entry,) = get_log_entries()
    assert (entry["route"], entry["request_id"]) == (labels["route"], response["X-Request-ID"])
    assert "alice" not in str(entry).lower() and "203.0.113.9" not in str(entry)
    assert REGISTRY.get_sample_value("street2shop_requests_total", labels) == count_before + 1


@pytest.mark.parametrize(
    ("error", "expected_detail"),
    [(IntegrityError("visitor alice exists"), "…"), (OperationalError("disk full\nalice"), "disk full")],
)
def test_request_error_is_logged_without_request_data(
    shop, client, get_log_entries, monkeypatch, error, expected_detail
):
    def raise_error(*_, **__):
        raise error

    monkeypatch.setattr("django.contrib.auth.views.LoginView.get", raise_error)
    client.raise_request_exception = False
    assert client.get("/manage/?alice", follow=True).status_code == 500
    (entry,) = [entry for entry in get_log_entries() if "error" in entry]
    assert (entry["error"], entry["detail"]) == (type(error).__name__, expected_detail)
    assert "in raise_error" in entry["traceback"]
    assert "alice" not in str(get_log_entries())


def test_api_keys_passwords_and_query_strings_are_redacted(shop, get_log_entries):
    urls = "redis://:hun/ter2@cache:6379/0", "https://shop.example/feed.xml?token=hunter2"
    logging.getLogger("library").warning("%s in s2s_engine at %s and %s", create_key(shop, "a"), *urls)
    assert get_log_entries()[0]["message"] == (
        "s2s_… in s2s_engine at redis://…@cache:6379/0 and https://shop.example/feed.xml?…"
    )

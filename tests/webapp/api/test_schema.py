"""Checks the server against its OpenAPI schema. Set FUZZ_EXAMPLES to generate more requests."""

import os

import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from django.db import connection
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema
from hypothesis import HealthCheck, Phase, given, settings, strategies
from schemathesis import checks

from tests.support.factories import SAMPLE_PHOTOS, make_upload
from tests.support.feeds import finish_import
from webapp.api.urls import urlpatterns
from webapp.imports.errors import FailureReason, FetchError

FUZZ_EXAMPLE_COUNT = int(os.environ.get("FUZZ_EXAMPLES", 5))
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture
def operations(db, monkeypatch):
    """The schema's operations by id."""
    # The server runs in this process, and must leave the test's transaction open.
    monkeypatch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)
    schema = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", get_wsgi_application())
    return {result.ok().definition.raw["operationId"]: result.ok() for result in schema.get_all_operations()}


@pytest.fixture
def existing_values(indexed_shop, write_client, http_server, monkeypatch):
    """Values that refer to existing objects, by field name. No generated host name resolves."""

    def resolve_stub_host(host_name):
        if host_name != "photos.test":
            raise FetchError(FailureReason.DNS_FAILURE, host=host_name)
        return ["127.0.0.1"]

    monkeypatch.setattr("webapp.imports.http_connections.resolve_host", resolve_stub_host)
    photo_url = http_server.add_route("/a.jpg", SAMPLE_PHOTOS["u1"]).replace("127.0.0.1", "photos.test")
    feed = make_upload(f"id,image,size,price\nu1,{photo_url},S,5\nbad,,,free\n".encode(), "feed.csv")
    write_client.client.post("/api/v1/imports", {"file": feed})
    result = write_client.search(SAMPLE_PHOTOS["u1"], limit=1, keep_photo=True).json()
    return {
        "image_url": photo_url,
        "address": photo_url,
        "images": [photo_url],
        "box": [0, 0, 1, 1],
        "search_id": result["search_id"],
        "cursor": result["garments"][0]["next_cursor"],
        "product_id": "u1",
        "job_id": finish_import(indexed_shop.imports.get()).pk,
    }


def send_case(case, write_client, *extra_checks):
    headers = {"Authorization": f"Bearer {write_client.key}"}
    return case.call_and_validate(headers=headers, checks=[*CHECKS, *extra_checks])


def substitute_values(generated, existing_values):
    if isinstance(generated, list):
        return [substitute_values(item, existing_values) for item in generated]
    if isinstance(generated, dict):
        return {
            name: existing_values.get(name) or substitute_values(value, existing_values)
            for name, value in generated.items()
        }
    return generated


def test_schema_is_valid_and_covers_every_path(client):
    schema = client.get("/api/v1/openapi.json").json()
    validate_schema(schema)
    assert not GENERATOR_STATS
    assert len(schema["paths"]) == len(urlpatterns) - len(["docs", "openapi.json"])


def test_every_operation_succeeds_and_conforms_to_schema(operations, write_client, existing_values):
    def select_values(*names):
        return {name: existing_values[name] for name in names}

    bodies = {
        "search": select_values("image_url"),
        "detect": select_values("image_url"),
        "click": select_values("search_id", "product_id"),
        "refine": {"examples": [select_values("search_id")]},
        "similar": select_values("product_id"),
        "also_liked": select_values("product_id"),
        "search_in_box": select_values("box"),
        "save_products": {"products": [{"id": "new", **select_values("images")}, {"id": "no-images"}]},
        "delete_products": {"ids": ["new"]},
        "create_import": select_values("address"),
    }
    for operation_id, operation in operations.items():
        body = bodies.get(operation_id)
        case = operation.Case(
            path_parameters=select_values(*(parameter.name for parameter in operation.path_parameters)),
            query=select_values("cursor") if operation_id == "more_matches" else None,
            **({"body": body, "media_type": "application/json"} if body else {}),
        )
        assert send_case(case, write_client).status_code < 300, operation_id


def test_fuzzing_finds_no_server_error_or_schema_violation(operations, write_client, existing_values):
    status_codes = set()
    for operation in operations.values():
        valid_cases, invalid_cases = (
            operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode
        )

        @settings(
            max_examples=FUZZ_EXAMPLE_COUNT,
            derandomize=True,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(valid_cases | invalid_cases, strategies.booleans())
        def fuzz_operation(case, use_existing_values):
            if use_existing_values:
                for location in "path_parameters", "query", "body":
                    setattr(case, location, substitute_values(getattr(case, location), existing_values))
            # A batch reports invalid products with status 200, and a form's empty fields are ignored.
            is_strict = case.media_type == "application/json" and case.path != "/api/v1/products"
            extra_checks = [checks.negative_data_rejection] if is_strict and not use_existing_values else []
            status_codes.add(send_case(case, write_client, *extra_checks).status_code)

        fuzz_operation()
    assert status_codes >= {200, 400, 404}

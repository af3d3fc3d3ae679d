"""drf-spectacular extensions, shared parts of the OpenAPI schema, and the public views that serve it."""

import json
from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.csp import csp_override
from django.views.decorators.http import require_safe
from drf_spectacular.extensions import (
    OpenApiAuthenticationExtension,
    OpenApiSerializerExtension,
    OpenApiSerializerFieldExtension,
)
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import get_lib_doc_excludes
from drf_spectacular.utils import Direction, OpenApiParameter, OpenApiResponse

from webapp.api import idempotency
from webapp.api.base import ShopAPIView
from webapp.api.fields import PriceField
from webapp.api.policies import ApiKeyAuthentication
from webapp.api.serializers import ErrorSerializer, RequestSerializer, ResponseSerializer
from webapp.core.csp import DEFAULT_POLICY

_ERROR_DESCRIPTIONS = {
    400: "The request is invalid, and the message names the field: `invalid`, `parse_error`, `bad_request`.",
    401: "The API key is missing, unknown or revoked: `not_authenticated`, `authentication_failed`.",
    403: "The API key lacks the scope `write`: `wrong_scope`.",
    404: "The shop has no such object: `unknown_search`, `unknown_product`, `unknown_import`, `not_found`.",
    409: "The search is too old to be reused, so send the photo again: `outdated_search`.",
    410: "The photo was not stored, or has been deleted: `photo_gone`.",
    411: "Chunked request bodies are not supported: `length_required`.",
    413: "The body or a photo exceeds its size limit: `too_large`.",
    415: "The Content-Type is not supported: `unsupported_media_type`.",
    429: "The API key exceeded its rate limit: `throttled`.",
    503: "The server is overloaded, or its database is unavailable: `overloaded`, `unavailable`.",
}
_IDEMPOTENCY_ERROR_DESCRIPTIONS = {
    409: "A request with this Idempotency-Key is still in progress: `in_progress`.",
    422: "This Idempotency-Key was used for a different request: `idempotency_key_reused`.",
}
_COMMON_ERROR_STATUSES = (400, 401, 429, 503)
_BODY_ERROR_STATUSES = (411, 413, 415)

_RETRY_AFTER_PARAMETER = OpenApiParameter(
    "Retry-After", int, OpenApiParameter.HEADER, True, "Seconds to wait before retrying.", response=[429, 503]
)
IDEMPOTENCY_KEY_PARAMETER = OpenApiParameter(
    idempotency.KEY_HEADER,
    {"type": "string", "maxLength": idempotency.MAX_KEY_LENGTH},
    OpenApiParameter.HEADER,
    description="A unique identifier for this write, such as a UUID. For 24 hours, repeating the request "
    "with the same key replays the response without repeating the write.",
)


def describe_errors(*statuses: int, has_body: bool = False, error_codes: str = "") -> dict[int, Any]:
    """Return the `responses` entries for `statuses` and for the errors that every operation can return.

    `error_codes` lists the operation's additional codes for status 400.
    """
    all_statuses = {*_COMMON_ERROR_STATUSES, *statuses, *(_BODY_ERROR_STATUSES if has_body else ())}
    descriptions = {status: _ERROR_DESCRIPTIONS[status] for status in sorted(all_statuses)}
    if error_codes:
        descriptions[400] += f" This operation also returns: {error_codes}."
    return {status: OpenApiResponse(ErrorSerializer, text) for status, text in descriptions.items()}


def describe_write_errors(*statuses: int) -> dict[int, Any]:
    """Return the `responses` entries for the errors of an idempotent write, and for `statuses`."""
    responses = describe_errors(403, *statuses, has_body=True) | {
        status: OpenApiResponse(ErrorSerializer, text)
        for status, text in _IDEMPOTENCY_ERROR_DESCRIPTIONS.items()
    }
    return dict(sorted(responses.items()))


class ApiAutoSchema(AutoSchema):
    def get_override_parameters(self) -> list[Any]:
        return [_RETRY_AFTER_PARAMETER]

    def get_description(self) -> str:  # type: ignore[override]
        # Swagger UI would render the docstring's line breaks.
        return " ".join(super().get_description().split()) or f"{self.get_summary()}."

    def get_serializer_name(self, serializer: Any, direction: Direction) -> str:
        # drf-spectacular appends "Request" to the name of a request component.
        return type(serializer).__name__.removesuffix("RequestSerializer")


class ApiKeyScheme(OpenApiAuthenticationExtension):
    target_class = ApiKeyAuthentication
    name = "key"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class RequestSerializerExtension(OpenApiSerializerExtension):
    target_class = RequestSerializer
    match_subclasses = True

    def map_serializer(self, auto_schema: AutoSchema, direction: Direction) -> dict[str, Any]:
        schema = auto_schema._map_serializer(self.target, direction, bypass_extensions=True)
        if example := vars(type(self.target)).get("example"):
            schema["example"] = example
        if not self.target.allow_unknown_fields:
            schema["additionalProperties"] = False
        return schema


class PriceFieldExtension(OpenApiSerializerFieldExtension):
    target_class = PriceField

    def map_serializer_field(self, auto_schema: AutoSchema, direction: Direction) -> dict[str, Any]:
        string_schema = {"type": "string", "pattern": r"^[0-9]{1,10}(\.[0-9]{1,4})?$", "example": "19.90"}
        if direction == "response":
            return string_schema
        number_schema = {"type": "number", "minimum": 0, "maximum": 9_999_999_999}
        nullable = {"nullable": True} if self.target.allow_null else {}
        return {"anyOf": [string_schema | nullable, number_schema]}


def get_undocumented_base_classes() -> list[type]:
    """Return the classes whose docstrings must not be inherited as descriptions in the schema."""
    return [*get_lib_doc_excludes(), ShopAPIView, RequestSerializer, ResponseSerializer]


def remove_read_only_flags(result: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
    """Drop the `readOnly` flag of each SerializerMethodField: response components never describe requests."""
    for component in result["components"]["schemas"].values():
        for property_schema in component["properties"].values():
            property_schema.pop("readOnly", None)
    return result


@cache
def _generate_schema_json() -> str:
    return json.dumps(SchemaGenerator().get_schema(public=True))


@require_safe
def serve_schema(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_generate_schema_json(), content_type="application/json")


@require_safe
# Swagger UI's style sheet embeds its icons as data URLs.
@csp_override(DEFAULT_POLICY | {"img-src": ["data:", *DEFAULT_POLICY["img-src"]]})
def show_reference(request: HttpRequest) -> HttpResponse:
    return render(request, "api/reference.html")

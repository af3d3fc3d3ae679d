"""DRF's EXCEPTION_HANDLER, which renders every error as `{"error": {"code": ..., "message": ...}}`."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import HttpResponse
from rest_framework import exceptions

from webapp.core.errors import RequestError, render_request_error
from webapp.imports.errors import SourceError

_MAX_VALIDATION_MESSAGES = 10


class PayloadTooLarge(RequestError):
    def __init__(self, max_bytes: int) -> None:
        super().__init__(
            413, "too_large", f"The request fields exceed the limit of {max_bytes // 1000:,} KB."
        )


def handle_api_exception(exception: Exception, context: dict[str, Any]) -> HttpResponse | None:
    """Return the error response, or None for an unexpected exception, which DRF then re-raises."""
    error = _convert_exception(exception, context["view"])
    if error is None:
        return None
    response = render_request_error(context["request"], error)
    if auth_header := getattr(exception, "auth_header", None):
        response["WWW-Authenticate"] = auth_header
    return response


def _convert_exception(exception: Exception, view: Any) -> RequestError | None:
    match exception:
        case RequestError():
            return exception
        case exceptions.ValidationError():
            return RequestError(400, "invalid", format_validation_error(exception))
        case SourceError():
            return RequestError(400, "invalid", str(exception))
        case exceptions.UnsupportedMediaType():
            media_types = " or ".join(parser.media_type for parser in view.parser_classes)
            return RequestError(415, exception.default_code, f"Content-Type must be {media_types}.")
        case exceptions.APIException():
            code, retry_after = str(exception.get_codes()), getattr(exception, "wait", 0)
            return RequestError(exception.status_code, code, str(exception.detail), retry_after)
        case RecursionError():
            return RequestError(400, "parse_error", "The JSON is nested too deeply.")
        case RequestDataTooBig():
            return PayloadTooLarge(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
        case OperationalError() | InterfaceError():
            return RequestError(503, "unavailable", "The database is unavailable. Try again shortly.", 2)
    return None


def format_validation_error(error: exceptions.ValidationError) -> str:
    """Flatten the nested messages of `error` into one string, each prefixed by its field's dotted path."""
    return " ".join(islice(_iter_messages(error.detail), _MAX_VALIDATION_MESSAGES))


def _iter_messages(detail: Any, field_path: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(detail, dict):
        for name, nested_detail in detail.items():
            nested_path = field_path if name == "non_field_errors" else (*field_path, str(name))
            yield from _iter_messages(nested_detail, nested_path)
    else:
        for message in detail:
            yield f"{'.'.join(field_path)}: {message}" if field_path else message

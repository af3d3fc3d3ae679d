"""HTTP error responses, and the classification of transient infrastructure errors."""

import errno
import time
from collections.abc import Callable

from django.db import InterfaceError, OperationalError, connection
from django.dispatch import Signal
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from psycopg.errors import ProgramLimitExceeded

RETRY_DELAY_SECONDS = 1

before_retry = Signal()  # sent by retry_transient_errors

_UNWRITABLE_DISK_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


class RequestError(Exception):
    """A rejected request. The message is sent to the client."""

    def __init__(self, status: int, code: str, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.retry_after = retry_after  # in seconds; 0 if a retry would not help

    @property
    def headers(self) -> dict[str, str]:
        return {"Retry-After": str(self.retry_after)} if self.retry_after else {}


class StorageUnavailableError(OSError):
    """The S3 server is unreachable or rejected the request."""


class StorageRejectedError(StorageUnavailableError):
    """The S3 server rejects the request until an operator changes the credentials, bucket or policy."""

    def __init__(self, code: str) -> None:
        super().__init__(
            f"The photo storage rejected the request ({code}). Check S3_URL and the permissions of its key."
        )
        self.code = code


def is_fetch_request(request: HttpRequest) -> bool:
    """Return whether one of the site's own scripts sent `request`."""
    return request.headers.get("X-Requested-With") == "fetch"


def render_error(request: HttpRequest, status: int, code: str, message: str) -> HttpResponse:
    """Return a JSON error for API and fetch requests, and an HTML error page otherwise."""
    if request.path.startswith("/api/") or is_fetch_request(request):
        return JsonResponse({"error": {"code": code, "message": message}}, status=status)
    return render(request, "error.html", {"message": message}, status=status)


def render_request_error(request: HttpRequest, error: RequestError) -> HttpResponse:
    response = render_error(request, error.status, error.code, str(error))
    for name, value in error.headers.items():
        response[name] = value
    return response


def handle_bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "The request is malformed, or its Host header is not listed in S2S_HOSTS."
    return render_error(request, 400, "bad_request", message)


def handle_csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return render_error(request, 403, "expired_form", "This page has expired. Reload it and try again.")


def handle_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return render_error(request, 404, "not_found", "There is nothing at this URL.")


def handle_server_error(request: HttpRequest) -> HttpResponse:
    return render_error(request, 500, "server_error", "Something went wrong on our side. Try again shortly.")


def is_transient_error(error: BaseException) -> bool:
    """Return whether `error` is caused by the database, storage or disk, and may be transient."""
    if isinstance(error, StorageRejectedError):
        return False
    if isinstance(error, OSError):
        return isinstance(error, StorageUnavailableError) or error.errno in _UNWRITABLE_DISK_ERRNOS
    is_limit_exceeded = isinstance(error.__cause__, ProgramLimitExceeded)
    return isinstance(error, InterfaceError | OperationalError) and not is_limit_exceeded


def describe_transient_error(error: BaseException) -> str:
    """Return a message for administrators, or "" for a database error, during which none can be saved."""
    if isinstance(error, StorageUnavailableError):
        return f"{error.strerror}."
    return "The disk is full." if isinstance(error, OSError) else ""


def retry_transient_errors[T](action: Callable[[], T]) -> T:
    """Call `action` until it raises no transient error. This reconnects, so use it outside transactions."""
    while True:
        try:
            return action()
        except Exception as error:
            if not is_transient_error(error):
                raise
            connection.close()
            time.sleep(RETRY_DELAY_SECONDS)
            before_retry.send(None)

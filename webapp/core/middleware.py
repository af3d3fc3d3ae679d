from collections.abc import Callable
from contextlib import suppress

from django.conf import settings
from django.http import HttpRequest, HttpResponse, UnreadablePostError

from s2s_engine.photos import MAX_PHOTO_BYTES
from webapp.core.errors import render_error

type Handler = Callable[[HttpRequest], HttpResponse]

_MAX_DRAINED_BYTES = 250_000_000


def limit_request_size(get_response: Handler) -> Handler:
    """Reject a request body that is too large, or has no Content-Length, before it is parsed."""

    def middleware(request: HttpRequest) -> HttpResponse:
        content_length = int(request.META.get("CONTENT_LENGTH") or 0)
        if not content_length and "HTTP_TRANSFER_ENCODING" in request.META:
            return render_error(request, 411, "length_required", "Send a Content-Length header.")
        if content_length > settings.FILE_UPLOAD_MAX_MEMORY_SIZE:
            message = f"The upload is over the limit of {MAX_PHOTO_BYTES // 10**6} MB."
            response = render_error(request, 413, "too_large", message)
        else:
            response = get_response(request)
        # Most clients send the entire body before they read the response. Unless it is drained, they see a
        # connection reset instead of the error.
        if response.status_code >= 300 and content_length <= _MAX_DRAINED_BYTES:
            with suppress(UnreadablePostError):
                while request.read(1_000_000):
                    pass
        return response

    return middleware

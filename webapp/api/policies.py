"""DRF policy classes: authentication, permission, throttling, parsing and content negotiation.

`rest_framework.views` imports this module through the REST_FRAMEWORK setting, so it must not import that one.
"""

import json
from collections.abc import Iterable
from typing import IO, Any, cast

from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.permissions import BasePermission
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from webapp.api.exceptions import PayloadTooLarge
from webapp.api.keys import ApiKeyCredentials, get_credentials
from webapp.api.scopes import Scope
from webapp.limits import rate_limits


class ApiKeyAuthentication(BaseAuthentication):
    """Require `Authorization: Bearer KEY`. A key belongs to a shop, so `request.user` is None."""

    def authenticate(self, request: Request) -> tuple[None, ApiKeyCredentials]:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            raise exceptions.NotAuthenticated("Send the header `Authorization: Bearer KEY`.")
        credentials = get_credentials(secret.strip())
        if credentials is None:
            raise exceptions.AuthenticationFailed("The API key is unknown or has been revoked.")
        return None, credentials

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class HasWriteScope(BasePermission):
    code = "wrong_scope"
    message = "The API key has the scope `search`, but this operation requires the scope `write`."

    def has_permission(self, request: Request, view: Any) -> bool:
        return cast(ApiKeyCredentials, request.auth).scope == Scope.WRITE


class ApiKeyRateThrottle(BaseThrottle):
    """Enforce each key's own rate limit, across all web processes."""

    def allow_request(self, request: Request, view: Any) -> bool:
        credentials = cast(ApiKeyCredentials, request.auth)
        self._retry_after = rate_limits.rate_limiter.record_request(
            f"key {credentials.pk}", credentials.per_minute
        )
        return self._retry_after == 0

    def wait(self) -> int:
        return self._retry_after


class LimitedJsonParser(BaseParser):
    """Parse up to `max_bytes` of JSON. DRF's JSONParser shares DATA_UPLOAD_MAX_MEMORY_SIZE with forms."""

    media_type = "application/json"
    max_bytes = 100_000

    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        body = stream.read(self.max_bytes + 1)
        if len(body) > self.max_bytes:
            raise PayloadTooLarge(self.max_bytes)
        try:
            return json.loads(body)
        except ValueError as error:
            raise exceptions.ParseError(f"The body is not valid JSON: {error}.") from error


class BatchJsonParser(LimitedJsonParser):
    max_bytes = 2_000_000


class IgnoreAcceptNegotiation(DefaultContentNegotiation):
    """Always respond with JSON, regardless of the Accept header."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type

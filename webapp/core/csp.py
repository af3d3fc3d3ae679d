"""The content security policy that Django's middleware applies, and its per-shop exception."""

from collections.abc import Sequence

from django.http import HttpResponse
from django.utils.csp import CSP, build_policy

DEFAULT_POLICY: dict[str, list[str]] = {
    "default-src": [CSP.NONE],
    "script-src": [CSP.SELF],
    "style-src": [CSP.SELF],
    "img-src": [CSP.SELF, "blob:"],  # The storefront displays the shopper's photo from a blob URL.
    "connect-src": [CSP.SELF],
    "form-action": [CSP.SELF],
    "base-uri": [CSP.NONE],
    "frame-ancestors": [CSP.NONE],
}


def allow_frame_ancestors(response: HttpResponse, origins: Sequence[str]) -> None:
    """Allow only `origins` to embed `response`. Django's `csp_override` cannot vary by request."""
    policy = DEFAULT_POLICY | {"frame-ancestors": list(origins) or [CSP.NONE]}
    response[CSP.HEADER_ENFORCE.value] = build_policy(policy)

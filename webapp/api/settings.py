"""Settings of DRF and drf-spectacular, imported by webapp.settings."""

import os

from webapp.core.config import BEHIND_TLS_PROXY

API_APPS = ["drf_spectacular_sidecar"]  # Swagger UI's static files, so that no CDN is needed

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["webapp.api.policies.ApiKeyAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": [],  # Any authenticated key may search.
    "DEFAULT_THROTTLE_CLASSES": ["webapp.api.policies.ApiKeyRateThrottle"],
    "DEFAULT_PARSER_CLASSES": ["webapp.api.policies.LimitedJsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "webapp.api.policies.IgnoreAcceptNegotiation",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "webapp.api.schema.ApiAutoSchema",
    "EXCEPTION_HANDLER": "webapp.api.exceptions.handle_api_exception",
    "UNICODE_JSON": False,  # A message may quote a lone surrogate, which UTF-8 cannot encode.
    "UNAUTHENTICATED_USER": None,
    # Each proxy appends an IP address to X-Forwarded-For. Earlier entries come from the client.
    "NUM_PROXIES": int(os.environ.get("S2S_PROXIES") or BEHIND_TLS_PROXY),
}

_DESCRIPTION = """\
Send a street photo and get the shop's matching products. This page is generated from \
[the OpenAPI schema](openapi.json).

- **Authentication.** Send `Authorization: Bearer KEY` from your own server. The shop's administrator \
creates a key under Settings, or with `street2shop key create NAME`. Products and imports \
require the scope `write`.
- **Errors** have the body `{"error": {"code": "…", "message": "…"}}`. After status 429 or 503, wait \
`Retry-After` seconds.
- **Pagination.** Pass `next_cursor` back as `cursor` until it is `null`.
- **Retries.** Clicks are idempotent. A write is idempotent if it has an `Idempotency-Key` header.
- **Lists** in a form or a query string are repeated fields: `sizes=S&sizes=M`.
"""

SPECTACULAR_SETTINGS: dict[str, object] = {
    "TITLE": "Street2Shop API",
    "VERSION": "1",
    "DESCRIPTION": _DESCRIPTION,
    "TAGS": [{"name": name} for name in ("Search", "Products", "Imports")],
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "GET_LIB_DOC_EXCLUDES": "webapp.api.schema.get_undocumented_base_classes",
    # Without the default hook, enums stay inline instead of becoming components.
    "POSTPROCESSING_HOOKS": ["webapp.api.schema.remove_read_only_flags"],
    "SORT_OPERATIONS": False,
    "SORT_OPERATION_PARAMETERS": False,
}

"""Creation and lookup of API keys."""

import hashlib
import secrets
from typing import NamedTuple

from webapp.api.models import ApiKey
from webapp.api.scopes import DEFAULT_RATE_LIMIT, Scope
from webapp.catalogue.models import Shop
from webapp.core.db import fetch_rows


class ApiKeyCredentials(NamedTuple):
    """The columns of an ApiKey that a request needs. This is `request.auth` in API views."""

    pk: int
    shop_id: int
    scope: str
    per_minute: int


def create_key(shop: Shop, name: str, scope: str = Scope.SEARCH, per_minute: int = DEFAULT_RATE_LIMIT) -> str:
    """Create an API key and return its secret."""
    secret = f"s2s_{secrets.token_urlsafe(32)}"
    ApiKey.objects.create(
        shop=shop,
        name=name,
        digest=_hash_secret(secret),
        suffix=secret[-4:],
        scope=scope,
        per_minute=per_minute,
    )
    return secret


def get_credentials(secret: str) -> ApiKeyCredentials | None:
    """Look up an API key. The result is not cached, so a revocation takes effect at once on every host."""
    rows = fetch_rows(
        "SELECT id, shop_id, scope, per_minute FROM api_apikey WHERE digest = %s", [_hash_secret(secret)]
    )
    return ApiKeyCredentials(*rows[0]) if rows else None


def _hash_secret(secret: str) -> str:
    # A secret has 256 random bits, so unlike a password it needs no slow hash.
    return hashlib.sha256(secret.encode()).hexdigest()

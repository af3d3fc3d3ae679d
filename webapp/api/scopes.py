"""Scopes and rate limits of API keys. The CLI imports this module before Django is set up."""

from enum import StrEnum

# In requests per minute. The default is more than one sequential client can send, even of the fastest kind.
DEFAULT_RATE_LIMIT = 20_000
MAX_RATE_LIMIT = 1_000_000


class Scope(StrEnum):
    SEARCH = "search"
    WRITE = "write"


SCOPE_CHOICES = {Scope.SEARCH.value: "search", Scope.WRITE.value: "search and change the catalogue"}

from django.db import models

from webapp.api.scopes import DEFAULT_RATE_LIMIT, SCOPE_CHOICES
from webapp.catalogue.models import Shop


class ApiKey(models.Model):
    """An API key. Only its SHA-256 digest is stored: the secret is displayed once, on creation."""

    shop = models.ForeignKey(Shop, models.CASCADE, related_name="api_keys")
    name = models.TextField()
    digest = models.CharField(max_length=64, unique=True)
    suffix = models.CharField(max_length=4, help_text="Distinguishes keys that have the same name.")
    scope = models.TextField(choices=SCOPE_CHOICES)
    per_minute = models.PositiveIntegerField(default=DEFAULT_RATE_LIMIT)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class IdempotencyRecord(models.Model):
    """The response to a write, replayed if the write is retried with the same Idempotency-Key."""

    shop = models.ForeignKey(Shop, models.CASCADE, related_name="+", db_index=False)
    idempotency_key = models.TextField()
    request_digest = models.CharField(max_length=64)
    response_body = models.TextField(help_text="JSON, stored as text to preserve the key order.")
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["shop", "idempotency_key"], name="unique_idempotency_key"),
        )

    def __str__(self) -> str:
        return self.idempotency_key

from django.conf import settings
from django.db import models

from webapp.catalogue.models import Shop


class LoginAttempt(models.Model):
    """A failed or in-progress login. Stored in PostgreSQL, so that throttling works while Redis is down."""

    # The username is hashed, because users sometimes type their password into that field.
    name_digest = models.CharField(max_length=64, db_index=True)
    network = models.TextField(db_index=True)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return f"login attempt from {self.network}"


class Invitation(models.Model):
    """A single-use link that adds an administrator to a shop. Only the hash of its secret is stored."""

    shop = models.ForeignKey(Shop, models.CASCADE, related_name="invitations")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    name = models.TextField(help_text="The name of the invitee.")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name

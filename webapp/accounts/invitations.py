"""Invitations, the only way for an administrator to add another.

An administrator cannot set another user's password or add an account by username. Either would give one
shop's administrator access to an account that another shop trusts.
"""

import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from webapp.accounts.models import Invitation
from webapp.catalogue.models import Shop

INVITATION_TTL = timedelta(days=7)


def create_invitation(shop: Shop, created_by: User, name: str) -> str:
    """Return the secret for the invitation's URL."""
    secret, now = secrets.token_urlsafe(32), timezone.now()
    shop.invitations.filter(expires_at__lte=now).delete()
    shop.invitations.create(
        created_by=created_by, name=name, digest=_hash_secret(secret), expires_at=now + INVITATION_TTL
    )
    return secret


def get_pending_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now()).order_by("pk")


def find_invitation(secret: str) -> Invitation | None:
    return get_pending_invitations().filter(digest=_hash_secret(secret)).first()


@transaction.atomic
def accept_invitation(invitation: Invitation, user: User) -> bool:
    """Add `user` to the shop, saving it if it is new. Return False if the invitation was already used."""
    deleted_count, _ = get_pending_invitations().filter(pk=invitation.pk).delete()
    if not deleted_count:
        return False
    if user.pk is None:
        user.save()
    invitation.shop.administrators.add(user)
    return True


def _hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()

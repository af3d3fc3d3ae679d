"""Throttles login attempts by username and by client network."""

import hashlib
from datetime import timedelta

from django.db import connection, transaction
from django.db.models import Q
from django.http import HttpRequest
from django.utils import timezone

from webapp.accounts.models import LoginAttempt
from webapp.limits.rate_limits import get_client_network

THROTTLE_WINDOW = timedelta(minutes=15)
# The first limit blocks a single attacker long before the last would lock out the account's owner.
MAX_ATTEMPTS_PER_USERNAME_AND_NETWORK = 5
MAX_ATTEMPTS_PER_NETWORK = 30
MAX_ATTEMPTS_PER_USERNAME = 100


@transaction.atomic
def record_login_attempt(request: HttpRequest, username: str) -> timedelta | None:
    """Record an attempt and return None, or return the time to wait if a limit has been reached.

    Attempts are recorded under a lock and before the password check, so concurrent requests cannot
    exceed the limits.
    """
    with connection.cursor() as cursor:
        cursor.execute("LOCK accounts_loginattempt IN SHARE ROW EXCLUSIVE MODE")
    now, name_digest, network = timezone.now(), _hash_username(username), get_client_network(request)
    LoginAttempt.objects.filter(created_at__lte=now - THROTTLE_WINDOW).delete()
    limits = [
        (Q(name_digest=name_digest, network=network), MAX_ATTEMPTS_PER_USERNAME_AND_NETWORK),
        (Q(network=network), MAX_ATTEMPTS_PER_NETWORK),
        (Q(name_digest=name_digest), MAX_ATTEMPTS_PER_USERNAME),
    ]
    attempt_times = LoginAttempt.objects.order_by("-created_at").values_list("created_at", flat=True)
    # A limit of N applies until the Nth most recent attempt leaves the window.
    blocking_times = [
        created_at
        for condition, max_attempts in limits
        for created_at in attempt_times.filter(condition)[max_attempts - 1 : max_attempts]
    ]
    if blocking_times:
        return max(blocking_times) + THROTTLE_WINDOW - now
    LoginAttempt.objects.create(name_digest=name_digest, network=network)
    return None


def clear_login_attempts(username: str, request: HttpRequest | None = None) -> None:
    """Delete the attempts for `username` from the network of `request`, or from all if it is None."""
    attempts = LoginAttempt.objects.filter(name_digest=_hash_username(username))
    if request:
        attempts = attempts.filter(network=get_client_network(request))
    attempts.delete()


def _hash_username(username: str) -> str:
    return hashlib.sha256(username.encode()).hexdigest()

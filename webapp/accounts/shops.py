"""Creates shops and their first administrators, and removes administrators."""

import secrets

from django.contrib.auth.models import User
from django.db import transaction

from webapp.catalogue.models import DEFAULT_SHOP_SLUG, Shop

FIRST_ADMINISTRATOR_USERNAME = "admin"


class LastAdministratorError(Exception):
    """Removing the user would leave the shop without an administrator."""


@transaction.atomic
def ensure_first_administrator() -> tuple[str, str] | None:
    """If no user exists, create the default shop's administrator and return its username and password."""
    # The lock prevents two hosts that start concurrently from both creating the user.
    shop = Shop.objects.select_for_update(no_key=True).get(slug=DEFAULT_SHOP_SLUG)
    if User.objects.exists():
        return None
    return FIRST_ADMINISTRATOR_USERNAME, _create_administrator(shop, FIRST_ADMINISTRATOR_USERNAME)


@transaction.atomic
def create_shop(slug: str, name: str, administrator: str) -> str | None:
    """Create a shop. If no user has the username `administrator`, create one and return its password.

    Raises ValidationError if an argument is invalid.
    """
    shop = Shop(slug=slug, name=name)
    shop.full_clean()
    shop.save()
    if user := User.objects.filter(username=administrator).first():
        shop.administrators.add(user)
        return None
    return _create_administrator(shop, administrator)


@transaction.atomic
def remove_administrator(shop: Shop, user: User) -> None:
    # The lock prevents two administrators from removing each other concurrently.
    memberships = Shop.administrators.through.objects.select_for_update().filter(shop=shop).order_by("pk")
    if set(memberships.values_list("user_id", flat=True)) <= {user.pk}:
        raise LastAdministratorError
    shop.administrators.remove(user)
    # The user could otherwise regain access with an invitation of their own.
    shop.invitations.filter(created_by=user).delete()


def set_random_password(user: User) -> str:
    """Set and return a random password, without saving `user`."""
    password = secrets.token_hex(10)
    user.set_password(password)
    return password


def _create_administrator(shop: Shop, username: str) -> str:
    """Return the new user's password."""
    user = User(username=username)
    password = set_random_password(user)
    user.full_clean()
    user.save()
    shop.administrators.add(user)
    return password

"""`street2shop shop` and `street2shop reset-password`."""

import click
from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError

from webapp.cli.connection import connect_to_stack


@click.group("shop")
def shop_group() -> None:
    """Manage shops. The default shop is created on the first start."""


@shop_group.command("create")
@click.argument("slug")
@click.option("--name", help="The shop's display name.  [default: SLUG]")
@click.option("--administrator", metavar="NAME", required=True, help="The account is created if it is new.")
def create_shop_command(slug: str, name: str | None, administrator: str) -> None:
    """Add a shop, with its search page at /shops/SLUG/."""
    connect_to_stack()
    from webapp.accounts.shops import create_shop

    try:
        password = create_shop(slug, name or slug, administrator)
    except ValidationError as error:
        raise click.ClickException(" ".join(error.messages)) from error
    click.echo(f"The search page is /shops/{slug}/, and {administrator} manages it at /manage/{slug}/.")
    if password:
        click.echo(f"Password: {password}")


@click.command("reset-password")
@click.argument("username", metavar="[NAME]", required=False)
def reset_password_command(username: str | None) -> None:
    """Set and print a new random password for the administrator NAME (default: the first one)."""
    connect_to_stack()
    from webapp.accounts.shops import set_random_password
    from webapp.accounts.throttling import clear_login_attempts

    administrators = get_user_model().objects.order_by("pk")
    administrator = (administrators.filter(username=username) if username else administrators).first()
    if administrator is None:
        usernames = ", ".join(administrators.values_list("username", flat=True)) or "none"
        raise click.ClickException(
            f'There is no administrator "{username or ""}". The administrators are: {usernames}.'
        )
    password = set_random_password(administrator)
    administrator.save(update_fields=["password"])
    clear_login_attempts(administrator.username)
    click.echo(f"Administrator: {administrator.username}\nPassword: {password}")

"""`street2shop key`."""

import click

from webapp.api.scopes import DEFAULT_RATE_LIMIT, MAX_RATE_LIMIT, SCOPE_CHOICES, Scope
from webapp.cli.connection import connect_to_shop, shop_option


@click.group("key")
def key_group() -> None:
    """Manage API keys."""


@key_group.command("create")
@click.argument("name")
@click.option(
    "--scope",
    type=click.Choice(SCOPE_CHOICES),
    default=Scope.SEARCH.value,
    show_default=True,
    help="The scope `write` includes `search`.",
)
@click.option(
    "--per-minute",
    type=click.IntRange(1, MAX_RATE_LIMIT),
    default=DEFAULT_RATE_LIMIT,
    show_default=True,
    help="The rate limit, in requests per minute.",
)
@shop_option
def create_key_command(name: str, scope: str, per_minute: int, slug: str | None) -> None:
    """Create a key and print it. It cannot be displayed again."""
    shop = connect_to_shop(slug)
    from webapp.api.keys import create_key

    click.echo(create_key(shop, name, scope, per_minute))


@key_group.command("list")
@shop_option
def list_keys_command(slug: str | None) -> None:
    """Show each key's name, last characters, scope and rate limit."""
    for key in connect_to_shop(slug).api_keys.order_by("pk"):
        click.echo(f"{key.name}\t...{key.suffix}\t{key.scope}\t{key.per_minute} a minute")


@key_group.command("revoke")
@click.argument("name")
@shop_option
def revoke_key_command(name: str, slug: str | None) -> None:
    """Revoke every key named NAME."""
    keys = connect_to_shop(slug).api_keys
    revoked_count, _ = keys.filter(name=name).delete()
    if not revoked_count:
        names = ", ".join(sorted(set(keys.values_list("name", flat=True)))) or "none"
        raise click.ClickException(f'No key is named "{name}". The keys are: {names}.')
    click.echo(f"Keys revoked: {revoked_count}")

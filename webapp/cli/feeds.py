"""`street2shop feeds`."""

import click

from webapp.cli.connection import connect_to_shop, shop_option
from webapp.cli.import_reports import sanitize_text


@click.group("feeds")
def feeds_group() -> None:
    """List the synced feeds, or change a feed's URL."""


@feeds_group.command("list")
@shop_option
def list_feeds_command(slug: str | None) -> None:
    """Show each feed's id, interval and name."""
    for feed in connect_to_shop(slug).feeds.order_by("pk"):
        click.echo(f"{feed.pk}\t{feed.interval_name}\t{sanitize_text(feed.name)}")


@feeds_group.command("set-url")
@click.argument("feed_id", metavar="ID", type=int)
@click.argument("url")
@shop_option
def set_feed_url_command(feed_id: int, url: str, slug: str | None) -> None:
    """Change the URL of the feed ID, as when its token changes, and sync it. It keeps its products."""
    feed = connect_to_shop(slug).feeds.filter(pk=feed_id).first()
    from webapp.imports.errors import SourceError
    from webapp.imports.forms import parse_source_url
    from webapp.imports.jobs import change_feed_url

    if feed is None:
        raise click.ClickException(f"There is no feed with id {feed_id}. See `street2shop feeds list`.")
    try:
        change_feed_url(feed, parse_source_url(url))
    except SourceError as error:
        raise click.ClickException(str(error)) from error
    click.echo(sanitize_text(f"The URL is saved, and {feed.name} is being synced."))

"""`street2shop reindex`."""

import time
from typing import TYPE_CHECKING

import click
from tqdm import tqdm

from webapp.cli.connection import connect_to_shop, shop_option

if TYPE_CHECKING:
    from webapp.catalogue.models import FeatureVersion


@click.command("reindex")
@click.option("--cancel", is_flag=True, help="Cancel the running reindex instead.")
@shop_option
def reindex_command(cancel: bool, slug: str | None) -> None:
    """Analyse all photos again without downtime, and wait until searches use the new features.

    The workers do the reindex, so it continues if this command is stopped. Running the command again waits
    for the same reindex.
    """
    shop = connect_to_shop(slug)
    from webapp.reindexing.service import ReindexCancelError, cancel_reindex, request_reindex

    if cancel:
        try:
            cancel_reindex(shop.pk)
        except ReindexCancelError as error:
            raise click.ClickException(str(error)) from error
        click.echo("The reindex is cancelled. Searches keep using the current features.")
        return
    version = request_reindex(shop.pk)
    _wait_for_reindex(version)
    if version.status in (version.Status.CANCELLED, version.Status.FAILED):
        raise click.ClickException(f"The reindex ended as {version.status}. {version.message}")
    click.echo(f"Searches now use the new features. {version.message}")


def _wait_for_reindex(version: FeatureVersion) -> None:
    from webapp.reindexing.service import get_reindex_progress

    with tqdm(desc="Reindexing", unit=" photos", smoothing=0.1) as progress_bar:
        while version.status == version.Status.BUILDING:
            if progress := get_reindex_progress(version.shop_id):
                progress_bar.total = progress.total
                progress_bar.update(progress.done - progress_bar.n)
                # The count competes with the workers, and its cost grows with the catalogue.
                time.sleep(0.5 + progress.total / 50_000)
            version.refresh_from_db()
        if version.status == version.Status.LIVE:
            progress_bar.update((progress_bar.total or 0) - progress_bar.n)

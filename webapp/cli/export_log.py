"""`street2shop export-log`."""

from pathlib import Path

import click

from webapp.cli.connection import connect_to_shop, shop_option
from webapp.cli.output import OUTPUT_PATH, write_csv


@click.command("export-log")
@click.argument("path", type=OUTPUT_PATH)
@click.option(
    "--days", type=click.IntRange(1, 36500), help="Export only this many recent days.  [default: all]"
)
@shop_option
def export_log_command(path: Path, days: int | None, slug: str | None) -> None:
    """Write the searches and their clicks to the new CSV file PATH, or to standard output if PATH is -."""
    shop = connect_to_shop(slug)
    from webapp.insights.export import EXPORT_COLUMNS, iter_log_rows

    write_csv(path, EXPORT_COLUMNS, iter_log_rows(shop.pk, days))

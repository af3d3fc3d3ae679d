"""`street2shop imports`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from webapp.cli.connection import AUTHOR, connect_to_shop, shop_option
from webapp.cli.import_reports import sanitize_text
from webapp.cli.output import OUTPUT_PATH, write_csv

if TYPE_CHECKING:
    from webapp.imports.models import ImportJob

_POLL_INTERVAL = 1.0

_job_argument = click.argument("job_id", metavar="ID", type=int)


@click.group("imports")
def imports_group() -> None:
    """List imports, undo one, or save its failed rows."""


@imports_group.command("list")
@shop_option
def list_imports_command(slug: str | None) -> None:
    """Show each import's id, time, status, counts, undo deadline and name, newest first."""
    shop = connect_to_shop(slug)
    from webapp.imports.progress import get_recent_jobs

    for job in get_recent_jobs(shop).iterator():
        counts = f"{job.products_new} new, {job.products_changed} changed, {job.products_withdrawn} withdrawn"
        cells = (
            str(job.pk),
            job.created_at.astimezone().strftime("%Y-%m-%d %H:%M"),
            job.status,
            counts if job.role == "catalogue" else f"{job.photos_listed} auxiliary photos",
            f"undo until {job.undo_deadline.astimezone():%Y-%m-%d}" if job.can_undo else "no undo",
            sanitize_text(job.name),
        )
        click.echo("\t".join(cells))


@imports_group.command("undo")
@_job_argument
@shop_option
def undo_import_command(job_id: int, slug: str | None) -> None:
    """Restore what the import ID changed, and delete what it added. Later edits are kept and named."""
    job = _get_job(slug, job_id)
    from webapp.core.errors import retry_transient_errors
    from webapp.imports.runner import run_job
    from webapp.imports.undo import request_undo

    if not request_undo(job, AUTHOR, enqueue=False):
        raise click.ClickException(job.undo_error_message)
    while job.status == job.Status.UNDOING:
        retry_transient_errors(lambda: run_job(job.pk))
        job.refresh_from_db()
        if job.status == job.Status.UNDOING:  # A worker holds the job's lock.
            time.sleep(_POLL_INTERVAL)
    if job.status != job.Status.UNDONE:
        raise click.ClickException(sanitize_text(job.failure))
    report = job.undo_report
    for edit in report["kept_edits"]:
        click.echo(sanitize_text(f"Kept: {edit}"))
    click.echo(
        "Undone: {restored:,} restored, {deleted:,} deleted, {kept:,} later edits kept.".format_map(report)
    )


@imports_group.command("failed-rows")
@_job_argument
@click.argument("path", type=OUTPUT_PATH, default="-")
@shop_option
def save_failed_rows_command(job_id: int, path: Path, slug: str | None) -> None:
    """Write the failed rows of the import ID to the new CSV file PATH, or to standard output.

    The table can be corrected and imported.
    """
    job = _get_job(slug, job_id)
    from webapp.imports.failed_rows import get_failed_row_table

    write_csv(path, *get_failed_row_table(job))


def _get_job(slug: str | None, job_id: int) -> ImportJob:
    shop = connect_to_shop(slug)
    from webapp.imports.progress import get_recent_jobs

    if job := get_recent_jobs(shop).filter(pk=job_id).first():
        return job
    raise click.ClickException(f"There is no import with id {job_id}. See `street2shop imports list`.")

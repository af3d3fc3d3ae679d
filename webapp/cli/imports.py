"""`street2shop import`."""

import sys
import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click
from click.types import FuncParamType
from tqdm import tqdm

from webapp.cli.connection import AUTHOR, connect_to_shop, shop_option
from webapp.cli.import_reports import print_preview, print_summary, sanitize_text

if TYPE_CHECKING:
    from webapp.catalogue.models import Shop
    from webapp.imports.errors import SourceError
    from webapp.imports.models import ImportJob
    from webapp.imports.previews import Preview
    from webapp.imports.types import ImportOptions


def _validate_source(context: click.Context, parameter: click.Parameter, source: str) -> str:
    return source if "://" in source else str(click.Path(exists=True).convert(source, parameter, context))


@click.command("import")
@click.argument("source", metavar="PATH", callback=_validate_source)
@click.option("--auxiliary", is_flag=True, help="Import street photos for training instead of products.")
@click.option("--currency", metavar="CODE", help="For prices that specify none.  [default: the shop's]")
@click.option("--shop-address", metavar="URL", help="The base of product links.  [default: the shop's]")
@click.option("--column", "columns", metavar="HEADER=FIELD", multiple=True, help="Map a column to a field.")
@click.option("--encoding", metavar="NAME", help="Such as windows-1250.  [default: detected]")
@click.option("--complete", is_flag=True, help="The file is the whole catalogue: withdraw what it lacks.")
@click.option("--every", type=click.Choice(["hourly", "daily", "weekly"]), help="Keep a feed URL in sync.")
@click.option("--accept-shrinking", is_flag=True, help="Withdraw products missing from a feed, however many.")
@click.option("--preview", "preview_only", is_flag=True, help="Show what would change, and import nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not prompt. This is the default without a terminal.")
@shop_option
def import_command(
    source: str,
    auxiliary: bool,
    columns: tuple[str, ...],
    preview_only: bool,
    yes: bool,
    slug: str | None,
    **form_data: Any,
) -> None:
    """Import a directory, a ZIP archive, a feed or a feed URL, and wait until everything is searchable.

    An invalid photo or row does not affect the others. The exit status is 1 only if nothing was imported.
    """
    shop = connect_to_shop(slug)
    from webapp.imports.formats.native import EXPORT_FILE_NAME
    from webapp.imports.forms import parse_import_options
    from webapp.imports.jobs import discard_job, start_job

    fields_by_header = dict(column.rpartition("=")[::2] for column in columns)
    try:
        options, sync_interval = parse_import_options(form_data | {"columns": fields_by_header})
        job = _create_draft(shop, source, auxiliary, sync_interval)
    except ValueError as error:
        raise click.ClickException(str(error)) from error
    # A directory of photos has no options to prompt for.
    is_photo_directory = Path(source).is_dir() and not Path(source, EXPORT_FILE_NAME).exists()
    is_interactive = not yes and sys.stdin.isatty() and sys.stderr.isatty() and not is_photo_directory
    try:
        if preview_only:
            print_preview(_preview_job(job, options, sync_interval))
            return
        if is_interactive:
            options = _prompt_for_options(job, options, sync_interval)
        start_job(job, options, sync_interval, enqueue=False, author=AUTHOR)
    finally:
        if not job.is_active:
            discard_job(job)
    print_summary(job, _run_job_with_progress(job))


def _create_draft(shop: Shop, source: str, auxiliary: bool, sync_interval: timedelta | None) -> ImportJob:
    from webapp.catalogue.models import Role
    from webapp.imports.forms import normalize_url
    from webapp.imports.jobs import create_path_draft, create_url_draft

    role = Role.AUXILIARY if auxiliary else Role.CATALOGUE
    if sync_interval and (auxiliary or "://" not in source):
        raise ValueError("--every requires the URL of a product feed.")
    if "://" in source:
        return create_url_draft(shop, role, normalize_url(source))
    return create_path_draft(shop, role, Path(source))


def _preview_job(job: ImportJob, options: ImportOptions, sync_interval: timedelta | None) -> Preview:
    from webapp.imports.jobs import build_draft_options
    from webapp.imports.previews import build_preview

    job.options = build_draft_options(options, sync_interval)
    return build_preview(job)


def _prompt_for_options(
    job: ImportJob, options: ImportOptions, sync_interval: timedelta | None = None
) -> ImportOptions:
    """Show a preview, prompt for the options that it lacks, and ask for confirmation."""
    from webapp.catalogue.money import parse_currency
    from webapp.imports.forms import normalize_url

    preview = _preview_job(job, options, sync_interval)
    if preview.data["columns"] and (preview.data["error"] or preview.data["has_unknown_columns"]):
        options = replace(options, columns=options.columns | _prompt_for_columns(preview, options))
        preview = _preview_job(job, options, sync_interval)
    print_preview(preview)
    missing_options, truncation_warning = preview.data["lacks"], preview.data["doubt"]
    if "currency" in missing_options and not options.currency:
        currency = click.prompt("Currency", job.shop.currency, type=FuncParamType(parse_currency))
        options = replace(options, currency=currency)
    if "address" in missing_options and not options.shop_url:
        shop_url = click.prompt(
            "Shop URL, for product links", job.shop.url, type=FuncParamType(normalize_url)
        )
        options = replace(options, shop_url=shop_url)
    if truncation_warning and not options.accept_shrinking:
        options = replace(options, accept_shrinking=click.confirm(f"{truncation_warning} Is that correct?"))
    click.confirm("Import it?", default=True, abort=True)
    return options


def _prompt_for_columns(preview: Preview, options: ImportOptions) -> dict[str, str]:
    """Return the field that the user chooses for each unmapped column, by header."""
    field_names = preview.data["fields"]
    click.echo(f"The fields are: {', '.join(field_names)}. Press Enter to ignore a column.")
    return {
        column["header"]: click.prompt(
            sanitize_text(f'"{column["header"]}", such as "{column["sample"]}"'),
            default="",
            type=click.Choice(["", *field_names]),
            show_choices=False,
        )
        for column in preview.data["columns"]
        if not column["field"] and column["header"] not in options.columns
    }


def _run_job_with_progress(job: ImportJob) -> SourceError | None:
    """Run `job`, wait until its photos are indexed, and return the error that failed it, if any.

    The job runs in this process, which is sure to have access to the path. If it dies, a worker takes over.
    """
    from webapp.core.errors import retry_transient_errors
    from webapp.imports.progress import get_progress, update_photo_counts
    from webapp.imports.runner import run_job

    source_error = None

    def update_progress_bar(job: ImportJob) -> None:
        done_count, progress_bar.total, _ = get_progress(job)
        progress_bar.update(done_count - progress_bar.n)

    def poll_job() -> None:
        nonlocal source_error
        if job.status in job.RUNNABLE:
            source_error = run_job(job.pk, update_progress_bar) or source_error
        update_photo_counts(job)
        update_progress_bar(job)

    progress_bar: tqdm[NoReturn]
    with tqdm(desc="Indexing", unit=" photos", mininterval=0.5, smoothing=0.1) as progress_bar:
        with suppress(KeyboardInterrupt):
            retry_transient_errors(poll_job)
            while job.is_active:
                # Polling competes with the workers, so poll frequently only near the end.
                remaining_count = job.photos_listed - progress_bar.n
                poll_interval = min(0.05 + remaining_count / 50, 2 + remaining_count / 10_000)
                time.sleep(1 if job.status in job.RUNNABLE else poll_interval)
                retry_transient_errors(poll_job)
        progress_bar.leave = bool(progress_bar.total)
    if job.is_active:
        click.echo("The import continues in the background. You can cancel it in the dashboard.", err=True)
        sys.exit(130)
    return source_error

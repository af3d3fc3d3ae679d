"""Prints the preview and the result of an import."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from webapp.imports.errors import SourceError
    from webapp.imports.models import ImportJob
    from webapp.imports.previews import Preview

_MAX_PRINTED_ERRORS = 100
_MAX_PRINTED_COLUMNS = 8
_CHANGE_HEADINGS = {
    "changed": "Changed",
    "withdrawn": "Withdrawn",
    "kept": "Edits that are kept",
    "new": "New",
}


def print_preview(preview: Preview) -> None:
    data = preview.data
    for message in data.get("problems", []):
        click.echo(sanitize_text(f"Skipped: {message}"), err=True)
    if data["encoding"]:
        sample = f". Sample: {data['encoding_sample']}" if data["encoding_sample"] else ""
        click.echo(sanitize_text(f"Encoding: {data['encoding']}{sample}"))
    if data["error"]:
        raise click.ClickException(sanitize_text(data["error"]) + _get_column_hint(preview.error))
    click.echo(
        f"{data['format']}: {data['products']:,} products ({data['known']:,} known), "
        f"{data['variants']:,} variants, {data['photos']:,} photos, {data['left_out']:,} skipped, "
        f"{data['missing']:,} to withdraw."
    )
    if missing_photo_count := data["photos_not_sent"]:
        names = ", ".join(data["first_not_sent"])
        click.echo(
            sanitize_text(f"{missing_photo_count:,} photos did not come with the feed, such as {names}.")
        )
    for sample in data["samples"]:
        price = f"{sample['sale_price'] or sample['price']} {sample['currency']}".strip()
        cells = sample["id"], sample["title"], price, ", ".join(sample["colours"]), ", ".join(sample["sizes"])
        click.echo(sanitize_text("  " + " · ".join(filter(None, cells))))
    if ignored_headers := [column["header"] for column in data["columns"] if not column["field"]]:
        ellipsis = ", …" if len(ignored_headers) > _MAX_PRINTED_COLUMNS else ""
        headers = ", ".join(ignored_headers[:_MAX_PRINTED_COLUMNS])
        click.echo(sanitize_text(f"Ignored columns: {headers}{ellipsis}"))
    if any(data["departments"]):
        departments = (f"{count:,} {name or 'without one'}" for name, count in data["departments"].items())
        click.echo(f"Departments: {', '.join(departments)}.")
    _print_changes(data)


def _print_changes(data: Mapping[str, Any]) -> None:
    from webapp.imports.summary import MAX_CHANGES_PER_KIND

    for kind, heading in _CHANGE_HEADINGS.items():
        changes = [change for change in data["changes"] if change["kind"] == kind]
        # In a first import, the sample products already show what is new.
        if changes and (kind != "new" or data["known"]):
            is_partial = len(changes) == MAX_CHANGES_PER_KIND
            click.echo(f"{heading} (the first {len(changes)}):" if is_partial else f"{heading}:")
            for change in changes:
                click.echo(sanitize_text(f"  {_describe_change(change)}"))
    counts = data["counts"]
    click.echo(
        "Preview: {new:,} new, {changed:,} changed, {unchanged:,} unchanged, {withdrawn:,} withdrawn, "
        "{failed:,} failed.".format_map(counts)
    )
    if counts["variants_new"] or counts["variants_withdrawn"]:
        click.echo("Variants: {variants_new:,} new, {variants_withdrawn:,} withdrawn.".format_map(counts))
    for warning in data["warnings"]:
        click.secho(sanitize_text(f"Warning: {warning}"), fg="yellow")
    if data["doubt"]:
        click.secho(f"Warning: {data['doubt']} Withdrawing needs --accept-shrinking.", fg="yellow")


def _describe_change(change: Mapping[str, str]) -> str:
    subject = f"{change['id']} ({change['variant']})" if change["variant"] else change["id"]
    old, new = change["old"] or "(empty)", change["new"] or "(empty)"
    match change["kind"]:
        case "changed":
            return f"{subject}: {change['field']} {old} -> {new}"
        case "kept":
            return f"{subject}: {change['field']} stays {old}, not {new}"
    return f"{subject}: {new}" if change["new"] else subject


def print_summary(job: ImportJob, source_error: SourceError | None) -> None:
    from webapp.catalogue.models import DEFAULT_SHOP_SLUG, Role

    for label, rows in (
        ("Skipped", job.failed_rows.filter(photo_name="")),
        ("Failed", job.failed_rows.exclude(photo_name="")),
    ):
        for row in rows[:_MAX_PRINTED_ERRORS]:
            click.echo(sanitize_text(f"{label}: {row}"), err=True)
        if (omitted_count := rows.count() - _MAX_PRINTED_ERRORS) > 0:
            click.echo(f"{label}: {omitted_count:,} more.", err=True)
    arguments = f"{job.pk}" if job.shop.slug == DEFAULT_SHOP_SLUG else f"{job.pk} --shop {job.shop.slug}"
    if job.failed_rows.exists():
        click.echo(f"To correct them: street2shop imports failed-rows {arguments} failed.csv", err=True)
    if job.can_undo:
        click.echo(f"To undo this import: street2shop imports undo {arguments}", err=True)
    if job.status != job.Status.DONE:
        message = sanitize_text(job.failure or "The import was cancelled.")
        raise click.ClickException(message + _get_column_hint(source_error))
    if job.role == Role.CATALOGUE:
        withdrawn = f", {job.products_withdrawn:,} withdrawn" if job.products_withdrawn else ""
        click.echo(
            f"Products: {job.products_new:,} new, {job.products_changed:,} changed, "
            f"{job.products_unchanged:,} unchanged{withdrawn}."
        )
    click.echo(
        f"Photos: {job.photos_indexed:,} indexed, {job.photos_not_clothing:,} not clothing, "
        f"{job.photos_failed:,} failed."
    )
    if job.photos_failed and job.photos_failed == job.photos_listed:
        raise click.ClickException("No photo could be imported.")


def _get_column_hint(error: SourceError | None) -> str:
    from webapp.imports.errors import MissingColumnsError

    return ' For example: --column "Article=id".' if isinstance(error, MissingColumnsError) else ""


def sanitize_text(text: str) -> str:
    """Replace control characters, so that a feed cannot send escape sequences to the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)

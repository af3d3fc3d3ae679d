"""Prepares a job's parsed source for planning. The preview and the import share this, so that they agree."""

from functools import partial
from typing import NamedTuple

from webapp.catalogue.models import Role
from webapp.imports.history import Author
from webapp.imports.models import ImportJob
from webapp.imports.persistence import ImportContext
from webapp.imports.photo_sources import STORED_PHOTO_PREFIX
from webapp.imports.photos import PhotoDownloader
from webapp.imports.planning import MergeRules
from webapp.imports.retry import restrict_retry_plans
from webapp.imports.skus import resolve_variant_codes
from webapp.imports.snapshots import SnapshotDiff, diff_snapshot
from webapp.imports.types import ImportOptions, ParsedSource, RowError


class PreparedImport(NamedTuple):
    context: ImportContext
    snapshot_diff: SnapshotDiff
    truncation_warning: str  # the snapshot's, unless it was accepted. If it is set, nothing is withdrawn.


def prepare_import(job: ImportJob, source: ParsedSource, dry_run: bool = False) -> PreparedImport:
    """Regroup `source.records` by product in place, and derive the rules for merging them."""
    shop, role, options = job.shop, Role(job.role), ImportOptions.from_json(job.options)
    if role == Role.CATALOGUE:
        resolve_variant_codes(shop, source)
    else:
        empty_records = [record for record in source.records if not record.photos]
        source.errors += [RowError(row.line, row.external_id, "The image is empty.") for row in empty_records]
        source.records = [record for record in source.records if record.photos]
    snapshot_diff = diff_snapshot(job, source)
    # A preview shows everything that accepting the snapshot would withdraw.
    truncation_warning = "" if options.accept_shrinking or dry_run else snapshot_diff.truncation_warning
    photo_names = [photo.name for record in source.records for photo in record.photos]
    context = ImportContext(
        PhotoDownloader(shop, role, len(photo_names), dry_run),
        Author.from_job(job),
        MergeRules(
            source,
            shop_currency=shop.currency or options.currency,
            option_currency=options.currency,
            is_snapshot=snapshot_diff.is_snapshot and not truncation_warning,
            snapshot_key=snapshot_diff.snapshot_key,
        ),
        import_size=len(photo_names),
        protected_digests={
            name.removeprefix(STORED_PHOTO_PREFIX)
            for name in photo_names
            if name.startswith(STORED_PHOTO_PREFIX)
        },
        restrict_plans=partial(restrict_retry_plans, job),
    )
    return PreparedImport(context, snapshot_diff, truncation_warning)

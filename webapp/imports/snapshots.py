"""A snapshot lists every product for sale. Products that it no longer lists are withdrawn, never deleted."""

from dataclasses import dataclass

from webapp.catalogue.models import Role
from webapp.imports.models import ImportJob
from webapp.imports.types import ImportOptions, ParsedSource

# A feed that is truncated between two rows parses correctly, so only its size reveals the truncation.
MAX_WITHDRAWN_FRACTION = 0.2


@dataclass(frozen=True)
class SnapshotDiff:
    is_snapshot: bool
    snapshot_key: str  # the URL of a synced feed, or ""
    active_count: int  # the products that the snapshot covers and that are not withdrawn
    missing_ids: list[str]  # the external ids of those that the source no longer lists
    is_truncated: bool = False

    @property
    def truncation_warning(self) -> str:
        """Why the source may be incomplete, or ""."""
        missing_count = len(self.missing_ids)
        if missing_count > max(1, MAX_WITHDRAWN_FRACTION * self.active_count):
            return (
                f"The feed lacks {missing_count:,} of its {self.active_count:,} products, "
                "and may be truncated."
            )
        return "The feed ends in the middle of a row, and may be truncated." if self.is_truncated else ""


def diff_snapshot(job: ImportJob, source: ParsedSource) -> SnapshotDiff:
    """A synced feed covers the products that it has listed. A complete file covers those of no feed."""
    shop = job.shop
    if job.role != Role.CATALOGUE or not (job.is_synced or ImportOptions.from_json(job.options).is_complete):
        return SnapshotDiff(False, "", 0, [])
    if job.is_synced:
        products = shop.products.filter(snapshot_key=job.location)
    else:
        products = shop.products.exclude(snapshot_key__in=shop.feeds.exclude(url=job.location).values("url"))
    # A product with an invalid row still counts as listed.
    listed_ids = {record.external_id for record in source.records}
    listed_ids.update(error.external_id for error in source.errors)
    active_ids = products.filter(withdrawn=False).order_by("pk").values_list("external_id", flat=True)
    missing_ids = [external_id for external_id in active_ids if external_id not in listed_ids]
    return SnapshotDiff(
        True, job.location if job.is_synced else "", len(active_ids), missing_ids, source.is_truncated
    )

"""The photo work queue. It lives in PostgreSQL, so that each result is recorded exactly once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import F, QuerySet
from django.db.models.functions import Now

from s2s_engine.types import Garment as ExtractedGarment
from webapp.catalogue.attributes import constrain_garment, get_product_texts
from webapp.catalogue.feature_versions import (
    FeatureVersionRef,
    get_building_feature_versions,
    get_or_create_active_feature_version,
)
from webapp.catalogue.features import get_feature_columns
from webapp.catalogue.models import Garment, Photo
from webapp.core import broker
from webapp.core.db import async_commit_transaction, fetch_rows

# Far longer than an analysis takes, even in a low-priority worker on a host that is busy with searches.
CLAIM_TIMEOUT = timedelta(minutes=5)
MAX_ATTEMPTS = 3

_CLAIM_SQL_TEMPLATE = """
    UPDATE catalogue_photo
    SET status = CASE status WHEN 'pending' THEN 'working' ELSE status END,
        claimed_by = pg_backend_pid(), claimed_at = clock_timestamp(), attempts = attempts + 1
    WHERE id = (SELECT id FROM catalogue_photo WHERE {} LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING *
"""
_CLAIM_PENDING_SQL = _CLAIM_SQL_TEMPLATE.format("status = 'pending' ORDER BY import_size, id")
_CLAIM_FOR_REINDEX_SQL = _CLAIM_SQL_TEMPLATE.format(
    "status IN ('indexed', 'not_clothing') AND shop_id = %s AND feature_version_id < %s"
    " AND claimed_at IS NULL ORDER BY feature_version_id, id"
)
# A worker's connection closes when it dies. Comparing backend_start guards against PID reuse.
_ABANDONED_PHOTOS_SQL = """
    SELECT * FROM catalogue_photo WHERE claimed_at IS NOT NULL AND (
        claimed_at < clock_timestamp() - %s
        OR NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = claimed_by AND backend_start <= claimed_at)
    )
"""
_LOCK_OPEN_VERSION_SQL = """
    SELECT 1 FROM catalogue_featureversion WHERE id = %s AND status IN ('building', 'live') FOR KEY SHARE
"""

_UNCLAIMED_FIELDS = {"claimed_by": None, "claimed_at": None}


@dataclass(frozen=True)
class Claim:
    """A worker's lease on a photo, and the feature version to analyse it for."""

    photo: Photo
    feature_version: FeatureVersionRef

    @property
    def is_reindex(self) -> bool:
        """If True, the photo keeps its status and garments until the new feature version is promoted."""
        return self.photo.is_analysed


def queue_photos(photos: QuerySet[Photo], import_size: int = 0) -> None:
    """Queue `photos` for analysis. If they are one batch of an import, pass its total as `import_size`.

    Smaller imports are analysed first, so that a single new product never waits for a bulk import.
    """
    if photo_count := photos.count():
        photos.update(
            status=Photo.Status.PENDING,
            status_changed_at=Now(),
            import_size=max(photo_count, import_size),
            error_message="",
            attempts=0,
            **_UNCLAIMED_FIELDS,
        )
        broker.notify_photo_workers()


def retry_failed_photos(photos: QuerySet[Photo], import_size: int = 0) -> None:
    """Queue the failed photos among `photos`, except those whose download failed."""
    queue_photos(photos.filter(status=Photo.Status.FAILED, has_original=True), import_size)


@async_commit_transaction()
def claim_photo() -> Claim | None:
    """Claim the next photo. Pending photos have priority over reindexing."""
    for photo in Photo.objects.raw(_CLAIM_PENDING_SQL):
        return Claim(photo, get_or_create_active_feature_version(photo.shop_id))
    for feature_version in get_building_feature_versions():
        for photo in Photo.objects.raw(_CLAIM_FOR_REINDEX_SQL, [feature_version.shop_id, feature_version.id]):
            return Claim(photo, feature_version)
    return None


@async_commit_transaction()
def complete_claim(
    claim: Claim,
    garments: Sequence[ExtractedGarment] = (),
    error_message: str = "",
    corrected_attributes: Mapping[str, str] | None = None,
) -> None:
    """Store the result of an analysis. Do nothing if the claim has expired or the photo was queued again."""
    photo, feature_version = claim.photo, claim.feature_version
    if not fetch_rows(_LOCK_OPEN_VERSION_SQL, [feature_version.id]):
        release_claim(photo)
        return
    status = Photo.Status.INDEXED if garments else Photo.Status.NOT_CLOTHING
    status_fields = {"status": Photo.Status.FAILED if error_message else status, "status_changed_at": Now()}
    updated_count = _filter_if_still_claimed(photo).update(
        feature_version_id=feature_version.id,
        error_message=error_message,
        attempts=0,
        **_UNCLAIMED_FIELDS,
        **({} if claim.is_reindex else status_fields),
    )
    if not updated_count:
        return
    if photo.feature_version_id and not claim.is_reindex:
        Garment.objects.filter(photo=photo).delete()
    rows = [
        Garment(
            photo=photo,
            shop_id=photo.shop_id,
            role=photo.role,
            feature_version_id=feature_version.id,
            region=garment.region,
            box=garment.box,
            part_corners=garment.part_corners,
            is_worn=garment.is_worn,
            corrected_attributes=corrected_attributes or {},
            **get_feature_columns(garment.features),
        )
        for garment in garments
    ]
    # Read after the UPDATE has locked the photo, so that a concurrent import's new tags cannot be missed.
    product_texts = get_product_texts([photo.pk])[photo.pk]
    Garment.objects.bulk_create(constrain_garment(row, product_texts) for row in rows)


def release_claim(photo: Photo, count_attempt: bool = False) -> None:
    """Return `photo` to the queue. Pass `count_attempt` only if the photo may have crashed the worker."""
    _filter_if_still_claimed(photo).update(
        status=photo.status if photo.is_analysed else Photo.Status.PENDING,
        attempts=F("attempts") - (0 if count_attempt else 1),
        **_UNCLAIMED_FIELDS,
    )


def recover_abandoned_photos() -> None:
    """Requeue the photos of dead or stuck workers. After MAX_ATTEMPTS a photo fails, to end a crash loop."""
    building_versions = {version.shop_id: version for version in get_building_feature_versions()}
    for photo in Photo.objects.raw(_ABANDONED_PHOTOS_SQL, [CLAIM_TIMEOUT]):
        if photo.is_analysed:
            feature_version = building_versions.get(photo.shop_id)
        else:
            feature_version = get_or_create_active_feature_version(photo.shop_id)
        if feature_version and photo.attempts >= MAX_ATTEMPTS:
            error_message = (
                f"The worker crashed or timed out {MAX_ATTEMPTS} times while analysing this photo."
            )
            complete_claim(Claim(photo, feature_version), error_message=error_message)
        else:
            release_claim(photo, count_attempt=True)


def sweep_photos() -> None:
    """Recover from dead workers and from notifications that Redis lost."""
    recover_abandoned_photos()
    broker.notify_photo_workers()


def _filter_if_still_claimed(photo: Photo) -> QuerySet[Photo]:
    return Photo.objects.filter(pk=photo.pk, claimed_at=photo.claimed_at)

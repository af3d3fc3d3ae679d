"""Starts, cancels, promotes and cleans up reindexes. Photo workers do the analysis when they are idle."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from s2s_engine.version import FEATURE_REVISION
from webapp.catalogue.extractors import delete_unused_backbones, get_selected_version
from webapp.catalogue.feature_versions import (
    FeatureVersionRef,
    abandon_feature_versions,
    get_building_feature_versions,
    get_or_create_active_feature_version,
    lock_feature_versions,
    start_feature_version,
)
from webapp.catalogue.models import FeatureVersion, Garment, Photo
from webapp.index.builder import has_current_indexes
from webapp.learning.runs import request_outdated_training

# Searches that started before a promotion still read the previous version's garments.
CLOSED_VERSION_TTL = timedelta(seconds=30)
DELETE_BATCH_SIZE = 10_000
# A reindex that loses a larger fraction of the searchable photos indicates a system error, and fails.
MAX_LOST_FRACTION = 0.5
_MIN_PHOTOS_FOR_ESTIMATE = 5

Status = FeatureVersion.Status


class ReindexCancelError(Exception):
    """The reindex cannot be cancelled. The message is shown to the administrator."""


@dataclass(frozen=True)
class ReindexProgress:
    """Photo counts, including photos added since the reindex started."""

    done: int
    total: int
    seconds_left: int | None


def request_reindex(shop_id: int) -> FeatureVersion:
    """Start a reindex, or return the one that is already running."""
    get_or_create_active_feature_version(shop_id)
    return start_feature_version(shop_id, get_selected_version())


@transaction.atomic
def cancel_reindex(shop_id: int) -> None:
    building_version = lock_feature_versions(shop_id).filter(status=Status.BUILDING)
    if not building_version.exists():
        raise ReindexCancelError("No reindex is under way.")
    abandon_feature_versions(building_version, Status.CANCELLED, "Searches use the previous features.")


def get_reindex_progress(shop_id: int) -> ReindexProgress | None:
    """Return None if no reindex is running."""
    feature_version = FeatureVersion.objects.filter(shop_id=shop_id, status=Status.BUILDING).first()
    if feature_version is None:
        return None
    photos = Photo.objects.filter(shop_id=shop_id, status__in=Photo.ANALYSED + Photo.UNFINISHED)
    is_done = Q(feature_version_id=feature_version.pk, status__in=Photo.ANALYSED)
    done, total = photos.aggregate(done=Count("pk", filter=is_done), total=Count("pk")).values()
    if done < _MIN_PHOTOS_FOR_ESTIMATE:
        return ReindexProgress(done, total, None)
    elapsed_seconds = (timezone.now() - feature_version.started_at).total_seconds()
    return ReindexProgress(done, total, round(elapsed_seconds * (total - done) / done))


def get_shops_with_other_backbone() -> list[str]:
    """Return the slugs of the shops that need a manual reindex to use the selected backbone."""
    return [
        version.shop.slug
        for version in _get_latest_open_versions()
        if version.extractor_version != get_selected_version()
    ]


def promote_completed_versions() -> None:
    for feature_version in get_building_feature_versions():
        if _is_complete(feature_version) and has_current_indexes(feature_version.id):
            _promote_version(feature_version)


def sweep_feature_versions() -> None:
    """Start the reindexes that an upgrade requires, promote completed ones, and delete obsolete data."""
    # A shop whose reindex was cancelled or has failed also has a current revision, so it is not retried.
    upgraded_shops = FeatureVersion.objects.filter(revision=FEATURE_REVISION).values("shop_id")
    for feature_version in _get_latest_open_versions().exclude(shop_id__in=upgraded_shops):
        start_feature_version(feature_version.shop_id, feature_version.extractor_version)
    promote_completed_versions()

    expired_versions = FeatureVersion.objects.filter(closed_at__lt=Now() - CLOSED_VERSION_TTL)
    expired_ids = list(expired_versions.values_list("pk", flat=True))
    retained_versions = FeatureVersion.objects.exclude(pk__in=expired_ids)
    delete_unused_backbones(set(retained_versions.values_list("extractor_version", flat=True)))
    for version_id in expired_ids:
        batch_ids = Garment.objects.filter(feature_version_id=version_id).values("pk")[:DELETE_BATCH_SIZE]
        Garment.objects.filter(pk__in=batch_ids).delete()


def _get_latest_open_versions() -> QuerySet[FeatureVersion]:
    open_versions = FeatureVersion.objects.filter(status__in=FeatureVersion.OPEN)
    return open_versions.order_by("shop_id", "-pk").distinct("shop_id")


def _is_complete(feature_version: FeatureVersionRef) -> bool:
    photos = Photo.objects.filter(shop_id=feature_version.shop_id)
    return not (
        photos.filter(status__in=Photo.ANALYSED, feature_version_id__lt=feature_version.id).exists()
        or photos.filter(status__in=Photo.UNFINISHED).exists()
    )


@transaction.atomic
def _promote_version(feature_version: FeatureVersionRef) -> None:
    open_versions = lock_feature_versions(feature_version.shop_id)
    building_version = open_versions.filter(pk=feature_version.id, status=Status.BUILDING)
    # Checked again under the lock, because a worker may have analysed a new photo for the live version only.
    if not building_version.exists() or not _is_complete(feature_version):
        return
    photos = Photo.objects.filter(shop_id=feature_version.shop_id, status__in=Photo.ANALYSED)
    has_garments = Exists(Garment.objects.filter(photo=OuterRef("pk"), feature_version_id=feature_version.id))
    searchable_photos = photos.filter(status=Photo.Status.INDEXED)
    lost_photos = searchable_photos.filter(~has_garments)
    if lost_photos.count() > MAX_LOST_FRACTION * searchable_photos.count():
        message = _describe_lost_photos(lost_photos, searchable_photos)
        abandon_feature_versions(building_version, Status.FAILED, message)
        return

    failed_count = photos.exclude(error_message="").update(
        status=Photo.Status.FAILED, status_changed_at=Now()
    )
    lost_photos.update(status=Photo.Status.NOT_CLOTHING)
    photos.filter(has_garments, status=Photo.Status.NOT_CLOTHING).update(status=Photo.Status.INDEXED)
    open_versions.filter(status=Status.LIVE).update(status=Status.REPLACED, closed_at=Now())
    building_version.update(
        status=Status.LIVE, message=f"Photos: {photos.count():,} reindexed, {failed_count:,} failed."
    )
    request_outdated_training(feature_version)


def _describe_lost_photos(lost_photos: QuerySet[Photo], searchable_photos: QuerySet[Photo]) -> str:
    example = lost_photos.order_by("-error_message")[0]
    reason = example.error_message or "No clothing was detected in it."
    return (
        f"The reindex would have lost {lost_photos.count():,} of {searchable_photos.count():,} searchable "
        f"photos, so searches use the previous features. For example, {example.name}: {reason}"
    )

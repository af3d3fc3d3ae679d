"""Looks up, starts and abandons a shop's feature versions."""

from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from s2s_engine.version import FEATURE_REVISION
from webapp.catalogue.extractors import get_selected_version
from webapp.catalogue.models import FeatureVersion, Photo
from webapp.core import broker
from webapp.core.db import fetch_rows

_LIVE_VERSION_SQL = """
    SELECT id, shop_id, extractor_version FROM catalogue_featureversion WHERE shop_id = %s AND status = 'live'
"""
_BUILDING_VERSIONS_SQL = """
    SELECT id, shop_id, extractor_version FROM catalogue_featureversion WHERE status = 'building' ORDER BY id
"""


class FeatureVersionRef(NamedTuple):
    """Read once per search or photo, so that a concurrent promotion cannot mix two feature versions."""

    id: int
    shop_id: int
    extractor_version: str


def get_or_create_active_feature_version(shop_id: int) -> FeatureVersionRef:
    """Return the live feature version, which searches use."""
    for row in fetch_rows(_LIVE_VERSION_SQL, [shop_id]):
        return FeatureVersionRef._make(row)
    feature_version, _ = FeatureVersion.objects.get_or_create(
        shop_id=shop_id,
        status=FeatureVersion.Status.LIVE,
        defaults={"extractor_version": get_selected_version()},
    )
    return FeatureVersionRef(feature_version.pk, shop_id, feature_version.extractor_version)


def get_building_feature_versions() -> list[FeatureVersionRef]:
    return list(map(FeatureVersionRef._make, fetch_rows(_BUILDING_VERSIONS_SQL, [])))


@transaction.atomic
def start_feature_version(shop_id: int, extractor_version: str) -> FeatureVersion:
    """Start a reindex with `extractor_version`, or return the one that is already running with it."""
    building_versions = lock_feature_versions(shop_id).filter(status=FeatureVersion.Status.BUILDING)
    abandon_feature_versions(
        building_versions.exclude(extractor_version=extractor_version, revision=FEATURE_REVISION),
        FeatureVersion.Status.CANCELLED,
        f"Superseded by a reindex with extractor version {extractor_version}.",
    )
    broker.notify_photo_workers()
    feature_version, _ = building_versions.get_or_create(
        shop_id=shop_id, status=FeatureVersion.Status.BUILDING, extractor_version=extractor_version
    )
    return feature_version


def lock_feature_versions(shop_id: int) -> QuerySet[FeatureVersion]:
    """Lock and return the shop's open versions. Other transactions cannot change them or add garments."""
    open_versions = FeatureVersion.objects.filter(shop_id=shop_id, status__in=FeatureVersion.OPEN)
    list(open_versions.order_by("pk").select_for_update().values_list("pk"))
    return open_versions


def abandon_feature_versions(
    feature_versions: QuerySet[FeatureVersion], status: FeatureVersion.Status, message: str
) -> None:
    """Close building versions without promoting them, and clear the photo errors that they recorded."""
    for feature_version in feature_versions:
        reindexed_photos = Photo.objects.filter(
            shop_id=feature_version.shop_id, status__in=Photo.ANALYSED, feature_version_id=feature_version.pk
        )
        reindexed_photos.exclude(error_message="").update(error_message="")
    feature_versions.update(status=status, message=message, closed_at=Now())

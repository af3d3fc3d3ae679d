from django.db import models
from django.db.models import Q

from s2s_engine.version import FEATURE_REVISION
from webapp.catalogue.models.shops import Shop


def get_feature_revision() -> int:
    """A callable default, so that a new revision needs no migration."""
    return FEATURE_REVISION


class FeatureVersion(models.Model):
    """One generation of features for all of a shop's photos. A reindex builds a new one, then promotes it."""

    class Status(models.TextChoices):
        BUILDING = "building", "Reindexing"
        LIVE = "live", "Live"
        REPLACED = "replaced", "Replaced"
        CANCELLED = "cancelled", "Cancelled"
        FAILED = "failed", "Failed"

    OPEN = (Status.BUILDING, Status.LIVE)

    shop = models.ForeignKey(Shop, models.CASCADE, related_name="feature_versions")
    extractor_version = models.TextField()
    revision = models.PositiveSmallIntegerField(default=get_feature_revision, db_default=1)
    status = models.TextField(choices=Status)
    message = models.TextField(blank=True)
    started_at = models.DateTimeField(auto_now_add=True)
    closed_at = models.DateTimeField(null=True, help_text="When it was replaced, cancelled or failed.")

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["shop", "status"],
                condition=Q(status__in=["building", "live"]),
                name="one_live_and_one_building_version",
            ),
        )

    def __str__(self) -> str:
        return f"feature version {self.pk}"

from django.db import models

from webapp.catalogue.models import FeatureVersion

# An index file in any other format is rebuilt without being read.
INDEX_FORMAT = "IVFADC 1"


class StoredIndex(models.Model):
    """The compressed index of one region of a feature version. Small partitions have no row."""

    feature_version = models.ForeignKey(
        FeatureVersion, models.CASCADE, related_name="indexes", db_index=False
    )
    region = models.TextField()

    format = models.TextField(blank=True)
    digest = models.TextField(blank=True, help_text="SHA-256 of the file. Empty if there is no valid file.")
    size = models.BigIntegerField(default=0)
    garment_count = models.BigIntegerField(default=0)
    max_garment_id = models.BigIntegerField(default=0, help_text="The file has every garment up to this id.")
    max_trained_garment_id = models.BigIntegerField(
        default=0, help_text="The highest garment id when the index was trained."
    )
    adaptation_version = models.BigIntegerField(
        null=True, help_text="The one that the index was trained for."
    )

    checked_at = models.DateTimeField(auto_now_add=True, help_text="The start of the latest build attempt.")
    attempts = models.PositiveIntegerField(default=0, help_text="Build attempts since the last success.")

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["feature_version", "region"], name="one_index_per_region"),
        )

    def __str__(self) -> str:
        return f"{self.region} index of feature version {self.feature_version_id}"

    @property
    def is_usable(self) -> bool:
        return bool(self.digest) and self.format == INDEX_FORMAT

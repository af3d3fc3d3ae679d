from django.db import models
from django.db.models import Q

from webapp.catalogue.models.feature_versions import FeatureVersion
from webapp.catalogue.models.shops import Shop
from webapp.core.vectors import HalfVectorField


class Role(models.TextChoices):
    """A catalogue photo shows a product. An auxiliary photo is a street photo used only for training."""

    CATALOGUE = "catalogue"
    AUXILIARY = "auxiliary"


class Photo(models.Model):
    """An image to analyse, which any number of products may share. Pending rows form the work queue."""

    class Status(models.TextChoices):
        PENDING = "pending", "Waiting"
        WORKING = "working", "Being analysed"
        INDEXED = "indexed", "Searchable"
        NOT_CLOTHING = "not_clothing", "Not clothing"
        FAILED = "failed", "Failed"

    UNFINISHED = (Status.PENDING, Status.WORKING)
    ANALYSED = (Status.INDEXED, Status.NOT_CLOTHING)

    shop = models.ForeignKey(Shop, models.CASCADE, related_name="photos", db_index=False)
    role = models.TextField(choices=Role)
    # Inferred from the product's title and category: a region, "not clothing", or "" if unknown.
    declared_region = models.TextField(blank=True)
    # A hash of every input of the analysis: the file's bytes, `role` and `declared_region`.
    digest = models.CharField(max_length=64)
    name = models.TextField()
    has_original = models.BooleanField(default=True)

    status = models.TextField(choices=Status, default=Status.PENDING)
    status_changed_at = models.DateTimeField()
    error_message = models.TextField(blank=True)
    feature_version_id = models.BigIntegerField(
        default=0, help_text="The feature version for which it was last analysed, or 0."
    )
    import_size = models.PositiveIntegerField(
        default=0, help_text="The number of photos queued with it. Smaller imports are analysed first."
    )
    claimed_by = models.IntegerField(null=True, help_text="The PostgreSQL backend PID of the worker.")
    claimed_at = models.DateTimeField(null=True)
    attempts = models.PositiveSmallIntegerField(default=0)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["shop", "digest"], name="one_photo_per_digest"),)
        indexes = (
            models.Index(fields=["shop", "status", "feature_version_id"], name="photo_status"),
            models.Index(fields=["shop", "role", "status"], name="photo_totals"),
            models.Index(fields=["import_size", "id"], condition=Q(status="pending"), name="photo_queue"),
            models.Index(
                fields=["shop", "feature_version_id", "id"],
                condition=Q(status__in=["indexed", "not_clothing"]),
                name="photo_reindex_queue",
            ),
            models.Index(fields=["claimed_at"], condition=Q(claimed_at__isnull=False), name="photo_claims"),
        )

    def __str__(self) -> str:
        return self.name

    @property
    def original_path(self) -> str:
        return f"{self.shop_id}/originals/{self.digest[:2]}/{self.digest}"

    @property
    def thumbnail_path(self) -> str:
        return f"{self.shop_id}/thumbnails/{self.digest[:2]}/{self.digest}.jpg"

    @property
    def is_analysed(self) -> bool:
        return self.status in self.ANALYSED


class GarmentFeatureFields(models.Model):
    """The columns that store a garment's region, bounding box and `Features`."""

    region = models.TextField()
    box = HalfVectorField()
    feature_vector = HalfVectorField()
    attributes = HalfVectorField()
    parts = HalfVectorField()
    descriptors = models.BinaryField(
        default=b"", db_default=b"", help_text="Empty before feature revision 2."
    )

    class Meta:
        abstract = True


class Garment(GarmentFeatureFields):
    """A garment detected in a photo. Rows are immutable, so they can be cached and indexed by ID."""

    photo = models.ForeignKey(Photo, models.CASCADE, related_name="garments", db_index=False)
    shop = models.ForeignKey(Shop, models.CASCADE, related_name="garments", db_index=False)
    role = models.TextField(choices=Role)  # Denormalised from Photo, so that the shortlist needs no join.
    feature_version = models.ForeignKey(
        FeatureVersion, models.CASCADE, related_name="garments", db_index=False
    )
    part_corners = HalfVectorField()
    is_worn = models.BooleanField(default=False, db_default=False)
    # The extractor's output as float16. Empty unless tags or a correction made `attributes` differ from it.
    zero_shot_probabilities = models.BinaryField(default=b"", db_default=b"")
    corrected_attributes = models.JSONField(
        default=dict, db_default={}, help_text="A copy of Correction.attributes."
    )

    class Meta:
        indexes = (
            models.Index(fields=["feature_version", "role", "region", "id"], name="garment_partition"),
            models.Index(
                fields=["feature_version", "region"],
                include=["photo", "id"],
                condition=Q(zero_shot_probabilities__gt=b""),
                name="garment_constrained",
            ),
            models.Index(
                fields=["photo"], include=["feature_version", "region", "role", "id"], name="garment_of_photo"
            ),
        )

    def __str__(self) -> str:
        return f"{self.region} garment of photo {self.photo_id}"

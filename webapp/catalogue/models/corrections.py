from django.contrib.postgres.fields import ArrayField
from django.db import models

from webapp.catalogue.models.shops import Shop


class Correction(models.Model):
    """An administrator's override of a photo's region, crop or attributes.

    It refers to the photo by digest instead of a foreign key, because an import may delete or replace
    the Photo row.
    """

    class Region(models.TextChoices):
        UPPER = "upper", "A top, jacket or dress"
        LOWER = "lower", "Trousers, shorts or a skirt"
        NOT_CLOTHING = "not clothing", "Not clothing"

    shop = models.ForeignKey(Shop, models.CASCADE, related_name="corrections", db_index=False)
    photo_digest = models.CharField(max_length=64)
    # A new title can change Photo.declared_region, and so Photo.digest. These two fields match the
    # correction to the new Photo, but not to another product that uses the same file (a top and trousers).
    file_digest = models.CharField(max_length=64)
    product_external_id = models.TextField()

    region = models.TextField(choices=Region, blank=True)
    crop = ArrayField(models.FloatField(), size=4, null=True, help_text="Left, top, right and bottom.")
    attributes = models.JSONField(default=dict)

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["shop", "file_digest", "photo_digest"], name="one_correction_per_photo"
            ),
        )

    def __str__(self) -> str:
        return f"correction of {self.file_digest}"

    @property
    def is_empty(self) -> bool:
        return not (self.region or self.crop or self.attributes)

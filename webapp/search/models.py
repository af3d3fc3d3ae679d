"""The search log, which stores features but no photos, and the short-lived query photos."""

import uuid

from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Now

from webapp.catalogue.models import GarmentFeatureFields, Product, Shop


class Channel(models.TextChoices):
    API = "api"
    PAGE = "page"


class Source(models.TextChoices):
    """The kind of input that a search started from. A refinement inherits it."""

    PHOTO = "photo"
    TEXT = "words", "Words"  # Its garments are logged with placeholder features.
    PRODUCT = "product"


class Search(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    shop = models.ForeignKey(Shop, models.CASCADE, related_name="searches", db_index=False)
    channel = models.TextField(choices=Channel)
    visitor = models.TextField(blank=True, help_text="An API client's shopper id, or a browser's token.")
    created_at = models.DateTimeField(auto_now_add=True)
    source = models.TextField(choices=Source)
    # No foreign keys here, because the log outlives deleted searches, products and model versions.
    root_search_id = models.UUIDField(help_text="The first search in the refinement chain; may equal id.")
    example_product_id = models.BigIntegerField(null=True, help_text="The product used as the query.")
    options = models.JSONField()
    extractor_version = models.TextField()
    model_versions = models.JSONField(default=dict, help_text="The live version of each learned model.")
    has_features = models.BooleanField(default=True, help_text="Features expire before the search does.")
    has_all_garments = models.BooleanField(
        default=False, db_default=False, help_text="It searched one whole photo, with no box or region."
    )

    class Meta:
        indexes = (
            models.Index(fields=["shop", "created_at"], name="search_history"),
            models.Index(
                fields=["shop", "created_at"], condition=models.Q(has_features=True), name="search_features"
            ),
        )

    def __str__(self) -> str:
        return str(self.id)


class SearchedGarment(GarmentFeatureFields):
    """One query garment of a search. The `shown_*` arrays and `scores` have one element per match."""

    search = models.ForeignKey(Search, models.CASCADE, related_name="garments", db_index=False)
    garment_index = models.PositiveSmallIntegerField(help_text="Zero-based index in the search result.")
    # The serialised GarmentReference of each example, for a refinement or a part query.
    examples = models.JSONField(default=list)
    shown_product_ids = ArrayField(models.BigIntegerField(), help_text="In display order.")
    scores = ArrayField(models.FloatField())
    shown_garment_ids = ArrayField(models.BigIntegerField(), help_text="Each product's matched garment.")
    shown_colourway_photo_ids = ArrayField(
        models.BigIntegerField(), help_text="The photo that determined each product's colour variant."
    )
    exact_product_id = models.BigIntegerField(null=True, help_text="The match that was verified, if any.")
    has_more = models.BooleanField(default=False)
    label = models.TextField(blank=True, help_text="A short description, such as: navy striped shirt.")
    is_unmet = models.BooleanField(default=False, help_text="No match on the first page fitted the label.")

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["search", "garment_index"], name="one_garment_per_number"),
        )

    def __str__(self) -> str:
        return f"garment {self.garment_index} of search {self.search_id}"


class Click(models.Model):
    """A click on a match. It duplicates some data of its search, so that training needs no join."""

    shop = models.ForeignKey(Shop, models.CASCADE, related_name="clicks", db_index=False)
    garment = models.ForeignKey(SearchedGarment, models.CASCADE, related_name="clicks", db_index=False)
    # No constraint, because the log outlives deleted products, and a click may race with a deletion.
    product = models.ForeignKey(
        Product, models.DO_NOTHING, related_name="clicks", db_constraint=False, db_index=False
    )
    product_external_id = models.TextField(db_default="", help_text="Names the product after its deletion.")
    position = models.PositiveSmallIntegerField(help_text="One-based rank at which the product was shown.")
    created_at = models.DateTimeField(auto_now_add=True)
    shopper_hash = models.BigIntegerField(help_text="Equal for clicks known to come from one person.")
    source_hash = models.BigIntegerField(help_text="Equal for clicks that may come from one person.")
    is_unmodified_photo_query = models.BooleanField(
        help_text="The search used a photo with no text, required attributes or emphasised parts."
    )

    class Meta:
        constraints = (models.UniqueConstraint(fields=["garment", "product"], name="one_click_per_match"),)
        indexes = (models.Index(fields=["shop", "id"], name="latest_clicks"),)

    def __str__(self) -> str:
        return f"click on product {self.product_id}"


class LogPolicy(models.Model):
    """A shop's settings for retaining its search log and training on it."""

    shop = models.OneToOneField(Shop, models.CASCADE, primary_key=True, related_name="log_policy")
    retention_days = models.PositiveSmallIntegerField(
        "Days to keep searches and clicks",
        default=90,
        validators=[MinValueValidator(1), MaxValueValidator(3650)],
        help_text="Older records are permanently deleted within minutes.",
    )
    clicks_join_auxiliary = models.BooleanField("Use clicked searches as auxiliary photos", default=False)

    def __str__(self) -> str:
        return f"log policy of shop {self.pk}"

    @classmethod
    def get_for_shop(cls, shop_id: int) -> LogPolicy:
        """Return the shop's policy, or an unsaved one with the defaults."""
        return cls.objects.filter(pk=shop_id).first() or cls(shop_id=shop_id)


class QueryPhoto(models.Model):
    """A shopper's photo. The table is unlogged, so no photo reaches the WAL, a WAL archive or a replica."""

    search_id = models.UUIDField(primary_key=True)
    jpeg = models.BinaryField()
    created_at = models.DateTimeField(db_default=Now(), db_index=True)

    def __str__(self) -> str:
        return f"photo of search {self.search_id}"

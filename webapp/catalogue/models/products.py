from decimal import Decimal
from functools import cached_property

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Q, Value
from django.db.models.functions import Concat, Lower
from django.utils import timezone

from webapp.catalogue.models.photos import Photo
from webapp.catalogue.models.shops import Shop
from webapp.catalogue.pricing import get_active_sale_price, select_shown_variant

MAX_EXTERNAL_ID_LENGTH = 255
MAX_BARCODE_LENGTH = 64
# The fields of a variant that imports and administrators set, except its photo.
VARIANT_VALUE_FIELDS = (
    *("external_id", "barcode", "colour", "size", "price", "sale_price", "sale_starts_at", "sale_ends_at"),
    *("in_stock", "url", "withdrawn"),
)

_IS_VISIBLE = Q(hidden=False, withdrawn=False)


class Department(models.TextChoices):
    """A product's target audience. It comes from the merchant and is never inferred from a photo."""

    WOMEN = "women"
    MEN = "men"
    UNISEX = "unisex"
    KIDS = "kids"


class Product(models.Model):
    """Has at least one variant. Prices, stock and links are stored on the variants only."""

    shop = models.ForeignKey(Shop, models.CASCADE, related_name="products", db_index=False)
    external_id = models.CharField(max_length=MAX_EXTERNAL_ID_LENGTH, help_text="The merchant's product ID.")
    title = models.CharField(max_length=500, blank=True)
    category = models.CharField(max_length=500, blank=True)
    brand = models.CharField(max_length=200, blank=True)
    department = models.TextField(choices=Department, blank=True, db_default="", default="")
    # A tag is free text, optionally prefixed with its source column: "summer", "colour: navy".
    tags = ArrayField(models.TextField(), blank=True, db_default=[], default=list)
    currency = models.CharField(max_length=3, blank=True)
    # For the dashboard's product search. Persisted, because lowercasing every row costs more than the scan.
    search_text = models.GeneratedField(
        expression=Lower(
            Concat("external_id", Value(" "), "title", Value(" "), "category", Value(" "), "brand")
        ),
        output_field=models.TextField(),
        db_persist=True,
    )
    # Includes the photos of its variants.
    photos = models.ManyToManyField(Photo, related_name="products")

    hidden = models.BooleanField(default=False, help_text="Excluded from searches by an administrator.")
    withdrawn = models.BooleanField(default=False, help_text="No longer listed by its source.")
    snapshot_key = models.TextField(
        blank=True, help_text="The feed that last listed it. Only that feed can withdraw it."
    )
    # Maps each manually edited field to its imported value. The edit persists until that value changes.
    overridden_source_values = models.JSONField(default=dict, blank=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["shop", "external_id"], name="one_product_per_external_id"),
        )
        indexes = (
            models.Index(F("shop"), Lower("brand"), condition=_IS_VISIBLE, name="product_brand"),
            models.Index(fields=["shop", "department"], condition=_IS_VISIBLE, name="product_department"),
        )

    def __str__(self) -> str:
        return self.title or self.external_id

    @cached_property
    def shown_variant(self) -> Variant | None:
        """The variant whose price, stock and link represent the product. None if all are withdrawn."""
        return select_shown_variant(self.variants.all(), timezone.now())


class Variant(models.Model):
    """One colour and size of a product."""

    product = models.ForeignKey(Product, models.CASCADE, related_name="variants")
    position = models.PositiveSmallIntegerField(default=0)
    external_id = models.CharField(
        max_length=MAX_EXTERNAL_ID_LENGTH, blank=True, help_text="Its SKU, if it has one."
    )
    barcode = models.CharField(max_length=MAX_BARCODE_LENGTH, blank=True, db_default="", default="")
    colour = models.CharField(max_length=200, blank=True)
    size = models.CharField(max_length=200, blank=True)
    # The normalised size, for filtering. Every writer of `size` also writes it.
    size_key = models.TextField(blank=True, db_default="", default="")
    # ISO 4217 currencies have up to 4 decimals.
    price = models.DecimalField(max_digits=14, decimal_places=4, null=True, blank=True)
    sale_price = models.DecimalField(max_digits=14, decimal_places=4, null=True, blank=True)
    # The start is inclusive and the end is exclusive. NULL means unbounded.
    sale_starts_at = models.DateTimeField(null=True, blank=True)
    sale_ends_at = models.DateTimeField(null=True, blank=True)
    in_stock = models.BooleanField(default=True)
    url = models.URLField(max_length=2000, blank=True)
    withdrawn = models.BooleanField(db_default=False, default=False)
    photo = models.ForeignKey(Photo, models.SET_NULL, null=True, blank=True, related_name="variants")
    # As on Product.
    overridden_source_values = models.JSONField(db_default={}, default=dict, blank=True)

    class Meta:
        ordering = ("position",)
        indexes = (
            models.Index(fields=["external_id"], name="variant_external_id"),
            models.Index(fields=["barcode"], name="variant_barcode"),
            models.Index(
                fields=["size_key", "product"],
                condition=Q(in_stock=True, withdrawn=False),
                name="variant_size",
            ),
            models.Index(fields=["price"], name="variant_price"),
            models.Index(
                fields=["sale_price"], condition=Q(sale_price__isnull=False), name="variant_sale_price"
            ),
        )

    def __str__(self) -> str:
        return " / ".join(filter(None, [self.colour, self.size])) or self.external_id

    @property
    def active_sale_price(self) -> Decimal | None:
        return get_active_sale_price(self, timezone.now())

    @property
    def is_default(self) -> bool:
        """Whether this is the unnamed variant of a product that has no SKUs, colours or sizes."""
        return not (self.external_id or self.colour or self.size)

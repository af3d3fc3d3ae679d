from functools import cached_property
from typing import Any

from drf_spectacular.utils import extend_schema_field, extend_schema_serializer
from rest_framework import serializers

from webapp.api.exceptions import format_validation_error
from webapp.api.fields import MultiValueField, PriceField, ProductIdField, StrictChoiceField, StringListField
from webapp.api.pagination import PageRequestSerializer, PageSerializer
from webapp.api.serializers import (
    ROW_STATUSES,
    InvalidItem,
    RequestSerializer,
    ResponseSerializer,
    RowResultSerializer,
)
from webapp.catalogue.models import Department, Photo, Product, Variant
from webapp.imports.readers.rows import MAX_PHOTOS_PER_PRODUCT, MAX_VARIANTS_PER_PRODUCT
from webapp.imports.readers.values import MAX_TAGS_PER_PRODUCT
from webapp.imports.results import get_row_status

MAX_BATCH_PRODUCTS = 500
MAX_BATCH_PHOTOS = 2000


class _OptionalCharField(serializers.CharField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(required=False, allow_blank=True, **kwargs)


class _OfferRequestSerializer(RequestSerializer):
    price = PriceField(required=False, allow_null=True)
    sale_price = PriceField(required=False, allow_null=True)
    sale_starts_at = serializers.DateTimeField(required=False, allow_null=True)
    sale_ends_at = serializers.DateTimeField(required=False, allow_null=True)
    barcode = _OptionalCharField()
    in_stock = serializers.BooleanField(required=False)
    url = _OptionalCharField(help_text="The URL of its page in the shop.")


class VariantRequestSerializer(_OfferRequestSerializer):
    """One combination of colour and size. An omitted field takes the product's value from the same
    request, and otherwise keeps its current value.
    """

    id = _OptionalCharField(help_text="The variant's SKU.")
    colour = _OptionalCharField()
    size = _OptionalCharField()
    image = _OptionalCharField(help_text="The entry of the product's `images` that shows this variant.")
    withdrawn = serializers.BooleanField(required=False, help_text="Excludes the variant from searches.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not any(attrs.get(name) for name in ("id", "colour", "size")):
            raise serializers.ValidationError("A variant requires an `id`, a `colour` or a `size`.")
        return attrs


# A separate base class, so that `id` is the first field.
class _ProductIdRequestSerializer(RequestSerializer):
    id = ProductIdField(help_text="The shop's own product id.")


class ProductRequestSerializer(_ProductIdRequestSerializer, _OfferRequestSerializer):
    """An omitted field keeps its current value."""

    example = {
        "id": "A17",
        "images": ["https://shop.example/a17.jpg"],
        "title": "Linen shirt",
        "department": "men",
        "tags": ["colour: navy"],
        "price": "39.90",
        "currency": "EUR",
        "url": "https://shop.example/a17",
        "variants": [{"size": "M"}, {"size": "L", "in_stock": False}],
    }

    images = MultiValueField(
        serializers.CharField(),
        required=False,
        min_length=1,
        max_length=MAX_PHOTOS_PER_PRODUCT,
        help_text="The public URLs of all its photos. A new product requires at least one. A known URL is "
        "not downloaded again, so give a changed photo a new URL.",
    )
    title = _OptionalCharField()
    category = _OptionalCharField()
    brand = _OptionalCharField()
    department = StrictChoiceField(Department.values, required=False, allow_blank=True)
    tags = MultiValueField(
        serializers.CharField(),
        required=False,
        max_length=MAX_TAGS_PER_PRODUCT,
        help_text="The merchant's tags, such as `summer` or `colour: navy`. The tagger is trained on them.",
    )
    currency = _OptionalCharField(help_text="An ISO 4217 code, such as EUR. Defaults to the shop's currency.")
    withdrawn = serializers.BooleanField(required=False, help_text="Excludes the product from searches.")
    variants = MultiValueField(
        VariantRequestSerializer(),
        required=False,
        max_length=MAX_VARIANTS_PER_PRODUCT,
        help_text="All its variants, matched by `id` or else by colour and size. Those that are not listed "
        "are withdrawn, and keep their data. If omitted, the product's price, stock and URL apply to all its "
        "variants.",
    )
    variant_updates = MultiValueField(
        VariantRequestSerializer(),
        required=False,
        min_length=1,
        max_length=MAX_VARIANTS_PER_PRODUCT,
        help_text="Like `variants`, but the variants that are not listed stay as they are.",
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "variants" in attrs and "variant_updates" in attrs:
            raise serializers.ValidationError("Send either `variants` or `variant_updates`, not both.")
        for variant in attrs.get("variants") or attrs.get("variant_updates", ()):
            image = variant.get("image")
            if image and image not in attrs.get("images", ()):
                raise serializers.ValidationError(f"The variant image {image[:200]!r} is not in `images`.")
        return attrs

    def run_validation(self, data: Any = serializers.empty) -> dict[str, Any] | InvalidItem:
        # An invalid product fails alone: it must not fail its batch.
        try:
            return super().run_validation(data)
        except serializers.ValidationError as error:
            return InvalidItem(data, format_validation_error(error))


class ProductBatchRequestSerializer(RequestSerializer):
    products = MultiValueField(ProductRequestSerializer(), min_length=1, max_length=MAX_BATCH_PRODUCTS)

    def validate_products(self, products: list[Any]) -> list[Any]:
        image_count = sum(len(product.get("images", ())) for product in products if isinstance(product, dict))
        if image_count > MAX_BATCH_PHOTOS:
            raise serializers.ValidationError(
                f"The batch lists {image_count:,} images, but the limit is {MAX_BATCH_PHOTOS:,}. Split it."
            )
        return products


class DeletionBatchRequestSerializer(RequestSerializer):
    example = {"ids": ["A17"]}

    ids = MultiValueField(ProductIdField(), min_length=1, max_length=MAX_BATCH_PRODUCTS)


class ProductListRequestSerializer(PageRequestSerializer):
    id = ProductIdField(required=False, allow_blank=True, help_text="Return only the product with this id.")


class PhotoSerializer(ResponseSerializer):
    name = serializers.CharField(help_text="The URL or file name from which it was first imported.")
    status = serializers.SerializerMethodField()
    cause = serializers.CharField(source="error_message", help_text="The error message, if it failed.")
    image_url = serializers.SerializerMethodField(help_text="`null` until the photo has been analysed.")

    @extend_schema_field(serializers.ChoiceField(ROW_STATUSES))
    def get_status(self, photo: Photo) -> str:
        return get_row_status([photo.status])

    @extend_schema_field(serializers.URLField(allow_null=True))
    def get_image_url(self, photo: Photo) -> str | None:
        return self.build_thumbnail_url(photo.digest) if photo.is_analysed else None


class VariantSerializer(ResponseSerializer):
    id = serializers.CharField(source="external_id")
    price = PriceField("product.currency", allow_null=True)
    sale_price = PriceField("product.currency", allow_null=True, help_text="Applies within the sale period.")
    sale_starts_at = serializers.DateTimeField(allow_null=True)
    sale_ends_at = serializers.DateTimeField(allow_null=True)
    barcode = serializers.CharField()
    in_stock = serializers.BooleanField()
    url = serializers.CharField()
    colour = serializers.CharField()
    size = serializers.CharField()
    image = serializers.SerializerMethodField(help_text="The `name` of the variant's photo.")

    def get_image(self, variant: Variant) -> str:
        return variant.photo.name if variant.photo else ""


class ProductSerializer(ResponseSerializer):
    """Its prices, barcode, stock and URL are those of the cheapest variant in stock."""

    id = serializers.CharField(source="external_id")
    price = PriceField(source="shown_variant.price", allow_null=True)
    sale_price = PriceField(
        source="shown_variant.active_sale_price", allow_null=True, help_text="`null` outside the sale period."
    )
    sale_starts_at = serializers.DateTimeField(source="shown_variant.sale_starts_at", allow_null=True)
    sale_ends_at = serializers.DateTimeField(source="shown_variant.sale_ends_at", allow_null=True)
    barcode = serializers.SerializerMethodField()
    in_stock = serializers.SerializerMethodField()
    url = serializers.SerializerMethodField()
    status = serializers.SerializerMethodField(
        help_text="`pending` while any photo is pending, then the best status among its photos."
    )
    title = serializers.CharField()
    category = serializers.CharField()
    brand = serializers.CharField()
    department = serializers.CharField()
    tags = StringListField()
    currency = serializers.CharField()
    withdrawn = serializers.BooleanField()
    hidden = serializers.BooleanField(help_text="Whether an administrator has excluded it from searches.")
    photos = PhotoSerializer(many=True)
    variants = serializers.SerializerMethodField(help_text="Empty if it has no SKU, colour or size.")
    withdrawn_variants = serializers.SerializerMethodField()

    def get_barcode(self, product: Product) -> str:
        return product.shown_variant.barcode if product.shown_variant else ""

    def get_in_stock(self, product: Product) -> bool:
        return bool(product.shown_variant and product.shown_variant.in_stock)

    def get_url(self, product: Product) -> str:
        return product.shown_variant.url if product.shown_variant else ""

    @extend_schema_field(VariantSerializer(many=True))
    def get_variants(self, product: Product) -> Any:
        return self._serialize_variants(product, withdrawn=False)

    @extend_schema_field(VariantSerializer(many=True))
    def get_withdrawn_variants(self, product: Product) -> Any:
        return self._serialize_variants(product, withdrawn=True)

    @extend_schema_field(serializers.ChoiceField(ROW_STATUSES))
    def get_status(self, product: Product) -> str:
        return get_row_status([photo.status for photo in product.photos.all()])

    def _serialize_variants(self, product: Product, withdrawn: bool) -> list[Any]:
        return [
            self._variant_serializer.to_representation(variant)
            for variant in product.variants.all()
            if variant.withdrawn == withdrawn and not variant.is_default
        ]

    @cached_property
    def _variant_serializer(self) -> VariantSerializer:
        return VariantSerializer(context=self.context)


class ProductPageSerializer(PageSerializer):
    products = ProductSerializer(many=True)


@extend_schema_serializer(component_name="Outcomes")
class BatchResultSerializer(ResponseSerializer):
    results = RowResultSerializer(
        source="*", many=True, help_text="One result per product, in request order."
    )


class DeletionSerializer(ResponseSerializer):
    id = serializers.CharField(source="external_id")
    deleted = serializers.BooleanField(source="is_deleted", help_text="`false` if the product did not exist.")


@extend_schema_serializer(component_name="Deletions")
class DeletionBatchResultSerializer(ResponseSerializer):
    results = DeletionSerializer(source="*", many=True, help_text="One result per id, in request order.")

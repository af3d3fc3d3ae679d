from typing import Any

from drf_spectacular.utils import extend_schema_field, extend_schema_serializer
from rest_framework import serializers

from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.parsing.parts import PART_GROUPS
from s2s_engine.types import REGIONS
from webapp.api.fields import MultiValueField, PriceField, ProductIdField, StrictChoiceField
from webapp.api.pagination import MAX_CURSOR_LENGTH
from webapp.api.serializers import RequestSerializer
from webapp.catalogue.models import Department
from webapp.imports.readers.values import MAX_CELL_LENGTH
from webapp.search.types import DEFAULT_LIMIT, MAX_EXAMPLES, MAX_LIMIT, MAX_PHOTOS, MAX_TEXT_LENGTH

PART_GROUP_NAMES = tuple(dict.fromkeys(name for groups in PART_GROUPS.values() for name in groups))

_MAX_LIST_LENGTH = 100
_MAX_GARMENT_INDEX = 1000
_EXAMPLE_SEARCH_ID = "0b0e3f0c-5c1d-4a55-9f0e-3d1b7c2a9e64"
_URL_SCHEMA = {"type": "string", "format": "uri", "maxLength": MAX_CELL_LENGTH}


class _AttributeValueField(StrictChoiceField):
    def __init__(self) -> None:
        super().__init__(
            [f"{name}:{value}" for name, attribute in ATTRIBUTES.items() for value in attribute.values]
        )

    def get_suggested_choices(self, invalid_value: str) -> list[str]:
        attribute_name = invalid_value.split(":")[0]
        choices = [choice for choice in self.choices if choice.split(":")[0] == attribute_name]
        return choices or [f"{name}:VALUE" for name in ATTRIBUTES]


@extend_schema_field(
    {"oneOf": [_URL_SCHEMA, {"type": "array", "items": _URL_SCHEMA, "maxItems": MAX_PHOTOS}]}
)
class _UrlListField(MultiValueField):
    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value([data] if isinstance(data, str) else data)


class _BoxField(MultiValueField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(
            serializers.FloatField(min_value=0, max_value=1),
            split_commas=True,
            min_length=4,
            max_length=4,
            help_text="The bounding box: left, top, right, bottom, as fractions of the upright photo.",
            **kwargs,
        )

    def to_internal_value(self, data: Any) -> Any:
        box = super().to_internal_value(data)
        if len(box) != 4 or not (box[0] < box[2] and box[1] < box[3]):
            raise serializers.ValidationError(
                f"Expected left, top, right, bottom with left < right and top < bottom, but got {box}."
            )
        return tuple(box)


def _make_region_field() -> StrictChoiceField:
    return StrictChoiceField(
        REGIONS,
        required=False,
        help_text="Makes this region of the most prominent person the first garment. `upper` includes "
        "dresses. By default, garments are ordered by prominence.",
    )


def _make_parts_field(help_text: str) -> MultiValueField:
    child = StrictChoiceField(PART_GROUP_NAMES)
    return MultiValueField(
        child, split_commas=True, required=False, max_length=_MAX_LIST_LENGTH, help_text=help_text
    )


def _make_filter_values_field(help_text: str) -> MultiValueField:
    child = serializers.CharField(max_length=200)
    return MultiValueField(child, required=False, max_length=_MAX_LIST_LENGTH, help_text=help_text)


def _make_garment_index_field(help_text: str, **kwargs: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=0, max_value=_MAX_GARMENT_INDEX, help_text=help_text, **kwargs)


def _make_limit_field() -> serializers.IntegerField:
    return serializers.IntegerField(
        min_value=1,
        max_value=MAX_LIMIT,
        default=DEFAULT_LIMIT,
        help_text="The number of matches per garment.",
    )


def _count_photos(attrs: dict[str, Any]) -> int:
    return len(attrs.get("image", ())) + len(attrs.get("image_url", ()))


class _SearchOptionsRequestSerializer(RequestSerializer):
    words = serializers.CharField(
        max_length=MAX_TEXT_LENGTH,
        required=False,
        allow_blank=True,
        help_text="A text query: “black sleeveless dress”. With a photo or product, a modifier: “in green”.",
    )
    limit = _make_limit_field()
    visitor = serializers.CharField(
        max_length=200,
        required=False,
        allow_blank=True,
        help_text="Your own opaque id for the shopper. Clicks without one contribute little to training.",
    )
    attributes = MultiValueField(
        _AttributeValueField(),
        split_commas=True,
        required=False,
        max_length=len(ATTRIBUTES),
        help_text="Attribute values that every match must have, regardless of the photo: `colour:green`.",
    )
    brands = _make_filter_values_field("Matches any of these brands, ignoring case.")
    departments = MultiValueField(
        StrictChoiceField(Department.values),
        split_commas=True,
        required=False,
        max_length=_MAX_LIST_LENGTH,
        help_text="Matches any of these departments. By default, the matches are all children's or all "
        "adults', as `words` or the best match decides.",
    )
    sizes = _make_filter_values_field("At least one of these sizes must be in stock.")
    min_price = PriceField(
        required=False, help_text="Price filters apply to the sale price, if there is one."
    )
    max_price = PriceField(required=False)
    in_stock = serializers.BooleanField(default=False, help_text="Excludes products that are sold out.")

    def validate_attributes(self, pairs: list[str]) -> dict[str, str]:
        attributes: dict[str, str] = {}
        for name, value in (pair.split(":") for pair in pairs):
            if attributes.setdefault(name, value) != value:
                raise serializers.ValidationError(f"{name} has two values: {attributes[name]} and {value}.")
        return attributes

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        min_price, max_price = attrs.get("min_price"), attrs.get("max_price")
        if min_price is not None and max_price is not None and min_price > max_price:
            raise serializers.ValidationError(f"min_price ({min_price}) exceeds max_price ({max_price}).")
        return attrs


class _PhotoRequestSerializer(RequestSerializer):
    image_url = _UrlListField(
        serializers.CharField(max_length=MAX_CELL_LENGTH),
        required=False,
        max_length=MAX_PHOTOS,
        help_text="The public http or https URL of a photo.",
    )
    region = _make_region_field()
    box = _BoxField(required=False)


class _UploadRequestSerializer(RequestSerializer):
    image = MultiValueField(
        serializers.FileField(allow_empty_file=True),
        required=False,
        max_length=MAX_PHOTOS,
        help_text="JPEG, PNG, WebP, AVIF, HEIC, GIF, TIFF or BMP, up to 40 MB and 80 megapixels. More than "
        "1,024 pixels per side only adds latency.",
    )


class DetectRequestSerializer(_PhotoRequestSerializer):
    example = {"image_url": "https://shop.example/street.jpg"}

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if (photo_count := _count_photos(attrs)) != 1:
            raise serializers.ValidationError(f"Expected one `image` or `image_url`, but got {photo_count}.")
        return attrs


class DetectUploadRequestSerializer(_UploadRequestSerializer, DetectRequestSerializer):
    pass


class SearchRequestSerializer(_PhotoRequestSerializer, _SearchOptionsRequestSerializer):
    example = {"words": "black sleeveless dress", "max_price": "80.00", "visitor": "shopper-17"}

    parts = _make_parts_field("The parts to emphasise, in the first garment whose region has them.")
    keep_photo = serializers.BooleanField(
        default=False,
        help_text="Stores the photo without its metadata for under an hour, for searches in other boxes.",
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        photo_count = _count_photos(attrs)
        if photo_count > MAX_PHOTOS:
            raise serializers.ValidationError(f"Expected at most {MAX_PHOTOS} photos, but got {photo_count}.")
        if photo_count == 0:
            if not (attrs.get("words") or attrs.get("attributes")):
                raise serializers.ValidationError("Send an `image`, an `image_url` or `words`.")
            for name in ("box", "parts", "keep_photo"):
                if attrs.get(name):
                    raise serializers.ValidationError({name: "This field requires a photo."})
        return super().validate(attrs)


class SearchUploadRequestSerializer(_UploadRequestSerializer, SearchRequestSerializer):
    pass


class ExampleRequestSerializer(RequestSerializer):
    search_id = serializers.UUIDField(help_text="The id of a search made with any of the shop's keys.")
    garment = _make_garment_index_field("The garment's index in that search's `garments`.", default=0)
    parts = _make_parts_field("The parts to emphasise, chosen from that garment's `parts`.")


class RefineRequestSerializer(_SearchOptionsRequestSerializer):
    example = {
        "examples": [{"search_id": _EXAMPLE_SEARCH_ID, "parts": ["collar"]}],
        "attributes": ["colour:green"],
    }

    examples = MultiValueField(ExampleRequestSerializer(), min_length=1, max_length=MAX_EXAMPLES)


class BoxRequestSerializer(_SearchOptionsRequestSerializer):
    example = {"box": [0.2, 0.15, 0.75, 0.55]}

    box = _BoxField()
    region = _make_region_field()


@extend_schema_serializer(component_name="LikeProduct")
class ProductSearchRequestSerializer(_SearchOptionsRequestSerializer):
    example = {"product_id": "A17", "in_stock": True}

    product_id = ProductIdField()


class MatchesRequestSerializer(RequestSerializer):
    cursor = serializers.CharField(
        max_length=MAX_CURSOR_LENGTH, help_text="The `next_cursor` of a garment or of the previous page."
    )
    limit = _make_limit_field()


class ClickRequestSerializer(RequestSerializer):
    example = {"search_id": _EXAMPLE_SEARCH_ID, "product_id": "A17"}

    # Analytics trackers add their own fields, and nobody would notice that their requests fail.
    allow_unknown_fields = True

    search_id = serializers.UUIDField()
    product_id = ProductIdField()
    garment = _make_garment_index_field(
        "The garment's index. Needed only if the product matched two garments.",
        required=False,
        allow_null=True,
    )

from drf_spectacular.utils import extend_schema_field, extend_schema_serializer
from rest_framework import serializers

from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.types import REGIONS
from webapp.api.fields import PriceField, RoundedFloatField, StringListField
from webapp.api.pagination import PageSerializer
from webapp.api.search.request_serializers import PART_GROUP_NAMES
from webapp.api.serializers import ResponseSerializer
from webapp.search.facets import Facets
from webapp.search.types import Offer


class OfferSerializer(ResponseSerializer):
    """A product, with the price and stock of the colour variant that matched. Unknown strings are empty."""

    id = serializers.CharField(source="external_id", help_text="The shop's own product id.")
    title = serializers.CharField()
    brand = serializers.CharField()
    price = PriceField(allow_null=True, help_text="The price that the shopper pays.")
    regular_price = PriceField(allow_null=True, help_text="`null` unless the product is on sale.")
    currency = serializers.CharField()
    in_stock = serializers.BooleanField()
    colour = serializers.CharField(help_text="The merchant's name for the colour.")
    sizes = StringListField(help_text="The sizes that are in stock.")
    url = serializers.CharField()
    image_url = serializers.SerializerMethodField(
        help_text="The product's first photo in the colour that matched. It requires no API key."
    )

    @extend_schema_field(serializers.URLField())
    def get_image_url(self, offer: Offer) -> str:
        return self.build_thumbnail_url(offer.photo_digest)


class ComparisonSerializer(ResponseSerializer):
    value = serializers.CharField()
    matches = serializers.BooleanField(
        source="is_match", allow_null=True, help_text="`null` if only the product has the attribute."
    )


class MatchSerializer(ResponseSerializer):
    score = RoundedFloatField(4, source="match.score", help_text="The similarity, from 0 to 1.")
    weak = serializers.BooleanField(
        source="match.is_weak", help_text="Whether the similarity is low, or the garment is of another kind."
    )
    exact = serializers.BooleanField(
        source="match.is_exact", help_text="Whether the product is verified as the item in the photo."
    )
    product = OfferSerializer(source="match.offer")
    attributes = serializers.DictField(source="comparisons", child=ComparisonSerializer())


class MatchesSerializer(PageSerializer):
    matches = MatchSerializer(many=True, help_text="Best match first. No product repeats across pages.")


class PredictionSerializer(ResponseSerializer):
    value = serializers.CharField()
    confidence = RoundedFloatField(3)


class DetectedGarmentSerializer(ResponseSerializer):
    region = serializers.ChoiceField(REGIONS, source="garment.region")
    box = serializers.ListField(
        source="garment.box",
        child=RoundedFloatField(3),
        min_length=4,
        max_length=4,
        help_text="Left, top, right, bottom, as fractions of the upright photo.",
    )
    attributes = serializers.DictField(
        source="garment.attributes",
        child=PredictionSerializer(),
        help_text="The applicable attributes that were predicted with enough confidence.",
    )
    parts = serializers.ListField(
        source="garment.visible_parts",
        child=serializers.ChoiceField(PART_GROUP_NAMES),
        help_text="The visible parts, which a search can emphasise.",
    )


class GarmentSerializer(DetectedGarmentSerializer, MatchesSerializer):
    pass


class DetectionSerializer(ResponseSerializer):
    garments = DetectedGarmentSerializer(source="*", many=True)


@extend_schema_serializer(component_name="Answer")
class SearchResultSerializer(ResponseSerializer):
    search_id = serializers.UUIDField()
    garments = GarmentSerializer(many=True, help_text="Empty if no clothing was found.")


@extend_schema_serializer(component_name="Recommendation")
class RecommendationSerializer(SearchResultSerializer):
    from_clicks = serializers.IntegerField(
        source="click_based_count",
        help_text="The number of leading matches that are based on clicks. The rest are visually similar.",
    )


class ClickSerializer(ResponseSerializer):
    recorded = serializers.BooleanField(source="*", help_text="`false` if the click was already recorded.")


class FilterChoicesSerializer(ResponseSerializer):
    brands = StringListField()
    departments = StringListField()
    sizes = StringListField()
    attributes = serializers.SerializerMethodField(help_text="The values of each attribute.")

    @extend_schema_field(serializers.DictField(child=StringListField()))
    def get_attributes(self, facets: Facets) -> dict[str, list[str]]:
        return {name: list(attribute.values) for name, attribute in ATTRIBUTES.items()}

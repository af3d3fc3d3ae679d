"""Describes the JSON of `imports.previews.build_preview` in the OpenAPI schema."""

from typing import Any

from drf_spectacular.extensions import OpenApiSerializerFieldExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import Direction
from rest_framework import serializers

from webapp.imports.summary import MAX_CHANGES_PER_KIND


class PreviewCountsSerializer(serializers.Serializer[Any]):
    new = serializers.IntegerField(help_text="Products.")
    changed = serializers.IntegerField(help_text="Products.")
    unchanged = serializers.IntegerField(help_text="Products.")
    withdrawn = serializers.IntegerField(help_text="Products that a snapshot lacks.")
    failed = serializers.IntegerField(help_text="Rows.")
    variants_new = serializers.IntegerField(help_text="Variants added to existing products.")
    variants_withdrawn = serializers.IntegerField()
    edits_kept = serializers.IntegerField(help_text="Edits that are kept, because the source is unchanged.")


class PreviewChangeSerializer(serializers.Serializer[Any]):
    kind = serializers.ChoiceField(["new", "changed", "withdrawn", "kept"])
    id = serializers.CharField(help_text="The product's id.")
    variant = serializers.CharField(help_text="The variant's name, or empty.")
    field = serializers.CharField()
    old = serializers.CharField(help_text="The stored value, as text.")
    new = serializers.CharField(help_text="The source's value, or the title of a new product.")


class PreviewColumnSerializer(serializers.Serializer[Any]):
    header = serializers.CharField()
    field = serializers.CharField(help_text="Empty if the column is ignored.")
    sample = serializers.CharField()


class PreviewSerializer(serializers.Serializer[Any]):
    """If the source cannot be read, only `error` is sure to be present."""

    error = serializers.CharField(help_text="Why the import cannot start, or empty.")
    format = serializers.CharField(required=False)
    encoding = serializers.CharField(required=False, help_text="Empty if the source is not text.")
    encoding_sample = serializers.CharField(required=False, help_text="Text decoded with `encoding`.")
    columns = PreviewColumnSerializer(many=True, required=False)
    counts = PreviewCountsSerializer(required=False)
    changes = PreviewChangeSerializer(
        many=True, required=False, help_text=f"The first {MAX_CHANGES_PER_KIND} of each kind."
    )
    warnings = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="What looks wrong, such as a price in cents."
    )
    problems = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="The errors of the first failed rows."
    )
    doubt = serializers.CharField(
        required=False, help_text="Why a snapshot may be truncated, and so needs `accept_shrinking`."
    )
    departments = serializers.DictField(
        child=serializers.IntegerField(), required=False, help_text="The product count of each department."
    )
    samples = serializers.ListField(
        child=serializers.DictField(), required=False, help_text="The first products."
    )


class PreviewField(serializers.SerializerMethodField):
    """An object with the keys of PreviewSerializer, and others that only the dashboard needs."""


class PreviewFieldExtension(OpenApiSerializerFieldExtension):
    target_class = PreviewField

    def map_serializer_field(self, auto_schema: AutoSchema, direction: Direction) -> dict[str, Any]:
        component = auto_schema.resolve_serializer(PreviewSerializer, direction)
        return {"type": "object", "additionalProperties": {}, "allOf": [component.ref]}

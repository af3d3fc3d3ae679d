"""Base classes of all serializers, and the serializers that several endpoints share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any, get_args

from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers
from rest_framework.utils.serializer_helpers import BindingDict

from webapp.api.fields import PriceField
from webapp.imports.results import RowStatus
from webapp.imports.types import ChangeType

ROW_STATUSES = get_args(RowStatus)

# DRF coerces types: it would accept the number 1.10 as the id "1.1", and the number 0 as false.
_JSON_TYPES_BY_FIELD: list[tuple[type[Any], tuple[type, ...], str]] = [
    (serializers.CharField, (str,), "string"),
    (serializers.UUIDField, (str,), "string"),
    (serializers.BooleanField, (bool,), "boolean"),
    (serializers.IntegerField, (int, float), "number"),
    (serializers.FloatField, (int, float), "number"),
]
# Faster equivalents of `to_representation`, for the most frequent fields of a search result.
_BUILTIN_CONVERTERS: dict[type, type] = {serializers.CharField: str, serializers.BooleanField: bool}


class CachedFieldsSerializer(serializers.Serializer[Any]):
    """A serializer whose instances share their fields if they have the same class and context.

    DRF deep-copies every field for each instance, which takes longer than serializing a search result.
    Fields must therefore be stateless. The only context that they receive is `thumbnail_base_url`.
    """

    @cached_property
    def fields(self) -> BindingDict:
        return _build_fields(type(self), self.context.get("thumbnail_base_url"))


@lru_cache(4096)
def _build_fields(
    serializer_class: type[CachedFieldsSerializer], thumbnail_base_url: str | None
) -> BindingDict:
    prototype = serializer_class(context={"thumbnail_base_url": thumbnail_base_url})
    return super(CachedFieldsSerializer, prototype).fields


class RequestSerializer(CachedFieldsSerializer):
    """A serializer that rejects unknown fields and values of the wrong JSON type."""

    # Ignoring a misspelt filter would silently return wrong results.
    allow_unknown_fields = False
    example: dict[str, Any]  # for the OpenAPI schema; subclasses do not inherit it

    def to_internal_value(self, data: Any) -> Any:
        if not self.allow_unknown_fields and isinstance(data, Mapping):
            unknown_name = next((name for name in data if name not in self.fields), None)
            if unknown_name is not None:
                message = f"Unknown field. Valid fields: {', '.join(self.fields) or 'none'}."
                raise serializers.ValidationError({unknown_name[:50]: [message]})
        if type(data) is dict:  # Form data is a QueryDict, and all of its values are strings.
            for name, value in data.items():
                if name in self.fields:
                    _check_json_type(self.fields[name], value, name)
        return super().to_internal_value(data)


def _check_json_type(field: Any, value: Any, name: str) -> None:
    if isinstance(field, serializers.ListField) and isinstance(value, list):
        for item in value[: field.max_length]:
            _check_json_type(field.child, item, name)
    for field_class, allowed_types, type_name in _JSON_TYPES_BY_FIELD:
        if value is not None and type(value) not in allowed_types and isinstance(field, field_class):
            raise serializers.ValidationError({name: [f"Expected a JSON {type_name}."]})


class EmptyRequestSerializer(RequestSerializer):
    """The input of an operation that takes no parameters."""


@dataclass(frozen=True)
class InvalidItem:
    """Stands in the validated data for an item that failed validation without failing its batch."""

    data: Any  # as sent
    message: str


def _select_getter(field: serializers.Field[Any, Any, Any, Any]) -> Callable[[Any], Any]:
    """Use `attrgetter`, unless the field computes its value or its path may pass through None."""
    source = str(field.source)
    needs_field_getter = (
        source == "*" or isinstance(field, PriceField) or (field.allow_null and "." in source)
    )
    return field.get_attribute if needs_field_getter else attrgetter(source)


class ResponseSerializer(CachedFieldsSerializer):
    """A read-only serializer of objects. A field's `source` is "*" or a dotted path of attributes."""

    def to_representation(self, instance: Any) -> dict[str, Any]:
        # Field.get_attribute also handles mappings and callables, which makes it several times slower.
        return {
            name: None if (value := get_value(instance)) is None else serialize_value(value)
            for name, get_value, serialize_value in self._field_accessors
        }

    @cached_property
    def _field_accessors(self) -> list[tuple[str, Callable[[Any], Any], Callable[[Any], Any]]]:
        return [
            (
                name,
                _select_getter(field),
                _BUILTIN_CONVERTERS.get(type(field), field.to_representation),
            )
            for name, field in self.fields.items()
        ]

    def build_thumbnail_url(self, photo_digest: str) -> str:
        return f"{self.context['thumbnail_base_url']}{photo_digest}.jpg"


@extend_schema_serializer(component_name="Fault")
class ErrorDetailSerializer(ResponseSerializer):
    code = serializers.CharField(help_text="A stable, machine-readable code.")
    message = serializers.CharField(help_text="A human-readable message. Its wording may change.")


class ErrorSerializer(ResponseSerializer):
    error = ErrorDetailSerializer()


@extend_schema_serializer(component_name="Problem")
class RowErrorSerializer(ResponseSerializer):
    photo = serializers.CharField(
        source="photo_name", help_text="The photo's name or URL, if a photo failed."
    )
    cause = serializers.CharField(source="message")


# The result for one product of a batch or an import.
@extend_schema_serializer(component_name="Outcome")
class RowResultSerializer(ResponseSerializer):
    id = serializers.CharField(source="external_id")
    status = serializers.ChoiceField(
        ROW_STATUSES,
        help_text="`pending` until the photos are analysed, then `indexed` (searchable) or `not_clothing`. "
        "`failed` if `problems` is not empty. `removed` if the photos have since been deleted.",
    )
    change = serializers.ChoiceField(
        get_args(ChangeType), allow_null=True, help_text="The change that was stored, or `null` if skipped."
    )
    problems = RowErrorSerializer(source="errors", many=True)

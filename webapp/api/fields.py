"""Serializer fields shared by all endpoints."""

from decimal import Decimal
from operator import attrgetter
from typing import Any, NoReturn

from rest_framework import serializers

from webapp.catalogue.models import MAX_EXTERNAL_ID_LENGTH
from webapp.catalogue.money import format_amount


class MultiValueField(serializers.ListField):
    """A JSON list, or a repeated form field. In a form, empty values are ignored."""

    def __init__(
        self, child: serializers.Field[Any, Any, Any, Any], split_commas: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(child=child, **kwargs)
        self._split_commas = split_commas

    def get_value(self, dictionary: Any) -> Any:
        values = super().get_value(dictionary)
        if not hasattr(dictionary, "getlist") or not isinstance(values, list):
            return values
        if self._split_commas:
            values = [item.strip().lower() for value in values for item in str(value).split(",")]
        return [value for value in values if value != ""] or serializers.empty

    def to_internal_value(self, data: Any) -> Any:
        # DRF would validate every item before it checks the length.
        if isinstance(data, list) and self.max_length and len(data) > self.max_length:
            self.fail("max_length", max_length=self.max_length)
        return super().to_internal_value(data)


class StrictChoiceField(serializers.ChoiceField):
    """A ChoiceField whose error message lists the valid choices."""

    def fail(self, key: str, **kwargs: Any) -> NoReturn:
        if key == "invalid_choice":
            value = str(kwargs["input"])
            choices = ", ".join(self.get_suggested_choices(value))
            raise serializers.ValidationError(f"{value[:50]!r} is not one of {choices}.")
        super().fail(key, **kwargs)

    def get_suggested_choices(self, invalid_value: str) -> list[str]:
        return list(self.choices)


class StringListField(serializers.ListField):
    child = serializers.CharField()


class ProductIdField(serializers.CharField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(max_length=MAX_EXTERNAL_ID_LENGTH, trim_whitespace=False, **kwargs)


class RoundedFloatField(serializers.FloatField):
    def __init__(self, decimal_places: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._decimal_places = decimal_places

    def to_representation(self, value: Any) -> Any:
        return round(float(value), self._decimal_places)


class PriceField(serializers.DecimalField):
    """A price: a string in responses, and a string or a number in requests.

    In a response it has the decimals of the currency that `currency_source` names, in dotted notation.
    """

    def __init__(self, currency_source: str = "currency", **kwargs: Any) -> None:
        super().__init__(max_digits=14, decimal_places=4, min_value=0, **kwargs)
        self._get_currency = attrgetter(currency_source)

    def to_internal_value(self, data: Any) -> Decimal:
        return Decimal(format_amount(super().to_internal_value(data), currency=""))

    def get_attribute(self, instance: Any) -> Any:
        amount = super().get_attribute(instance)
        return None if amount is None else format_amount(amount, self._get_currency(instance))

    def to_representation(self, value: Any) -> str:
        return str(value)

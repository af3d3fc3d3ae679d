"""The form on a product's page. Prices, currencies and tags are parsed by the importer's functions."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone

from webapp.catalogue.identifiers import normalize_id
from webapp.catalogue.models import MAX_EXTERNAL_ID_LENGTH, Department, Photo, Product, Variant
from webapp.catalogue.models.products import MAX_BARCODE_LENGTH, VARIANT_VALUE_FIELDS
from webapp.catalogue.money import format_amount, parse_price
from webapp.catalogue.sizes import split_sizes
from webapp.dashboard.forms import CurrencyField, HttpUrlField
from webapp.imports.readers.values import clean_tags, join_tags, split_tags

PRODUCT_FIELDS = ("title", "category", "brand", "department", "currency", "tags")
VARIANT_FIELDS = (*VARIANT_VALUE_FIELDS, "photo")
_PRICE_FIELDS = ("price", "sale_price")
# `edit_product` adds a variant for a negative primary key.
_NEW_VARIANT_PK = -1


class TagsField(forms.Field):
    widget = forms.Textarea(attrs={"rows": 2})

    def prepare_value(self, value: Any) -> Any:
        return join_tags(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> list[str]:
        try:
            return clean_tags(split_tags(value or ""))
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error


class SaleTimeField(forms.DateTimeField):
    widget = forms.DateTimeInput({"type": "datetime-local", "step": 1}, "%Y-%m-%dT%H:%M:%S")

    def __init__(self, label: str) -> None:
        super().__init__(label=f"{label} ({timezone.get_default_timezone_name()})", required=False)


class ProductForm(forms.Form):
    """Edits a product and at most one of its variants, which may be new."""

    title = forms.CharField(max_length=500, required=False)
    category = forms.CharField(max_length=500, required=False)
    brand = forms.CharField(max_length=200, required=False)
    department = forms.ChoiceField(choices=[("", "None"), *Department.choices], required=False)
    currency = CurrencyField(required=False)
    tags = TagsField(
        required=False,
        help_text="Comma-separated, such as “navy, linen, sleeve: short”. They override detected attributes.",
    )

    price = forms.CharField(required=False, widget=forms.TextInput({"inputmode": "decimal"}))
    sale_price = forms.CharField(required=False, widget=forms.TextInput({"inputmode": "decimal"}))
    sale_starts_at = SaleTimeField("Sale starts")
    sale_ends_at = SaleTimeField("Sale ends")
    colour = forms.CharField(max_length=200, required=False)
    size = forms.CharField(max_length=200, required=False)
    external_id = forms.CharField(label="SKU", max_length=MAX_EXTERNAL_ID_LENGTH, required=False)
    barcode = forms.CharField(max_length=MAX_BARCODE_LENGTH, required=False)
    url = HttpUrlField(label="Link", max_length=2000)
    photo = forms.ChoiceField(required=False)
    in_stock = forms.BooleanField(required=False)
    withdrawn = forms.BooleanField(required=False)

    def __init__(
        self, product: Product, variant: Variant | None, photos: Sequence[Photo], data: QueryDict | None
    ) -> None:
        self.product, self.variant = product, variant
        self._stated_currency = ""  # from a price such as "20 EUR"
        self._photos_by_id = {str(photo.pk): photo for photo in photos}
        super().__init__(data, initial={name: getattr(product, name) for name in PRODUCT_FIELDS})
        if variant:
            self.initial.update({name: getattr(variant, name) for name in VARIANT_VALUE_FIELDS})
            self.initial["photo"] = variant.photo_id
            for name in _PRICE_FIELDS:
                if self.initial[name] is not None:
                    self.initial[name] = format_amount(self.initial[name], product.currency)
            choices = [(photo.pk, f"{number}. {photo.name}") for number, photo in enumerate(photos, 1)]
            self.fields["photo"] = forms.ChoiceField(choices=[("", "None"), *choices], required=False)
        else:
            for name in VARIANT_FIELDS:
                del self.fields[name]
        # changed_data then compares with the rendered values, so a stale form does not undo an import.
        for field in self.fields.values():
            field.show_hidden_initial = True

    @property
    def product_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in PRODUCT_FIELDS]

    @property
    def variant_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name in VARIANT_FIELDS]

    def clean_price(self) -> Decimal | None:
        return self._parse_price("price")

    def clean_sale_price(self) -> Decimal | None:
        return self._parse_price("sale_price") or None  # As in a feed, 0 means no sale.

    def clean_external_id(self) -> str:
        return normalize_id(self.cleaned_data["external_id"])

    def clean_barcode(self) -> str:
        return normalize_id(self.cleaned_data["barcode"])

    def clean_size(self) -> str:
        size = " ".join(self.cleaned_data["size"].split())
        if len(split_sizes(size)) > 1:
            raise forms.ValidationError(f"“{size}” lists several sizes. Add one variant for each.")
        return size

    def clean_photo(self) -> Photo | None:
        return self._photos_by_id.get(self.cleaned_data["photo"])

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        key_values = [values.get(name, True) for name in ("external_id", "colour", "size")]
        if self.variant and not self.variant.pk and not any(key_values):
            raise forms.ValidationError("A new variant needs a colour, a size or a SKU.")
        return values

    def get_product_changes(self) -> dict[str, Any]:
        changes = self._get_changes(PRODUCT_FIELDS)
        if changes.get("currency") == "" and self.product.variants.exclude(price=None).exists():
            changes["currency"] = self._currency or self.product.currency
        elif self._stated_currency and not self.product.currency:
            changes["currency"] = self._stated_currency
        return changes

    def get_variant_changes(self) -> Mapping[int, dict[str, Any]]:
        if not self.variant:
            return {}
        if not self.variant.pk:
            return {_NEW_VARIANT_PK: {name: self.cleaned_data[name] for name in VARIANT_FIELDS}}
        return {self.variant.pk: self._get_changes(VARIANT_FIELDS)}

    def _get_changes(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.changed_data if name in names}

    @property
    def _currency(self) -> str:
        """The currency after this edit: the product's, else the shop's, else that of a typed price."""
        is_edited = "currency" in self.changed_data
        currency = self.cleaned_data.get("currency") if is_edited else self.product.currency
        return currency or self.product.shop.currency or self._stated_currency

    def _parse_price(self, name: str) -> Decimal | None:
        assert self.variant
        if name not in self.changed_data:
            return getattr(self.variant, name) if self.cleaned_data[name] else None
        if not (text := self.cleaned_data[name]):
            return None
        try:
            amount, stated_currency = parse_price(text, self._currency)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error
        currency = self._currency
        if stated_currency and currency and stated_currency != currency:
            raise forms.ValidationError(
                f"“{text}” is in {stated_currency}, but the product is priced in {currency}."
            )
        if not (stated_currency or currency):
            raise forms.ValidationError(f"“{text}” has no currency. Enter one under Currency.")
        self._stated_currency = stated_currency or self._stated_currency
        return amount

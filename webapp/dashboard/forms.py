"""The dashboard's forms, except the product form."""

import math
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib.auth.forms import AuthenticationForm
from django.core.validators import URLValidator
from django.http import QueryDict
from django.template.defaultfilters import pluralize

from s2s_engine.attributes import ATTRIBUTES
from webapp.accounts.throttling import clear_login_attempts, record_login_attempt
from webapp.api.scopes import DEFAULT_RATE_LIMIT, MAX_RATE_LIMIT, SCOPE_CHOICES
from webapp.catalogue.models import Correction, Shop
from webapp.catalogue.money import parse_currency
from webapp.dashboard.overlays import GarmentOverlay, get_attribute_label
from webapp.search.models import LogPolicy

# Of the photo's width and height. A smaller crop has too few pixels to extract features from.
MIN_CROP_PERCENT = 5
MAX_EMBEDDING_SITES = 20

_CROP_EDGES = ("left", "top", "right", "bottom")
_HOSTNAME_PATTERN = re.compile(r"[a-z0-9-]+(\.[a-z0-9-]+)*")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class CurrencyField(forms.CharField):
    def to_python(self, value: Any) -> str:
        text = super().to_python(value) or ""
        # parse_currency returns "" for an ambiguous symbol such as $.
        with suppress(ValueError):
            if (currency := parse_currency(text)) or not text:
                return currency
        raise forms.ValidationError(f"“{text}” is not a three-letter currency code, such as EUR.")


class HttpUrlField(forms.URLField):
    default_validators = [URLValidator(schemes=["http", "https"])]
    widget = forms.TextInput  # With type="url", the browser would reject a URL that has no scheme.

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(assume_scheme="https", required=False, **kwargs)


class ThrottledLoginForm(AuthenticationForm):
    error_messages = {**AuthenticationForm.error_messages, "invalid_login": "That name or password is wrong."}
    retry_after_seconds = 0

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        assert self.request
        username = self.cleaned_data["username"]
        if retry_after := record_login_attempt(self.request, username):
            self.retry_after_seconds = math.ceil(retry_after.total_seconds())
            minutes = math.ceil(self.retry_after_seconds / 60)
            raise forms.ValidationError(
                f"Too many failed logins. Try again in {minutes} minute{pluralize(minutes)}."
            )
        cleaned_data = super().clean()
        clear_login_attempts(username, self.request)
        return cleaned_data


class InvitationForm(forms.Form):
    name = forms.CharField(max_length=100, label="Who is it for?")


class ApiKeyForm(forms.Form):
    name = forms.CharField(max_length=100, label="What is it for?")
    scope = forms.ChoiceField(choices=SCOPE_CHOICES, label="Permissions")
    per_minute = forms.IntegerField(
        min_value=1, max_value=MAX_RATE_LIMIT, initial=DEFAULT_RATE_LIMIT, label="Requests per minute"
    )


class ShopForm(forms.ModelForm):
    currency = CurrencyField(required=False, help_text="Such as EUR. The default for imported prices.")
    url = HttpUrlField(
        label="Shop URL",
        max_length=190,
        help_text="Such as https://shop.example. Imports build product links from it if a file has none.",
    )

    class Meta:
        model = Shop
        fields = ("name", "currency", "url")
        help_texts = {"name": "Shoppers see it above the search."}

    def add_prefix(self, field_name: str) -> str:
        """Return a field's HTML name. The public name of `url` is `address`."""
        return super().add_prefix("address" if field_name == "url" else field_name)


class EmbeddingSitesForm(forms.Form):
    origins = forms.CharField(
        help_text="One per line. https://example.com and https://www.example.com are different origins.",
        required=False,
        max_length=3000,
        widget=forms.Textarea({"rows": 4, "placeholder": "https://www.example.com", "spellcheck": "false"}),
    )

    def clean_origins(self) -> list[str]:
        urls = self.cleaned_data["origins"].replace(",", " ").split()
        origins = list(dict.fromkeys(map(parse_origin, urls)))
        if len(origins) > MAX_EMBEDDING_SITES:
            raise forms.ValidationError(
                f"At most {MAX_EMBEDDING_SITES} sites are allowed, but {len(origins)} are listed."
            )
        return origins


class LogPolicyForm(forms.ModelForm):
    class Meta:
        model = LogPolicy
        fields = ("retention_days", "clicks_join_auxiliary")


class SelectionForm(forms.Form):
    """The selected rows of a list, or all rows on all of its pages."""

    selected_ids = forms.Field(widget=forms.MultipleHiddenInput, required=False)
    select_all = forms.BooleanField(required=False)

    def clean_selected_ids(self) -> list[int]:
        id_field = forms.IntegerField(min_value=1, max_value=2**63 - 1)
        return [id_field.clean(value) for value in self.cleaned_data["selected_ids"]]


class ProductActionForm(SelectionForm):
    action = forms.ChoiceField(choices=[(action, action) for action in ("hide", "show", "delete")])
    return_to_product = forms.BooleanField(required=False)


class CorrectionForm(forms.Form):
    """An empty field keeps the detected value."""

    def __init__(
        self, correction: Correction | None, overlay: GarmentOverlay | None, data: QueryDict | None
    ) -> None:
        correction = correction or Correction()
        crop_percentages = {
            edge: round(100 * fraction, 1)
            for edge, fraction in zip(_CROP_EDGES, correction.crop or (), strict=False)
        }
        initial = {"region": correction.region, **crop_percentages, **correction.attributes}
        super().__init__(data, initial=initial)

        self.current_region = overlay.region if overlay else Correction.Region.NOT_CLOTHING.value
        detected_region = "" if correction.region else Correction.Region(self.current_region).label
        self.fields["region"] = _build_choice_field(
            "Product type", detected_region, Correction.Region.choices
        )
        for edge in _CROP_EDGES:
            self.fields[edge] = forms.FloatField(min_value=0, max_value=100, required=False)
        for name, attribute in ATTRIBUTES.items():
            prediction = (
                overlay.attributes.get(name) if overlay and name not in correction.attributes else None
            )
            label = get_attribute_label(name).capitalize()
            choices = [(value, value.capitalize()) for value in attribute.values]
            self.fields[name] = _build_choice_field(label, prediction.value if prediction else "", choices)

    @property
    def crop_fields(self) -> list[forms.BoundField]:
        return [self[edge] for edge in _CROP_EDGES]

    @property
    def attribute_fields(self) -> list[tuple[forms.BoundField, str]]:
        """(field, space-separated regions to which it applies) for each attribute."""
        return [(self[name], " ".join(attribute.regions)) for name, attribute in ATTRIBUTES.items()]

    def clean(self) -> None:
        left, top, right, bottom = edges = [self.cleaned_data.get(edge) for edge in _CROP_EDGES]
        if all(edge is None for edge in edges):
            return
        if left is None or top is None or right is None or bottom is None:
            raise forms.ValidationError("A crop needs left, top, right and bottom, each from 0 to 100.")
        width, height = right - left, bottom - top
        if min(width, height) < MIN_CROP_PERCENT:
            raise forms.ValidationError(
                f"The crop's width ({width:g}%) and height ({height:g}%) must be at least "
                f"{MIN_CROP_PERCENT}% of the photo. Draw it around the whole garment."
            )

    def get_correction_fields(self) -> dict[str, Any]:
        """Return the keyword arguments for `save_correction`."""
        data = self.cleaned_data
        return {
            "region": data["region"],
            "crop": None if data["left"] is None else [data[edge] / 100 for edge in _CROP_EDGES],
            "attributes": {name: data[name] for name in ATTRIBUTES if data[name]},
        }


def parse_origin(url: str) -> str:
    """Return the scheme, ASCII host and non-default port of `url`, safe for a Content-Security-Policy."""
    try:
        parts = urlsplit(url if "://" in url else f"https://{url}")
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        if (
            parts.scheme not in _DEFAULT_PORTS
            or not _HOSTNAME_PATTERN.fullmatch(host)
            or re.search("@|:$", parts.netloc)
        ):
            raise ValueError(url)
    except ValueError as error:
        message = f"“{url}” is not a valid origin. Use the form https://www.example.com, without wildcards."
        raise forms.ValidationError(message) from error
    return f"{parts.scheme}://{host}" + ("" if port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{port}")


def _build_choice_field(label: str, detected_value: str, choices: list[Any]) -> forms.ChoiceField:
    empty_label = f"{detected_value.capitalize()} (auto)" if detected_value else "Automatic"
    return forms.ChoiceField(label=label, required=False, choices=[("", empty_label), *choices])

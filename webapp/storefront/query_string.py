"""The state of a results page, and its conversion to and from the page's URL."""

from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Self
from urllib.parse import urlencode
from uuid import UUID

from django import forms
from django.http import QueryDict
from django.urls import reverse

from s2s_engine.attributes import ATTRIBUTES
from webapp.catalogue.filters import NO_FILTERS, Filters
from webapp.catalogue.models import MAX_EXTERNAL_ID_LENGTH, Shop
from webapp.catalogue.thumbnails import get_thumbnail_url_prefix
from webapp.core.errors import RequestError
from webapp.search.departments import ADULT_DEPARTMENTS
from webapp.search.types import MAX_EXAMPLES, MAX_MATCHES, MAX_TEXT_LENGTH, GarmentReference, SearchOptions

PAGE_SIZE = 24
# A value of the parameter `department` that stands for all of ADULT_DEPARTMENTS.
ADULTS = "adults"
# Maps the URL parameter of each multi-value filter to its field in Filters and in Facets.
MULTI_VALUE_FILTERS = {"department": "departments", "size": "sizes", "brand": "brands"}


@dataclass(frozen=True)
class PageQuery:
    """Everything that determines a results page.

    Shoppers bookmark and share these URLs, so the parameter names in `to_parameters` must not change.
    """

    photo_search_id: UUID | None = None  # the search that detected the garments in the shopper's photo
    garment_index: int = 0  # within that search, or within a text search that covers both regions
    box_search_id: UUID | None = None  # a search in a box drawn by the shopper; it replaces that garment
    extra_search_ids: tuple[UUID, ...] = ()  # one search for each photo added later
    parts: tuple[str, ...] = ()  # emphasised parts, as "<zero-based photo index>.<part>", e.g. "1.sleeves"
    example_external_id: str = ""  # the product of a "more like this" search
    example_photo_digest: str = ""  # which photo of that product to use
    text: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    filters: Filters = NO_FILTERS
    view_count: int = 0  # the number of photos uploaded together, or 0 for a single photo
    result_search_id: UUID | None = None  # the logged result of this query, so that a reload is stable
    recommended_count: int = 0  # the number of leading matches that come from the recommender
    page_count: int = 1  # the number of pages loaded so far
    is_last_page_only: bool = False  # set by "Show more", which appends one page

    @property
    def options(self) -> SearchOptions:
        filters = self.filters
        if ADULTS in filters.departments:
            others = [department for department in filters.departments if department != ADULTS]
            filters = replace(filters, departments=(*ADULT_DEPARTMENTS, *others))
        return SearchOptions(PAGE_SIZE, filters, self.attributes, self.text)

    @property
    def references(self) -> list[GarmentReference]:
        """The selected garment of each of the shopper's photos."""
        if self.photo_search_id is None:
            return []
        first = (self.box_search_id, 0) if self.box_search_id else (self.photo_search_id, self.garment_index)
        garments = [first, *((search_id, 0) for search_id in self.extra_search_ids)]
        return [
            GarmentReference(search_id, garment_index, self._get_parts(photo_index))
            for photo_index, (search_id, garment_index) in enumerate(garments)
        ]

    @property
    def is_filtered(self) -> bool:
        return bool(self.attributes) or self.filters != NO_FILTERS

    def with_changes(self, **changes: Any) -> Self:
        """Return a copy with `changes`, and with its result and pagination state reset."""
        reset = replace(
            self, result_search_id=None, recommended_count=0, page_count=1, is_last_page_only=False
        )
        return replace(reset, **changes)

    def without_photo(self, photo_index: int) -> Self:
        """Return a copy without one of the added photos, so `photo_index` is at least 1."""
        references = [reference for index, reference in enumerate(self.references) if index != photo_index]
        return self.with_changes(
            extra_search_ids=tuple(reference.search_id for reference in references[1:]),
            parts=tuple(
                f"{index}.{part}" for index, reference in enumerate(references) for part in reference.parts
            ),
        )

    def to_parameters(self) -> list[tuple[str, str]]:
        """Return the URL parameters that differ from their defaults."""
        filters = self.filters
        parameters: list[tuple[str, object]] = [
            ("photo", self.photo_search_id),
            ("views", self.view_count),
            ("garment", self.garment_index),
            ("boxed", self.box_search_id),
            ("like", self.example_external_id),
            ("like_photo", self.example_photo_digest),
            *(("other", search_id) for search_id in self.extra_search_ids),
            *(("part", part) for part in self.parts),
            ("words", self.text),
            *self.attributes.items(),
            *(("department", department) for department in filters.departments),
            *(("size", size) for size in filters.sizes),
            *(("brand", brand) for brand in filters.brands),
            ("min_price", None if filters.min_price is None else str(filters.min_price)),
            ("max_price", None if filters.max_price is None else str(filters.max_price)),
            ("in_stock", "on" if filters.in_stock else None),
            ("shown", self.result_search_id),
            ("liked", self.recommended_count),
            ("pages", self.page_count if self.page_count > 1 else None),
            ("only_last", "on" if self.is_last_page_only else None),
        ]
        return [(name, str(value)) for name, value in parameters if value]

    def _get_parts(self, photo_index: int) -> tuple[str, ...]:
        prefix = f"{photo_index}."
        return tuple(part.removeprefix(prefix) for part in self.parts if part.startswith(prefix))


class _RepeatedField(forms.Field):
    """A parameter that may occur up to `max_count` times. It cleans to a tuple without duplicates."""

    widget = forms.MultipleHiddenInput

    def __init__(self, item_field: forms.Field, max_count: int) -> None:
        super().__init__(required=False)
        self.item_field = item_field
        self.max_count = max_count

    def clean(self, value: list[str]) -> tuple[Any, ...]:
        if len(value) > self.max_count:
            raise forms.ValidationError(f"Expected at most {self.max_count} values, got {len(value)}.")
        return tuple(dict.fromkeys(map(self.item_field.clean, value)))


# By URL parameter. This is not a Form, which would deep-copy every field on each request.
_PARAMETER_FIELDS: dict[str, forms.Field] = {
    **{name: forms.UUIDField(required=False) for name in ("photo", "boxed", "shown")},
    **{
        name: forms.IntegerField(required=False, min_value=0, max_value=MAX_MATCHES)
        for name in ("garment", "views", "liked", "pages")
    },
    "other": _RepeatedField(forms.UUIDField(), MAX_EXAMPLES - 1),
    "part": _RepeatedField(forms.RegexField(r"^\d\.[a-z]+$"), 30),
    "like": forms.CharField(required=False, max_length=MAX_EXTERNAL_ID_LENGTH, strip=False),
    "like_photo": forms.CharField(required=False, max_length=64),
    "words": forms.CharField(required=False, max_length=MAX_TEXT_LENGTH),
    **{
        name: _RepeatedField(forms.CharField(max_length=200, strip=False), 200)
        for name in MULTI_VALUE_FILTERS
    },
    **{
        name: forms.DecimalField(required=False, min_value=0, max_digits=12)
        for name in ("min_price", "max_price")
    },
    **{name: forms.BooleanField(required=False) for name in ("in_stock", "only_last")},
    **{
        name: forms.ChoiceField(required=False, choices=[(value, value) for value in attribute.values])
        for name, attribute in ATTRIBUTES.items()
    },
}


def parse_page_query(parameters: QueryDict) -> PageQuery:
    """Validate and parse URL parameters. If a single-valued parameter is repeated, its last value is used."""
    values = {}
    for name, form_field in _PARAMETER_FIELDS.items():
        try:
            values[name] = form_field.clean(form_field.widget.value_from_datadict(parameters, {}, name))
        except forms.ValidationError as error:
            raise RequestError(400, "invalid", f"Invalid parameter {name}: {error.messages[0]}") from error
    # Django accepts a zero with any exponent, but PostgreSQL does not.
    prices = [Decimal(0) if price == 0 else price for price in (values["min_price"], values["max_price"])]
    min_price, max_price = prices if None in prices else sorted(prices)
    return PageQuery(
        photo_search_id=values["photo"],
        garment_index=values["garment"] or 0,
        box_search_id=values["boxed"],
        extra_search_ids=values["other"],
        parts=values["part"],
        example_external_id=values["like"],
        example_photo_digest=values["like_photo"],
        text=values["words"],
        attributes={name: values[name] for name in ATTRIBUTES if values[name]},
        filters=Filters(
            brands=values["brand"],
            departments=values["department"],
            sizes=values["size"],
            min_price=min_price,
            max_price=max_price,
            in_stock=values["in_stock"],
        ),
        view_count=values["views"] or 0,
        result_search_id=values["shown"],
        recommended_count=values["liked"] or 0,
        page_count=values["pages"] or 1,
        is_last_page_only=values["only_last"],
    )


class UrlBuilder:
    """Builds one shop's storefront URLs. A page has hundreds, so the frequent routes are reversed once."""

    def __init__(self, shop: Shop) -> None:
        self._slug = shop.slug
        self._results_path = reverse("page-results", args=[shop.slug])
        self._image_prefix = get_thumbnail_url_prefix(shop.pk)

    def build_results_url(self, query: PageQuery) -> str:
        return f"{self._results_path}?{urlencode(query.to_parameters())}"

    def build_action_url(self, url_name: str, query: PageQuery) -> str:
        """Return the URL for a POST request that extends `query`."""
        return f"{reverse(url_name, args=[self._slug])}?{urlencode(query.to_parameters())}"

    def build_photo_url(self, search_id: UUID) -> str:
        return reverse("page-photo", args=[self._slug, search_id])

    def build_click_url(self, search_id: UUID, garment_index: int) -> str:
        return reverse("page-click", args=[self._slug, search_id, garment_index])

    def build_image_base_url(self, digest: str) -> str:
        """Return a URL without its suffix: append `.jpg` for the thumbnail or `/<width>.jpg` for a card."""
        return self._image_prefix + digest

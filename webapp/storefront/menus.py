"""The template data for the filter menus above the results."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from django.template.defaultfilters import floatformat
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.types import Region
from webapp.catalogue.filters import Filters
from webapp.search.facets import Facets
from webapp.storefront.messages import DEPARTMENT_LABELS, get_attribute_label, get_value_label
from webapp.storefront.query_string import MULTI_VALUE_FILTERS, PageQuery, UrlBuilder

# Each of these has its own menu. All other attributes share the "Style" menu.
_PRIMARY_ATTRIBUTES = ("colour", "pattern", "upper_kind", "lower_kind")


class Option(NamedTuple):
    value: str
    label: str
    is_selected: bool


class OptionGroup(NamedTuple):
    name: str  # the URL parameter
    label: str
    options: list[Option]


@dataclass(frozen=True)
class Menu:
    name: str
    label: str
    type: Literal["attributes", "multi_select", "price"]
    selection_label: str  # empty if nothing is selected
    clear_url: str
    groups: list[OptionGroup] = field(default_factory=list)


def build_menus(region: Region, query: PageQuery, facets: Facets, urls: UrlBuilder) -> list[Menu]:
    attribute_names = [name for name, attribute in ATTRIBUTES.items() if region in attribute.regions]
    menus = [
        _build_attribute_menu(name, get_attribute_label(name), [name], query, urls)
        for name in attribute_names
        if name in _PRIMARY_ATTRIBUTES
    ]
    style_names = [name for name in attribute_names if name not in _PRIMARY_ATTRIBUTES]
    menus.append(_build_attribute_menu("style", _("Style"), style_names, query, urls))
    clear_price_url = _build_filter_url(query, urls, min_price=None, max_price=None)
    menus.append(Menu("price", _("Price"), "price", _format_price_range(query.filters), clear_price_url))
    for name, label in {"size": _("Size"), "brand": _("Brand"), "department": _("Department")}.items():
        if menu := _build_facet_menu(name, label, query, facets, urls):
            menus.append(menu)
    return menus


def _build_attribute_menu(
    name: str, label: str, attribute_names: list[str], query: PageQuery, urls: UrlBuilder
) -> Menu:
    groups = [_build_attribute_group(attribute_name, query) for attribute_name in attribute_names]
    other_attributes = {key: value for key, value in query.attributes.items() if key not in attribute_names}
    clear_url = urls.build_results_url(query.with_changes(attributes=other_attributes))
    return Menu(name, label, "attributes", _format_selection(groups), clear_url, groups)


def _build_attribute_group(name: str, query: PageQuery) -> OptionGroup:
    options = [
        Option(value, capfirst(get_value_label(name, value)), value == query.attributes.get(name))
        for value in ATTRIBUTES[name].values
    ]
    return OptionGroup(name, get_attribute_label(name), options)


def _build_facet_menu(
    name: str, label: str, query: PageQuery, facets: Facets, urls: UrlBuilder
) -> Menu | None:
    """Return None if nothing is selected and the shop has at most one value, which would filter nothing."""
    field_name = MULTI_VALUE_FILTERS[name]
    available_values, selected_values = getattr(facets, field_name), getattr(query.filters, field_name)
    if not selected_values and len(available_values) <= 1:
        return None
    labels = DEPARTMENT_LABELS if name == "department" else {}
    options = [
        Option(value, _(labels[value]) if value in labels else value, value in selected_values)
        for value in dict.fromkeys([*available_values, *selected_values])
    ]
    groups = [OptionGroup(name, label, options)]
    clear_url = _build_filter_url(query, urls, **{field_name: ()})
    return Menu(name, label, "multi_select", _format_selection(groups), clear_url, groups)


def _build_filter_url(query: PageQuery, urls: UrlBuilder, **filter_changes: Any) -> str:
    return urls.build_results_url(query.with_changes(filters=replace(query.filters, **filter_changes)))


def _format_selection(groups: list[OptionGroup]) -> str:
    labels = [option.label for group in groups for option in group.options if option.is_selected]
    return ", ".join(labels) if len(labels) <= 2 else f"{labels[0]} +{len(labels) - 1}"


def _format_price_range(filters: Filters) -> str:
    min_price, max_price = floatformat(filters.min_price, "-2g"), floatformat(filters.max_price, "-2g")
    if filters.min_price is None:
        return "" if filters.max_price is None else _("Up to %(max_price)s") % {"max_price": max_price}
    if filters.max_price is None:
        return _("From %(min_price)s") % {"min_price": min_price}
    return f"{min_price} – {max_price}"

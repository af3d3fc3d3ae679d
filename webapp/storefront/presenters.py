"""Builds the template context of the results page."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from uuid import UUID

from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from s2s_engine.types import Box
from webapp.catalogue.filters import NO_FILTERS
from webapp.catalogue.models import Department, Shop
from webapp.search.boxes import compute_area
from webapp.search.departments import ADULT_DEPARTMENTS, fetch_departments
from webapp.search.facets import get_facets
from webapp.search.types import MAX_EXAMPLES, GarmentResult
from webapp.storefront.cards import build_example_card, build_match_cards
from webapp.storefront.menus import build_menus
from webapp.storefront.messages import PART_LABELS, REGION_LABELS, get_value_label
from webapp.storefront.query_string import ADULTS, MULTI_VALUE_FILTERS, PageQuery, UrlBuilder
from webapp.storefront.services import PageResults

type Point = tuple[float, float]

# The refine form has visible controls for these URL parameters, and hidden inputs for all others.
_VISIBLE_PARAMETERS = {"words", "part", "min_price", "max_price", "in_stock", *MULTI_VALUE_FILTERS}
_DEFAULT_BOX: Box = (0.2, 0.2, 0.8, 0.8)

# As a fraction of the photo. That is about the size of a fingertip on a phone.
_MIN_HOTSPOT_DISTANCE = 0.11
# Candidate hotspot positions as fractions of a garment's box, in order of preference.
_HOTSPOT_OFFSETS = (
    (0.5, 0.5), (0.15, 0.55), (0.85, 0.55), (0.5, 0.8), (0.5, 0.25), (0.15, 0.85), (0.85, 0.85),
)  # fmt: skip


class Hotspot(NamedTuple):
    """A link that selects one garment. It is shown as a tab and as a dot on the photo."""

    label: str
    colour: str
    url: str
    is_current: bool
    x: str  # a CSS percentage, as is `y`
    y: str


def build_results_context(shop: Shop, results: PageResults) -> dict[str, Any]:
    query, garment, urls = results.query, results.garment, UrlBuilder(shop)
    context: dict[str, Any] = {
        "query": query,
        "garment": garment,
        "page_url": urls.build_results_url(replace(query, is_last_page_only=False)),
        "heading": _get_heading(results),
        "hotspots": _build_hotspots(results, urls),
        "photo": query.photo_search_id and _build_photo_context(query.photo_search_id, results, urls),
        "example_card": query.example_external_id and build_example_card(shop, query, urls),
    }
    if garment is None or query.result_search_id is None:
        return context | {"summary": context["heading"]}

    cards = build_match_cards(garment, query, urls)
    count = len(cards)
    recommended_count = 0 if query.is_last_page_only else query.recommended_count
    are_all_weak = bool(cards) and all(match.is_weak for match in garment.matches)
    base_query = query.with_changes()
    context |= {
        "summary": ngettext("%(count)d match shown", "%(count)d matches shown", count) % {"count": count},
        "hidden_fields": [
            (name, value) for name, value in base_query.to_parameters() if name not in _VISIBLE_PARAMETERS
        ],
        "menus": build_menus(garment.region, query, get_facets(shop.pk), urls),
        "examples": _build_examples_context(results, urls),
        "recommended_cards": cards[:recommended_count],
        "cards": cards[recommended_count:],
        "show_weak_notice": are_all_weak and not query.is_last_page_only,
        "age_group_switch": _build_age_group_switch(shop, garment, query, urls),
        "click_url": urls.build_click_url(query.result_search_id, results.garment_index),
    }
    if query.photo_search_id and not query.is_last_page_only:
        context["show_similar_notice"] = bool(cards) and not garment.matches[0].is_exact
    if query.photo_search_id and query.box_search_id:
        context["region_switch"] = _build_region_switch(garment)
    if query.photo_search_id or query.example_external_id:
        context["attribute_labels"] = _get_attribute_labels(garment)
    if query.is_filtered:
        unfiltered_query = query.with_changes(attributes={}, filters=NO_FILTERS)
        context["clear_filters_url"] = urls.build_results_url(unfiltered_query)
    if len(results.examples) < MAX_EXAMPLES:
        context["add_photo_url"] = urls.build_action_url("page-add-photo", base_query)
    if garment.has_more:
        next_page_query = replace(query, page_count=query.page_count + 1, is_last_page_only=True)
        context["next_page_url"] = urls.build_results_url(next_page_query)
    return context


def compute_hotspot_positions(boxes: Sequence[Box]) -> list[Point]:
    """Return a point in each box, keeping the points apart where boxes overlap, as a shirt and jacket do.

    Smaller boxes are positioned first, so they get their centres.
    """
    positions: dict[int, Point] = {}

    def compute_clearance(point: Point) -> float:
        return min([_MIN_HOTSPOT_DISTANCE, *(math.dist(point, other) for other in positions.values())])

    for index in sorted(range(len(boxes)), key=lambda index: compute_area(boxes[index])):
        left, top, right, bottom = boxes[index]
        candidates = [(left + x * (right - left), top + y * (bottom - top)) for x, y in _HOTSPOT_OFFSETS]
        positions[index] = max(candidates, key=compute_clearance)
    return [positions[index] for index in range(len(boxes))]


def _build_age_group_switch(
    shop: Shop, garment: GarmentResult, query: PageQuery, urls: UrlBuilder
) -> dict[str, str] | None:
    """Return a link to the age group that the search left out, if the shop stocks it."""
    if query.filters.departments or not garment.matches:
        return None
    if Department.KIDS not in get_facets(shop.pk).departments:
        return None
    department, label = Department.KIDS.value, _("Show children’s clothes instead")
    if Department.KIDS in fetch_departments([garment.matches[0].offer.product_id]).values():
        department, label = ADULTS, _("Show adults’ clothes instead")
        if not shop.products.filter(hidden=False, withdrawn=False, department__in=ADULT_DEPARTMENTS).exists():
            return None
    switched_query = query.with_changes(filters=replace(query.filters, departments=(department,)))
    return {"label": label, "url": urls.build_results_url(switched_query)}


def _build_region_switch(garment: GarmentResult) -> dict[str, str]:
    if garment.region == "upper":
        return {"region": "lower", "label": _("Look for trousers or a skirt in this box")}
    return {"region": "upper", "label": _("Look for a top or a dress in this box")}


def _get_heading(results: PageResults) -> str:
    query = results.query
    if results.garment is None:
        return _("No clothing found")
    if query.photo_search_id:
        return _get_garment_label(results.garment)
    return _("More like this") if query.example_external_id else capfirst(query.text)


def _get_garment_label(garment: GarmentResult) -> str:
    """Return the garment's type, or its region if the type is unknown."""
    name = f"{garment.region}_kind"
    if prediction := garment.attributes.get(name):
        return capfirst(get_value_label(name, prediction.value))
    return capfirst(_(REGION_LABELS[garment.region]))


def _get_attribute_labels(garment: GarmentResult) -> list[str]:
    return [
        get_value_label(name, prediction.value)
        for name, prediction in garment.attributes.items()
        if prediction.value != "none" and not name.endswith("_kind")
    ]


def _build_hotspots(results: PageResults, urls: UrlBuilder) -> list[Hotspot]:
    query, garments = results.query, results.all_garments
    positions = compute_hotspot_positions([garment.box for garment in garments])
    current_index = None if query.box_search_id else min(query.garment_index, len(garments) - 1)
    hotspots = []
    for index, (garment, (x, y)) in enumerate(zip(garments, positions, strict=True)):
        if query.photo_search_id:
            # Text, attributes and parts apply to one garment only. Filters such as size and price carry over.
            garment_query = PageQuery(
                photo_search_id=query.photo_search_id,
                garment_index=index,
                filters=query.filters,
                result_search_id=query.photo_search_id if query.filters == NO_FILTERS else None,
            )
        else:
            garment_query = query.with_changes(garment_index=index, result_search_id=query.result_search_id)
        hotspots.append(
            Hotspot(
                label=_get_garment_label(garment),
                colour=garment.attributes["colour"].value if "colour" in garment.attributes else "",
                url=urls.build_results_url(garment_query),
                is_current=index == current_index,
                x=f"{x:.1%}",
                y=f"{y:.1%}",
            )
        )
    return hotspots


def _build_photo_context(search_id: UUID, results: PageResults, urls: UrlBuilder) -> dict[str, Any]:
    box = left, top, right, bottom = results.garment.box if results.garment else _DEFAULT_BOX
    rectangle = {"x": left, "y": top, "width": right - left, "height": bottom - top}
    box_query = PageQuery(photo_search_id=search_id, filters=results.query.filters)
    return {
        "url": urls.build_photo_url(search_id),
        "box": ",".join(f"{coordinate:.3f}" for coordinate in box),
        "box_attributes": {name: f"{fraction:.1%}" for name, fraction in rectangle.items()},
        "box_search_url": urls.build_action_url("page-box", box_query),
    }


def _build_examples_context(results: PageResults, urls: UrlBuilder) -> list[dict[str, Any]]:
    query = results.query
    return [
        {
            "photo_url": urls.build_photo_url(reference.search_id),
            "remove_url": urls.build_results_url(query.without_photo(photo_index)) if photo_index else "",
            "parts": [
                {
                    "name": part,
                    "value": f"{photo_index}.{part}",
                    "label": _(PART_LABELS[part]),
                    "is_selected": part in reference.parts,
                }
                for part in garment.visible_parts
            ],
        }
        for photo_index, (reference, garment) in enumerate(
            zip(query.references, results.examples, strict=False)
        )
    ]

"""The template data for a product card in the results grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from django.db.models import F
from django.db.models.lookups import Exact
from django.template.defaultfilters import floatformat
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from s2s_engine.attributes import ATTRIBUTES
from webapp.catalogue.filters import Filters
from webapp.catalogue.models import Photo, Product, Shop
from webapp.catalogue.money import count_display_decimals
from webapp.search.offers import find_offers
from webapp.search.types import AttributeComparison, GarmentResult, Offer
from webapp.storefront.images import CARD_IMAGE_WIDTHS
from webapp.storefront.messages import get_value_label
from webapp.storefront.query_string import PageQuery, UrlBuilder

# Other currencies are shown by their ISO code, because their symbols are ambiguous.
_CURRENCY_SYMBOLS = {"EUR": "€", "GBP": "£", "USD": "$", "INR": "₹", "KRW": "₩", "ILS": "₪"}
_MAX_MATCHING_ATTRIBUTES = 3
_MAX_DIFFERING_ATTRIBUTES = 2


@dataclass(frozen=True)
class Card:
    offer: Offer
    name: str
    url: str
    image_base_url: str
    srcset: str
    price: str
    regular_price: str
    variant_summary: str
    is_exact: bool
    badges: list[str]
    matching_attributes: str
    differing_attributes: str
    similar_url: str
    similar_label: str


@dataclass(frozen=True)
class _SingleProductFilters(Filters):
    external_id: str = ""

    def build_sql_condition(self, for_listing: bool = False) -> tuple[str, list[Any]]:
        condition, params = super().build_sql_condition(for_listing)
        return f"{condition} AND product.external_id = %s", [*params, self.external_id]


def build_match_cards(garment: GarmentResult, query: PageQuery, urls: UrlBuilder) -> list[Card]:
    return [
        _build_card(
            match.offer, query, urls, garment.compare_attributes(match), match.is_weak, match.is_exact
        )
        for match in garment.matches
    ]


def build_example_card(shop: Shop, query: PageQuery, urls: UrlBuilder) -> Card | None:
    """Return the card of a "more like this" search's product, in the colour variant of the query's photo."""
    photo_links = Product.photos.through.objects.filter(
        product__shop=shop, product__external_id=query.example_external_id, photo__status__in=Photo.ANALYSED
    )
    clothing_first = photo_links.order_by(Exact(F("photo__status"), Photo.Status.NOT_CLOTHING), "pk")
    photo_ids = dict(clothing_first.values_list("photo__digest", "photo"))
    photo_id = photo_ids.get(query.example_photo_digest) or next(iter(photo_ids.values()), 0)
    filters = _SingleProductFilters(external_id=query.example_external_id)
    offers = find_offers([photo_id], {}, filters)[photo_id]
    return _build_card(offers[0], query, urls) if offers else None


def format_price(amount: Decimal | None, currency: str) -> str:
    if amount is None:
        return ""
    number = floatformat(amount, f"{count_display_decimals(amount, currency)}g")
    if symbol := _CURRENCY_SYMBOLS.get(currency):
        return pgettext("price", "%(symbol)s%(amount)s") % {"symbol": symbol, "amount": number}
    return f"{number} {currency}".strip()


def _build_card(
    offer: Offer,
    query: PageQuery,
    urls: UrlBuilder,
    comparisons: Sequence[AttributeComparison] = (),
    is_weak: bool = False,
    is_exact: bool = False,
) -> Card:
    # Only a few attributes fit on a card: the required ones come first, then the rest by ranking weight.
    comparisons = sorted(
        comparisons, key=lambda item: (item.name not in query.attributes, -ATTRIBUTES[item.name].weight)
    )
    matching = [item for item in comparisons if item.is_match and item.value != "none"]
    differing = [item for item in comparisons if item.is_match is False]
    name, image_base_url = offer.title or offer.external_id, urls.build_image_base_url(offer.photo_digest)
    similar_query = PageQuery(
        example_external_id=offer.external_id, example_photo_digest=offer.photo_digest, filters=query.filters
    )
    return Card(
        offer=offer,
        name=name,
        url=offer.url or f"{image_base_url}.jpg",
        image_base_url=image_base_url,
        srcset=", ".join(f"{image_base_url}/{width}.jpg {width}w" for width in CARD_IMAGE_WIDTHS),
        price=format_price(offer.price, offer.currency),
        regular_price=format_price(offer.regular_price, offer.currency),
        variant_summary=" · ".join(filter(None, [offer.colour, ", ".join(offer.sizes)])),
        is_exact=is_exact,
        badges=([_("Weak match")] if is_weak else []) + ([] if offer.in_stock else [_("Sold out")]),
        matching_attributes=_join_value_labels(matching[:_MAX_MATCHING_ATTRIBUTES]),
        differing_attributes=_join_value_labels(differing[:_MAX_DIFFERING_ATTRIBUTES]),
        similar_url=urls.build_results_url(similar_query),
        similar_label=_("More like %(name)s") % {"name": name},
    )


def _join_value_labels(comparisons: Sequence[AttributeComparison]) -> str:
    return " · ".join(get_value_label(comparison.name, comparison.value) for comparison in comparisons)

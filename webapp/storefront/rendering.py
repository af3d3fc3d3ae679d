"""Renders storefront pages with their shared context. The views, the embed and error responses use it."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from s2s_engine.photos import MAX_PHOTO_BYTES
from webapp.catalogue.features import get_active_garments
from webapp.catalogue.models import Product, Role, Shop
from webapp.search.types import MAX_PHOTOS, MAX_TEXT_LENGTH
from webapp.storefront.messages import get_error_message
from webapp.storefront.query_string import PageQuery, UrlBuilder
from webapp.storefront.samples import get_available_samples

_FEATURED_PRODUCT_COUNT = 6
_RECENT_PHOTO_COUNT = 60  # more than _FEATURED_PRODUCT_COUNT, because a product may have many photos


def render_page(request: HttpRequest, shop: Shop, template: str, context: dict[str, Any]) -> HttpResponse:
    shared_context = {
        "shop": shop,
        "max_bytes": MAX_PHOTO_BYTES,
        "max_photos": MAX_PHOTOS,
        "max_text_length": MAX_TEXT_LENGTH,
        # The JavaScript contains no user-visible text, so that all translations are in one catalogue.
        "script_messages": {
            "analysing": _("Looking at your photo…"),
            "searching": _("Searching…"),
            "offline": _("The shop cannot be reached. Check your connection."),
            "serverError": _("The shop cannot answer just now."),
            "tooLarge": get_error_message("too_large"),
            "tooManyPhotos": get_error_message("too_many_photos"),
        },
    }
    return render(request, f"storefront/{template}", shared_context | context)


def render_home_page(request: HttpRequest, shop: Shop, **context: Any) -> HttpResponse:
    garments = get_active_garments(shop.pk, Role.CATALOGUE).order_by("-pk")
    photo_ids = list(garments.values_list("photo_id", flat=True)[:_RECENT_PHOTO_COUNT])
    context |= {"is_empty": not photo_ids, "featured_products": _get_featured_products(shop, photo_ids)}
    context["samples"] = get_available_samples(shop)
    return render_page(request, shop, "home.html", context)


def _get_featured_products(shop: Shop, photo_ids: list[int]) -> list[dict[str, str]]:
    """Return recent products for a shopper without a photo to start from, each with a distinct photo."""
    products = Product.objects.filter(photos__in=photo_ids, hidden=False, withdrawn=False)
    rows = (
        products.order_by("-pk", "photos")
        .distinct("pk")
        .values_list("photos__digest", "external_id", "title")[:_RECENT_PHOTO_COUNT]
    )
    products_by_digest = {digest: (external_id, title) for digest, external_id, title in rows}
    urls = UrlBuilder(shop)
    return [
        {
            "name": title or external_id,
            "image_base_url": urls.build_image_base_url(digest),
            "similar_url": urls.build_results_url(
                PageQuery(example_external_id=external_id, example_photo_digest=digest)
            ),
        }
        for digest, (external_id, title) in list(products_by_digest.items())[:_FEATURED_PRODUCT_COUNT]
    ]

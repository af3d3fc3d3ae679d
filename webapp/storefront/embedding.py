"""Embeds the storefront in a shop's own site: the allowed origins, the loader script and the iframe page."""

from urllib.parse import urlencode

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.cache import cache_control, never_cache
from django.views.decorators.clickjacking import xframe_options_exempt
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from webapp.catalogue.models import Shop
from webapp.core.csp import allow_frame_ancestors
from webapp.storefront.decorators import create_shopper_token, use_request_language
from webapp.storefront.models import EmbeddingSite
from webapp.storefront.rendering import render_home_page


def get_allowed_origins(shop: Shop) -> list[str]:
    return list(shop.embedding_sites.order_by("pk").values_list("origin", flat=True))


@transaction.atomic
def set_allowed_origins(shop: Shop, origins: list[str]) -> None:
    shop.embedding_sites.exclude(origin__in=origins).delete()
    sites = [EmbeddingSite(shop=shop, origin=origin) for origin in origins]
    EmbeddingSite.objects.bulk_create(sites, ignore_conflicts=True)


@require_safe
@cache_control(public=True, max_age=3600)
@vary_on_headers("Accept-Language")
@use_request_language
def serve_embed_script(request: HttpRequest, slug: str) -> HttpResponse:
    context = {"shop": get_object_or_404(Shop, slug=slug)}
    return render(request, "storefront/embed.js", context, "text/javascript; charset=utf-8")


@require_safe
@never_cache
@xframe_options_exempt
@use_request_language
def show_embedded_page(request: HttpRequest, slug: str) -> HttpResponse:
    """Render the only page that may be framed. Its script fetches all others with the token issued here."""
    shop = get_object_or_404(Shop, slug=slug)
    initial_url = ""
    if external_id := request.GET.get("like"):
        initial_url = f"{reverse('page-results', args=[slug])}?{urlencode({'like': external_id})}"
    response = render_home_page(
        request, shop, is_embedded=True, embed_token=create_shopper_token(), initial_url=initial_url
    )
    allow_frame_ancestors(response, get_allowed_origins(shop))
    return response

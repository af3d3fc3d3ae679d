"""Shows, starts and cancels a shop's reindex."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from webapp.accounts.decorators import shop_administrator_required
from webapp.catalogue.extractors import get_selected_version
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.catalogue.models import Shop
from webapp.reindexing import service

_HISTORY_LENGTH = 5


@shop_administrator_required
@require_safe
def show_reindex(request: HttpRequest, shop: Shop) -> HttpResponse:
    active_version = get_or_create_active_feature_version(shop.pk)
    latest_version = shop.feature_versions.filter(closed_at=None).latest("pk")
    context = {
        "shop": shop,
        "progress": service.get_reindex_progress(shop.pk),
        "is_new_version_active": active_version.id == latest_version.pk,
        "has_new_backbone": latest_version.extractor_version != get_selected_version(),
        # A shop's first feature version is not the result of a reindex, and has no message.
        "history": shop.feature_versions.exclude(message="").order_by("-pk")[:_HISTORY_LENGTH],
    }
    return render(request, "dashboard/reindex.html", context)


@shop_administrator_required
@require_POST
def start_reindex(request: HttpRequest, shop: Shop) -> HttpResponse:
    service.request_reindex(shop.pk)
    return redirect("reindex", shop.slug)


@shop_administrator_required
@require_POST
def cancel_reindex(request: HttpRequest, shop: Shop) -> HttpResponse:
    try:
        service.cancel_reindex(shop.pk)
    except service.ReindexCancelError as error:
        messages.info(request, str(error))
    return redirect("reindex", shop.slug)

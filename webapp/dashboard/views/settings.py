"""The shop's details, embedding sites and API keys."""

from copy import copy

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from webapp.accounts.decorators import require_form_methods, shop_administrator_required
from webapp.api.keys import create_key
from webapp.catalogue.models import Shop
from webapp.dashboard.forms import ApiKeyForm, EmbeddingSitesForm, ShopForm
from webapp.storefront.embedding import get_allowed_origins, set_allowed_origins


@shop_administrator_required
@require_form_methods
def edit_shop(request: HttpRequest, shop: Shop) -> HttpResponse:
    # Validation modifies the instance. A copy keeps an unsaved name out of the page's header.
    form = ShopForm(request.POST or None, instance=copy(shop))
    if form.is_valid():
        form.instance.save(update_fields=form.fields)
        messages.success(request, "Saved.")
        return redirect("settings", shop.slug)
    return render(request, "dashboard/settings.html", {"shop": shop, "form": form})


@shop_administrator_required
@require_form_methods
def edit_embedding_sites(request: HttpRequest, shop: Shop) -> HttpResponse:
    form = EmbeddingSitesForm(request.POST or None, initial={"origins": "\n".join(get_allowed_origins(shop))})
    if form.is_valid():
        set_allowed_origins(shop, form.cleaned_data["origins"])
        messages.success(request, "Saved.")
        return redirect("embedding", shop.slug)
    script_url = request.build_absolute_uri(reverse("embed-script", args=[shop.slug]))
    return render(request, "dashboard/embedding.html", {"shop": shop, "form": form, "script_url": script_url})


@shop_administrator_required
@require_form_methods
def manage_api_keys(request: HttpRequest, shop: Shop) -> HttpResponse:
    form = ApiKeyForm(request.POST or None)
    # There is no redirect after the POST, because that would require storing the secret in the session.
    secret = create_key(shop, **form.cleaned_data) if form.is_valid() else None
    context = {"shop": shop, "form": form, "secret": secret, "keys": shop.api_keys.order_by("-pk")}
    return render(request, "dashboard/api_keys.html", context)


@shop_administrator_required
@require_POST
def revoke_api_key(request: HttpRequest, shop: Shop, key_id: int) -> HttpResponse:
    key = get_object_or_404(shop.api_keys, pk=key_id)
    key.delete()
    messages.success(request, f"The key “{key.name}” is revoked.")
    return redirect("keys", shop.slug)

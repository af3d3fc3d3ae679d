"""Login, the list of a shop's administrators, and invitations."""

from typing import Any, cast

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from webapp.accounts import invitations, shops
from webapp.accounts.decorators import require_form_methods, shop_administrator_required
from webapp.catalogue.models import Shop
from webapp.core.errors import render_error
from webapp.dashboard.forms import InvitationForm, ThrottledLoginForm


class ThrottledLoginView(LoginView):
    template_name = "dashboard/accounts/login.html"
    form_class = ThrottledLoginForm

    def form_invalid(self, form: Any) -> HttpResponse:
        response = super().form_invalid(form)
        if form.retry_after_seconds:
            response.status_code = 429
            response["Retry-After"] = form.retry_after_seconds
        return response


@shop_administrator_required
@require_form_methods
def manage_administrators(request: HttpRequest, shop: Shop) -> HttpResponse:
    form = InvitationForm(request.POST or None)
    invitation_url = None
    if form.is_valid():
        secret = invitations.create_invitation(shop, cast("User", request.user), form.cleaned_data["name"])
        invitation_url = request.build_absolute_uri(reverse("join", args=[secret]))
    context = {
        "shop": shop,
        "form": form,
        "secret": invitation_url,
        "administrators": shop.administrators.order_by("username"),
        "invitations": invitations.get_pending_invitations().filter(shop=shop),
    }
    return render(request, "dashboard/accounts/administrators.html", context)


@shop_administrator_required
@require_POST
def remove_administrator(request: HttpRequest, shop: Shop, user_id: int) -> HttpResponse:
    user = get_object_or_404(shop.administrators, pk=user_id)
    try:
        shops.remove_administrator(shop, user)
    except shops.LastAdministratorError:
        messages.error(request, "A shop needs an administrator. Invite another before you leave.")
        return redirect("administrators", shop.slug)
    messages.success(request, f"{user.username} no longer administers {shop.name}.")
    return redirect("manage") if user == request.user else redirect("administrators", shop.slug)


@shop_administrator_required
@require_POST
def revoke_invitation(request: HttpRequest, shop: Shop, invitation_id: int) -> HttpResponse:
    get_object_or_404(shop.invitations, pk=invitation_id).delete()
    messages.success(request, "The invitation is withdrawn.")
    return redirect("administrators", shop.slug)


@never_cache
@require_form_methods
def accept_invitation(request: HttpRequest, secret: str) -> HttpResponse:
    """Only a POST accepts the invitation, because email clients prefetch links."""
    if invitation := invitations.find_invitation(secret):
        existing_user = request.user if isinstance(request.user, User) else None
        form: UserCreationForm[User] = UserCreationForm(request.POST or None)
        if request.method != "POST" or not (existing_user or form.is_valid()):
            context = {"shop": invitation.shop, "form": "" if existing_user else form}
            return render(request, "dashboard/accounts/accept_invitation.html", context)
        user = existing_user or form.save(commit=False)
        if invitations.accept_invitation(invitation, user):
            login(request, user)
            return redirect("overview", invitation.shop.slug)
    message = "This invitation has been used, withdrawn or has expired. Ask for a new one."
    return render_error(request, 404, "not_found", message)

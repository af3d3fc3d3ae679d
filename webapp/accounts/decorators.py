"""Access control for the dashboard's views."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_http_methods

from webapp.catalogue.models import Shop

require_form_methods = require_http_methods(["GET", "HEAD", "POST"])


def get_administered_shops(request: HttpRequest) -> QuerySet[Shop]:
    return Shop.objects.filter(administrators=cast("User", request.user)).order_by("pk")


def shop_administrator_required(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Pass the view the Shop that the URL's `slug` names. Respond 404 unless the user administers it."""

    @login_required
    @wraps(view)
    def wrapper(request: HttpRequest, slug: str, **kwargs: Any) -> HttpResponseBase:
        shop = get_object_or_404(get_administered_shops(request), slug=slug)
        response = view(request, shop, **kwargs)
        response.setdefault("Cache-Control", "private, no-store")
        return response

    return wrapper

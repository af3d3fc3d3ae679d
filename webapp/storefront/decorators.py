"""View decorators that identify the shopper, activate their language and translate errors."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

from django.conf import settings
from django.core.signing import BadSignature, Signer
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import translation
from django.utils.crypto import salted_hmac
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.gzip import gzip_page

from webapp.catalogue.models import DEFAULT_SHOP_SLUG, Shop
from webapp.core.errors import RequestError, is_fetch_request, render_error, render_request_error
from webapp.limits.rate_limits import get_client_network
from webapp.search.models import Channel
from webapp.search.types import SearchClient
from webapp.storefront.messages import get_error_message, translate_error
from webapp.storefront.rendering import render_home_page

type View = Callable[..., HttpResponse]

# A browser sends its token in a cookie, or in a header if the page is embedded. A cross-site POST can carry
# neither, so requiring the token also prevents CSRF.
_TOKEN_COOKIE = "shopper"
_TOKEN_HEADER = "X-Shopper"
_signer = Signer(salt="shopper")


@dataclass(frozen=True)
class Shopper:
    shop: Shop
    client: SearchClient
    is_embedded: bool


def create_shopper_token() -> str:
    return _signer.sign(secrets.token_urlsafe(16))


def use_request_language(view: View) -> View:
    """Activate the browser's language. LocaleMiddleware would also translate the dashboard and the API."""

    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        with translation.override(translation.get_language_from_request(request)):
            return view(request, **kwargs)

    return wrapper


def storefront_view(view: View) -> View:
    """Pass a `Shopper` to `view` and render its errors. A new visitor receives a session cookie."""

    @csrf_exempt
    @never_cache
    @gzip_page
    @use_request_language
    @wraps(view)
    def wrapper(request: HttpRequest, slug: str = DEFAULT_SHOP_SLUG, **kwargs: Any) -> HttpResponse:
        is_embedded = _TOKEN_HEADER in request.headers
        token = request.headers[_TOKEN_HEADER] if is_embedded else request.COOKIES.get(_TOKEN_COOKIE, "")
        visitor = _verify_token(token)
        new_token = "" if visitor else create_shopper_token()
        network_hash = salted_hmac("network", get_client_network(request), algorithm="sha1").hexdigest()[:16]
        try:
            shop = get_object_or_404(Shop, slug=slug)
            if new_token and request.method == "POST":
                raise RequestError(403, "no_cookie", "A POST request requires a valid shopper token.")
            client = SearchClient(shop.pk, Channel.PAGE, visitor or _verify_token(new_token), network_hash)
            response = view(request, Shopper(shop, client, is_embedded), **kwargs)
        except RequestError as error:
            response = _render_shopper_error(request, shop, error)
        except OperationalError:
            response = render_error(request, 503, "unavailable", get_error_message("unavailable"))
        if new_token and not is_embedded:
            secure = settings.SESSION_COOKIE_SECURE
            response.set_cookie(_TOKEN_COOKIE, new_token, httponly=True, samesite="Lax", secure=secure)
        return response

    return wrapper


def _verify_token(token: str) -> str:
    """Return the visitor id in `token`, or "" if its signature is invalid."""
    try:
        return _signer.unsign(token)
    except BadSignature:
        return ""


def _render_shopper_error(request: HttpRequest, shop: Shop, error: RequestError) -> HttpResponse:
    """Return JSON for a fetch request, or else the home page with the message above the search form."""
    translated_error = translate_error(error)
    if is_fetch_request(request):
        return render_request_error(request, translated_error)
    response = render_home_page(request, shop, error_message=str(translated_error))
    response.status_code = error.status
    for name, value in error.headers.items():
        response[name] = value
    return response

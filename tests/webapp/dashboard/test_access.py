"""Requests every URL anonymously and as another shop's administrator.

The routes come from the URLconf, so a new route must be private unless it is added to PUBLIC_ROUTES.
"""

import re

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.test import Client
from django.urls import URLResolver, get_resolver
from django.utils import timezone

from tests.support.factories import SAMPLE_PHOTOS, import_and_index, make_product_record
from webapp.accounts.invitations import create_invitation
from webapp.api.keys import create_key
from webapp.catalogue.models import Role
from webapp.imports.models import ImportJob
from webapp.search.models import Channel
from webapp.search.services import search_by_text
from webapp.search.types import SearchClient, SearchOptions

PUBLIC_ROUTES = {
    "",
    "api/v1/docs",
    "api/v1/openapi.json",
    "login/",
    "logout/",
    "join/<slug:secret>/",
    "samples/<slug:name>.jpg",
    "photos/<int:shop_id>/<slug:digest>.jpg",
    "photos/<int:shop_id>/<slug:digest>/<int:width>.jpg",
    # A shopper's own searches and photos are protected by a token: see test_privacy.py.
    *(f"shops/<slug:slug>/{suffix}" for suffix in ("", "results", "search", "add-photo", "box", "forget")),
    *(f"shops/<slug:slug>/{suffix}" for suffix in ("embed", "embed.js", "sample")),
    *(
        f"shops/<slug:slug>/searches/<uuid:search_id>/{suffix}"
        for suffix in ("photo", "<int:garment_index>/clicks")
    ),
}
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
SECRET = "confidential"
PARAMETER_PATTERN = re.compile(r"<(?:\w+:)?(\w+)>")


def iter_routes(patterns, prefix=""):
    for url_pattern in patterns:
        route = prefix + str(url_pattern.pattern)
        yield from (
            iter_routes(url_pattern.url_patterns, route) if isinstance(url_pattern, URLResolver) else [route]
        )


ROUTES = list(iter_routes(get_resolver().url_patterns))


def build_url(route, values):
    return "/" + PARAMETER_PATTERN.sub(lambda match: str(values[match[1]]), route)


def dump_all_rows():
    models = [model for model in apps.get_models(True) if model._meta.app_label != "sessions"]
    return {(model, repr(row)) for model in models for row in model.objects.values_list()}


@pytest.fixture
def url_parameters(shop, shop_admin_client, extractor):
    """A value for each URL parameter, each referring to one of the shop's own rows."""
    import_and_index(shop, [make_product_record(SECRET, SAMPLE_PHOTOS["u1"], title=SECRET)])
    import_and_index(shop, [make_product_record(f"{SECRET}-street", SAMPLE_PHOTOS["u2"])], Role.AUXILIARY)
    job = shop.imports.create(name=SECRET, status="failed")
    job.failed_rows.create(error_message=SECRET)
    create_key(shop, SECRET)
    create_invitation(shop, User.objects.get(username="admin-main"), SECRET)
    return {
        "slug": shop.slug,
        "product_id": shop.products.get().pk,
        "photo_id": shop.photos.get(role=Role.AUXILIARY).pk,
        "job_id": job.pk,
        "feed_id": shop.feeds.create(url=f"https://{SECRET}.example/", due_at=timezone.now()).pk,
        "key_id": shop.api_keys.get().pk,
        "user_id": shop.administrators.create(username=SECRET).pk,
        "invitation_id": shop.invitations.get().pk,
        "search_id": search_by_text(SearchClient(shop.pk, Channel.API), SearchOptions(text=SECRET)).search_id,
        "model_name": "transfer",
        "version": 1,
    }


def test_private_routes_reject_anonymous_users_and_other_shops(
    url_parameters, shop, shop_admin_client, other_shop_admin_client, other_shop
):
    assert set(ROUTES) > PUBLIC_ROUTES
    auth_headers = {"Authorization": f"Bearer {create_key(other_shop, 'other shop', 'write')}"}
    # The most destructive form data.
    form_data = {
        "name": "x",
        "action": "delete",
        "selected_ids": [url_parameters["product_id"], url_parameters["photo_id"]],
    }
    # Some routes accept a job only in certain statuses.
    job_ids = [shop.imports.create(name=SECRET, status=status).pk for status in ImportJob.Status]
    rows_before = dump_all_rows()

    def iter_responses(client, route, fields=None, **values):
        url = build_url(route, url_parameters | values)
        for method in METHODS:
            response = getattr(client, method.lower())(
                url,
                fields if method == "POST" else None,
                headers=auth_headers if client is other_shop_admin_client else None,
            )
            assert SECRET.encode() not in response.getvalue(), url
            yield response

    for route in set(ROUTES) - PUBLIC_ROUTES:
        parameter_names = set(PARAMETER_PATTERN.findall(route))
        assert parameter_names <= set(url_parameters), (
            f"url_parameters has no value for a parameter of {route}"
        )
        for response in iter_responses(Client(), route, form_data):
            assert response.status_code in (401, 403) or response["Location"].startswith("/login/"), route
        if "slug" in parameter_names:
            assert {
                response.status_code for response in iter_responses(other_shop_admin_client, route, form_data)
            } == {404}, route
        # The other shop uses its own slug or API key, but the IDs of this shop's rows.
        has_row_id = any("_id" in name for name in parameter_names)
        for job_id in job_ids if "job_id" in parameter_names else job_ids[:1]:
            for response in iter_responses(
                other_shop_admin_client, route, slug=other_shop.slug, job_id=job_id
            ):
                assert response.status_code in (404, 405, 415) or not has_row_id, route
    for route in "products/change", "auxiliary/delete":
        assert other_shop_admin_client.post(f"/manage/other/{route}", form_data).status_code == 302

    assert rows_before - dump_all_rows() == set()

    # The 404 responses above prove nothing unless the URLs exist.
    for route in set(ROUTES) - PUBLIC_ROUTES:
        if route.startswith("manage/"):
            url = build_url(route, url_parameters)
            assert shop_admin_client.get(url, follow=True).status_code in (200, 405), url


def test_dashboard_routes_require_csrf_token(url_parameters, shop_admin_client):
    shop_admin_client.handler.enforce_csrf_checks = True
    for route in ROUTES:
        if route.startswith("manage/"):
            url = build_url(route, url_parameters)
            assert shop_admin_client.post(url).status_code == 403, url

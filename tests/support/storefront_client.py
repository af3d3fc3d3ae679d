"""A test client for the storefront that behaves like a browser without JavaScript."""

import html
import re
from urllib.parse import parse_qs, urlsplit

from django.test import Client

from tests.support.factories import make_upload

FETCH_HEADERS = {"X-Requested-With": "fetch"}


class StorefrontClient:
    """Each request returns a `StorefrontPage`. If embedded, it sends the iframe's token."""

    def __init__(self, slug="main", is_embedded=False, **headers):
        self.base_path = f"/shops/{slug}/"
        if is_embedded:
            token = StorefrontPage(Client().get(f"{self.base_path}embed")).get_attribute("data-token")
            headers |= FETCH_HEADERS | {"X-Shopper": token}
        self.client = Client(headers=headers, enforce_csrf_checks=True)
        self.landing_page = self.get(self.base_path)

    def get(self, url):
        return StorefrontPage(self.client.get(url, follow=True))

    def post(self, url, **fields):
        return StorefrontPage(self.client.post(url, fields, follow=True))

    def search(self, *photos):
        return self.post(f"{self.base_path}search", image=[make_upload(photo) for photo in photos])

    def get_results(self, **query):
        return StorefrontPage(self.client.get(f"{self.base_path}results", query, follow=True))

    def refine(self, page, **changes):
        return self.get_results(**page.query | {"shown": ""} | changes)


class StorefrontPage:
    def __init__(self, response):
        self.response = response
        self.status_code = response.status_code

    @property
    def text(self):
        return html.unescape(self.response.text)

    def get_attribute_values(self, name):
        return [html.unescape(value) for value in re.findall(rf' {name}="([^"]*)"', self.response.text)]

    def get_attribute(self, name):
        return self.get_attribute_values(name)[0]

    def get_link_url(self, label):
        return html.unescape(
            re.search(rf'href="([^"]+)"[^>]*>(?:<[^a][^>]*>)*{label}<', self.response.text)[1]
        )

    def get_form_action(self, name):
        return html.unescape(re.search(rf'action="([^"]+/{name}\b[^"]*)"', self.response.text)[1])

    @property
    def product_ids(self):
        assert self.status_code == 200, self.text
        return self.get_attribute_values("data-product")

    @property
    def url(self):
        return self.get_attribute("data-url")

    @property
    def query(self):
        return parse_qs(urlsplit(self.url).query)

    @property
    def box(self):
        return [float(coordinate) for coordinate in self.get_attribute("data-box").split(",")]

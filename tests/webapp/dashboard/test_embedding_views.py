import pytest
from django.test import Client

SETTINGS_URL = "/manage/main/settings/embedding/"


def get_frame_ancestors(url):
    return Client().get(url)["Content-Security-Policy"].partition("frame-ancestors ")[2]


def test_only_listed_origins_can_frame_only_that_shops_embed_page(shop_admin_client, other_shop):
    assert get_frame_ancestors("/shops/main/embed") == "'none'"
    origins = "HTTPS://Shop.Example:443/new?a=b\nbücher.example, http://localhost:3000/ https://shop.example"
    assert (
        "/shops/main/embed.js" in shop_admin_client.post(SETTINGS_URL, {"origins": origins}, follow=True).text
    )
    expected = "https://shop.example https://xn--bcher-kva.example http://localhost:3000"
    assert get_frame_ancestors("/shops/main/embed") == expected
    assert "X-Frame-Options" not in Client().get("/shops/main/embed")
    assert {get_frame_ancestors(url) for url in ("/shops/main/", "/shops/other/embed", "/login/")} == {
        "'none'"
    }
    shop_admin_client.post(SETTINGS_URL, {"origins": ""})
    assert get_frame_ancestors("/shops/main/embed") == "'none'"


@pytest.mark.parametrize(
    "origin",
    [
        "*",
        "https://*.example",
        "https:",
        "a.example;script-src",
        "ftp://a.example",
        "a:b",
        "me@a.example",
        "a..b",
    ],
)
def test_invalid_origin_is_rejected_and_list_is_unchanged(shop_admin_client, origin):
    shop_admin_client.post(SETTINGS_URL, {"origins": "valid.example"})
    assert "is not a valid origin" in shop_admin_client.post(SETTINGS_URL, {"origins": origin}).text
    assert get_frame_ancestors("/shops/main/embed") == "https://valid.example"


def test_other_shops_administrator_cannot_set_origins(shop, other_shop_admin_client):
    assert other_shop_admin_client.post(SETTINGS_URL, {"origins": "a.example"}).status_code == 404

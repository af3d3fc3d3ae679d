"""Searches by `image_url`."""

import time

from tests.support.api_client import get_error, get_match_ids
from tests.support.factories import SAMPLE_PHOTOS
from webapp.api.search import views


def test_url_returns_same_result_as_upload(indexed_shop, api_client, http_server):
    photo_url = http_server.add_route("/a.jpg", SAMPLE_PHOTOS["u3"])
    url = http_server.add_route("/old", (302, {"Location": photo_url}))
    upload_response = api_client.search(SAMPLE_PHOTOS["u3"])
    assert get_match_ids(api_client.post("search", image_url=url)) == get_match_ids(upload_response)
    assert get_match_ids(api_client.client.post("/api/v1/search", {"image_url": [url, url]}))[0] == "u3"
    detected_garment = api_client.post("detect", image_url=[url]).json()["garments"][0]
    assert detected_garment["box"] == upload_response.json()["garments"][0]["box"]


def test_failed_download_is_reported_with_reason(api_client, http_server, monkeypatch):
    def respond_slowly(handler):
        handler.write_response(200, {"Content-Length": 10**6})
        for _ in range(1000):
            handler.wfile.write(b"x")
            time.sleep(0.02)

    for url, expected_message in [
        (f"{http_server.url}/gone", "404"),
        (http_server.add_route("/page", b"<html>"), "HTML page"),
        (http_server.add_route("/busy", (429, {"Retry-After": "30"})), "overloaded"),
        ("file:///photo.jpg", "not a valid http"),
        (http_server.add_route("/slow", respond_slowly), "timed out"),
    ]:
        monkeypatch.setattr(views, "DOWNLOAD_TIMEOUT", 0.3 if "slow" in url else 10)
        response = api_client.post("search", image_url=url)
        assert get_error(response) == (400, "unfetchable")
        assert expected_message in response.json()["error"]["message"]


def test_private_ip_address_is_rejected_before_connecting(
    api_client, http_server, settings, connection_attempts
):
    settings.FETCH_PRIVATE_NETWORKS = []
    response = api_client.post("search", image_url=http_server.add_route("/a.jpg", SAMPLE_PHOTOS["u1"]))
    assert "private network" in response.json()["error"]["message"]
    assert connection_attempts == []

"""The storefront's privacy guarantees for a shopper's photo."""

import io
from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client
from PIL import ExifTags, Image

from tests.support.factories import SAMPLE_PHOTOS, make_upload
from tests.support.storefront_client import StorefrontClient
from tests.support.synthetic_images import draw_garment
from webapp.search.models import QueryPhoto
from webapp.search.query_photos import QUERY_PHOTO_TTL
from workers import tasks
from workers.app import app

pytestmark = pytest.mark.usefixtures("indexed_shop")
parametrize_embedding = pytest.mark.parametrize("is_embedded", [False, True], ids=["cookie", "embedded"])


@parametrize_embedding
def test_only_the_uploader_can_access_a_photo(is_embedded, shop_admin_client, api_client, other_shop):
    storefront = StorefrontClient(is_embedded=is_embedded)
    page = storefront.search(SAMPLE_PHOTOS["u1"])
    photo_url = page.get_attribute("data-photo-url")
    response = storefront.client.get(photo_url)
    assert (response.status_code, response["Content-Type"]) == (200, "image/jpeg")
    assert {"private", "no-store"} <= set(response["Cache-Control"].split(", "))
    assert bool(storefront.client.cookies) != is_embedded

    other_clients = [
        Client(),
        StorefrontClient().client,
        StorefrontClient(is_embedded=True).client,
        shop_admin_client,
        api_client.client,
    ]
    for client in other_clients:
        assert client.get(photo_url).status_code == 404
        assert client.get(page.url).status_code == 404
        assert client.post(page.get_attribute("data-search-url"), {"box": "0,0,1,1"}).status_code == 404
        client.post(page.get_form_action("forget"))
    assert storefront.client.get(photo_url.replace("/main/", "/other/")).status_code == 404
    assert storefront.client.get(photo_url).content == response.content


def test_stored_photo_has_no_metadata_and_is_not_written_to_a_file(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "Robin"
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N", ExifTags.GPS.GPSLatitude: (52, 22, 12)}
    buffer = io.BytesIO()
    Image.fromarray(draw_garment()).save(buffer, "JPEG", exif=exif, comment="Robin", xmp=b"<a>Robin</a>")
    assert buffer.getvalue().count(b"Robin") == 3
    initial_paths, storefront = sorted(tmp_path.rglob("*")), StorefrontClient()

    page = storefront.search(buffer.getvalue())
    served_jpeg = storefront.client.get(page.get_attribute("data-photo-url")).content
    assert served_jpeg == bytes(QueryPhoto.objects.get().jpeg)
    assert b"Robin" not in served_jpeg
    assert [marker for marker, _ in Image.open(io.BytesIO(served_jpeg)).applist] == ["APP0"]
    assert sorted(tmp_path.rglob("*")) == initial_paths


def test_photo_is_deleted_within_an_hour_even_if_in_use():
    (sweep_interval,) = [
        entry["schedule"] for entry in app.conf.beat_schedule.values() if entry["task"] == "sweep"
    ]
    assert QUERY_PHOTO_TTL + 2 * sweep_interval < timedelta(hours=1)
    storefront = StorefrontClient()
    box_search_url = storefront.search(SAMPLE_PHOTOS["u1"]).get_attribute("data-search-url")

    QueryPhoto.objects.update(created_at=F("created_at") - QUERY_PHOTO_TTL + timedelta(minutes=1))
    tasks.sweep_stale_work()
    box_page = storefront.post(box_search_url, box="0,0,1,1")
    assert box_page.product_ids[0] == "u1"

    QueryPhoto.objects.update(created_at=F("created_at") - timedelta(minutes=1))
    assert storefront.get(box_page.get_attribute("data-photo-url")).status_code == 410
    tasks.sweep_stale_work()
    assert not QueryPhoto.objects.exists()
    assert "has been deleted" in storefront.post(box_search_url, box="0,0,1,1").text
    assert sorted(storefront.refine(box_page, colour="green").product_ids) == ["u4", "u6"]


@parametrize_embedding
def test_shopper_can_delete_all_of_their_photos(is_embedded):
    storefront = StorefrontClient(is_embedded=is_embedded)
    other_shopper_page = StorefrontClient().search(SAMPLE_PHOTOS["u1"])
    storefront.search(SAMPLE_PHOTOS["u4"])
    add_photo_url = storefront.search(SAMPLE_PHOTOS["u1"]).get_form_action("add-photo")
    page = storefront.post(add_photo_url, image=make_upload(SAMPLE_PHOTOS["u3"]))
    assert QueryPhoto.objects.count() == 4
    assert "has been deleted" in storefront.post(page.get_form_action("forget")).text
    assert [str(QueryPhoto.objects.get().pk)] == other_shopper_page.query["photo"]


def test_csp_and_referrer_policy_are_same_origin():
    storefront = StorefrontClient()
    pages = (
        storefront.landing_page,
        storefront.search(SAMPLE_PHOTOS["u1"]),
        storefront.get("/shops/main/embed"),
    )
    for page in pages:
        directives = page.response["Content-Security-Policy"].split(";")
        policy = {name: sources for name, *sources in map(str.split, directives)}
        assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == ["'none'"]
        assert policy["script-src"] == ["'self'"]
        assert {source for sources in policy.values() for source in sources} == {"'none'", "'self'", "blob:"}
        assert page.response["Referrer-Policy"] == "same-origin"

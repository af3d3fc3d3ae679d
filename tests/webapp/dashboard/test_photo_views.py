import numpy as np
import pytest
from django.core.files.storage import default_storage
from django.urls import reverse
from skimage.data import astronaut

from s2s_engine.parsing.parts import PART_NAMES
from s2s_engine.photos import read_photo
from tests.support.api_client import get_match_ids
from tests.support.factories import (
    SAMPLE_PHOTOS,
    import_and_index,
    make_product_record,
    make_upload,
    process_pending_photos,
)
from tests.support.synthetic_images import encode_image
from webapp.catalogue.models import Photo, Role

pytestmark = pytest.mark.usefixtures("extractor")


def test_uploaded_photos_become_searchable_and_invalid_file_shows_error(shop_admin_client, api_client):
    files = [
        make_upload(SAMPLE_PHOTOS["u1"], "red_top.jpg"),
        make_upload(SAMPLE_PHOTOS["u4"], "b.jpg"),
        make_upload(b"x", "<b>notes.jpg"),
    ]
    response = shop_admin_client.post("/manage/main/products/upload", {"photos": files}, follow=True)
    assert "<dt>waiting</dt><dd>3</dd>" in response.text
    process_pending_photos()
    html = shop_admin_client.get("/manage/main/").text
    assert "<dt>searchable</dt><dd>2</dd>" in html
    assert "&lt;b&gt;notes.jpg</a> <span>The file is not a JPEG" in html
    assert get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"])) == ["red_top", "b"]


def test_failed_photos_can_be_downloaded_retried_and_removed(shop_admin_client, shop, other_shop):
    for target_shop in shop, other_shop:
        import_and_index(
            target_shop,
            [make_product_record("half", SAMPLE_PHOTOS["u1"], b"x"), make_product_record("none", b"y")],
        )
    csv_lines = shop_admin_client.get("/manage/main/failures/photos.csv").getvalue().decode().splitlines()
    assert [line.split(",")[:2] for line in csv_lines[1:]] == [
        ['"half"', '"half-1.jpg"'],
        ['"none"', '"none-0.jpg"'],
    ]
    shop_admin_client.post("/manage/main/failures/retry")
    assert Photo.objects.filter(status="pending").count() == shop.photos.filter(status="pending").count() == 2
    process_pending_photos()
    shop_admin_client.post("/manage/main/failures/remove")
    assert list(shop.products.values_list("external_id", "photos__status")) == [("half", "indexed")]
    assert other_shop.photos.count() == 3


@pytest.mark.parametrize("role", Role)
def test_photo_page_distinguishes_visible_and_occluded_parts(shop_admin_client, shop, role):
    import_and_index(shop, [make_product_record("a", SAMPLE_PHOTOS["u3"])], role)
    garment = shop.garments.get()
    parts = garment.parts.reshape(len(PART_NAMES["upper"]), -1).copy()
    parts[:] = 1
    parts[:3] = 0
    shop.garments.update(parts=parts)
    html = shop_admin_client.get(reverse("photo", args=[shop.slug, garment.photo_id])).text
    assert html.count('<polygon class="upper visible"') == 17
    assert html.count('<polygon class="upper occluded"') == 3


def test_auxiliary_photo_is_private_and_face_is_blurred(shop_admin_client, shop, client):
    shop_admin_client.post(
        "/manage/main/auxiliary/upload", {"photos": make_upload(encode_image(astronaut()), "passer-by.jpg")}
    )
    photo = shop.photos.get(role=Role.AUXILIARY)
    image_urls = [
        reverse(url_name, args=[shop.slug, photo.pk]) for url_name in ("photo-thumbnail", "photo-image")
    ]
    assert [shop_admin_client.get(url).status_code for url in image_urls] == [404, 404]
    process_pending_photos()
    assert client.get(reverse("thumbnail", args=[shop.pk, photo.digest])).status_code == 404
    assert "passer-by.jpg" in shop_admin_client.get("/manage/main/auxiliary/").text
    eye_region = np.s_[90:115, 190:260]
    for url in image_urls:
        response = shop_admin_client.get(url)
        assert "private" in response["Cache-Control"]
        assert astronaut()[eye_region].min() < 20 < 60 < read_photo(response.content)[eye_region].min()


def test_deleting_auxiliary_photos_deletes_their_files(
    shop_admin_client, shop, django_capture_on_commit_callbacks
):
    import_and_index(shop, [make_product_record("product", SAMPLE_PHOTOS["u1"])])
    import_and_index(
        shop,
        [make_product_record("a", SAMPLE_PHOTOS["u1"]), make_product_record("b", SAMPLE_PHOTOS["u2"])],
        Role.AUXILIARY,
    )
    product_photo, first_photo, second_photo = shop.photos.order_by("pk")
    with django_capture_on_commit_callbacks(execute=True):
        shop_admin_client.post(
            "/manage/main/auxiliary/delete", {"selected_ids": [product_photo.pk, first_photo.pk]}
        )
    assert set(shop.photos.all()) == {product_photo, second_photo}
    assert not default_storage.exists(first_photo.original_path)
    shop_admin_client.post("/manage/main/auxiliary/delete", {"select_all": "yes"})
    assert shop.photos.get() == shop.garments.get().photo == product_photo

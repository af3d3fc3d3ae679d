"""Realistic and malformed photos, through both the storefront and the API."""

import struct
import zlib
from typing import NamedTuple

import numpy as np
import pytest
import skimage.data
from PIL import ExifTags, Image

from s2s_engine.arrays import resize_image
from s2s_engine.photos import MAX_PHOTO_BYTES, read_photo
from tests.support.api_client import get_error
from tests.support.factories import SAMPLE_PHOTOS, import_and_index, make_product_record, make_upload
from tests.support.image_files import (
    ORIENTATION_TRANSFORMS,
    SAMPLES_DIRECTORY,
    make_display_p3_profile,
    requires_samples,
    save_image,
)
from tests.support.storefront_client import StorefrontClient
from tests.support.synthetic_images import draw_garment, draw_landscape

# Off-centre, so that every rotation and flip changes the box.
SHIRT_IMAGE = np.pad(draw_garment("t-shirt", "red"), ((0, 120), (0, 90), (0, 0)), "edge")
PERSON_IMAGE = skimage.data.astronaut()[:, :400]


class SearchSummary(NamedTuple):
    garment_count: int
    box: list[float] | None  # of the first garment
    product_ids: list[str]  # of the first garment's matches


@pytest.fixture
def search_photo(shop, api_client):
    """A function that searches through the storefront and the API, and asserts that they agree."""
    product_ids = "u1", "u6", "u3", "l1"
    import_and_index(shop, [make_product_record(name, SAMPLE_PHOTOS[name]) for name in product_ids])
    storefront = StorefrontClient()

    def search_photo(content, file_name="photo.jpg"):
        response = api_client.client.post("/api/v1/search", {"image": make_upload(content, file_name)})
        garments = response.json()["garments"]
        page = storefront.post("/shops/main/search", image=make_upload(content, file_name))
        assert ("No clothing found" in page.text) == (not garments)
        if not garments:
            return SearchSummary(0, None, page.product_ids)
        assert page.product_ids == [match["product"]["id"] for match in garments[0]["matches"]]
        assert page.box == pytest.approx(garments[0]["box"], abs=0.01)
        assert page.text.count('class="hotspot"') == len(garments) - 1
        return SearchSummary(len(garments), page.box, page.product_ids)

    return search_photo


def make_oriented_file(orientation, file_format, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return save_image(ORIENTATION_TRANSFORMS[orientation](SHIRT_IMAGE), file_format, exif=exif, **options)


def make_transparent_png():
    is_background = (SHIRT_IMAGE > 225).all(axis=2, keepdims=True)
    opaque_image = np.dstack([SHIRT_IMAGE, SHIRT_IMAGE[..., :1] | 255])
    return save_image(np.where(is_background, (0, 160, 0, 0), opaque_image).astype(np.uint8), "PNG")


def make_oversized_png():
    content = bytearray(save_image(SHIRT_IMAGE[:8, :8], "PNG"))
    struct.pack_into(">2I", content, 16, 9000, 9000)
    struct.pack_into(">I", content, 29, zlib.crc32(content[12:29]))
    return bytes(content)


def fetch_stored_query_photo(content):
    """Search through the storefront, and return the decoded copy of the photo that it serves back."""
    storefront = StorefrontClient()
    photo_url = storefront.search(content).get_attribute("data-photo-url")
    return read_photo(storefront.client.get(photo_url).content).astype(int)


def test_orientation_and_format_do_not_change_matches_or_box(search_photo):
    expected = search_photo(save_image(SHIRT_IMAGE, "PNG"))
    assert expected.product_ids[0] == "u1"
    shirt = Image.fromarray(SHIRT_IMAGE)
    second_frame = {"save_all": True, "append_images": [Image.fromarray(draw_landscape())]}
    files = {
        f"orientation-{orientation}.png": make_oriented_file(orientation, "PNG")
        for orientation in ORIENTATION_TRANSFORMS
    } | {
        "rotated.jpg": make_oriented_file(6, "JPEG", quality=95),
        "rotated.avif": make_oriented_file(8, "AVIF", speed=10),
        "misnamed-webp.JPG": save_image(SHIRT_IMAGE, "WEBP", lossless=True, method=0),
        "two-frames.jpg": save_image(SHIRT_IMAGE, "MPO", **second_frame),
        "animated.gif": save_image(SHIRT_IMAGE, "GIF", **second_frame),
        "cmyk.jpg": save_image(shirt.convert("CMYK"), "JPEG"),
        "transparent-green.png": make_transparent_png(),
        "48-megapixels.jpg": save_image(shirt.resize((6000, 8000), Image.NEAREST), "JPEG"),
    }
    for file_name, content in files.items():
        result = search_photo(content, file_name)
        assert result.product_ids[0] == "u1", file_name
        assert result.box == pytest.approx(expected.box, abs=0.05), file_name


def test_greyscale_and_wide_gamut_photos_are_converted_to_srgb(api_client):
    grey_image = SHIRT_IMAGE[..., 0]
    p3_png = save_image(SHIRT_IMAGE, "PNG", icc_profile=make_display_p3_profile())
    for content, srgb_image in [
        (save_image(grey_image, "PNG"), np.dstack([grey_image] * 3)),
        (save_image(grey_image.astype(np.uint16) * 257, "PNG"), np.dstack([grey_image] * 3)),
        (p3_png, read_photo(p3_png)),
    ]:
        expected_garments = api_client.search(save_image(srgb_image, "PNG")).json()["garments"]
        assert api_client.search(content).json()["garments"] == expected_garments != []
        assert np.abs(fetch_stored_query_photo(content) - srgb_image).mean() < 1.5
    assert np.abs(read_photo(p3_png).astype(int) - SHIRT_IMAGE).mean() > 2


@requires_samples
def test_heic_rotation_is_read_from_container(search_photo):
    content = (SAMPLES_DIRECTORY / "photos/samplefilehub.heif").read_bytes()
    assert search_photo(content, "IMG.HEIC") == search_photo(save_image(read_photo(content), "PNG"))
    original = (SAMPLES_DIRECTORY / "photos/IMG_5195.HEIC").read_bytes()
    angle_offset = original.index(b"irot") + 4
    rotated = bytearray(original)
    rotated[angle_offset] = (original[angle_offset] + 1) % 4
    assert np.abs(fetch_stored_query_photo(bytes(rotated)) - np.rot90(read_photo(original))).mean() < 5


def test_garment_is_detected_despite_clutter_or_occlusion(search_photo):
    textured_background = (
        resize_image(np.dstack([skimage.data.grass()] * 3), *SHIRT_IMAGE.shape[1::-1]) // 3 + 140
    )
    is_garment = SHIRT_IMAGE[..., :1].astype(int) - SHIRT_IMAGE[..., 1:2] > 40
    selfie, rear_view = np.fliplr(PERSON_IMAGE).copy(), PERSON_IMAGE.copy()
    selfie[105:205, 165:215] = 25
    rows, columns = np.ogrid[-1:1:130j, -1:1:100j]
    face_mask = rows**2 + columns**2 < 1
    rear_view[53:183, 175:275][face_mask] = resize_image(PERSON_IMAGE[25:60, 185:265], 100, 130)[face_mask]
    for name, image in {
        "letterboxed screenshot": np.pad(SHIRT_IMAGE, ((160, 160), (0, 0), (0, 0))),
        "textured background": np.where(is_garment, SHIRT_IMAGE, textured_background),
    }.items():
        assert search_photo(save_image(image, "BMP")).product_ids[0] == "u1", name
    for name, image in {
        "occluded face": selfie,
        "rear view": rear_view,
        "no head": PERSON_IMAGE[215:],
    }.items():
        result = search_photo(save_image(image, "BMP"))
        assert result.product_ids, name
        left, top, right, bottom = result.box
        assert left < 0.5 < right and top < 0.7 < bottom, name


def test_garment_count_is_capped_for_crowds_and_zero_without_clothing(search_photo):
    crowd_image = np.tile(resize_image(PERSON_IMAGE, 200, 256), (4, 5, 1))
    assert 1 <= search_photo(save_image(crowd_image, "BMP")).garment_count <= 9
    for image in draw_landscape(), skimage.data.chelsea(), np.full((300, 200, 3), 255, np.uint8):
        assert search_photo(save_image(image, "BMP")) == (0, None, [])


@pytest.mark.parametrize(
    ("make_content", "status_code", "error_code", "expected_message"),
    [
        (bytes, 400, "empty", "file is empty"),
        (lambda: SAMPLE_PHOTOS["u1"][:3000], 400, "truncated", "cut short"),
        (lambda: b"<html>", 400, "not_an_image", "not a photo"),
        (lambda: bytes(MAX_PHOTO_BYTES + 1), 413, "too_large", "40 MB"),
        (make_oversized_png, 413, "too_large", "80 megapixels"),
        (lambda: save_image(Image.new("1", (1, 70_000)), "PNG"), 413, "too_large", "smaller one"),
    ],
    ids=["empty", "truncated", "not an image", "too many bytes", "too many pixels", "too many rows"],
)
def test_invalid_file_is_rejected_before_extraction(
    api_client, extractor, make_content, status_code, error_code, expected_message
):
    assert get_error(api_client.search(make_content())) == (status_code, error_code)
    page = StorefrontClient().search(make_content())
    assert (page.status_code, expected_message in page.text, extractor.call_count) == (status_code, True, 0)

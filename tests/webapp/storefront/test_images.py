import numpy as np
import pytest

from s2s_engine.photos import read_photo
from tests.support.factories import SAMPLE_PHOTOS, import_and_index, make_product_record
from tests.support.storefront_client import StorefrontClient
from webapp.catalogue.models import Photo, Role
from webapp.storefront.images import crop_for_card

RED = (200, 0, 0)


def draw_red_box(image, box):
    (left, top), (right, bottom) = (np.reshape(box, (2, 2)) * image.shape[1::-1]).astype(int)
    image[top:bottom, left:right] = RED
    return image


def find_red_box(image):
    """Return the top-left and bottom-right corners of the red pixels, as fractions of the image."""
    coordinates = np.argwhere((image == RED).all(axis=2))[:, ::-1]
    return np.array([coordinates.min(axis=0), coordinates.max(axis=0) + 1]) / image.shape[1::-1]


@pytest.mark.parametrize("seed", range(10))
def test_garment_on_plain_background_is_centred_and_fills_the_card(seed):
    rng = np.random.default_rng(seed)
    corner = rng.uniform(0.05, 0.4, 2)
    box = (*corner, *corner + rng.uniform(0.3, 0.55, 2))
    image = draw_red_box(np.full((*rng.integers(300, 640, 2), 3), 240, np.uint8), box)
    top_left, bottom_right = find_red_box(crop_for_card(image, box, 240))
    assert (top_left + bottom_right) / 2 == pytest.approx([0.5, 0.5], abs=0.04)
    assert 0.78 < (bottom_right - top_left).max() < 0.92


def test_crop_of_cluttered_image_moves_to_garment_and_stays_inside_image():
    image = np.random.default_rng(0).integers(0, 2, (8, 16, 3), np.uint8).repeat(40, 0).repeat(40, 1) * 255
    box = (0.8, 0.3, 0.95, 0.7)
    top_left, bottom_right = find_red_box(crop_for_card(draw_red_box(image, box), box, 240))
    assert (*top_left, *bottom_right) == pytest.approx((0.47, 0.3, 0.87, 0.7), abs=0.03)


@pytest.mark.parametrize("shape", [(1, 1), (1, 640), (640, 2), (97, 640)])
def test_crop_handles_extreme_image_shapes(shape):
    image = np.random.default_rng(0).integers(0, 255, (*shape, 3), np.uint8)
    assert crop_for_card(image, (0, 0, 1, 1), 160).shape == (213, 160, 3)


def test_only_srcset_widths_of_catalogue_photos_are_served(shop, extractor, client):
    import_and_index(shop, [make_product_record("a", SAMPLE_PHOTOS["u1"])])
    import_and_index(shop, [make_product_record("street", SAMPLE_PHOTOS["u1"])], Role.AUXILIARY)
    srcset = StorefrontClient().search(SAMPLE_PHOTOS["u1"]).get_attribute("srcset")
    for url, width_descriptor in map(str.split, srcset.split(", ")):
        assert f"{read_photo(client.get(url).content).shape[1]}w" == width_descriptor
    catalogue_digest, auxiliary_digest = (Photo.objects.get(role=role).digest for role in Role)
    for path in f"{auxiliary_digest}/160", f"{catalogue_digest}/161":
        assert client.get(f"/photos/{shop.pk}/{path}.jpg").status_code == 404

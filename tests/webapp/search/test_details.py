"""A box around a logo finds the products that carry it, with the real extractor."""

from functools import cache

import numpy as np
import pytest
from PIL import Image

from tests.support.factories import import_and_index, make_product_record
from tests.support.search_helpers import get_result_ids, make_search_client
from tests.support.storefront_client import StorefrontClient
from tests.support.synthetic_images import encode_image
from webapp.catalogue.models import Garment
from webapp.demo.cuts import CUTS
from webapp.demo.fabrics import Fabric
from webapp.demo.rendering import GarmentRenderer, Viewport, paste_with_shadow
from webapp.search.log import log_click
from webapp.search.models import Click
from webapp.search.services import get_match_page, refine_search, reload_search, search_by_photos
from webapp.search.types import GarmentReference, SearchOptions

VIEWPORT = Viewport((330, 360), scale=3, origin=(165, 30))
LOGO_BOX = tuple((VIEWPORT.project_points(np.array([[-13, 13], [13, 39]])) / VIEWPORT.size).ravel().tolist())
PRODUCTS = {
    "rainbow-sweater": ("sweater", "rainbow", "Navy"),
    "rainbow-dress": ("midi dress", "rainbow", "Pink"),
    "daisy-t-shirt": ("t-shirt", "daisy", "Green"),
    "mountains-t-shirt": ("t-shirt", "mountains", "Cream"),
    "plain-t-shirt": ("t-shirt", "plain", "Green"),
}
CARRIERS = {"rainbow-sweater", "rainbow-dress"}


@cache
def draw_photo(cut, pattern, colour):
    renderer = GarmentRenderer(CUTS[cut].build_shapes(), CUTS[cut].weave, VIEWPORT)
    photo = Image.new("RGB", VIEWPORT.size, "#efedea")
    paste_with_shadow(photo, renderer.render_garment(Fabric(pattern, colour)))
    return np.asarray(photo)


def search_by_logo(client, limit=12):
    photo = draw_photo("t-shirt", "rainbow", "Green")
    return search_by_photos(client, [photo], SearchOptions(limit), box=LOGO_BOX)


def get_strong_ids(result):
    return {match.offer.external_id for match in result.garments[0].matches if not match.is_weak}


@pytest.fixture
def search_client(shop, extractor):
    records = [make_product_record(name, encode_image(draw_photo(*spec))) for name, spec in PRODUCTS.items()]
    import_and_index(shop, records)
    return make_search_client(shop)


def test_logo_outranks_kind_and_colour_also_from_the_log(search_client):
    result = search_by_logo(search_client)
    refined_result = refine_search(search_client, [GarmentReference(result.search_id)], SearchOptions())

    for each_result in result, reload_search(search_client, result.search_id), refined_result:
        assert set(get_result_ids(each_result)[:2]) == get_strong_ids(each_result) == CARRIERS
        assert not each_result.garments[0].matches[0].is_exact
        assert each_result.garments[0].attributes == {}


def test_storefront_and_api_search_by_logo(search_client, api_client):
    jpeg, box = encode_image(draw_photo("t-shirt", "rainbow", "Green")), ",".join(map(str, LOGO_BOX))
    storefront = StorefrontClient()

    page = storefront.post(storefront.search(jpeg).get_attribute("data-search-url"), box=box)
    (garment,) = api_client.search(jpeg, box=box).json()["garments"]

    assert set(page.product_ids[:2]) == CARRIERS
    assert [match["weak"] for match in garment["matches"]] == [False, False, True, True, True]
    assert api_client.search(jpeg, box="0.5,0.3,0.56,0.36").status_code == 200


def test_next_page_continues_with_the_logo(search_client):
    result = search_by_logo(search_client, limit=1)

    next_page = get_match_page(search_client, result.search_id, 0, start=1, limit=1)

    assert get_strong_ids(result) | get_strong_ids(next_page) == CARRIERS


def test_text_selects_among_the_products_with_the_logo(search_client):
    references = [GarmentReference(search_by_logo(search_client).search_id)]

    for text in "dress", "sweater":
        result = refine_search(search_client, references, SearchOptions(text=text))
        assert get_result_ids(result)[0] == f"rainbow-{text}"


def test_garments_without_descriptors_are_weak_matches(search_client):
    Garment.objects.update(descriptors=b"")

    result = search_by_logo(search_client)

    assert set(get_result_ids(result)[:2]) == CARRIERS
    assert get_strong_ids(result) == set()


def test_click_on_a_logo_match_is_not_a_training_pair(search_client):
    log_click(search_client, search_by_logo(search_client).search_id, "rainbow-dress")

    assert not Click.objects.get().is_unmodified_photo_query

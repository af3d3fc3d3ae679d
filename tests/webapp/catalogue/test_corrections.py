import numpy as np
import pytest
from django.urls import reverse

from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.layout import FEATURE_SLICES
from tests.support.api_client import get_match_ids
from tests.support.factories import (
    LANDSCAPE_JPEG,
    SAMPLE_PHOTOS,
    import_and_index,
    make_product_record,
    process_pending_photos,
)
from tests.support.synthetic_images import draw_garment, encode_image
from webapp.catalogue.features import get_active_garments
from webapp.catalogue.models import Role
from webapp.reindexing.service import promote_completed_versions, request_reindex

pytestmark = pytest.mark.usefixtures("extractor")

RED_AND_GREEN_JPEG = encode_image(
    np.hstack([draw_garment("t-shirt", "red"), draw_garment("sweater", "green")])
)
RIGHT_HALF_CROP = {"left": 50, "top": 0, "right": 100, "bottom": 100}


def get_photo_url(shop, external_id):
    return reverse("photo", args=[shop.slug, shop.products.get(external_id=external_id).photos.get().pk])


def submit_correction(shop_admin_client, shop, external_id, **fields):
    assert shop_admin_client.post(get_photo_url(shop, external_id), fields).status_code == 302
    process_pending_photos()


def get_garment(shop, external_id):
    return get_active_garments(shop.pk, Role.CATALOGUE).get(photo__products__external_id=external_id)


def get_colour(shop, external_id):
    return ATTRIBUTES["colour"].predict_value(get_garment(shop, external_id).attributes).value


def find_match(api_client, photo, external_id):
    matches = api_client.search(photo).json()["garments"][0]["matches"]
    return next(match for match in matches if match["product"]["id"] == external_id)


def test_corrected_attribute_affects_results_until_undone(shop_admin_client, indexed_shop, api_client):
    before = find_match(api_client, SAMPLE_PHOTOS["u1"], "u6")
    submit_correction(shop_admin_client, indexed_shop, "u6", colour="red", lower_kind="jeans")
    after = find_match(api_client, SAMPLE_PHOTOS["u1"], "u6")
    assert after["attributes"]["colour"] == {"value": "red", "matches": True}
    assert after["score"] > before["score"]
    garment = get_garment(indexed_shop, "u6")
    assert np.array_equal(garment.feature_vector[FEATURE_SLICES["attributes"]], garment.attributes)
    assert not garment.attributes[ATTRIBUTES["lower_kind"].columns].any()
    assert '<option value="red" selected>' in shop_admin_client.get(get_photo_url(indexed_shop, "u6")).text

    submit_correction(shop_admin_client, indexed_shop, "u6", colour="red", undo="")
    assert find_match(api_client, SAMPLE_PHOTOS["u1"], "u6") == before


def test_corrected_region_moves_product_to_other_region(shop_admin_client, indexed_shop, api_client):
    submit_correction(shop_admin_client, indexed_shop, "u5", region="lower")
    assert "u5" in get_match_ids(api_client.search(SAMPLE_PHOTOS["l2"]))
    assert "u5" not in get_match_ids(api_client.search(SAMPLE_PHOTOS["u5"]))


def test_not_clothing_can_be_corrected_in_both_directions(shop_admin_client, shop, api_client):
    mislabelled_record = make_product_record("mislabelled", SAMPLE_PHOTOS["u2"], title="Gift card")
    import_and_index(
        shop,
        [
            make_product_record("tee", SAMPLE_PHOTOS["u1"]),
            mislabelled_record,
            make_product_record("undetected", LANDSCAPE_JPEG),
        ],
    )
    assert get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"])) == ["tee"]
    submit_correction(shop_admin_client, shop, "tee", region="not clothing")
    submit_correction(shop_admin_client, shop, "mislabelled", region="upper")
    submit_correction(shop_admin_client, shop, "undetected", region="upper")
    assert get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"])) == ["mislabelled", "undetected"]


def test_crop_selects_garment_and_coordinates_refer_to_full_photo(shop_admin_client, shop):
    import_and_index(shop, [make_product_record("pair", RED_AND_GREEN_JPEG)])
    submit_correction(shop_admin_client, shop, "pair", **RIGHT_HALF_CROP | {"left": 0, "right": 50})
    assert get_colour(shop, "pair") == "red"
    submit_correction(shop_admin_client, shop, "pair", **RIGHT_HALF_CROP)
    assert get_colour(shop, "pair") == "green"
    garment = get_garment(shop, "pair")
    assert 0.5 <= garment.box[0] < 0.7 < garment.box[2]
    assert garment.part_corners[::2].mean() == pytest.approx(0.75, abs=0.05)


def test_correction_survives_reindex_reimport_and_deletion(shop_admin_client, shop):
    import_and_index(shop, [make_product_record("a", SAMPLE_PHOTOS["u1"])])
    submit_correction(shop_admin_client, shop, "a", colour="pink")
    original_garment = get_garment(shop, "a")
    request_reindex(shop.pk)
    process_pending_photos()
    promote_completed_versions()
    assert get_garment(shop, "a").feature_version_id != original_garment.feature_version_id
    assert get_colour(shop, "a") == "pink"

    # This title sets declared_region, which changes the digest and so creates a new Photo.
    import_and_index(shop, [make_product_record("a", SAMPLE_PHOTOS["u1"], title="T-shirt")])
    assert get_garment(shop, "a").photo_id != original_garment.photo_id
    assert get_colour(shop, "a") == "pink"

    shop_admin_client.post("/manage/main/products/change", {"action": "delete", "select_all": "yes"})
    import_and_index(shop, [make_product_record("a", SAMPLE_PHOTOS["u1"], title="T-shirt")])
    assert get_colour(shop, "a") == "pink"
    submit_correction(shop_admin_client, shop, "a", undo="")
    assert get_colour(shop, "a") == "red"


def test_correction_does_not_apply_to_other_products_or_shops(shop_admin_client, shop, other_shop):
    import_and_index(shop, [make_product_record("top", SAMPLE_PHOTOS["u1"], title="T-shirt")])
    submit_correction(shop_admin_client, shop, "top", colour="pink")
    import_and_index(shop, [make_product_record("bottom", SAMPLE_PHOTOS["u1"], title="Skirt")])
    import_and_index(other_shop, [make_product_record("top", SAMPLE_PHOTOS["u1"], title="T-shirt")])
    assert get_colour(shop, "bottom") == get_colour(other_shop, "top") == "red"


@pytest.mark.parametrize(
    "fields",
    [
        {"colour": "plaid"},
        {"region": "shoes"},
        {"left": 10},
        RIGHT_HALF_CROP | {"right": 51},
        RIGHT_HALF_CROP | {"right": 10},
        RIGHT_HALF_CROP | {"top": "nan"},
        RIGHT_HALF_CROP | {"bottom": 101},
    ],
    ids=str,
)
def test_invalid_correction_is_rejected_and_not_saved(shop_admin_client, shop, fields):
    import_and_index(shop, [make_product_record("a", SAMPLE_PHOTOS["u1"])])
    assert 'role="alert"' in shop_admin_client.post(get_photo_url(shop, "a"), fields).text
    assert not shop.corrections.exists()

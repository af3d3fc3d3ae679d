"""A product's tags constrain its attributes, and changing them needs no new analysis."""

import numpy as np
import pytest
from django.urls import reverse

from s2s_engine.attributes import name_attributes
from s2s_engine.layout import FEATURE_SLICES
from tests.support.factories import (
    SAMPLE_PHOTOS,
    import_and_index,
    import_products,
    make_product_record,
    process_pending_photos,
)
from tests.support.feeds import run_import
from webapp.catalogue.models import Garment

pytestmark = pytest.mark.usefixtures("extractor")


def get_garment(external_id):
    return Garment.objects.get(photo__products__external_id=external_id)


def get_attribute_value(garment, name="colour"):
    return name_attributes(garment.attributes)[name].value


def test_tags_replace_garment_without_analysis_and_are_reversible(shop, api_client, extractor):
    import_and_index(shop, [make_product_record("tee", SAMPLE_PHOTOS["u1"])])
    untagged, call_count = get_garment("tee"), extractor.call_count
    assert get_attribute_value(untagged) == "red"

    import_products(shop, [make_product_record("tee", SAMPLE_PHOTOS["u1"], tags=["Black Friday"])])
    assert get_garment("tee").pk == untagged.pk

    import_products(shop, [make_product_record("tee", SAMPLE_PHOTOS["u1"], tags=["Orange", "sleeve: long"])])
    tagged = get_garment("tee")
    assert (
        get_attribute_value(tagged),
        get_attribute_value(tagged, "sleeve_length"),
        extractor.call_count,
    ) == ("orange", "long", call_count)
    assert tagged.pk != untagged.pk
    assert np.array_equal(tagged.feature_vector[FEATURE_SLICES["attributes"]], tagged.attributes)
    assert np.array_equal(tagged.parts, untagged.parts)
    (match,) = api_client.search(SAMPLE_PHOTOS["u1"]).json()["garments"][0]["matches"]
    assert match["attributes"]["colour"] == {"value": "orange", "matches": False}

    import_products(shop, [make_product_record("tee", SAMPLE_PHOTOS["u1"], tags=[])])
    assert np.array_equal(get_garment("tee").feature_vector, untagged.feature_vector)


def test_each_photo_gets_colour_of_its_variant(shop, tmp_path):
    for name in "u1", "u2":
        (tmp_path / f"{name}.jpg").write_bytes(SAMPLE_PHOTOS[name])
    (tmp_path / "feed.csv").write_text(
        "id,image,colour,tags\na,u1.jpg,Dusty lilac,white\na,u2.jpg,Mustard,\n"
    )
    run_import(shop, tmp_path / "feed.csv")
    assert {garment.photo.name: get_attribute_value(garment) for garment in Garment.objects.all()} == {
        "u1.jpg": "purple",
        "u2.jpg": "yellow",
    }


def test_photo_page_shows_attribute_source_and_correction_overrides_tags(shop_admin_client, shop):
    import_and_index(shop, [make_product_record("tee", SAMPLE_PHOTOS["u1"])])
    product = shop.products.get()
    photo_url = reverse("photo", args=[shop.slug, product.photos.get().pk])
    form_data = {"tags": "green,  sleeve: long\nsummer", "department": "women"}
    assert (
        shop_admin_client.post(reverse("product", args=[shop.slug, product.pk]), form_data).status_code == 302
    )
    product.refresh_from_db()
    assert (product.tags, product.department) == (["green", "sleeve: long", "summer"], "women")
    assert "green <span>from your catalogue</span>" in shop_admin_client.get(photo_url).text

    shop_admin_client.post(photo_url, {"colour": "pink"})
    process_pending_photos()
    import_products(shop, [make_product_record("tee", SAMPLE_PHOTOS["u1"], tags=["blue", "sleeveless"])])
    html = shop_admin_client.get(photo_url).text
    assert "pink <span>corrected</span>" in html
    assert "sleeveless <span>from your catalogue</span>" in html

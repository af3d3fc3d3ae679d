from dataclasses import replace

from django.urls import reverse

from s2s_engine.learning.tagger import pseudo_classes
from tests.support.api_client import get_match_ids
from tests.support.factories import import_and_index, import_products, make_product_record
from tests.support.search_helpers import retrain_model
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.learning.registry import roll_back_model
from webapp.search.models import Search
from webapp.training.tagger import PSEUDO_CLASSES, TAGGER

UNTAGGED_ID = "green plain sweater"


def make_tagged_records(photos):
    """Tag every product except UNTAGGED_ID, with "red" and "green" swapped."""
    swapped_tags = {"red": "green", "green": "red"}
    return [
        make_product_record(
            external_id, photo, tags=[swapped_tags.get(tag, tag) for tag in external_id.split()]
        )
        for external_id, photo in photos.items()
        if external_id != UNTAGGED_ID
    ]


def test_tagger_predicts_attributes_of_untagged_product_until_rollback(
    shop, api_client, shop_admin_client, draw_tops
):
    photos = draw_tops(seed=0)

    def get_predicted_colour():
        matches = api_client.search(photos[UNTAGGED_ID], limit=30).json()["garments"][0]["matches"]
        (match,) = (match for match in matches if match["product"]["id"] == UNTAGGED_ID)
        return match["attributes"]["colour"]["value"]

    import_and_index(shop, [make_product_record(external_id, photo) for external_id, photo in photos.items()])
    assert retrain_model(shop, TAGGER).status == "too_few"
    import_products(shop, make_tagged_records(photos))
    assert get_predicted_colour() == "green"
    run = retrain_model(shop, TAGGER)
    assert run.status == "live"
    assert get_predicted_colour() == "red"
    photo_id = shop.products.get(external_id=UNTAGGED_ID).photos.get().pk
    assert (
        "<span>colour</span> red" in shop_admin_client.get(reverse("photo", args=[shop.slug, photo_id])).text
    )
    assert retrain_model(shop, TAGGER).status == "unchanged"
    roll_back_model(shop.pk, TAGGER, run.pk)
    assert get_predicted_colour() == "green"


def test_pseudo_classes_depend_on_all_tags_and_are_used_by_searches(
    shop, api_client, draw_tops, force_acceptance, monkeypatch
):
    photos = draw_tops(seed=0)
    records = make_tagged_records(photos)
    import_and_index(shop, records)
    feature_version = get_or_create_active_feature_version(shop.pk)
    original_fingerprint = PSEUDO_CLASSES.compute_fingerprint(feature_version)
    import_products(
        shop, [replace(record, fields={"tags": [*record.fields["tags"], "sale"]}) for record in records[:3]]
    )
    assert PSEUDO_CLASSES.compute_fingerprint(feature_version) != original_fingerprint

    monkeypatch.setattr(pseudo_classes, "MIN_PRODUCTS", 20)
    force_acceptance(PSEUDO_CLASSES)
    run = retrain_model(shop, PSEUDO_CLASSES)
    assert get_match_ids(api_client.search(photos["navy plain shirt"]))[0] == "navy plain shirt"
    assert Search.objects.get().model_versions == {"pseudo-classes": run.pk}

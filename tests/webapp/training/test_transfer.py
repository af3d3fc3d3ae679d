"""The transfer model, from stored garments to the searches that use it."""

from tests.support.api_client import get_match_ids
from tests.support.factories import SAMPLE_PHOTOS, import_and_index, make_product_record
from tests.support.search_helpers import retrain_model
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.catalogue.models import Role
from webapp.learning.registry import roll_back_model
from webapp.search.models import Search
from webapp.training.transfer import TRANSFER


def make_records(photos):
    return [make_product_record(external_id, photo) for external_id, photo in photos.items()]


def test_fingerprint_depends_only_on_garments_of_own_shop(indexed_shop, other_shop):
    def compute_fingerprint():
        return TRANSFER.compute_fingerprint(get_or_create_active_feature_version(indexed_shop.pk))

    fingerprints = [compute_fingerprint()]
    import_and_index(indexed_shop, [make_product_record("u1", SAMPLE_PHOTOS["u1"], brand="Acme")])
    import_and_index(other_shop, [make_product_record("u1", SAMPLE_PHOTOS["u1"])])
    assert compute_fingerprint() == fingerprints[0]
    for record, role in [
        (make_product_record("street", SAMPLE_PHOTOS["u1"]), Role.AUXILIARY),
        (make_product_record("u1", SAMPLE_PHOTOS["u2"]), Role.CATALOGUE),  # removes a garment
        (make_product_record("u3", SAMPLE_PHOTOS["u1"]), Role.CATALOGUE),  # replaces a garment
    ]:
        import_and_index(indexed_shop, [record], role)
        fingerprints.append(compute_fingerprint())
    assert len(set(fingerprints)) == len(fingerprints)


def test_searches_use_live_version_and_find_products_added_after_training(
    shop, api_client, other_shop_api_client, draw_tops, force_acceptance
):
    catalogue_photos = draw_tops(seed=0)
    import_and_index(shop, make_records(catalogue_photos))
    import_and_index(shop, make_records(draw_tops(seed=1)), Role.AUXILIARY)
    force_acceptance(TRANSFER)
    run = retrain_model(shop, TRANSFER)
    assert (run.status, run.progress) == ("live", 1), run.message

    new_photos = {"dress": SAMPLE_PHOTOS["u5"], "trousers": SAMPLE_PHOTOS["l1"]}
    import_and_index(shop, make_records(new_photos))
    query_photos = {"navy plain shirt": catalogue_photos["navy plain shirt"], **new_photos}
    assert [get_match_ids(api_client.search(photo))[0] for photo in query_photos.values()] == list(
        query_photos
    )
    other_shop_api_client.search(SAMPLE_PHOTOS["u5"])
    roll_back_model(shop.pk, TRANSFER, run.pk)
    api_client.search(SAMPLE_PHOTOS["u5"])
    logged_versions = Search.objects.order_by("created_at").values_list("model_versions__transfer", flat=True)
    assert list(logged_versions) == [run.pk] * 3 + [None, None]

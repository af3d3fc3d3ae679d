"""A reindex builds a new feature version while the live one is searched, then promotes it atomically."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from django.core.files.storage import default_storage
from django.db.models import F

from s2s_engine.learning.validation import ValidationResult
from s2s_engine.version import EXTRACTOR_VERSION, FEATURE_REVISION, STATISTICS_FILE
from tests.support.api_client import get_error, get_match_ids
from tests.support.backbones import create_narrow_backbone
from tests.support.factories import (
    SAMPLE_PHOTOS,
    import_and_index,
    import_products,
    make_product_record,
    process_pending_photos,
)
from webapp.catalogue import extractors
from webapp.catalogue.analysis import analyse_photo
from webapp.catalogue.extractors import get_selected_version, select_backbone
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.catalogue.models import FeatureVersion, Garment, Photo
from webapp.catalogue.photo_queue import MAX_ATTEMPTS, claim_photo, queue_photos, sweep_photos
from webapp.learning import runs
from webapp.learning.registry import get_live_model
from webapp.reindexing.service import (
    CLOSED_VERSION_TTL,
    cancel_reindex,
    get_reindex_progress,
    get_shops_with_other_backbone,
    promote_completed_versions,
    request_reindex,
    sweep_feature_versions,
)
from webapp.search import candidates
from webapp.search.models import Search
from webapp.training.transfer import TRANSFER


@pytest.fixture
def small_shop(shop, extractor):
    import_and_index(
        shop,
        [make_product_record(external_id, SAMPLE_PHOTOS[external_id]) for external_id in ("u1", "u2", "u3")],
    )
    return shop


@pytest.fixture
def change_backbone(db, models_directory, tmp_path, monkeypatch):
    """Selects a backbone with fewer dimensions, as `up` would, and then deletes its source directory."""
    monkeypatch.setenv("S2S_HOME", str(tmp_path / "home"))

    def select_narrow_backbone():
        select_backbone(create_narrow_backbone(tmp_path / "backbone", models_directory))
        shutil.rmtree(tmp_path / "backbone")
        return get_selected_version()

    yield select_narrow_backbone
    shutil.rmtree(tmp_path / "home", ignore_errors=True)


def complete_reindex():
    process_pending_photos()
    promote_completed_versions()


def delete_closed_versions():
    FeatureVersion.objects.update(closed_at=F("closed_at") - CLOSED_VERSION_TTL)
    sweep_feature_versions()


def get_status(feature_version):
    feature_version.refresh_from_db()
    return feature_version.status


def get_vector_dimensions(feature_version):
    return {
        len(garment.feature_vector)
        for garment in Garment.objects.filter(feature_version_id=feature_version.id)
    }


def test_reindex_with_other_dimensions_keeps_searches_working_and_includes_new_products(
    small_shop, api_client, other_shop_api_client, change_backbone
):
    old_version, before = (
        get_or_create_active_feature_version(small_shop.pk),
        api_client.search(SAMPLE_PHOTOS["u2"]).json(),
    )
    other_shop_api_client.search(SAMPLE_PHOTOS["u2"])
    version = change_backbone()
    sweep_feature_versions()
    assert (get_shops_with_other_backbone(), get_reindex_progress(small_shop.pk)) == (["main", "other"], None)

    new_version = request_reindex(small_shop.pk)
    analyse_photo(claim_photo())
    promote_completed_versions()
    assert api_client.search(SAMPLE_PHOTOS["u2"]).json()["garments"] == before["garments"]
    import_products(small_shop, [make_product_record("u4", SAMPLE_PHOTOS["u4"])])
    analyse_photo(claim_photo())
    assert get_match_ids(api_client.search(SAMPLE_PHOTOS["u4"]))[0] == "u4"
    assert (get_reindex_progress(small_shop.pk).done, get_reindex_progress(small_shop.pk).total) == (1, 4)

    complete_reindex()
    assert get_match_ids(api_client.search(SAMPLE_PHOTOS["u4"]))[0] == "u4"
    assert Search.objects.latest("created_at").extractor_version == version
    assert max(get_vector_dimensions(new_version)) < min(get_vector_dimensions(old_version))
    assert get_error(api_client.refine({"search_id": before["search_id"]})) == (409, "outdated_search")
    assert get_shops_with_other_backbone() == ["other"]

    sweep_feature_versions()
    assert Garment.objects.count() == 8, (
        "a search that began before the promotion still needs the old garments"
    )
    delete_closed_versions()
    assert list(Garment.objects.values_list("feature_version", flat=True)) == [new_version.pk] * 4


def test_backbone_is_stored_while_a_shop_uses_it(shop, api_client, change_backbone):
    version = change_backbone()
    import_and_index(shop, [make_product_record("u1", SAMPLE_PHOTOS["u1"])])
    select_backbone(None)
    request_reindex(shop.pk)
    delete_closed_versions()
    del extractors._extractors[version]  # Simulates a restart.
    assert get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"])) == ["u1"]
    complete_reindex()
    assert default_storage.exists(f"backbones/{version}/{STATISTICS_FILE}")
    delete_closed_versions()
    assert not list(default_storage.list_files("backbones"))
    assert get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"])) == ["u1"]


def test_backbone_with_inconsistent_files_is_rejected(change_backbone, models_directory, tmp_path):
    backbone_directory = create_narrow_backbone(tmp_path / "inconsistent", models_directory)
    with np.load(backbone_directory / STATISTICS_FILE) as arrays:
        truncated_arrays = {name: array[..., ::2] for name, array in arrays.items()}
    np.savez(backbone_directory / STATISTICS_FILE, **truncated_arrays)
    with pytest.raises(ValueError):
        select_backbone(backbone_directory)
    assert get_selected_version() == EXTRACTOR_VERSION


def test_learned_model_survives_reindex_but_not_backbone_change(shop, change_backbone, monkeypatch):
    def train(feature_version, *_):
        return ValidationResult(
            SimpleNamespace(to_bytes=feature_version.extractor_version.encode), 1, 0, True
        )

    model_type = replace(TRANSFER, name="echo", train=train, load=bytes.decode)
    monkeypatch.setattr(runs, "MODEL_REGISTRY", {"echo": model_type})

    def reindex_and_get_model():
        request_reindex(shop.pk)
        complete_reindex()
        return get_live_model(get_or_create_active_feature_version(shop.pk), model_type).model

    runs.run_training(runs.request_training(shop.pk, model_type)[0].pk)
    assert reindex_and_get_model() == EXTRACTOR_VERSION
    assert not shop.training_runs.filter(status="queued").exists()
    version = change_backbone()
    assert reindex_and_get_model() is None
    runs.run_training(shop.training_runs.get(status="queued").pk)
    assert get_live_model(get_or_create_active_feature_version(shop.pk), model_type).model == version


def test_searches_give_full_results_throughout_the_reindex_after_an_upgrade(small_shop, api_client):
    def search_ids():
        return get_match_ids(api_client.search(SAMPLE_PHOTOS["u2"]))

    expected_ids = search_ids()
    FeatureVersion.objects.update(revision=FEATURE_REVISION - 1)
    Garment.objects.update(descriptors=b"")
    candidates._candidate_cache.clear()
    assert search_ids() == expected_ids

    sweep_feature_versions()
    assert get_reindex_progress(small_shop.pk).total == 3
    analyse_photo(claim_photo())
    assert search_ids() == expected_ids

    complete_reindex()
    delete_closed_versions()
    assert search_ids() == expected_ids
    assert [bool(garment.descriptors) for garment in Garment.objects.all()] == [True] * 3
    sweep_feature_versions()
    assert get_reindex_progress(small_shop.pk) is None


def test_cancelled_upgrade_reindex_is_not_restarted(small_shop):
    FeatureVersion.objects.update(revision=FEATURE_REVISION - 1)
    sweep_feature_versions()
    cancel_reindex(small_shop.pk)
    sweep_feature_versions()
    assert get_reindex_progress(small_shop.pk) is None


def test_reindex_resumes_and_repeated_request_is_idempotent(small_shop, extractor):
    feature_version, extractor.call_count = request_reindex(small_shop.pk), 0
    analyse_photo(claim_photo())
    Photo.objects.filter(pk=claim_photo().photo.pk).update(claimed_by=0)
    assert request_reindex(small_shop.pk) == feature_version
    complete_reindex()
    assert get_status(feature_version) == "building"
    sweep_photos()
    complete_reindex()
    assert (get_status(feature_version), extractor.call_count, feature_version.garments.count()) == (
        "live",
        3,
        3,
    )


def test_photo_changed_during_reindex_is_analysed_again(small_shop):
    feature_version = request_reindex(small_shop.pk)
    process_pending_photos()
    changed_photo = Photo.objects.filter(name="u1-0.jpg")
    changed_photo.update(declared_region="lower")
    queue_photos(changed_photo)
    promote_completed_versions()
    assert get_status(feature_version) == "building"
    complete_reindex()
    assert (get_status(feature_version), feature_version.garments.get(photo__in=changed_photo).region) == (
        "live",
        "lower",
    )


def test_failed_photo_stays_searchable_until_promotion(small_shop, api_client):
    feature_version = request_reindex(small_shop.pk)
    for _ in range(MAX_ATTEMPTS):
        Photo.objects.filter(pk=claim_photo().photo.pk).update(claimed_by=0)
        sweep_photos()
    process_pending_photos()
    assert get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"]))[0] == "u1"
    promote_completed_versions()
    assert "crashed or timed out" in Photo.objects.get(status="failed", name="u1-0.jpg").error_message
    assert (get_status(feature_version), feature_version.message) == (
        "live",
        "Photos: 2 reindexed, 1 failed.",
    )


def test_reindex_that_loses_most_photos_is_not_promoted(small_shop, api_client):
    for photo in Photo.objects.order_by("pk")[:2]:
        default_storage.delete(photo.original_path)
    feature_version = request_reindex(small_shop.pk)
    complete_reindex()
    delete_closed_versions()
    assert get_status(feature_version) == "failed"
    assert "lost 2 of 3 searchable photos" in feature_version.message
    assert "original file is missing" in feature_version.message
    assert set(Photo.objects.values_list("status", "error_message")) == {("indexed", "")}
    assert len(get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"]))) == Garment.objects.count() == 3


def test_dashboard_starts_reindex_and_cancel_deletes_its_garments(small_shop, shop_admin_client):
    garment_ids_before = set(Garment.objects.values_list("pk"))
    assert "Cancel" in shop_admin_client.post("/manage/main/reindex/start", follow=True).text
    analyse_photo(claim_photo())
    stale_claim = claim_photo()
    assert (
        "Searches use the previous features"
        in shop_admin_client.post("/manage/main/reindex/cancel", follow=True).text
    )
    analyse_photo(stale_claim)
    assert (claim_photo(), stale_claim.photo.garments.count()) == (None, 1)
    delete_closed_versions()
    assert set(Garment.objects.values_list("pk")) == garment_ids_before
    assert (
        "No reindex is under way" in shop_admin_client.post("/manage/main/reindex/cancel", follow=True).text
    )

    shop_admin_client.post("/manage/main/reindex/start")
    complete_reindex()
    assert "3 reindexed, 0 failed" in shop_admin_client.get("/manage/main/reindex/").text


def test_earlier_search_can_be_reloaded_after_reindex(small_shop, api_client):
    first_response = api_client.search(SAMPLE_PHOTOS["u1"])
    feature_version = request_reindex(small_shop.pk)
    process_pending_photos()
    promote_completed_versions()
    Garment.objects.exclude(feature_version=feature_version).delete()
    candidates._candidate_cache.clear()
    assert (
        get_match_ids(api_client.get(f"searches/{first_response.json()['search_id']}"))
        == get_match_ids(first_response)
        != []
    )

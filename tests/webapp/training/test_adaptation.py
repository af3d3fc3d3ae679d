"""A shop's adaptation, from its first import to the searches that use it."""

import pytest

from tests.support.api_client import get_match_ids
from tests.support.factories import (
    SAMPLE_PHOTOS,
    import_products,
    make_product_record,
    process_pending_photos,
)
from tests.support.search_helpers import retrain_model
from tests.support.synthetic_images import make_garment_jpeg
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.catalogue.models import Garment
from webapp.learning.registry import TrainingSchedule, get_live_model, roll_back_model
from webapp.learning.runs import request_due_training, run_training
from webapp.search.models import Search
from webapp.training.adaptation import ADAPTATION


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr("webapp.training.adaptation.MIN_PRODUCT_PHOTOS", len(SAMPLE_PHOTOS))
    monkeypatch.setattr("webapp.training.adaptation.MAX_SYNTHETIC_QUERIES", len(SAMPLE_PHOTOS) + 2)
    # Two holdout copies cannot show which model is better.
    monkeypatch.setattr("s2s_engine.learning.pairs.PairEvaluation.is_non_inferior", lambda *_: True)


def test_shop_adapts_after_its_import_and_reuses_its_copies(
    indexed_shop, api_client, extractor, small_budget
):
    def run_due_training():
        request_due_training(TrainingSchedule.AFTER_IMPORT)
        runs = list(indexed_shop.training_runs.filter(status="queued"))
        for run in runs:
            run_training(run.pk)
        return len(runs)

    def search_and_get_versions():
        response = api_client.search(SAMPLE_PHOTOS["u2"])
        assert get_match_ids(response)[0] == "u2"
        return Search.objects.latest("created_at").model_versions

    assert (run_due_training(), run_due_training()) == (1, 0)
    version = get_live_model(get_or_create_active_feature_version(indexed_shop.pk), ADAPTATION).version
    assert search_and_get_versions() == {"adaptation": version}

    import_products(
        indexed_shop,
        [make_product_record(colour, make_garment_jpeg("shirt", colour)) for colour in ("red", "green")],
    )
    assert run_due_training() == 0, "Training must wait for the pending photos."
    process_pending_photos()
    extractor.call_count = 0
    assert run_due_training() == 1
    assert extractor.call_count == 2

    roll_back_model(indexed_shop.pk, ADAPTATION, search_and_get_versions()["adaptation"])
    assert (search_and_get_versions(), run_due_training()) == ({"adaptation": version}, 0)


def test_features_from_before_an_upgrade_are_not_trained_on(indexed_shop, small_budget):
    Garment.objects.update(descriptors=b"")

    run = retrain_model(indexed_shop, ADAPTATION)

    assert (run.status, run.message[-12:]) == (run.Status.INSUFFICIENT_DATA, "There are 0.")

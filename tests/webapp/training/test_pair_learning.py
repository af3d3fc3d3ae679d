"""Pairs from clicks and from the catalogue, and the models that are trained or validated on them."""

import pytest
from django.utils import timezone

from tests.support.api_client import get_match_ids
from tests.support.factories import SAMPLE_PHOTOS
from tests.support.search_helpers import (
    click_products,
    create_photos,
    create_products,
    get_result_ids,
    make_search_client,
    retrain_model,
    search_by_features,
)
from tests.support.synthetic_features import make_features
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.learning.models import TrainingRun
from webapp.learning.registry import TrainingSchedule, roll_back_model
from webapp.learning.runs import request_due_training, run_training
from webapp.search.log import log_click
from webapp.search.models import LogPolicy, Search
from webapp.training.datasets import (
    MAX_PAIRS_PER_PRODUCT,
    MAX_PRODUCTS_PER_SOURCE,
    find_pairs,
    get_training_clicks,
)
from webapp.training.pair_metric import PAIR_METRIC
from webapp.training.transfer import TRANSFER

TRAINING_DESIGNS, TEST_DESIGNS = range(100), range(100, 140)


@pytest.fixture
def populated_shop(shop):
    create_products(shop, [*TRAINING_DESIGNS, *TEST_DESIGNS])
    return shop


def count_top_1_hits(shop):
    client = make_search_client(shop)
    return sum(
        get_result_ids(search_by_features(client, make_features(design, shot=1)))[0] == str(design)
        for design in TEST_DESIGNS
    )


def simulate_clicks(shop):
    for design in TRAINING_DESIGNS:
        result = search_by_features(make_search_client(shop, design), make_features(design, shot=1), limit=60)
        if str(design) in get_result_ids(result):
            log_click(make_search_client(shop), result.search_id, str(design))


def test_scheduled_training_on_clicks_improves_recall_until_rollback(populated_shop, other_shop):
    original_hit_count = count_top_1_hits(populated_shop)
    simulate_clicks(populated_shop)
    request_due_training(TrainingSchedule.FREQUENT)
    for queued_run in TrainingRun.objects.filter(status="queued"):
        run_training(queued_run.pk)
    live_run = TrainingRun.objects.get(status="live")
    assert (live_run.shop, live_run.model_type) == (populated_shop, "likeness")
    assert "holdout clicks it scored" in live_run.message
    assert count_top_1_hits(populated_shop) >= original_hit_count + 4
    assert Search.objects.latest("created_at").model_versions == {"likeness": live_run.pk}
    assert retrain_model(populated_shop, PAIR_METRIC).status == "unchanged"
    roll_back_model(populated_shop.pk, PAIR_METRIC, live_run.pk)
    assert count_top_1_hits(populated_shop) == original_hit_count


def test_training_on_worn_and_flat_photos_improves_recall(populated_shop):
    assert "There are 0 usable pairs" in retrain_model(populated_shop, PAIR_METRIC).message
    worn_features = {design: make_features(design, shot=1) for design in TRAINING_DESIGNS}
    create_photos(populated_shop, worn_features, is_worn=True)
    original_hit_count = count_top_1_hits(populated_shop)
    assert "is live. On 20 holdout products with a worn" in retrain_model(populated_shop, PAIR_METRIC).summary
    assert count_top_1_hits(populated_shop) >= original_hit_count + 4


def test_worn_photo_is_paired_with_same_colour_variant(shop):
    create_products(shop, [1], colour="red")
    create_photos(shop, {1: make_features(1, colour="green")})
    create_photos(shop, {1: make_features(1, colour="green")}, is_worn=True)
    (pair,) = find_pairs(get_or_create_active_feature_version(shop.pk))
    assert [pair.garment_id, pair.worn_id] == [garment.pk for garment in shop.garments.order_by("pk")[1:]]


@pytest.mark.parametrize(
    "get_identity",
    [lambda index: {"name": "same"}, lambda index: {}, lambda index: {"name": index, "network": "same"}],
    ids=["one visitor id", "API client without visitor ids", "browser without cookies"],
)
def test_one_source_is_capped_and_its_repeated_clicks_are_dropped(populated_shop, get_identity, monkeypatch):
    shop, now = populated_shop, timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)
    result = search_by_features(make_search_client(shop), make_features(3), limit=60)
    target_id, *other_ids = get_result_ids(result)
    click_products(make_search_client(shop, "legitimate"), result, target_id)
    legitimate_clicks = get_training_clicks(shop.pk)
    for index in range(25):
        click_products(make_search_client(shop, **get_identity(index)), result, target_id)
    assert get_training_clicks(shop.pk) == legitimate_clicks
    for index in range(2):
        click_products(make_search_client(shop, **get_identity(index)), result, *other_ids[:35])
    assert len(get_training_clicks(shop.pk)) == 1 + MAX_PRODUCTS_PER_SOURCE


def test_pairs_of_one_product_are_capped(populated_shop):
    result = search_by_features(make_search_client(populated_shop), make_features(3))
    for visitor_id in range(15):
        click_products(make_search_client(populated_shop, visitor_id), result, 3)
    assert len(find_pairs(get_or_create_active_feature_version(populated_shop.pk))) == MAX_PAIRS_PER_PRODUCT


def test_only_unmodified_photo_queries_of_current_extractor_form_pairs(indexed_shop, api_client):
    search_options = [{}, {"words": "in green"}, {"parts": "sleeves"}, {"in_stock": "true"}]
    for visitor_id, options in enumerate(search_options):
        response = api_client.search(SAMPLE_PHOTOS["u1"], visitor=visitor_id, **options)
        assert api_client.click(response.json()["search_id"], get_match_ids(response)[0]).status_code == 201
    feature_version = get_or_create_active_feature_version(indexed_shop.pk)
    assert [(ids.region, ids.position) for ids in find_pairs(feature_version)] == [("upper", 1)] * 2
    assert not find_pairs(feature_version._replace(extractor_version="another"))


def test_transfer_is_validated_on_clicks_and_trained_on_them_only_if_enabled(populated_shop, monkeypatch):
    monkeypatch.setattr("s2s_engine.learning.transfer.training.MIN_VALIDATION_PAIRS", 10)
    # The solver is slow, and its output does not affect this test.
    monkeypatch.setattr(
        "s2s_engine.learning.transfer.training.reconstruct_auxiliary", lambda X, Y, *_, **__: Y
    )
    auxiliary_features = {design: make_features(design, shot=2) for design in range(500, 530)}
    create_photos(populated_shop, auxiliary_features, role="auxiliary")
    simulate_clicks(populated_shop)
    feature_version = get_or_create_active_feature_version(populated_shop.pk)

    def count_training_photos():
        result = TRANSFER.train(feature_version, None, lambda fraction: None)
        assert result.validation_set.endswith("holdout clicks")
        return len(TRANSFER.load(result.model.to_bytes()).regions["upper"].embeddings)

    original_fingerprint, original_count = (
        TRANSFER.compute_fingerprint(feature_version),
        count_training_photos(),
    )
    LogPolicy.objects.create(shop=populated_shop, clicks_join_auxiliary=True)
    assert TRANSFER.compute_fingerprint(feature_version) != original_fingerprint
    assert original_count <= 30 < count_training_photos() - 30 < 80

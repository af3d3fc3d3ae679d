import random

import pytest

from tests.support.search_helpers import (
    create_products,
    get_result_ids,
    make_search_client,
    retrain_model,
    search_by_features,
)
from tests.support.synthetic_features import make_features
from webapp.catalogue.filters import Filters
from webapp.core.errors import RequestError
from webapp.search.log import log_click
from webapp.search.models import Click
from webapp.search.recommendations import recommend_products
from webapp.search.services import get_match_page, search_by_product
from webapp.search.types import SearchOptions
from webapp.training.recommender import RECOMMENDER

TOP_5 = SearchOptions(limit=5)


@pytest.fixture
def search_client(shop):
    create_products(shop, range(48))
    return make_search_client(shop, "visitor-1")


@pytest.fixture
def trained_recommender(shop, search_client):
    """Train on shoppers who each click three products whose external ids are equal modulo 6."""
    product_ids, rng = dict(shop.products.values_list("external_id", "pk")), random.Random(0)
    search_by_features(search_client, make_features(0), limit=0)
    garment = shop.searches.get().garments.get()
    clicks = []
    for shopper_index in range(400):
        garment.pk, garment.garment_index = None, shopper_index + 1
        garment.save()
        clicks += [
            Click(
                shop=shop,
                garment_id=garment.pk,
                product_id=product_ids[str(design)],
                position=1,
                shopper_hash=shopper_index,
                source_hash=shopper_index,
                is_unmodified_photo_query=False,
            )
            for design in rng.sample(range(rng.randrange(6), 48, 6), 3)
        ]
    Click.objects.bulk_create(clicks)
    summary = retrain_model(shop, RECOMMENDER).summary
    assert "is live" in summary
    assert "most popular products" in summary


def test_recommendations_without_clicks_are_similar_products(shop, search_client):
    assert retrain_model(shop, RECOMMENDER).status == "too_few"
    recommendation = recommend_products(search_client, "7", TOP_5)
    similar_ids = get_result_ids(search_by_product(search_client, "7", TOP_5))
    assert (get_result_ids(recommendation.result), recommendation.click_based_count) == (similar_ids, 0)


@pytest.mark.usefixtures("trained_recommender")
def test_click_based_matches_come_first_and_similar_products_fill_the_page(shop, search_client):
    recommendation = recommend_products(search_client, "7", SearchOptions(limit=10))
    search_id, match_ids = recommendation.result.search_id, get_result_ids(recommendation.result)
    assert recommendation.click_based_count >= 4
    assert {int(match_id) % 6 for match_id in match_ids[: recommendation.click_based_count]} == {1}
    assert len(set(match_ids) - {"7"}) == 10
    assert log_click(search_client, search_id, match_ids[0])
    assert Click.objects.latest("pk").position == 1
    assert set(match_ids).isdisjoint(get_result_ids(get_match_page(search_client, search_id, 0, 10, 30)))

    assert recommend_products(search_client, "7", TOP_5, max_from_clicks=2).click_based_count == 2
    create_products(shop, [99])
    cold_start = recommend_products(search_client, "99", TOP_5)
    assert (len(get_result_ids(cold_start.result)), cold_start.click_based_count) == (5, 0)


@pytest.mark.usefixtures("trained_recommender")
def test_recommendations_exclude_unavailable_and_filtered_products(shop, other_shop, search_client):
    hidden_id, withdrawn_id, sold_out_id, *_ = get_result_ids(
        recommend_products(search_client, "7", TOP_5).result
    )
    shop.products.filter(external_id=hidden_id).update(hidden=True)
    shop.products.filter(external_id=withdrawn_id).update(withdrawn=True)
    shop.products.get(external_id=sold_out_id).variants.update(in_stock=False)
    recommendation = recommend_products(search_client, "7", SearchOptions(5, Filters(in_stock=True)))
    assert recommendation.click_based_count
    assert len(set(get_result_ids(recommendation.result)) - {hidden_id, withdrawn_id, sold_out_id}) == 5
    for client, external_id in (search_client, hidden_id), (make_search_client(other_shop), "7"):
        with pytest.raises(RequestError, match="does not exist"):
            recommend_products(client, external_id, TOP_5)

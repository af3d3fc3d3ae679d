from uuid import uuid4

import pytest

from tests.support.api_client import get_error, get_match_ids
from tests.support.factories import SAMPLE_PHOTOS
from webapp.search.models import Click


@pytest.fixture
def logged_search(indexed_shop, api_client):
    """The id of a search and the product ids of its matches."""
    response = api_client.search(SAMPLE_PHOTOS["u1"], visitor="v-17", limit=3)
    return response.json()["search_id"], get_match_ids(response)


def test_click_is_logged_once_with_position_and_visitor(api_client, logged_search):
    search_id, match_ids = logged_search
    responses = [api_client.click(search_id, match_ids[2]) for _ in range(2)]
    assert [response.status_code for response in responses] == [201, 200]
    assert [response.json() for response in responses] == [{"recorded": True}, {"recorded": False}]
    click = Click.objects.get()
    assert (click.product.external_id, click.position) == (match_ids[2], 3)
    assert click.garment.search.visitor == "v-17"


def test_click_on_product_outside_results_is_rejected(api_client, logged_search):
    search_id, match_ids = logged_search
    assert get_error(api_client.click(search_id, "l1")) == (400, "not_shown")
    assert get_error(api_client.click(search_id, "no such product")) == (400, "not_shown")
    assert get_error(api_client.click(search_id, match_ids[0], garment=1)) == (400, "not_shown")
    assert not Click.objects.exists()


def test_click_on_foreign_or_missing_search_returns_404(api_client, other_shop_api_client, logged_search):
    search_id, match_ids = logged_search
    assert get_error(other_shop_api_client.click(search_id, match_ids[0])) == (404, "unknown_search")
    assert get_error(api_client.click(uuid4(), match_ids[0])) == (404, "unknown_search")


@pytest.mark.parametrize(
    ("body", "expected_error"),
    [
        ("{", (400, "parse_error")),
        ("[" * 50_000, (400, "parse_error")),
        ("[]", (400, "invalid")),
        ("null", (400, "invalid")),
        ('{"search_id": "17", "product_id": "u1"}', (400, "invalid")),
        (f'{{"search_id": "{uuid4()}", "product_id": "\\ud800"}}', (400, "invalid")),
        (" " * 200_000, (413, "too_large")),
    ],
    ids=["truncated", "deeply nested", "list", "null", "invalid UUID", "lone surrogate", "too large"],
)
def test_malformed_click_is_rejected(api_client, body, expected_error):
    assert get_error(api_client.client.post("/api/v1/clicks", body, "application/json")) == expected_error


def test_click_requires_api_key(client, logged_search):
    search_id, match_ids = logged_search
    body = {"search_id": search_id, "product_id": match_ids[0]}
    assert get_error(client.post("/api/v1/clicks", body, "application/json")) == (401, "not_authenticated")

"""Part queries, both with a photo and from a logged search."""

import pytest

from s2s_engine.parsing.parts import PART_GROUPS
from tests.support.api_client import get_error, get_match_ids
from tests.support.factories import SAMPLE_PHOTOS
from webapp.search.models import Click, Search, SearchedGarment

pytestmark = pytest.mark.usefixtures("indexed_shop")


def create_example(api_client, product_id, *parts):
    return {"search_id": api_client.search(SAMPLE_PHOTOS[product_id]).json()["search_id"], "parts": parts}


def get_scores(response):
    assert response.status_code == 200, response.content
    return {match["product"]["id"]: match["score"] for match in response.json()["garments"][0]["matches"]}


def test_refine_without_parts_repeats_search_without_extraction(api_client, extractor):
    original = api_client.search(SAMPLE_PHOTOS["u1"])
    extractor.call_count = 0
    refined = api_client.refine({"search_id": original.json()["search_id"]})
    assert get_scores(refined) == pytest.approx(get_scores(original), abs=0.005)
    assert extractor.call_count == 0


def test_part_emphasis_gives_same_scores_in_search_and_refine(api_client):
    expected_scores = get_scores(api_client.search(SAMPLE_PHOTOS["u3"], parts="Collar, chest"))
    refined = api_client.refine(create_example(api_client, "u3", "collar", "chest"))
    assert get_scores(refined) == pytest.approx(expected_scores, abs=0.005)
    assert get_scores(api_client.search(SAMPLE_PHOTOS["u3"])) != pytest.approx(expected_scores, abs=0.005)


def test_second_example_contributes_its_parts(api_client):
    collar = create_example(api_client, "u1", "collar")
    collar_scores = get_scores(api_client.refine(collar))
    response = api_client.refine(collar, create_example(api_client, "u4", "sleeves"))
    combined_scores, attributes = get_scores(response), response.json()["garments"][0]["attributes"]
    assert (attributes["colour"]["value"], attributes["sleeve_length"]["value"]) == ("red", "long")
    assert combined_scores["u4"] - combined_scores["u1"] > collar_scores["u4"] - collar_scores["u1"]


def test_part_query_is_logged_with_examples_and_accepts_clicks(api_client):
    examples = create_example(api_client, "u1", "collar"), create_example(api_client, "u4", "sleeves")
    response = api_client.refine(*examples, visitor="v-17", limit=2)
    assert api_client.click(response.json()["search_id"], get_match_ids(response)[1]).status_code == 201
    garment = Click.objects.get(position=2).garment
    assert garment.search.visitor == "v-17"
    assert garment.examples == [
        example | {"garment": 0, "parts": list(example["parts"])} for example in examples
    ]


def test_response_lists_parts_that_can_be_emphasised(api_client):
    result = api_client.search(SAMPLE_PHOTOS["u3"]).json()
    part_names = result["garments"][0]["parts"]
    assert {"collar", "sleeves"} <= set(part_names)
    for name in part_names:
        assert api_client.refine({"search_id": result["search_id"], "parts": [name]}).status_code == 200


def test_occluded_part_is_rejected_by_name(api_client):
    example = create_example(api_client, "u3", "collar")
    parts = SearchedGarment.objects.get().parts.reshape(20, -1).copy()
    parts[list(PART_GROUPS["upper"]["collar"])] = 0
    SearchedGarment.objects.update(parts=parts)
    response = api_client.refine(example)
    assert get_error(response) == (400, "bad_parts")
    assert "collar" in response.json()["error"]["message"]
    assert "collar" not in api_client.refine(example | {"parts": []}).json()["garments"][0]["parts"]


def test_invalid_part_queries_are_rejected(api_client):
    top, trousers = create_example(api_client, "u1"), create_example(api_client, "l1")
    assert get_error(api_client.refine(top | {"parts": ["wings"]})) == (400, "invalid")
    assert get_error(api_client.refine(trousers | {"parts": ["collar"]})) == (400, "bad_parts")
    assert get_error(api_client.refine(top, trousers)) == (400, "mixed_regions")
    assert get_error(api_client.refine(top | {"garment": 7})) == (400, "unknown_garment")
    assert get_error(api_client.refine()) == (400, "invalid")
    assert get_error(api_client.refine(*[top] * 5)) == (400, "invalid")


def test_search_of_another_extractor_version_cannot_be_refined(api_client):
    example = create_example(api_client, "u1")
    Search.objects.update(extractor_version="older")
    assert get_error(api_client.refine(example)) == (409, "outdated_search")


def test_search_of_another_shop_cannot_be_refined(api_client, other_shop_api_client):
    own_example = create_example(other_shop_api_client, "u1")
    foreign_example = create_example(api_client, "u1", "collar")
    assert get_error(other_shop_api_client.refine(foreign_example)) == (404, "unknown_search")
    assert get_error(other_shop_api_client.refine(own_example, foreign_example)) == (404, "unknown_search")

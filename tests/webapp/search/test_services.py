import weakref
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db.models import F

from tests.support.factories import SAMPLE_PHOTOS, replace_variants
from webapp.catalogue.filters import Filters
from webapp.core.errors import RequestError
from webapp.search.candidates import SearchContext, load_candidates
from webapp.search.log import log_click
from webapp.search.models import Channel, Click, QueryPhoto
from webapp.search.query_photos import delete_expired_photos, get_query_photo
from webapp.search.services import (
    decode_upload,
    get_match_page,
    refine_search,
    reload_search,
    search_by_photos,
    search_by_product,
    search_by_text,
    search_in_box,
)
from webapp.search.types import GarmentReference, SearchClient, SearchOptions


@pytest.fixture
def search_client(indexed_shop):
    return SearchClient(indexed_shop.pk, Channel.PAGE, "visitor-1")


def search_by_samples(client, *photo_names, options=None, **kwargs):
    photos = [decode_upload(SAMPLE_PHOTOS[name]) for name in photo_names]
    return search_by_photos(client, photos, options or SearchOptions(), **kwargs)


def get_match_ids(result):
    return [match.offer.external_id for match in result.garments[0].matches]


def test_pages_are_consecutive_and_reload_returns_all_of_them(search_client):
    all_ids = get_match_ids(search_by_samples(search_client, "u1"))
    first_page = search_by_samples(search_client, "u1", options=SearchOptions(limit=4))
    search_id = first_page.search_id
    second_page = get_match_page(search_client, search_id, 0, 4, 4)
    assert get_match_ids(first_page) + get_match_ids(second_page) == all_ids
    assert (first_page.garments[0].has_more, second_page.garments[0].has_more) == (True, False)
    assert get_match_ids(get_match_page(search_client, search_id, 0, 4, 4)) == get_match_ids(second_page)
    assert get_match_ids(reload_search(search_client, search_id)) == all_ids
    log_click(search_client, search_id, all_ids[4])
    assert Click.objects.get().position == 5


def test_reload_omits_product_hidden_after_search(search_client, indexed_shop):
    result = search_by_samples(search_client, "u1")
    indexed_shop.products.filter(external_id="u1").update(hidden=True)
    assert get_match_ids(reload_search(search_client, result.search_id)) == get_match_ids(result)[1:]


@pytest.mark.parametrize(
    ("filters", "expected_ids"),
    [
        (Filters(brands=("ACME", "none")), {"u2", "u3"}),
        (Filters(departments=("men",)), {"u3", "u4"}),
        (Filters(sizes=("m",)), {"u2"}),
        (Filters(max_price=Decimal(15)), {"u3"}),
        (Filters(min_price=Decimal(25), max_price=Decimal(30)), {"u2"}),
        (Filters(sizes=("M",), max_price=Decimal(25)), set()),
    ],
)
def test_filters_must_match_product_and_a_single_variant(search_client, indexed_shop, filters, expected_ids):
    products = indexed_shop.products
    products.filter(external_id="u2").update(brand="Acme", department="women")
    products.filter(external_id="u3").update(brand="acme", department="men")
    products.filter(external_id="u4").update(department="unisex")
    replace_variants(products.get(external_id="u2"), {"size": "S", "price": 20}, {"size": "M", "price": 30})
    replace_variants(products.get(external_id="u3"), {"price": 40, "sale_price": 10})
    replace_variants(products.get(external_id="u4"), {"size": "M", "in_stock": False})
    result = search_by_samples(search_client, "u1", options=SearchOptions(filters=filters))
    assert set(get_match_ids(result)) == expected_ids
    assert reload_search(search_client, result.search_id).options.filters == filters


def test_refinement_changes_colour_by_attribute_or_text(search_client):
    references = [GarmentReference(search_by_samples(search_client, "u1").search_id)]
    by_attribute = refine_search(search_client, references, SearchOptions(attributes={"colour": "green"}))
    assert get_match_ids(by_attribute) == ["u6", "u4"]
    assert by_attribute.garments[0].attributes["colour"].value == "green"
    by_text = refine_search(search_client, references, SearchOptions(text="but in green"))
    assert get_match_ids(by_text)[0] == "u6"
    by_negation = refine_search(search_client, references, SearchOptions(text="not red"))
    assert get_match_ids(by_negation)[0] != "u1"


@pytest.mark.parametrize(
    ("text", "top_ids"),
    [("Yellow dress", ["u5"]), ("a striped tee", ["u2"]), ("purple skirt", ["l2"]), ("blue", ["u2", "l1"])],
)
def test_text_search_covers_inferred_regions(search_client, text, top_ids):
    result = search_by_text(search_client, SearchOptions(limit=1, text=text))
    assert [garment.matches[0].offer.external_id for garment in result.garments] == top_ids
    assert len(get_match_ids(get_match_page(search_client, result.search_id, 0, 1, 2))) == 2
    refined = refine_search(search_client, [GarmentReference(result.search_id)], SearchOptions())
    assert get_match_ids(refined)[0] == top_ids[0]


def test_text_search_for_non_clothing_returns_no_garments(search_client):
    assert search_by_text(search_client, SearchOptions(text="red shoes")).garments == []


def test_product_search_excludes_that_product_from_every_page(search_client):
    result = search_by_product(search_client, "u1", SearchOptions(limit=2))
    assert get_match_ids(result)[0] in {"u2", "u6"}
    all_pages = get_match_page(search_client, result.search_id, 0, 0, 9)
    assert set(get_match_ids(all_pages)) == {"u2", "u3", "u4", "u5", "u6"}


def test_multiple_photos_are_merged_into_one_query(search_client):
    photo_names = "u4", "u6", "u6"
    merged = search_by_samples(search_client, *photo_names)
    assert (len(merged.garments), get_match_ids(merged)[:2]) == (1, ["u6", "u4"])
    references = [GarmentReference(search_by_samples(search_client, name).search_id) for name in photo_names]
    assert get_match_ids(refine_search(search_client, references, SearchOptions())) == get_match_ids(merged)


def test_box_search_uses_stored_photo_until_it_expires(search_client):
    search_id = search_by_samples(search_client, "u4", keep_photo=True).search_id
    box = 0.02, 0.02, 0.98, 0.98
    box_result = search_in_box(search_client, search_id, box, SearchOptions())
    assert (get_match_ids(box_result)[0], box_result.garments[0].box) == ("u4", box)
    assert get_query_photo(search_client, box_result.search_id)
    with pytest.raises(RequestError, match="does not exist"):
        get_query_photo(replace(search_client, visitor="visitor-2"), search_id)

    QueryPhoto.objects.update(created_at=F("created_at") - timedelta(hours=1))
    with pytest.raises(RequestError, match="is not stored"):
        search_in_box(search_client, search_id, box, SearchOptions())
    delete_expired_photos()
    assert not QueryPhoto.objects.exists()


def test_exact_match_is_not_weak_but_other_type_and_colour_is(search_client):
    matches = search_by_samples(search_client, "u3").garments[0].matches
    is_weak = {match.offer.external_id: match.is_weak for match in matches}
    assert (is_weak["u3"], is_weak["u5"]) == (False, True)


def test_candidate_cache_is_evicted_when_model_versions_change(indexed_shop):
    garment_ids = list(indexed_shop.garments.filter(region="upper").values_list("pk", flat=True))
    context = SearchContext.load(indexed_shop.pk)
    weak_references = [weakref.ref(candidate) for candidate in load_candidates(context, "upper", garment_ids)]
    assert load_candidates(context, "upper", garment_ids)[0] is weak_references[0]()
    load_candidates(replace(context, model_versions={"tagger": 1}), "upper", garment_ids[:1])
    assert [reference() for reference in weak_references] == [None] * len(garment_ids)

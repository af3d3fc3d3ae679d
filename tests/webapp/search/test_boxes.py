"""Which garment a box selects, and which region an uncertain garment gets, with a scripted extractor."""

from dataclasses import replace

import numpy as np
import pytest

from s2s_engine.types import Garment
from s2s_engine.version import EXTRACTOR_VERSION
from tests.support.search_helpers import create_products, get_result_ids, make_search_client
from tests.support.synthetic_features import make_features
from webapp.catalogue import extractors
from webapp.core.errors import RequestError
from webapp.search.models import QueryPhoto
from webapp.search.services import detect_garments, reload_search, search_by_photos, search_in_box
from webapp.search.types import SearchOptions

PHOTO = np.zeros((32, 32, 3), np.uint8)
OPTIONS = SearchOptions()
JACKET, SHIRT, TROUSERS, UPPER_CROP, LOWER_CROP = 1, 2, 11, 3, 12
LOGO_BOX = 0.45, 0.6, 0.55, 0.7
JACKET_BOX = 0.15, 0.1, 0.85, 0.6


def make_garment(design, region, box=(0, 0, 1, 1), **fields):
    return Garment(region, box, make_features(design, region=region), np.zeros((1, 4, 2)), **fields)


class ScriptedExtractor:
    def __init__(self):
        self.garments = [
            make_garment(JACKET, "upper", (0.2, 0.1, 0.8, 0.5)),
            make_garment(TROUSERS, "lower", (0.3, 0.45, 0.7, 0.95)),
            make_garment(SHIRT, "upper", (0.4, 0.15, 0.6, 0.45)),
        ]
        self.calls = []

    def street(self, photo, region=None, both_regions=False):
        self.calls.append("photo")
        return [garment for garment in self.garments if region in (None, garment.region)]

    def extract_garment_in_box(self, photo, box, region=None):
        self.calls.append(("crop", region))
        return make_garment(LOWER_CROP if region == "lower" else UPPER_CROP, region or "upper", box)

    def extract_detail(self, photo, box, region):
        self.calls.append(("detail", region))
        return make_garment(LOWER_CROP if region == "lower" else UPPER_CROP, region, box)


@pytest.fixture
def scripted_extractor(monkeypatch):
    monkeypatch.setitem(extractors._extractors, EXTRACTOR_VERSION, ScriptedExtractor())
    return extractors._extractors[EXTRACTOR_VERSION]


@pytest.fixture
def search_client(shop, scripted_extractor):
    create_products(shop, range(5))
    create_products(shop, range(10, 15), region="lower")
    return make_search_client(shop)


@pytest.mark.parametrize(
    ("box", "region", "expected_design", "expected_calls"),
    [
        (JACKET_BOX, None, JACKET, []),
        ((0.38, 0.12, 0.62, 0.5), None, SHIRT, []),
        ((0.2, 0.4, 0.8, 1), None, TROUSERS, []),
        ((0, 0, 1, 1), "lower", TROUSERS, []),
        (JACKET_BOX, "lower", LOWER_CROP, [("crop", "lower")]),
        (LOGO_BOX, None, LOWER_CROP, [("detail", "lower")]),
        ((0, 0.6, 0.25, 1), None, UPPER_CROP, [("crop", None)]),
    ],
)
def test_box_selects_among_the_garments_of_the_whole_photo(
    search_client, scripted_extractor, box, region, expected_design, expected_calls
):
    search_id = search_by_photos(search_client, [PHOTO], OPTIONS, keep_photo=True).search_id
    scripted_extractor.calls.clear()

    later_result = search_in_box(search_client, search_id, box, OPTIONS, region)
    assert scripted_extractor.calls == expected_calls

    first_result = search_by_photos(search_client, [PHOTO], OPTIONS, region, box=box)
    for result in later_result, first_result:
        assert get_result_ids(result)[0] == str(expected_design)
        assert [garment.box for garment in result.garments] == [box]


@pytest.mark.parametrize("restriction", [{"box": LOGO_BOX}, {"region": "lower"}])
def test_box_is_not_limited_to_the_garments_of_a_restricted_search(search_client, restriction):
    result = search_by_photos(search_client, [PHOTO], OPTIONS, keep_photo=True, **restriction)

    assert get_result_ids(search_in_box(search_client, result.search_id, (0, 0, 1, 0.7), OPTIONS))[0] == "1"


@pytest.mark.parametrize(("designs", "expected_region"), [((99, TROUSERS), "lower"), ((JACKET, 99), "upper")])
def test_matches_decide_an_uncertain_region(
    shop, search_client, scripted_extractor, designs, expected_region
):
    scripted_extractor.garments = [
        make_garment(design, region, is_region_uncertain=True)
        for design, region in zip(designs, ("upper", "lower"), strict=True)
    ]

    result = search_by_photos(search_client, [PHOTO], OPTIONS)
    box_result = search_by_photos(search_client, [PHOTO], replace(OPTIONS, limit=1), box=(0, 0, 1, 0.9))

    for each_result in result, reload_search(search_client, result.search_id), box_result:
        assert [garment.region for garment in each_result.garments] == [expected_region]
    assert [garment.region for garment in detect_garments(shop.pk, PHOTO)] == ["upper"]


def test_large_print_that_is_not_classified_as_clothing_is_a_detail(search_client, scripted_extractor):
    scripted_extractor.extract_garment_in_box = lambda *arguments: None

    assert search_by_photos(search_client, [PHOTO], OPTIONS, box=(0.3, 0.6, 0.7, 0.8)).garments
    assert not search_by_photos(search_client, [PHOTO], OPTIONS, box=(0, 0.6, 0.25, 1)).garments


def test_failed_search_stores_no_photo(search_client):
    with pytest.raises(RequestError, match="is not a part"):
        search_by_photos(search_client, [PHOTO], OPTIONS, parts=("collar", "knees"), keep_photo=True)

    assert not QueryPhoto.objects.exists()


def test_unexpected_value_error_is_not_reported_as_a_bad_request(search_client, monkeypatch):
    monkeypatch.setattr("s2s_engine.ranking.models.RankingModels.build_query", lambda *_: int("bug"))

    with pytest.raises(ValueError, match="invalid literal"):
        search_by_photos(search_client, [PHOTO], OPTIONS)

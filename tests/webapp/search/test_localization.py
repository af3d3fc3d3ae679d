"""The exact match's descriptors vote for the box of a garment without a pose."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from s2s_engine.types import Garment
from s2s_engine.version import EXTRACTOR_VERSION
from tests.support.factories import create_product
from tests.support.search_helpers import create_photos, make_search_client
from tests.support.synthetic_descriptors import make_descriptors, shuffle_positions
from tests.support.synthetic_features import make_features
from webapp.catalogue import extractors
from webapp.search.services import reload_search, search_by_photos
from webapp.search.types import SearchOptions

SEGMENTED_BOX, TRUE_BOX, SELECTED_BOX = (0, 0, 1, 1), (0.2, 0.3, 0.6, 0.9), (0, 0, 1, 0.9)


@pytest.mark.parametrize(
    ("descriptors", "selected_box", "expected_box"),
    [
        (make_descriptors(7, TRUE_BOX), None, TRUE_BOX),
        (make_descriptors(7, TRUE_BOX), SELECTED_BOX, SELECTED_BOX),
        (make_descriptors(7, TRUE_BOX, close_up=0), None, SEGMENTED_BOX),
        (shuffle_positions(make_descriptors(7, TRUE_BOX), 64), None, SEGMENTED_BOX),
    ],
    ids=["no pose", "selected box", "pose", "unverified"],
)
def test_response_box(shop, monkeypatch, descriptors, selected_box, expected_box):
    for design in range(10):
        create_product(shop, str(design))
        create_photos(shop, {design: replace(make_features(design), descriptors=make_descriptors(design))})
    features = replace(make_features(7), descriptors=descriptors)
    garment = Garment("upper", SEGMENTED_BOX, features, np.zeros((1, 4, 2)))
    extractor = SimpleNamespace(street=lambda *arguments, **options: [garment])
    monkeypatch.setitem(extractors._extractors, EXTRACTOR_VERSION, extractor)
    client = make_search_client(shop)

    result = search_by_photos(client, [np.zeros((8, 8, 3), np.uint8)], SearchOptions(), box=selected_box)

    assert result.garments[0].matches[0].is_exact
    for each_result in result, reload_search(client, result.search_id):
        assert each_result.garments[0].box == pytest.approx(expected_box, abs=0.01)

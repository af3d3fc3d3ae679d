import json
from dataclasses import fields
from decimal import Decimal
from uuid import UUID

import pytest

from webapp.catalogue.filters import Filters
from webapp.search.types import GarmentReference, SearchOptions

ALL_FILTERS = Filters(("Acme",), ("men",), ("M",), Decimal(0), Decimal("9.50"), in_stock=True)
ALL_FILTERS_JSON = {
    "brands": ["Acme"],
    "departments": ["men"],
    "sizes": ["M"],
    "min_price": "0",
    "max_price": "9.50",
    "in_stock": True,
}


@pytest.mark.parametrize(
    ("value", "stored_json"),
    [
        (SearchOptions(), {"limit": 12, "filters": {}, "attributes": {}, "words": ""}),
        (
            SearchOptions(5, ALL_FILTERS, {"colour": "red"}, "shirt"),
            {"limit": 5, "filters": ALL_FILTERS_JSON, "attributes": {"colour": "red"}, "words": "shirt"},
        ),
        (
            GarmentReference(UUID(int=1), 2, ("collar",)),
            {"search_id": str(UUID(int=1)), "garment": 2, "parts": ["collar"]},
        ),
    ],
)
def test_stored_json_keys_are_stable(value, stored_json):
    assert json.loads(json.dumps(value.to_json())) == stored_json
    assert type(value).from_json(stored_json) == value


def test_every_filter_has_a_stored_key():
    assert len(fields(Filters)) == len(ALL_FILTERS_JSON)

"""The other compatibility tests rely on find_differences to report every change except an addition."""

import pytest

from tests.compatibility.comparison import find_differences

EXPECTED = {"price": "10.00", "sizes": ["S", "M"]}


@pytest.mark.parametrize(
    ("actual", "message"),
    [
        ({"sizes": ["S", "M"]}, "$.price is missing"),
        (EXPECTED | {"price": 10}, "$.price is 10; expected '10.00'"),
        (EXPECTED | {"sizes": ["S"]}, "$.sizes has 1 items; expected 2"),
        (EXPECTED | {"sizes": ["S", "L"]}, "$.sizes[1] is 'L'; expected 'M'"),
    ],
)
def test_missing_or_changed_value_is_reported(actual, message):
    assert find_differences(actual, EXPECTED) == [message]


def test_unordered_comparison_allows_additions_but_not_removals():
    assert not find_differences(EXPECTED | {"sizes": ["L", "M", "S"], "url": ""}, EXPECTED, is_ordered=False)
    assert find_differences(EXPECTED | {"sizes": ["L", "M"]}, EXPECTED, is_ordered=False)

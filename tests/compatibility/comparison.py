"""Loads the recorded values, and compares current values with them."""

import json
from pathlib import Path

FIXTURE_DIRECTORY = Path(__file__).resolve().parent / "fixtures"
PHOTO_DIRECTORY = FIXTURE_DIRECTORY / "photos"


def load_fixture(name):
    return json.loads((FIXTURE_DIRECTORY / name).read_text())


def find_differences(actual, expected, path="$", is_ordered=True):
    """Return a message for every value in `expected` that is missing from `actual` or differs there.

    Additional keys are allowed. If `is_ordered` is false, lists may also have additional items, in any order.
    """
    if isinstance(expected, dict) and isinstance(actual, dict):
        differences = [f"{path}.{key} is missing" for key in expected if key not in actual]
        for key in filter(actual.__contains__, expected):
            differences += find_differences(actual[key], expected[key], f"{path}.{key}", is_ordered)
        return differences
    if isinstance(expected, list) and isinstance(actual, list):
        if not is_ordered:
            return [
                f"{path} has no item that matches {expected_item!r}"
                for expected_item in expected
                if all(find_differences(item, expected_item, is_ordered=False) for item in actual)
            ]
        if len(actual) != len(expected):
            return [f"{path} has {len(actual)} items; expected {len(expected)}"]
        return [
            difference
            for index, items in enumerate(zip(actual, expected, strict=True))
            for difference in find_differences(*items, f"{path}[{index}]")
        ]
    return [] if actual == expected else [f"{path} is {actual!r}; expected {expected!r}"]


def assert_contains(actual, expected, is_ordered=True):
    differences = find_differences(actual, expected, is_ordered=is_ordered)
    if differences:
        raise AssertionError("\n".join([f"{len(differences)} differences from a4b1e4b:", *differences[:30]]))

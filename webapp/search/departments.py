"""Decides which departments a search returns. They come from the merchant's data, never from a photo."""

from collections.abc import Sequence

from webapp.catalogue.models import Department
from webapp.core.db import fetch_rows
from webapp.imports.readers.departments import parse_department
from webapp.search.types import SearchOptions

type Departments = tuple[str, ...]

CHILD_DEPARTMENTS: Departments = (Department.KIDS.value,)
NO_DEPARTMENT: Departments = ("",)
# Shops mark their children's products, so a product without a department counts as an adult's.
ADULT_DEPARTMENTS: Departments = (*(name for name in Department.values if name != Department.KIDS), "")

_DEPARTMENTS_SQL = """
    SELECT listed.id, department FROM unnest(%s::bigint[]) AS listed (id),
    LATERAL (SELECT department FROM catalogue_product WHERE id = listed.id LIMIT 1) AS product
"""


def fetch_departments(product_ids: Sequence[int]) -> dict[int, str]:
    """Return the departments by product id. Deleted products are omitted."""
    return dict(fetch_rows(_DEPARTMENTS_SQL, [list(product_ids)])) if product_ids else {}


def get_age_group(department: str) -> Departments:
    """Return the departments that may share a result with `department`."""
    return CHILD_DEPARTMENTS if department == Department.KIDS else ADULT_DEPARTMENTS


def get_department_priorities(
    options: SearchOptions, example_product_id: int | None, shown_product_ids: Sequence[int] = ()
) -> list[Departments]:
    """Return the sets of departments to search, each to be used only once the previous one is exhausted.

    An empty set stands for the age group of the best match. A department filter is never narrowed.
    """
    if options.filters.departments:
        return [options.filters.departments]
    if example_product_id:
        department = parse_department(options.text) or _fetch_first_department([example_product_id])
        if department not in (Department.WOMEN, Department.MEN):
            return [get_age_group(department)]
        # Many shops give a department to few of their products, which alone would not fill a page.
        return [(department, Department.UNISEX.value), NO_DEPARTMENT]
    if shown_product_ids:
        return [get_age_group(_fetch_first_department(shown_product_ids))]
    return [get_age_group(department)] if (department := parse_department(options.text)) else [()]


def _fetch_first_department(product_ids: Sequence[int]) -> str:
    """Return the department of the first product that still exists, or ""."""
    departments = fetch_departments(product_ids)
    return next((departments[product_id] for product_id in product_ids if product_id in departments), "")

"""The brands, departments and sizes that a shop's search results can be filtered by."""

import threading
from dataclasses import dataclass

from cachetools import TTLCache, cached

from webapp.catalogue.filters import NO_FILTERS
from webapp.catalogue.models import Department
from webapp.catalogue.sizes import get_size_sort_key
from webapp.core.db import fetch_rows

MAX_FACET_VALUES = 2000
_CACHE_TTL_SECONDS = 10

_VISIBLE_PRODUCTS_SQL = (
    f"catalogue_product AS product WHERE shop_id = %s AND {NO_FILTERS.build_sql_condition()[0]}"
)
# These two are loose index scans, which take one index lookup per distinct value. Values that the filters
# treat as equal are listed once.
_BRANDS_SQL = f"""
    WITH RECURSIVE scan(brand) AS (
        SELECT ''::text
        UNION ALL
        SELECT (
            SELECT brand::text FROM {_VISIBLE_PRODUCTS_SQL} AND lower(brand) > lower(scan.brand) AND (
                SELECT true FROM catalogue_variant WHERE product_id = product.id AND NOT withdrawn LIMIT 1
            )
            ORDER BY lower(brand) LIMIT 1
        ) FROM scan WHERE brand IS NOT NULL
    )
    SELECT brand FROM scan WHERE brand <> '' LIMIT %s
"""
_SIZES_SQL = f"""
    WITH RECURSIVE scan(size_key) AS (
        SELECT ''::text
        UNION ALL
        SELECT (
            SELECT min(size_key) FROM catalogue_variant
            WHERE in_stock AND NOT withdrawn AND size_key > scan.size_key
        ) FROM scan WHERE size_key IS NOT NULL
    )
    SELECT size FROM scan, LATERAL (
        SELECT size FROM catalogue_variant AS variant, {_VISIBLE_PRODUCTS_SQL} AND product.id = product_id
            AND variant.in_stock AND NOT variant.withdrawn AND variant.size_key = scan.size_key
        ORDER BY product_id LIMIT 1
    ) AS spelling
    WHERE size_key <> '' LIMIT %s
"""
_DEPARTMENTS_SQL = f"""
    SELECT name FROM unnest(%s::text[]) AS name
    WHERE (SELECT min(department) FROM {_VISIBLE_PRODUCTS_SQL} AND department >= name) = name
"""


@dataclass(frozen=True)
class Facets:
    brands: list[str]
    departments: list[str]
    sizes: list[str]  # only sizes in stock, with one spelling each


@cached(TTLCache(1000, _CACHE_TTL_SECONDS), lock=threading.Lock())
def get_facets(shop_id: int) -> Facets:
    """Return the filter values in display order. They may be up to _CACHE_TTL_SECONDS out of date."""
    return Facets(
        brands=sorted(_fetch_values(_BRANDS_SQL, shop_id, MAX_FACET_VALUES), key=str.casefold),
        departments=_fetch_values(_DEPARTMENTS_SQL, Department.values, shop_id),
        sizes=sorted(_fetch_values(_SIZES_SQL, shop_id, MAX_FACET_VALUES), key=get_size_sort_key),
    )


def _fetch_values(sql: str, *params: object) -> list[str]:
    return [value for (value,) in fetch_rows(sql, params)]

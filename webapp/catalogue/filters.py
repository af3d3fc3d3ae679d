"""A search's product filters, as an SQL condition and as a predicate on variants."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, Protocol

from django.utils import timezone

from webapp.catalogue.pricing import PricedVariant, build_price_range_condition, get_current_price
from webapp.catalogue.sizes import normalize_size

# OFFSET and LIMIT force an index lookup by product, regardless of the planner's statistics.
_VARIANT_CHECK_SQL = """(
    SELECT true FROM (SELECT * FROM catalogue_variant WHERE product_id = product.id OFFSET 0) AS variant
    WHERE {condition} LIMIT 1
)"""
# Equivalent to _VARIANT_CHECK_SQL, but the planner can start from the size or price index. That is faster
# for listing all products that pass a narrow filter.
_VARIANT_LISTING_SQL = """EXISTS (
    SELECT FROM catalogue_variant AS variant WHERE variant.product_id = product.id AND {condition}
)"""


class SizedVariant(PricedVariant, Protocol):
    size_key: str


@dataclass(frozen=True)
class Filters:
    """A product must pass every field. Within `brands`, `departments` or `sizes`, any value matches.

    Comparisons are case-insensitive, and sizes are compared in normalised form.
    """

    brands: tuple[str, ...] = ()
    departments: tuple[str, ...] = ()
    sizes: tuple[str, ...] = ()  # Only sizes in stock match.
    min_price: Decimal | None = None
    max_price: Decimal | None = None
    in_stock: bool = False

    def build_sql_condition(self, for_listing: bool = False) -> tuple[str, list[Any]]:
        """Return a condition on `catalogue_product AS product`, and its parameters.

        Hidden and withdrawn products never pass. A product passes if any variant does, so check the
        variants of the matched colour with `matches_variant`. Set `for_listing` if the query lists all
        passing products instead of checking a few.
        """
        conditions = ["NOT product.hidden AND NOT product.withdrawn"]
        params: list[Any] = []
        if self.brands:
            conditions.append(_build_in_condition("product.brand", self.brands))
            params.extend(self.brands)
        if departments := [department.lower() for department in self.departments]:
            if {"women", "men"} & set(departments):
                departments.append("unisex")
            conditions.append("product.department = ANY(%s::text[])")
            params.append(departments)
        variant_conditions, variant_params = self._build_variant_conditions()
        if variant_conditions:
            template = _VARIANT_LISTING_SQL if for_listing else _VARIANT_CHECK_SQL
            condition = " AND ".join(["NOT variant.withdrawn", *variant_conditions])
            conditions.append(template.format(condition=condition))
            params.extend(variant_params)
        return " AND ".join(conditions), params

    def matches_variant(self, variant: SizedVariant, now: datetime) -> bool:
        if variant.withdrawn or (not variant.in_stock and (self.in_stock or self.sizes)):
            return False
        if self.sizes and variant.size_key not in self._size_keys:
            return False
        if not self._has_price_range:
            return True
        price = get_current_price(variant, now)
        return (
            price is not None
            and price >= (self.min_price or 0)
            and (self.max_price is None or price <= self.max_price)
        )

    def _build_variant_conditions(self) -> tuple[list[str], list[Any]]:
        conditions = ["variant.in_stock"] if self.in_stock or self.sizes else []
        params: list[Any] = []
        if self.sizes:
            conditions.append("variant.size_key = ANY(%s::text[])")
            params.append(self._size_keys)
        if self._has_price_range:
            condition, price_params = build_price_range_condition(
                self.min_price, self.max_price, timezone.now()
            )
            conditions.append(condition)
            params.extend(price_params)
        return conditions, params

    @property
    def _has_price_range(self) -> bool:
        return self.min_price is not None or self.max_price is not None

    @cached_property
    def _size_keys(self) -> list[str]:
        return [normalize_size(size) for size in self.sizes]


NO_FILTERS = Filters()


def _build_in_condition(column: str, values: tuple[str, ...]) -> str:
    # PostgreSQL lowercases both sides, because Python lowercases a final Σ and İ differently.
    return f"lower({column}) IN ({', '.join(['lower(%s::text)'] * len(values))})"

"""Derives the price that a shopper pays, and the variant that represents a product.

Nothing derived is stored, so sales start and end on time without a write.
"""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import Any, Protocol

_INFINITE_PRICE = Decimal("Infinity")
_IS_ON_SALE_SQL = """(
    variant.sale_price IS NOT NULL
    AND (variant.sale_starts_at IS NULL OR variant.sale_starts_at <= %s)
    AND (variant.sale_ends_at IS NULL OR variant.sale_ends_at > %s)
)"""
# A disjunction of ranges, unlike a CASE expression, can use the indexes on price and sale_price.
_PRICE_RANGE_SQL = f"""(
    variant.sale_price BETWEEN %s AND %s AND {_IS_ON_SALE_SQL}
    OR variant.price BETWEEN %s AND %s AND NOT {_IS_ON_SALE_SQL}
)"""


class PricedVariant(Protocol):
    """A `Variant`, or a row of its columns."""

    price: Decimal | None
    sale_price: Decimal | None
    sale_starts_at: datetime | None
    sale_ends_at: datetime | None
    in_stock: bool
    withdrawn: bool


def get_active_sale_price(variant: PricedVariant, now: datetime) -> Decimal | None:
    """Return the sale price if `now` is within the sale period."""
    has_started = variant.sale_starts_at is None or variant.sale_starts_at <= now
    has_ended = variant.sale_ends_at is not None and variant.sale_ends_at <= now
    return variant.sale_price if has_started and not has_ended else None


def get_current_price(variant: PricedVariant, now: datetime) -> Decimal | None:
    sale_price = get_active_sale_price(variant, now)
    return variant.price if sale_price is None else sale_price


def get_regular_price(variant: PricedVariant, now: datetime) -> Decimal | None:
    """Return the price to strike through, or None if the variant is not reduced at `now`."""
    return None if get_current_price(variant, now) == variant.price else variant.price


def build_price_range_condition(
    min_price: Decimal | None, max_price: Decimal | None, now: datetime
) -> tuple[str, list[Any]]:
    """Return an SQL condition on the current price of `catalogue_variant AS variant`, and its parameters."""
    bounds = [min_price or Decimal(0), _INFINITE_PRICE if max_price is None else max_price]
    return _PRICE_RANGE_SQL, [*bounds, now, now] * 2


def select_shown_variant[T: PricedVariant](variants: Iterable[T], now: datetime) -> T | None:
    """Return the cheapest variant in stock, else the cheapest of all. Withdrawn variants are ignored."""
    return min(
        (variant for variant in variants if not variant.withdrawn),
        key=lambda variant: (not variant.in_stock, get_current_price(variant, now) or 0),
        default=None,
    )

"""Looks up the products of matched photos, each with the price and stock of the matched colour variant."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.utils import timezone

from webapp.catalogue.filters import Filters
from webapp.catalogue.pricing import get_current_price, get_regular_price, select_shown_variant
from webapp.catalogue.sizes import get_size_sort_key
from webapp.core.db import fetch_rows
from webapp.search.types import Offer

# Stops a placeholder photo that thousands of products share from filling a page.
MAX_PRODUCTS_PER_PHOTO = 3

# The LIMIT clauses also force index lookups, because the planner has no statistics just after an import.
_PRODUCTS_BY_PHOTO_SQL = """
    SELECT matched.id, product.id, external_id, title, brand, currency, digest, (
        SELECT json_agg(
            json_build_array(
                price::text, sale_price::text, sale_starts_at, sale_ends_at,
                in_stock, withdrawn, url, photo_id, colour, size, size_key
            )
            ORDER BY position
        )
        FROM catalogue_variant WHERE product_id = product.id
    )
    FROM unnest(%s::bigint[]) AS matched (id),
    LATERAL (
        SELECT product.* FROM catalogue_product_photos AS link,
        LATERAL (SELECT * FROM catalogue_product WHERE id = link.product_id LIMIT 1) AS product
        WHERE photo_id = matched.id AND {condition}
        LIMIT %s
    ) AS product,
    LATERAL (SELECT digest FROM catalogue_photo WHERE id = matched.id LIMIT 1) AS photo
    ORDER BY product.id
"""


@dataclass(slots=True)
class _Variant:
    price: Decimal | None
    sale_price: Decimal | None
    sale_starts_at: datetime | None
    sale_ends_at: datetime | None
    in_stock: bool
    withdrawn: bool
    url: str
    photo_id: int | None
    colour: str
    size: str
    size_key: str


def find_offers(
    photo_ids: list[int], photo_ranks: Mapping[int, int], filters: Filters
) -> dict[int, list[Offer]]:
    """Return the offers that pass `filters`, by photo id, as a defaultdict.

    `photo_ranks` maps every shortlisted photo id to its rank, with 0 for the best.
    """
    condition, filter_params = filters.build_sql_condition()
    sql = _PRODUCTS_BY_PHOTO_SQL.format(condition=condition)
    rows = fetch_rows(sql, [photo_ids, *filter_params, MAX_PRODUCTS_PER_PHOTO])
    offers, now = defaultdict(list), timezone.now()
    for photo_id, *product_fields, variant_rows in rows:
        variants = [_parse_variant(*row) for row in variant_rows or ()]
        colourway_photo_id, colourway = _select_colourway(variants, photo_id, photo_ranks)
        passing_variants = (variant for variant in colourway if filters.matches_variant(variant, now))
        if shown_variant := select_shown_variant(passing_variants, now):
            variant_fields = _get_variant_fields(shown_variant, colourway, now)
            offers[photo_id].append(Offer._make([*product_fields, *variant_fields, colourway_photo_id]))
    return offers


def _parse_variant(
    price: str | None,
    sale_price: str | None,
    sale_starts_at: str | None,
    sale_ends_at: str | None,
    *rest: Any,
) -> _Variant:
    return _Variant(
        Decimal(price) if price else None,
        Decimal(sale_price) if sale_price else None,
        datetime.fromisoformat(sale_starts_at) if sale_starts_at else None,
        datetime.fromisoformat(sale_ends_at) if sale_ends_at else None,
        *rest,
    )


def _select_colourway(
    variants: list[_Variant], matched_photo_id: int, photo_ranks: Mapping[int, int]
) -> tuple[int, list[_Variant]]:
    """Return the id of the photo that determines the colour (or 0), and that colour's offered variants.

    That photo is the matched one if it belongs to a variant, and otherwise the best-ranked variant photo.
    """
    offered_variants = [variant for variant in variants if not variant.withdrawn]
    offered_colours = {variant.colour for variant in offered_variants}
    # Shops often attach a colour's photo to only one of its sizes, which may be withdrawn.
    photo_ids = {
        variant.photo_id for variant in variants if variant.photo_id and variant.colour in offered_colours
    }
    if matched_photo_id in photo_ids:
        photo_id = matched_photo_id
    elif photo_ids and any(variant.photo_id == matched_photo_id and variant.colour for variant in variants):
        return 0, []  # The photo shows a withdrawn colour, and the offered colours have other photos.
    else:
        photo_id = min(photo_ids & photo_ranks.keys(), key=photo_ranks.__getitem__, default=0)
    colours = {variant.colour for variant in variants if variant.photo_id == photo_id} or offered_colours
    return photo_id, [variant for variant in offered_variants if variant.colour in colours]


def _get_variant_fields(shown: _Variant, colourway: list[_Variant], now: datetime) -> tuple[Any, ...]:
    """Return the `Offer` fields from `price` to `sizes`."""
    sizes_by_key = {variant.size_key: variant.size for variant in reversed(colourway) if variant.in_stock}
    return (
        get_current_price(shown, now),
        get_regular_price(shown, now),
        shown.in_stock,
        shown.url,
        shown.colour if all(variant.colour == shown.colour for variant in colourway) else "",
        sorted(filter(None, sizes_by_key.values()), key=get_size_sort_key),
    )

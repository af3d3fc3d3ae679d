"""Manual edits of a product and its variants."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from django.db import transaction

from webapp.catalogue.models import Photo, Product, Role
from webapp.catalogue.products import lock_shop
from webapp.imports.errors import MergeError
from webapp.imports.history import Author
from webapp.imports.matching import get_variant_key
from webapp.imports.photo_rows import PhotoRows
from webapp.imports.planning import update_inferred_department, validate_plan
from webapp.imports.plans import (
    OVERRIDES_FIELD,
    ProductPlan,
    RowPlan,
    decode_value,
    encode_value,
    get_variant_label,
    load_plans,
)
from webapp.imports.types import VARIANT_KEY_FIELDS
from webapp.imports.writing import apply_plans


@transaction.atomic
def edit_product(
    product: Product,
    changes: Mapping[str, Any],
    variant_changes: Mapping[int, Mapping[str, Any]] | None = None,
    *,
    author: str,
) -> None:
    """Apply an edit, or raise MergeError. An edited field survives imports until its source value changes.

    `variant_changes` is keyed by primary key. A negative key adds a variant.
    """
    shop = product.shop
    lock_shop(shop)
    plan = load_plans(shop, [product.external_id])[product.external_id]
    if plan.pk != product.pk:
        raise MergeError("The product has been deleted.")
    _edit_row(plan, changes)
    if "department" not in changes and "department" not in plan[OVERRIDES_FIELD]:
        update_inferred_department(plan)
    variants_by_pk = {variant.pk: variant for variant in plan.variants}
    for pk, values in (variant_changes or {}).items():
        if pk < 0:
            variants_by_pk[pk] = plan.add_variant()
            # The source does not list this variant, which must not make a snapshot withdraw it.
            variants_by_pk[pk][OVERRIDES_FIELD] = {"withdrawn": True}
        elif pk not in variants_by_pk:
            raise MergeError("The variant has been deleted.")
        if isinstance(photo := values.get("photo"), Photo):
            if photo.digest not in plan.photos:
                raise MergeError("The variant's photo is not one of the product's photos.")
            values = {**values, "photo": photo.digest}
        _edit_row(variants_by_pk[pk], values)
    if not plan["currency"] and any(variant.changes.get("price") is not None for variant in plan.variants):
        plan["currency"] = shop.currency
    _check_duplicate_variants(plan)
    validate_plan(plan)
    apply_plans(shop, [plan], Author(author), PhotoRows(shop, Role.CATALOGUE))
    product.refresh_from_db()


def _edit_row(row: RowPlan, values: Mapping[str, Any]) -> None:
    overrides = dict(row[OVERRIDES_FIELD])
    for name, value in values.items():
        row[name] = value
        if name not in row.changes or row.is_new or name in ("hidden", "photo"):
            continue
        source_value = decode_value(name, overrides.setdefault(name, encode_value(row.stored[name])))
        if value == source_value:
            del overrides[name]
    row[OVERRIDES_FIELD] = overrides


def _check_duplicate_variants(plan: ProductPlan) -> None:
    keys = {variant: get_variant_key(variant.stored | variant.changes) for variant in plan.variants}
    key_counts = Counter(keys.values())
    for variant, key in keys.items():
        if key_counts[key] > 1 and (
            variant.is_new or not variant.changes.keys().isdisjoint(VARIANT_KEY_FIELDS)
        ):
            label = get_variant_label(variant) or "all blank"
            raise MergeError(f"Two variants have the same SKU, colour and size ({label}).")

"""A plan holds a product's stored values and the changes to make. Imports, edits and undos build plans."""

from collections.abc import Collection, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from django.db.models import Model

from webapp.catalogue.models import Product, Shop, Variant
from webapp.core.db import fetch_rows, to_bigint_array
from webapp.imports.http_client import Validators
from webapp.imports.types import VARIANT_FIELDS, VARIANT_KEY_FIELDS

NO_VALIDATORS = Validators()
OVERRIDES_FIELD = "overridden_source_values"
# Changes to these fields are not shown, and do not count a product as changed.
INTERNAL_FIELDS = frozenset({OVERRIDES_FIELD, "snapshot_key"})
PRODUCT_TEXT_FIELDS = ("title", "category", "brand", "department", "tags")

_PRODUCT_COLUMNS = (*PRODUCT_TEXT_FIELDS, "currency", "hidden", "withdrawn", "snapshot_key", OVERRIDES_FIELD)
_VARIANT_COLUMNS = (*sorted(VARIANT_FIELDS), "position", OVERRIDES_FIELD)
# Raw SQL, because the ORM's cost for each row and parameter would dominate the import of a large feed.
_PRODUCTS_SQL = f"""
    SELECT id, external_id, {", ".join(_PRODUCT_COLUMNS)} FROM catalogue_product
    WHERE shop_id = %s AND external_id = ANY(%s)
"""
_PHOTOS_SQL = """
    SELECT product_id, photo_id, digest, declared_region, name,
        CASE WHEN has_original THEN '' ELSE error_message END
    FROM catalogue_product_photos AS link JOIN catalogue_photo AS photo ON photo.id = photo_id
    WHERE product_id = ANY(%s::bigint[]) ORDER BY link.id
"""
_VARIANTS_SQL = f"""
    SELECT product_id, id, photo_id, {", ".join(_VARIANT_COLUMNS)} FROM catalogue_variant
    WHERE product_id = ANY(%s::bigint[]) ORDER BY position, id
"""


class PhotoRef(NamedTuple):
    """The values needed to look up or create a `Photo` row."""

    digest: str
    declared_region: str
    name: str
    error_message: str = ""  # why the content is unavailable
    was_read: bool = False  # False if the photo was reused or is unavailable
    was_written: bool = False  # the content was not in storage before
    origin_key: str = ""  # the key of a PhotoOrigin to create or refresh
    validators: Validators = NO_VALIDATORS


@dataclass(slots=True, eq=False)
class RowPlan:
    """The planned state of one row. The fields "photo" and "photos" hold digests."""

    pk: int  # 0 until a new row is written
    stored: dict[str, Any]  # the default values if the row is new
    is_new: bool = False
    is_deleted: bool = False
    changes: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        return self.changes[name] if name in self.changes else self.stored[name]

    def __setitem__(self, name: str, value: Any) -> None:
        if value == self.stored[name]:
            self.changes.pop(name, None)
        else:
            self.changes[name] = value

    @property
    def has_visible_changes(self) -> bool:
        return self.is_new or self.is_deleted or not INTERNAL_FIELDS.issuperset(self.changes)


class KeptEdit(NamedTuple):
    """A value that was not imported, because a manual edit overrides it."""

    row: RowPlan
    field: str
    source_value: Any


@dataclass(slots=True, eq=False, kw_only=True)
class ProductPlan(RowPlan):
    external_id: str
    variants: list[RowPlan] = field(default_factory=list)
    photos: dict[str, PhotoRef] = field(default_factory=dict)  # by digest: the stored and the planned ones
    kept_edits: list[KeptEdit] = field(default_factory=list)

    @property
    def rows(self) -> list[RowPlan]:
        return [self, *self.variants]

    @property
    def is_changed(self) -> bool:
        return any(row.has_visible_changes for row in self.rows)

    @property
    def may_change_region(self) -> bool:
        # Earlier releases did not apply an edited title or category to the photos.
        names = self.changes.keys() | self.stored[OVERRIDES_FIELD].keys()
        return not names.isdisjoint(("title", "category", "photos"))

    @property
    def active_variants(self) -> list[RowPlan]:
        return [variant for variant in self.variants if not (variant["withdrawn"] or variant.is_deleted)]

    def add_variant(self) -> RowPlan:
        variant = RowPlan(0, _get_defaults(Variant, _VARIANT_COLUMNS), is_new=True)
        variant["position"] = self.variants[-1]["position"] + 1 if self.variants else 0
        self.variants.append(variant)
        return variant

    def iter_changes(self) -> Iterator[tuple[RowPlan, str]]:
        """Yield each changed field of the rows that already exist."""
        for row in self.rows:
            if not row.is_new:
                yield from ((row, name) for name in list(row.changes))


def has_key(variant: RowPlan) -> bool:
    return any(variant[name] for name in VARIANT_KEY_FIELDS)


def get_variant_label(row: RowPlan) -> str:
    """Return text such as "Red / M", or "" for a product or its default variant."""
    if isinstance(row, ProductPlan):
        return ""
    return " / ".join(filter(None, [row["colour"], row["size"]])) or row["external_id"]


def load_plans(shop: Shop, external_ids: Collection[str]) -> dict[str, ProductPlan]:
    """Return a plan without changes for each id. The plan of an unknown id creates the product."""
    if not external_ids:
        return {}
    plans_by_pk = {}
    for pk, external_id, *columns in fetch_rows(_PRODUCTS_SQL, [shop.pk, list(external_ids)], replan=True):
        values: dict[str, Any] = dict(zip(_PRODUCT_COLUMNS, columns, strict=True), photos=[])
        plans_by_pk[pk] = ProductPlan(pk, values, external_id=external_id)
    product_pks, digests_by_photo_id = to_bigint_array(np.fromiter(plans_by_pk, np.int64)), {}
    for product_pk, photo_id, *columns in fetch_rows(_PHOTOS_SQL, [product_pks], replan=True):
        plan, photo = plans_by_pk[product_pk], PhotoRef(*columns)
        plan.stored["photos"].append(photo.digest)
        plan.photos[photo.digest], digests_by_photo_id[photo_id] = photo, photo.digest
    for product_pk, pk, photo_id, *columns in fetch_rows(_VARIANTS_SQL, [product_pks], replan=True):
        values = dict(zip(_VARIANT_COLUMNS, columns, strict=True), photo=digests_by_photo_id.get(photo_id))
        plans_by_pk[product_pk].variants.append(RowPlan(pk, values))
    plans = {plan.external_id: plan for plan in plans_by_pk.values()}
    return {
        external_id: plans.get(external_id) or _plan_new_product(external_id) for external_id in external_ids
    }


def _plan_new_product(external_id: str) -> ProductPlan:
    return ProductPlan(0, _get_defaults(Product, _PRODUCT_COLUMNS), is_new=True, external_id=external_id)


@cache  # `RowPlan.stored` is never modified, so all new rows share one dict.
def _get_defaults(model: type[Model], names: tuple[str, ...]) -> dict[str, Any]:
    instance = model()
    photo_defaults: dict[str, Any] = {"photos": []} if model is Product else {"photo": None}
    return {name: copy(getattr(instance, name)) for name in names} | photo_defaults


def encode_value(value: Any) -> Any:
    """Return the JSON form of a field's value. Decimals and datetimes become strings."""
    return value if value is None or isinstance(value, str | int | list | dict) else str(value)


def decode_value(name: str, data: Any) -> Any:
    """Invert `encode_value` for the field `name`."""
    if name in VARIANT_FIELDS and isinstance(data, str):
        return Variant._meta.get_field(name).to_python(data)  # type: ignore[union-attr]
    return data

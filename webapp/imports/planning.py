"""Merges a record into the plan of its product. Only the values that the record names are changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from django.utils import timezone

from webapp.imports.errors import MergeError, describe_conflict
from webapp.imports.gallery import merge_photos
from webapp.imports.matching import VariantMatcher
from webapp.imports.photo_sources import STORED_PHOTO_PREFIX
from webapp.imports.plans import (
    OVERRIDES_FIELD,
    KeptEdit,
    PhotoRef,
    ProductPlan,
    RowPlan,
    decode_value,
    get_variant_label,
    has_key,
)
from webapp.imports.readers.departments import infer_department
from webapp.imports.readers.rows import fill_blank_values
from webapp.imports.types import (
    BLANK_VALUES,
    SALE_FIELDS,
    VARIANT_KEY_FIELDS,
    ParsedSource,
    ProductRecord,
    VariantRecord,
)

_DEPARTMENT_INPUTS = ("title", "category", "tags")
_INFINITE_PRICE = Decimal("Infinity")


@dataclass(frozen=True)
class MergeRules:
    """The parameters of a merge that do not depend on the record."""

    source: ParsedSource = field(default_factory=lambda: ParsedSource(""))
    shop_currency: str = ""
    option_currency: str = ""  # ImportOptions.currency
    is_snapshot: bool = False  # listed products and variants return, and unlisted variants are withdrawn
    snapshot_key: str = ""  # the URL of the synced feed


def merge_record(
    plan: ProductPlan, record: ProductRecord, photos: Sequence[PhotoRef], rules: MergeRules
) -> None:
    """Add the record's changes to `plan`. `photos` is parallel to `record.photos`. Raise MergeError."""
    if plan.is_new and not record.photos:
        raise MergeError("No product has this id or SKU. A new product needs an image.")
    _RecordMerger(plan, record, rules).merge(photos)


class _RecordMerger:
    def __init__(self, plan: ProductPlan, record: ProductRecord, rules: MergeRules) -> None:
        self.plan, self.record, self.rules = plan, record, rules
        self.lists_all_variants = record.replaces_variants or (
            rules.is_snapshot and record.has_variant_columns
        )
        # A source that repeats its old value does not revert a manual edit. A table without images and an
        # export are not such sources: a person typed their values.
        self.keeps_edits = bool(rules.snapshot_key) or (
            bool(record.photos)
            and not record.has_only_variant_photos
            and "hidden" not in record.fields
            and not record.photos[0].name.startswith(STORED_PHOTO_PREFIX)
        )
        self.named_values: dict[RowPlan, dict[str, Any]] = {}
        self.photo_names: dict[RowPlan, str] = {}
        self.lines: dict[RowPlan, int | None] = {}

    def merge(self, photos: Sequence[PhotoRef]) -> None:
        self._merge_product_fields()
        self._match_variants()
        for variant, values in self.named_values.items():
            self._merge_variant_fields(variant, values)
        unlisted_variants = [
            variant for variant in self.plan.active_variants if variant not in self.named_values
        ]
        if self.lists_all_variants:
            for variant in unlisted_variants:
                self.set_value(variant, "withdrawn", True)
        for variant in self.named_values:
            if variant.is_new:
                _inherit_values(self.plan, variant, self.named_values[variant])
        self._merge_currency(unlisted_variants)
        if photos:
            photos_by_name = {
                source.name: photo for source, photo in zip(self.record.photos, photos, strict=True)
            }
            merge_photos(
                self.plan,
                photos_by_name,
                self.photo_names,
                is_partial=self.record.has_only_variant_photos
                or (bool(unlisted_variants) and not self.lists_all_variants),
                is_snapshot=self.rules.is_snapshot or self.record.replaces_variants,
            )
        validate_plan(self.plan, self.lines)

    def set_value(self, row: RowPlan, name: str, value: Any) -> None:
        overrides = row.stored[OVERRIDES_FIELD]
        if name in overrides:
            is_changed = value != row.stored[name]
            if self.keeps_edits and is_changed and value == decode_value(name, overrides[name]):
                self.plan.kept_edits.append(KeptEdit(row, name, value))
                return
            if self.keeps_edits or is_changed:
                row[OVERRIDES_FIELD] = {
                    key: data for key, data in row[OVERRIDES_FIELD].items() if key != name
                }
        row[name] = value

    def _merge_product_fields(self) -> None:
        plan, fields = self.plan, dict(self.record.fields)
        # An import may hide a product, but only an administrator can unhide it.
        if not fields.get("hidden"):
            fields.pop("hidden", None)
        fields.pop("currency", None)
        if self.record.tag_names and "tags" in fields:
            other_tags = [tag for tag in plan["tags"] if tag.partition(":")[0] not in self.record.tag_names]
            tags = other_tags + fields["tags"]
            fields["tags"] = plan["tags"] if sorted(tags) == sorted(plan["tags"]) else tags
        if self.rules.is_snapshot:
            fields.setdefault("withdrawn", False)
        if self.rules.snapshot_key:
            fields["snapshot_key"] = self.rules.snapshot_key
        for name, value in fields.items():
            self.set_value(plan, name, value)
        if "department" not in fields and "department" not in plan[OVERRIDES_FIELD]:
            update_inferred_department(plan)

    def _match_variants(self) -> None:
        """Fill `named_values` with the values that the record gives to each variant."""
        plan, records = self.plan, self.record.variants
        keyed_records = [record for record in records if record.has_key]
        general_values: dict[str, Any] = {}
        general_line = self.record.line
        for record in records:
            if not record.has_key:
                self._combine_values(general_values, record, general_line)
                general_line = record.line
        general_record = VariantRecord(general_values, "", general_line)
        if not keyed_records:
            for variant in self._get_general_targets():
                self._assign_values(variant, general_record)
            return
        has_default_variant = len(plan.variants) > 1 and not all(map(has_key, plan.variants))
        if general_values and (has_default_variant or all(r.values.get("withdrawn") for r in keyed_records)):
            self._assign_values(self._get_default_variant(), general_record)
        elif general_values:
            keyed_records = _apply_general_values(general_record, keyed_records)
        matcher = VariantMatcher(plan, keyed_records, self.lists_all_variants)
        for record in keyed_records:
            if len(variants := matcher.match_record(record)) > 1:
                self._check_unread_columns(record, variants)
            for variant in variants:
                self._assign_values(variant, record)

    def _get_general_targets(self) -> list[RowPlan]:
        """Return the variants of a record that has no SKU, colour or size."""
        variants = self.plan.active_variants or self.plan.variants
        is_sole_variant = len(variants) == 1 and not self.record.replaces_variants
        if not variants or (self.lists_all_variants and not is_sole_variant):
            return [self._get_default_variant()]
        for record in self.record.variants if len(variants) > 1 else ():
            self._check_unread_columns(record, variants)
        return variants

    def _get_default_variant(self) -> RowPlan:
        return next((row for row in self.plan.variants if not has_key(row)), None) or self.plan.add_variant()

    def _assign_values(self, variant: RowPlan, record: VariantRecord) -> None:
        if variant in self.named_values:
            self._combine_values(self.named_values[variant], record, self.lines[variant])
        else:
            self.named_values[variant] = dict(record.values)
        self.lines[variant] = record.line
        if record.has_key and not self.photo_names.get(variant):
            self.photo_names[variant] = record.photo_name

    def _combine_values(
        self, values: dict[str, Any], record: VariantRecord, earlier_line: int | None
    ) -> None:
        for name, value in record.values.items():
            if (earlier_value := values.get(name)) in BLANK_VALUES:
                values[name] = value
            elif value not in (earlier_value, *BLANK_VALUES) and name not in VARIANT_KEY_FIELDS:
                earlier_cells, cells = map(self._get_unread_cells, (earlier_line, record.line))
                headers = [
                    header for header, text in cells.items() if text != earlier_cells.get(header, text)
                ]
                message = describe_conflict(name, earlier_value, value)
                raise MergeError(
                    f"{message} {_describe_unread(headers)}" if headers else message, record.line
                )

    def _check_unread_columns(self, record: VariantRecord, variants: list[RowPlan]) -> None:
        """Raise if a row matches several variants, and an unread cell names only some of them."""
        for header, text in self._get_unread_cells(record.line).items():
            match_count = sum(
                any(
                    variant.stored[name].casefold() == text.casefold()
                    for name in (*VARIANT_KEY_FIELDS, "barcode")
                )
                for variant in variants
            )
            if text and 0 < match_count < len(variants):
                message = f"The row matches {len(variants)} variants. {_describe_unread([header])}"
                raise MergeError(message, record.line)

    def _get_unread_cells(self, line: int | None) -> dict[str, str]:
        return self.rules.source.get_unread_cells(self.record.external_id, line)

    def _merge_variant_fields(self, variant: RowPlan, values: dict[str, Any]) -> None:
        if self.lists_all_variants:
            values.setdefault("withdrawn", False)
        for name, value in values.items():
            if name not in VARIANT_KEY_FIELDS:
                self.set_value(variant, name, value)
            elif (
                name != "external_id"
                and values.get("external_id")
                and (value or self.record.replaces_variants)
            ):
                self.set_value(variant, name, value)  # The SKU identified the variant.
        # A new sale price would never apply within the period of a sale that has ended.
        ends_at = None if "sale_ends_at" in values else variant["sale_ends_at"]
        if variant.changes.get("sale_price") and ends_at and ends_at <= timezone.now():
            variant["sale_starts_at"], variant["sale_ends_at"] = values.get("sale_starts_at"), None

    def _merge_currency(self, unlisted_variants: list[RowPlan]) -> None:
        plan, rules = self.plan, self.rules
        currency = self.record.fields.get("currency")
        if not currency and self.record.has_price:
            # The forms and the CLI pass the shop's currency by default, which must not relabel a product.
            explicit_currency = rules.option_currency if rules.option_currency != rules.shop_currency else ""
            currency = explicit_currency or plan["currency"] or rules.shop_currency
        if currency:
            self.set_value(plan, "currency", currency)
        is_repriced = "currency" in plan.changes and plan.stored["currency"] and self.record.has_price
        if is_repriced and any(
            row["price"] is not None and not row["withdrawn"] for row in unlisted_variants
        ):
            raise MergeError(
                f"The price is in {currency}, but the product's other variants are priced in "
                f"{plan.stored['currency']}. List all its variants to change the currency."
            )


def _describe_unread(headers: Sequence[str]) -> str:
    names = ", ".join(f'"{header}"' for header in headers[:3])
    return f"The unread column {names} may tell the variants apart: map it to colour, size or variant."


def _apply_general_values(general: VariantRecord, records: list[VariantRecord]) -> list[VariantRecord]:
    """Use a row without SKU, colour and size as defaults. If it is overridden by every row, it must agree."""
    defaults = {name: value for name, value in general.values.items() if value not in BLANK_VALUES}
    # Exports of earlier releases repeat the values of the cheapest variant in stock on the product's row.
    cheapest = min((record.values for record in records), key=_get_offer_rank)
    for name in defaults.keys() & {"price", "sale_price", "in_stock"}:
        own_field = "price" if name == "sale_price" else name
        is_overridden = all(record.values.get(own_field) is not None for record in records)
        if is_overridden and cheapest.get(name) != defaults[name]:
            raise MergeError(describe_conflict(name, cheapest.get(name), defaults[name]), general.line)
    records = [record._replace(values=dict(record.values)) for record in records]
    for record in records:
        fill_blank_values(record.values, defaults)
    return records


def _get_offer_rank(values: Mapping[str, Any]) -> tuple[bool, Decimal]:
    prices = (values.get(name) or _INFINITE_PRICE for name in ("price", "sale_price"))
    return not values.get("in_stock", True), min(prices)


def _inherit_values(plan: ProductPlan, variant: RowPlan, named_values: Mapping[str, Any]) -> None:
    """Copy the price, link and photo that a new variant lacks from its colour or the cheapest variant."""
    if variant["price"] is not None and "url" in named_values and not plan.stored["photos"]:
        return
    others = [other for other in plan.variants if other is not variant]
    for name in "price", "url", "photo":
        siblings = [other for other in others if other[name]] if name not in named_values else []
        same_colour = [
            other for other in siblings if other["colour"].casefold() == variant["colour"].casefold()
        ]
        if siblings := same_colour or (siblings if name != "photo" else []):
            donor = min(
                siblings, key=lambda row: (row["withdrawn"], *_get_offer_rank(row.stored | row.changes))
            )
            variant[name] = donor[name]
            if name == "price" and variant["sale_price"] is None:
                for sale_field in SALE_FIELDS:
                    variant[sale_field] = donor[sale_field]


def update_inferred_department(plan: ProductPlan) -> None:
    """Infer the department from changed text, unless the stored department was stated explicitly."""
    if plan.changes.keys().isdisjoint(_DEPARTMENT_INPUTS):
        return
    if not plan["department"] or plan["department"] == infer_department(plan.stored):
        plan["department"] = infer_department(plan.stored | plan.changes) or plan["department"]


def validate_plan(plan: ProductPlan, lines: Mapping[RowPlan, int | None] | None = None) -> None:
    """Raise MergeError if a changed variant is invalid. `lines` has the source line of each variant."""
    for variant in plan.variants:
        if message := find_variant_error(variant):
            label = get_variant_label(variant)
            raise MergeError(f"{label}: {message}" if label else message, (lines or {}).get(variant))


def find_variant_error(variant: RowPlan) -> str:
    if "price" in variant.changes or "sale_price" in variant.changes:
        price, sale_price = variant["price"], variant["sale_price"]
        if price is not None and sale_price is not None and sale_price > price:
            return f"The sale price ({sale_price.normalize():f}) exceeds the price ({price.normalize():f})."
    if "sale_starts_at" in variant.changes or "sale_ends_at" in variant.changes:
        starts_at, ends_at = variant["sale_starts_at"], variant["sale_ends_at"]
        if starts_at and ends_at and ends_at < starts_at:
            return f"The sale ends ({ends_at:%Y-%m-%d %H:%M}) before it starts ({starts_at:%Y-%m-%d %H:%M})."
    return ""

"""Summarises what an import would change, by planning it without saving anything."""

from collections import Counter, defaultdict
from datetime import datetime
from decimal import Decimal
from itertools import batched
from typing import Any

from webapp.catalogue.models import Department, Role
from webapp.imports.models import ImportJob
from webapp.imports.persistence import plan_records
from webapp.imports.plans import INTERNAL_FIELDS, ProductPlan, RowPlan, get_variant_label
from webapp.imports.preparation import prepare_import
from webapp.imports.readers.departments import parse_department
from webapp.imports.types import ParsedSource, ProductRecord

MAX_CHANGES_PER_KIND = 50
# Prices in cents, or with a misread decimal mark, move by a factor of 100 or 1,000.
SUSPICIOUS_PRICE_RATIO = 10

_BATCH_SIZE = 1000
_COUNT_NAMES = (
    "new",
    "changed",
    "unchanged",
    "withdrawn",
    "failed",
    "variants_new",
    "variants_withdrawn",
    "edits_kept",
)
_WARNINGS = {
    "price": f"Prices that rise or fall {SUSPICIOUS_PRICE_RATIO}-fold or more",
    "currency": "Products whose currency changes",
    "department": "Products whose department contradicts their category",
    "photos": "Products that lose a photo, or have it replaced by another",
}


def summarize_import(job: ImportJob, source: ParsedSource) -> dict[str, Any]:
    """Return the plan as JSON. Records that would fail move from `source.records` to `source.errors`."""
    context, snapshot_diff, _ = prepare_import(job, source, dry_run=True)
    summary = _Summary()
    if job.role == Role.CATALOGUE:
        for records in batched(source.records, _BATCH_SIZE, strict=False):
            plans, errors = plan_records(context, records, context.downloader.download_photos(records))
            source.errors += errors
            for record in records:
                if plan := plans.get(record.external_id):
                    summary.add_plan(plan, record)
        failed_ids = {error.external_id for error in source.errors}
        source.records = [record for record in source.records if record.external_id not in failed_ids]
    else:
        summary.counts["new"] = len(source.records)
    summary.counts["withdrawn"], summary.counts["failed"] = len(snapshot_diff.missing_ids), len(source.errors)
    for external_id in snapshot_diff.missing_ids[:MAX_CHANGES_PER_KIND]:
        summary.add_change("withdrawn", external_id)
    return summary.to_json() | {"truncation_warning": snapshot_diff.truncation_warning}


class _Summary:
    def __init__(self) -> None:
        self.counts = Counter(dict.fromkeys(_COUNT_NAMES, 0))
        self._departments: Counter[str] = Counter()
        self._changes: defaultdict[str, list[dict[str, str]]] = defaultdict(list)
        self._warning_counts: Counter[str] = Counter()
        self._warning_examples: dict[str, str] = {}

    def add_plan(self, plan: ProductPlan, record: ProductRecord) -> None:
        self._departments[plan["department"]] += 1
        self.counts["new" if plan.is_new else "changed" if plan.is_changed else "unchanged"] += 1
        department, category = record.fields.get("department"), plan["category"]
        if department and _contradicts_category(department, category):
            self._add_warning("department", plan, f'{department}, in "{category}"')
        if plan.is_new:
            self.add_change("new", plan.external_id, new=plan["title"])
            return
        for variant in plan.variants:
            if variant.is_new:
                self.counts["variants_new"] += 1
                self.add_change("new", plan.external_id, get_variant_label(variant))
        for row, name in plan.iter_changes():
            if name == "withdrawn" and row is not plan and row[name]:
                self.counts["variants_withdrawn"] += 1
                self.add_change("withdrawn", plan.external_id, get_variant_label(row))
            elif name not in INTERNAL_FIELDS:
                self._add_value_change("changed", plan, row, name, row[name])
                self._check_change(plan, row, name)
        for row, name, source_value in plan.kept_edits:
            self.counts["edits_kept"] += 1
            self._add_value_change("kept", plan, row, name, source_value)

    def add_change(
        self, kind: str, external_id: str, variant: str = "", field: str = "", old: str = "", new: str = ""
    ) -> None:
        if len(self._changes[kind]) < MAX_CHANGES_PER_KIND:
            change = {
                "kind": kind,
                "id": external_id,
                "variant": variant,
                "field": field,
                "old": old,
                "new": new,
            }
            self._changes[kind].append(change)

    def _add_value_change(
        self, kind: str, plan: ProductPlan, row: RowPlan, name: str, new_value: Any
    ) -> None:
        if len(self._changes[kind]) < MAX_CHANGES_PER_KIND:
            old, new = (_format_value(plan, name, value) for value in (row.stored[name], new_value))
            if name in ("photo", "photos") and old == new:
                new += " (different image)"
            self.add_change(kind, plan.external_id, get_variant_label(row), name, old, new)

    def _check_change(self, plan: ProductPlan, row: RowPlan, name: str) -> None:
        old, new = row.stored[name], row[name]
        if name == "sale_price":
            old = old or row.stored["price"]
        if name in ("price", "sale_price") and old and new is not None:
            if max(old, new) >= SUSPICIOUS_PRICE_RATIO * min(old, new):
                self._add_warning(
                    "price", plan, " to ".join(_format_value(plan, name, price) for price in (old, new))
                )
        elif name == "currency" and old:
            self._add_warning(name, plan, f"{old} to {new}")
        elif name == "photos":
            removed_photos = [plan.photos[digest] for digest in old if digest not in new]
            if names := [photo.name for photo in removed_photos if not photo.error_message]:
                self._add_warning(name, plan, names[0])

    def _add_warning(self, kind: str, plan: ProductPlan, detail: str) -> None:
        self._warning_counts[kind] += 1
        self._warning_examples.setdefault(kind, f"{plan.external_id}: {detail}")

    def to_json(self) -> dict[str, Any]:
        return {
            "counts": dict(self.counts),
            "changes": [
                change for kind in ("changed", "withdrawn", "kept", "new") for change in self._changes[kind]
            ],
            "warnings": [
                f"{_WARNINGS[kind]}: {count:,} (such as {self._warning_examples[kind]})."
                for kind, count in self._warning_counts.items()
            ],
            "departments": dict(self._departments),
        }


def _contradicts_category(department: str, category: str) -> bool:
    implied = parse_department(category)
    if implied in ("", department):
        return False
    return Department.KIDS in (implied, department) or Department.UNISEX not in (implied, department)


def _format_value(plan: ProductPlan, name: str, value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case Decimal():
            return f"{value:.2f}" if value == round(value, 2) else f"{value.normalize():f}"
        case datetime():
            return value.isoformat(" ", "minutes")
        case list():
            return ", ".join(_format_value(plan, name, item) for item in value)
    return plan.photos[value].name if name in ("photo", "photos") else str(value)

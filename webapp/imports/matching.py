"""Finds the stored variants that each row of a product refers to."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from webapp.catalogue.sizes import normalize_size
from webapp.imports.errors import MergeError
from webapp.imports.plans import ProductPlan, RowPlan, has_key
from webapp.imports.types import VARIANT_KEY_FIELDS, VariantRecord

type VariantKey = tuple[str, str, str]

_OPTION_FIELDS = ("colour", "size")


def get_variant_key(values: Mapping[str, Any]) -> VariantKey:
    return (
        values.get("external_id", ""),
        values.get("colour", "").casefold(),
        values.get("size", "").casefold(),
    )


class VariantMatcher:
    """Matches by SKU, or else by colour and size. A row that omits one of those matches all its values."""

    def __init__(self, plan: ProductPlan, records: Sequence[VariantRecord], lists_all_variants: bool) -> None:
        self._plan, self._lists_all_variants = plan, lists_all_variants
        self._stored = list(plan.variants)
        self._listed_keys = {get_variant_key(record.values) for record in records}
        self._sku_counts = Counter(sku for sku, _, _ in self._listed_keys if sku)
        self._matches: dict[VariantKey, list[RowPlan]] = {}
        self._adopted: set[RowPlan] = set()
        self._stored_by_sku, self._stored_by_options = defaultdict(list), defaultdict(list)
        for variant in self._stored:
            key = get_variant_key(variant.stored)
            self._stored_by_sku[key[0]].append(variant)
            self._stored_by_options[key[1:]].append(variant)

    def match_record(self, record: VariantRecord) -> list[RowPlan]:
        """Return the variants that `record` names, adding one to the plan if there is none."""
        key = get_variant_key(record.values)
        if key not in self._matches:
            matches = (
                self._match_by_sku(record, key)
                if key[0]
                else self._filter_variants(self._stored, record, key)
            )
            self._matches[key] = matches or [self._create_variant(record)]
        return self._matches[key]

    def _match_by_sku(self, record: VariantRecord, key: VariantKey) -> list[RowPlan]:
        candidates = self._stored_by_sku[key[0]]
        # A SKU that is unique on both sides identifies its variant even if the colour or size has changed.
        if len(candidates) == self._sku_counts[key[0]] == 1:
            return candidates
        if matches := self._filter_variants(candidates, record, key):
            return matches
        # The variant with this colour and size gets the SKU, unless another row names that variant.
        for variant in self._stored_by_options[key[1:]] if any(key[1:]) else ():
            is_listed = variant.stored["external_id"] in self._sku_counts or (
                get_variant_key(variant.stored) in self._listed_keys
            )
            if not is_listed and variant not in self._adopted:
                self._adopted.add(variant)
                self._set_key(variant, {"external_id": key[0]})
                return [variant]
        return []

    def _filter_variants(
        self, candidates: list[RowPlan], record: VariantRecord, key: VariantKey
    ) -> list[RowPlan]:
        """Return the exact matches, or else those that agree with the row's non-blank colour and size."""
        if not candidates:
            return []
        indices = [index for index, name in enumerate(VARIANT_KEY_FIELDS) if name in record.values]
        if record.values.keys() >= set(_OPTION_FIELDS):
            pool = [variant for variant in self._stored_by_options[key[1:]] if variant in candidates]
        else:
            pool = candidates
        matches = [
            variant
            for variant in pool
            if all(get_variant_key(variant.stored)[index] == key[index] for index in indices)
        ]
        if not matches:
            size_key = normalize_size(record.values.get("size", ""))
            # A complete list has a row for each variant, so its blank cells are literal.
            literal_fields = record.values.keys() if self._lists_all_variants else ()
            any_colour = not key[1] and "colour" not in literal_fields
            any_size = not key[2] and "size" not in literal_fields
            matches = [
                variant
                for variant in candidates
                if (any_colour or variant.stored["colour"].casefold() == key[1])
                and (any_size or normalize_size(variant.stored["size"]) == size_key)
                and variant not in self._adopted
                and get_variant_key(variant.stored) not in self._listed_keys
            ]
        return [variant for variant in matches if not variant.stored["withdrawn"]] or matches

    def _create_variant(self, record: VariantRecord) -> RowPlan:
        active_variants = [variant for variant in self._stored if not variant.stored["withdrawn"]]
        inherited = {}
        for name in _OPTION_FIELDS:
            if name not in record.values:
                options = {variant.stored[name] for variant in active_variants}
                if len(options) > 1 and not self._lists_all_variants:
                    label = " / ".join(filter(None, map(record.values.get, VARIANT_KEY_FIELDS)))
                    raise MergeError(
                        f'The product has no variant "{label}". To add it, specify its {name}.', record.line
                    )
                inherited[name] = options.pop() if len(options) == 1 else ""
        # The default variant of a product without options becomes its first real variant.
        if len(self._stored) == 1 and not has_key(self._stored[0]):
            variant = self._stored[0]
        else:
            variant = self._plan.add_variant()
        self._set_key(variant, inherited | record.values)
        return variant

    @staticmethod
    def _set_key(variant: RowPlan, values: Mapping[str, Any]) -> None:
        for name in VARIANT_KEY_FIELDS:
            if values.get(name):
                variant[name] = values[name]

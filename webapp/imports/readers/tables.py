"""Detects a table's header row and feed format."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from webapp.imports.errors import SourceError
from webapp.imports.photo_sources import PhotoResolver
from webapp.imports.readers.rows import FeedRow
from webapp.imports.readers.sheets import MAX_COLUMNS, Sheet, clean_cell
from webapp.imports.types import Column, ImportOptions, PhotoSource

_SAMPLE_ROW_COUNT = 30
_NO_MATCH = ("", 0)
_ID_FIELDS = frozenset({"id", "sku", "variant", "handle", "item_group_id"})
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d( [\d:]+)?")


class TableRow(NamedTuple):
    line: int
    cells: dict[str, str]  # by field name, for the fields that have a column
    error: str = ""


@dataclass(frozen=True)
class TableFormat:
    name: str
    fields: Mapping[str, Sequence[str]]  # field name -> header aliases, in order of precedence
    required_fields: frozenset[str]
    parse_rows: Callable[[Table, ImportOptions], Iterator[FeedRow]]
    variant_fields: tuple[str, ...]  # A table with none of these fields does not specify variants.
    # Takes the matched fields and the first data row. By default, the required fields identify the format.
    detector: Callable[[set[str], list[str]], bool] | None = None
    # If not empty, one of these headers must also be present. They are those that no other format has.
    signature_headers: tuple[str, ...] = ()
    requires_shop_url: bool = False
    wrap_resolver: Callable[[PhotoResolver, ImportOptions], Callable[[str], PhotoSource]] | None = None
    # Normalised header -> (field name, rank). The lowest rank takes precedence.
    _header_index: dict[str, tuple[str, int]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        for name, aliases in self.fields.items():
            for rank, header in enumerate([name, *aliases]):
                self._header_index[normalize_header(header)] = name, rank

    def get_field_name(self, header: str) -> str:
        """Return the field that has `header` as its name or alias, or ""."""
        return self._header_index.get(normalize_header(header), _NO_MATCH)[0]

    def map_headers(self, headers: Sequence[str], column_mapping: Mapping[str, str]) -> list[str]:
        """Return the field of each header, or "". `column_mapping` overrides the aliases.

        If two headers match one field, such as "id" and "sku", only the lower-ranked one is mapped.
        """
        overrides = {
            normalize_header(header): (self.get_field_name(name), -1)
            for header, name in column_mapping.items()
        }
        matches = [
            overrides.get(key) or self._header_index.get(key, _NO_MATCH) if header.strip() else _NO_MATCH
            for header, key in zip(headers, map(normalize_header, headers), strict=True)
        ]
        min_ranks = dict(sorted(matches, reverse=True))
        return [name if rank == min_ranks[name] else "" for name, rank in matches]

    def has_signature(self, headers: Sequence[str]) -> bool:
        signature = set(map(normalize_header, self.signature_headers))
        return not signature or not signature.isdisjoint(map(normalize_header, headers))

    def is_match(self, matched_fields: set[str], first_row: list[str]) -> bool:
        if self.detector:
            return self.detector(matched_fields, first_row)
        return self.required_fields <= matched_fields


@lru_cache(4096)
def normalize_header(text: str) -> str:
    """Remove case, accents, spaces and punctuation from a header or an option name."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", text[:200].casefold()))


@dataclass
class Table:
    format: TableFormat
    sheet: Sheet
    header_line: int
    fields: list[str]  # the field of each column, or ""
    is_truncated: bool = False  # set when `iter_rows` is exhausted
    warnings: list[str] = field(default_factory=list)
    _current_cells: Sequence[str] = ()

    @property
    def headers(self) -> list[str]:
        return [" ".join(cell.split()) for cell in self.sheet.leading_rows[self.header_line - 1]]

    @property
    def has_variants(self) -> bool:
        return any(name in self.fields for name in self.format.variant_fields)

    def get_columns(self) -> list[Column]:
        """Return the columns that have a header, with their first non-empty value as the sample."""
        sample_rows = []
        with suppress(SourceError):  # `iter_rows` reports it.
            for _, cells in islice(self.sheet.iter_rows(self.header_line), _SAMPLE_ROW_COUNT):
                sample_rows.append([cell.strip()[:80] for cell in cells[: len(self.fields)]])

        def find_sample(index: int) -> str:
            return next((row[index] for row in sample_rows if any(row[index : index + 1])), "")

        return [
            Column(header, name, find_sample(index))
            for index, (header, name) in enumerate(zip(self.headers, self.fields, strict=True))
            if header
        ]

    def parse_rows(self, options: ImportOptions) -> Iterator[FeedRow]:
        """Yield the format's rows. Each one that has no cells gets those of the table row read last."""
        for row in self.format.parse_rows(self, options):
            row.cells = row.cells or self._current_cells
            yield row

    def iter_rows(self) -> Iterator[TableRow]:
        """Yield the data rows, skipping empty rows and repetitions of the header."""
        field_indices = [(name, index) for index, name in enumerate(self.fields) if name]
        if duplicates := [name for name, _ in field_indices if self.fields.count(name) > 1]:
            raise SourceError(f'Line {self.header_line}: The column "{duplicates[0]}" is duplicated.')
        headers = self.headers
        column_count = max(number for number, header in enumerate(headers, 1) if header)
        if column_count > MAX_COLUMNS:
            raise SourceError(f"The table has more than {MAX_COLUMNS:,} columns. Delete the unused ones.")
        header_cells = {name: headers[index] for name, index in field_indices}
        date_prone_indices = [pair for pair in field_indices if self.sheet.title and pair[0] in _ID_FIELDS]
        is_row_incomplete = False
        for line, values in self.sheet.iter_rows(self.header_line):
            is_row_incomplete = len(values) < column_count
            if any(values):
                padded_values = values + [""] * (column_count - len(values))
                row = _build_row(line, padded_values, field_indices, column_count)
                for name, index in date_prone_indices:
                    if _ISO_DATE.fullmatch(text := padded_values[index]):
                        message = f'The workbook has converted the {name} to the date "{text}".'
                        row = row._replace(error=f"{message} Format its column as text.")
                if row.error or (any(row.cells.values()) and row.cells != header_cells):
                    self._current_cells = padded_values
                    yield row
        self.is_truncated = is_row_incomplete and self.sheet.lacks_final_newline


def _build_row(
    line: int, values: list[str], field_indices: list[tuple[str, int]], column_count: int
) -> TableRow:
    errors = []
    if "".join(values[column_count:]).strip():
        errors.append("The row has more cells than the header. Quote cells that contain the delimiter.")
    cells = {name: clean_cell(values[index], name, errors) for name, index in field_indices}
    return TableRow(line, cells, errors[0] if errors else "")


def find_table(
    sheets: Sequence[Sheet], formats: Sequence[TableFormat], options: ImportOptions
) -> Table | None:
    """Return the combination of sheet, header line and format that matches the most fields.

    The header may follow a title or a `sep=` line. The last of `formats` is the fallback, which is
    chosen only if no other format matches.
    """
    candidates = []
    for sheet in sheets:
        for line, headers in enumerate(sheet.leading_rows, 1):
            first_row = next((row for row in sheet.leading_rows[line:] if any(row)), [])
            for table_format in formats:
                is_fallback = table_format is formats[-1]
                matched_fields = set(table_format.map_headers(headers, {})) - {""}
                # Only the fallback can match through the column mapping. The others need their own headers.
                if is_fallback:
                    matched_fields |= set(table_format.map_headers(headers, options.columns)) - {""}
                if table_format.is_match(matched_fields, first_row) and table_format.has_signature(headers):
                    fields = table_format.map_headers(headers, options.columns)
                    score = not is_fallback, len(matched_fields)
                    candidates.append((score, Table(table_format, sheet, line, fields)))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def guess_table(sheets: Sequence[Sheet], fallback: TableFormat, options: ImportOptions) -> Table | None:
    """Use the first line with the most non-empty cells as the header. Return None for an empty file."""
    candidates = [
        (sheet, line, cells)
        for sheet in sheets
        for line, cells in enumerate(sheet.leading_rows, 1)
        if any(cells)
    ]
    if not candidates:
        return None
    sheet, line, cells = max(candidates, key=lambda candidate: sum(map(bool, candidate[2])))
    return Table(fallback, sheet, line, fallback.map_headers(cells, options.columns))

"""Reads rows of text cells from a CSV file or an XLSX workbook, without interpreting them."""

import csv
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, time
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from webapp.core.csv_export import unescape_cell
from webapp.imports.errors import SourceError
from webapp.imports.readers.text_files import TextFile

MAX_LINES_BEFORE_HEADER = 30
MAX_ROWS = 2_000_000
MAX_COLUMNS = 1000
MAX_ROW_LENGTH = 10_000_000  # A description may contain inline images.
MAX_PARSED_CELL_LENGTH = 100_000
# One stray cell far to the right widens its row, so a workbook's file size does not bound its cell count.
MAX_WORKSHEET_CELLS = 100_000_000
# Normalising consecutive combining marks, or splitting at consecutive spaces, takes quadratic time.
MAX_CONSECUTIVE_SYMBOLS = 100

_DELIMITERS = ",;\t|"
_MAX_LEADING_LINE_LENGTH = 100_000
_LONG_SYMBOL_SEQUENCE = re.compile(rf"\W(?<!\W\W)\W{{{MAX_CONSECUTIVE_SYMBOLS}}}")

csv.field_size_limit(MAX_ROW_LENGTH)

type SheetRow = tuple[int, list[str]]  # the number of the row's first line, and its cells


@dataclass(frozen=True)
class Sheet:
    """One interpretation of a file: a worksheet, or a text file split at one delimiter."""

    leading_rows: list[list[str]]  # the first lines, parsed independently, with up to MAX_COLUMNS + 1 cells
    iter_rows: Callable[[int], Iterator[SheetRow]]  # takes the number of lines to skip
    lacks_final_newline: bool = False
    title: str = ""  # worksheets only


def clean_cell(text: str, column: str, errors: list[str]) -> str:
    """Return the normalised text. If the cell exceeds a limit, append to `errors` and return ""."""
    if len(text := text.strip()) > MAX_CONSECUTIVE_SYMBOLS:
        if len(text) > MAX_PARSED_CELL_LENGTH:
            errors.append(f'The cell in "{column}" is longer than {MAX_PARSED_CELL_LENGTH:,} characters.')
            return ""
        if _LONG_SYMBOL_SEQUENCE.search(text):
            errors.append(
                f'The cell in "{column}" has more than {MAX_CONSECUTIVE_SYMBOLS} '
                "consecutive spaces or symbols."
            )
            return ""
    return unicodedata.normalize("NFC", unescape_cell(text).strip())


def read_text_sheets(text_file: TextFile) -> list[Sheet]:
    """Return one sheet for each candidate delimiter."""
    path = text_file.path
    with text_file.open() as file:
        lines = [
            line[:_MAX_LEADING_LINE_LENGTH] for line in islice(_iter_lines(file), MAX_LINES_BEFORE_HEADER + 2)
        ]
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2))
        lacks_final_newline = not set(file.read()) & set(b"\r\n")
    return [
        Sheet(
            [
                next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))[: MAX_COLUMNS + 1]
                for line in lines
            ],
            partial(_iter_text_rows, text_file, delimiter),
            lacks_final_newline,
        )
        for delimiter in _DELIMITERS
    ]


def _iter_lines(file: IO[str]) -> Iterator[str]:
    """Yield lines. A line longer than MAX_ROW_LENGTH is yielded in chunks, to bound memory."""
    return iter(partial(file.readline, MAX_ROW_LENGTH + 1), "")


def _iter_text_rows(text_file: TextFile, delimiter: str, skip_count: int) -> Iterator[SheetRow]:
    line_number, row_length = skip_count + 1, 0

    def limit_row_length(lines: Iterator[str]) -> Iterator[str]:
        nonlocal row_length
        for line in lines:
            if (row_length := row_length + len(line)) > MAX_ROW_LENGTH:
                raise SourceError(
                    f"Line {line_number}: The row is longer than {MAX_ROW_LENGTH:,} characters, "
                    "or a quotation mark is not closed."
                )
            if "\0" in line:
                raise SourceError(
                    f"Line {line_number}: The text contains a NUL character. Save it as CSV UTF-8."
                )
            yield line

    with text_file.open(newline="") as file:
        lines = limit_row_length(islice(_iter_lines(file), skip_count, None))
        if delimiter == "\t":
            lines = _escape_literal_quotes(lines)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for row_count, cells in enumerate(reader, skip_count + 1):
                _check_row_count(row_count)
                yield line_number, cells
                line_number, row_length = skip_count + reader.line_num + 1, 0
        except csv.Error as error:
            raise SourceError(
                f"Line {line_number}: A quotation mark is misplaced or not closed, or the file is truncated."
            ) from error


def _escape_literal_quotes(lines: Iterator[str]) -> Iterator[str]:
    """Escape cells that begin with a quoted word, because generated TSV feeds do not quote their cells."""
    pattern = re.compile(r'(?<![^\t])"[^"\t]+"[^"\t\r\n][^\t\r\n]*')
    for line in lines:
        yield pattern.sub(lambda cell: '"' + cell[0].replace('"', '""') + '"', line) if '"' in line else line


def _check_row_count(row_count: int) -> None:
    if row_count > MAX_ROWS:
        raise SourceError(f"The table has more than {MAX_ROWS:,} rows. Split the file.")


@contextmanager
def open_workbook_sheets(path: Path) -> Iterator[list[Sheet]]:
    """Yield the workbook's visible worksheets."""
    import openpyxl  # Imported lazily: it takes 0.2 s, and CSV imports do not need it.

    with path.open("rb") as file:
        with _translate_workbook_errors(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They concern styles and extensions, which are not read.
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(workbook):
            yield [_read_worksheet(sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible"]


def _read_worksheet(worksheet: Any) -> Sheet:
    worksheet.reset_dimensions()  # Some programs declare wrong dimensions, which would drop rows.

    def iter_rows(skip_count: int) -> Iterator[SheetRow]:
        cell_count = 0
        with _translate_workbook_errors():
            for line_number, row in islice(enumerate(worksheet.iter_rows(), 1), skip_count, None):
                _check_row_count(line_number)
                if (cell_count := cell_count + len(row)) > MAX_WORKSHEET_CELLS:
                    raise SourceError(
                        f"The worksheet spans more than {MAX_WORKSHEET_CELLS:,} cells. Save it as CSV UTF-8."
                    )
                yield line_number, [_format_cell(cell) for cell in row[: MAX_COLUMNS + 1]]

    leading_rows = [cells for _, cells in islice(iter_rows(0), MAX_LINES_BEFORE_HEADER + 2)]
    return Sheet(leading_rows, iter_rows, title=worksheet.title)


def _format_cell(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time() and "h" not in cell.number_format.lower():
        return value.date().isoformat()
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if value % 1:
        text = f"{value:.12g}"
        # An id displayed as 1.10 is stored as the number 1.1 with the format "0.00".
        if cell.number_format == "0.00" and text[-2:-1] == ".":
            return f"{text}0"
        # Pad three decimals to four, so that the point is not mistaken for a thousands separator.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", text)
    # An id displayed as 007 is stored as the number 7 with the format "000".
    return f"{value:.0f}".zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)


@contextmanager
def _translate_workbook_errors() -> Iterator[None]:
    try:
        yield
    except SourceError:
        raise
    except Exception as error:  # openpyxl has no base exception, and corrupt files raise almost any type.
        raise SourceError("The workbook is corrupt or truncated. Save it again.") from error

"""Streaming CSV downloads, escaped against formula injection and spreadsheets' type conversion."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

_UNSAFE_CELL_PATTERN = re.compile(
    r"""'*(                                # leading apostrophes, so that a literal '= survives a round trip
        \s*[=+\-@＝＋－＠] | [\t\r\n]          # a formula
        | (0\d+ | \d{12,})\Z               # an integer that would lose digits
        | (?=\d*\D)[(.,$€£¥]?\d[\d\s.,:/\-]*+([eE][+\-]?\d+ | [)%$€£] | T[\d:.]+)?\Z  # 1.10, 10-12, 1E5
        | (?i:true | false | wahr | falsch)\Z
    )""",
    re.VERBOSE,
)
_ROW_BATCH_SIZE = 500


def escape_cell(cell: str) -> str:
    """Prefix an apostrophe if a spreadsheet would not treat `cell` as text."""
    return f"'{cell}" if _UNSAFE_CELL_PATTERN.match(cell) else cell


def unescape_cell(cell: str) -> str:
    """Reverse `escape_cell`."""
    return cell[1:] if cell.startswith("'") and _UNSAFE_CELL_PATTERN.match(cell) else cell


def stream_download(filename: str, content_type: str, chunks: Iterator[bytes]) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, filename) or ""}
    return StreamingHttpResponse(chunks, content_type=content_type, headers=headers)


def stream_csv_download(
    filename: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> StreamingHttpResponse:
    return stream_download(filename, "text/csv; charset=utf-8", generate_csv_chunks(header, rows))


def generate_csv_chunks(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    # Without the byte order mark, Excel decodes the file with the system code page.
    yield codecs.BOM_UTF8
    for batch in itertools.batched(itertools.chain([header], rows), _ROW_BATCH_SIZE, strict=False):
        buffer = io.StringIO()
        # QUOTE_ALL prevents a spreadsheet that splits at semicolons from starting a cell inside a value.
        csv.writer(buffer, quoting=csv.QUOTE_ALL).writerows(map(_format_cell, row) for row in batch)
        yield buffer.getvalue().encode()


def _format_cell(cell: object) -> str:
    """Escape text only, so that numbers remain numbers in a spreadsheet."""
    return escape_cell(cell) if isinstance(cell, str) else "" if cell is None else str(cell)

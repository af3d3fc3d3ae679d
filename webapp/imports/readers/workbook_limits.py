"""Bounds openpyxl's memory, by streaming a workbook's XML through a counting parser first."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

from webapp.imports.errors import SourceError
from webapp.imports.readers.archives import CORRUPT_ZIP_MESSAGE, iter_chunks, open_zip

MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_XML_DEPTH = 50
# openpyxl frees each row and shared string once it is read, and keeps all other XML.
MAX_BUFFERED_BYTES = 10_000_000
MAX_ELEMENTS_PER_ROW = 50_000  # Excel's 16,384 cells, each with a formula and a value
MAX_OTHER_ELEMENTS = 250_000
# It keeps the text of all shared strings, at up to 4 bytes per character.
MAX_SHARED_STRING_BYTES = 100_000_000
MAX_SHARED_STRINGS = 2_000_000

_UNREAD_PART = re.compile(r"calcChain|pivotCache|drawings/|media/|comments|embeddings/|externalLinks/")
_STREAMED_ELEMENTS = {(3, "row"), (2, "si")}  # by depth and local name


def check_workbook_limits(path: Path) -> None:
    with open_zip(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            _reject_workbook(f"exceeds the limit of {MAX_WORKBOOK_BYTES // 10**9} GB uncompressed")
        for member in archive.infolist():
            if not _UNREAD_PART.search(member.filename):
                scanner = _PartScanner(member.file_size)
                # The part may be binary. If it is XML that openpyxl needs, openpyxl reports the corruption.
                with suppress(expat.ExpatError, LookupError):
                    for chunk in iter_chunks(partial(archive.open, member), CORRUPT_ZIP_MESSAGE):
                        scanner.feed_chunk(chunk)


class _PartScanner:
    def __init__(self, part_size: int) -> None:
        self._part_size = part_size
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start_element
        self._parser.EndElementHandler = self._end_element
        self._parser.EntityDeclHandler = lambda *_: _reject_workbook("declares XML entities")
        self._depth = self._streamed_depth = 0
        self._row_element_count = self._other_element_count = self._string_count = 0
        self._fed_bytes = self._freed_bytes = self._row_offset = 0

    def feed_chunk(self, chunk: bytes) -> None:
        try:
            self._parser.Parse(chunk)
        except SourceError:
            raise
        except ValueError as error:  # an unsupported encoding
            raise SourceError(CORRUPT_ZIP_MESSAGE) from error
        self._fed_bytes += len(chunk)
        if self._fed_bytes - self._freed_bytes > MAX_BUFFERED_BYTES:
            _reject_workbook(f"has over {MAX_BUFFERED_BYTES // 10**6} MB in one row or in its formatting")

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_XML_DEPTH:
            _reject_workbook(f"is nested more than {MAX_XML_DEPTH} levels deep")
        if self._streamed_depth:
            self._row_element_count += 1
            if self._row_element_count > MAX_ELEMENTS_PER_ROW:
                _reject_workbook(f"has more than {MAX_ELEMENTS_PER_ROW:,} XML elements in one row")
        elif (self._depth, local_name := name.rpartition(":")[2]) in _STREAMED_ELEMENTS:
            self._streamed_depth, self._row_element_count = self._depth, 0
            self._row_offset = self._parser.CurrentByteIndex
            if local_name == "si":
                self._count_shared_string()
        else:
            self._other_element_count += 1
            if self._other_element_count > MAX_OTHER_ELEMENTS:
                _reject_workbook(f"has more than {MAX_OTHER_ELEMENTS:,} XML elements in its formatting")

    def _end_element(self, name: str) -> None:
        if self._depth == self._streamed_depth:
            self._streamed_depth = 0
            self._freed_bytes += self._parser.CurrentByteIndex - self._row_offset + len(f"</{name}>")
        self._depth -= 1

    def _count_shared_string(self) -> None:
        self._string_count += 1
        if self._part_size > MAX_SHARED_STRING_BYTES or self._string_count > MAX_SHARED_STRINGS:
            _reject_workbook(
                f"has more than {MAX_SHARED_STRING_BYTES // 10**6} MB of text, "
                f"or more than {MAX_SHARED_STRINGS:,} distinct texts"
            )


def _reject_workbook(cause: str) -> NoReturn:
    raise SourceError(f"The workbook {cause}. Save it as CSV UTF-8.")

"""Holds the raw cells of a source's rows in a temporary file, so that they cost no memory."""

import marshal
import weakref
from collections.abc import Sequence
from tempfile import SpooledTemporaryFile

type SourceRow = tuple[int | None, Sequence[str]]  # the line number and the cells

_MAX_BYTES_IN_MEMORY = 1_000_000


class RowStore:
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._size = 0
        self._extents: dict[str, list[int]] = {}  # external id -> each row's offset and length, flattened

    def add_row(self, external_id: str, line: int | None, cells: Sequence[str]) -> None:
        """Append a row. All rows must be added before the first is read."""
        length = self._file.write(marshal.dumps((line, list(cells))))
        self._extents.setdefault(external_id, []).extend((self._size, length))
        self._size += length

    def move_rows(self, external_id: str, new_external_id: str) -> None:
        if extents := self._extents.pop(external_id, None):
            self._extents.setdefault(new_external_id, []).extend(extents)

    def get_rows(self, external_id: str) -> list[SourceRow]:
        extents, rows = self._extents.get(external_id, []), []
        for offset, length in sorted(zip(extents[::2], extents[1::2], strict=True)):
            self._file.seek(offset)
            rows.append(marshal.loads(self._file.read(length)))
        return rows

    def pop_rows(self, external_id: str) -> list[SourceRow]:
        rows = self.get_rows(external_id)
        self._extents.pop(external_id, None)
        return rows

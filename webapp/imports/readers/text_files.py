"""Decodes a feed's bytes. chardet detects the encoding from a sample, and the file is then streamed."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import chardet

from webapp.imports.errors import SourceError

# The encodings in which spreadsheets save text. An XML file may declare any other.
_TABLE_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp874", "cp932", "cp949", "gb18030"),
    *("big5hkscs", *(f"cp{number}" for number in range(1250, 1258))),
)
_LATIN_ENCODINGS = {"Windows-1250", "Windows-1252", "Windows-1254", "Windows-1257"}
# The encoding is ambiguous if another decoding scores at least this fraction of the best one.
_MAX_CONFIDENCE_RATIO = 0.75
_CHUNK_BYTES = 1_000_000
_SAMPLE_BYTES = 100_000
_PREVIEW_LENGTH = 120
_NON_ASCII_CELL = re.compile(rb"[\x80-\xff][^,;\t\r\n\"<>]{0,200}")
_CELL_START = re.compile(rb"[^,;\t\r\n\"<>\x80-\xff]*\Z")
_ADVICE = "Choose the encoding in the preview or with --encoding, or save the file as CSV UTF-8."


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    sample: str  # non-ASCII cells, from which a person can tell whether `encoding` is right

    @contextmanager
    def open(self, newline: str | None = None) -> Iterator[IO[str]]:
        """Open the file for strict decoding. Invalid bytes raise SourceError."""
        codec = "utf-8-sig" if codecs.lookup(self.encoding).name == "utf-8" else self.encoding
        try:
            with self.path.open(encoding=codec, newline=newline) as file:
                yield file
        except UnicodeDecodeError as error:
            raise _build_decoding_error(self.encoding, error) from error
        except UnicodeError as error:
            raise SourceError(f"The file is not valid {self.encoding} text. {_ADVICE}") from error


def read_text_file(path: Path, encoding: str = "", is_xml: bool = False) -> TextFile:
    """Detect the encoding, unless `encoding` overrides it. Raise SourceError if the encoding is ambiguous."""
    header, cells = _read_sample(path)
    encoding = encoding or _detect_encoding(header + cells, is_xml)
    try:
        header_text, cell_text = (part.decode(encoding, "replace") for part in (header, cells))
    except (LookupError, UnicodeError) as error:
        raise SourceError(f'"{encoding}" is not a text encoding. {_ADVICE}') from error
    if "\0" in header_text:
        raise _build_binary_file_error()
    return TextFile(path, encoding, _format_sample(cell_text or header_text))


def _read_sample(path: Path) -> tuple[bytes, bytes]:
    """Return the first line, and the first non-ASCII cells, which may be anywhere in a large file."""
    cells = bytearray()
    with path.open("rb") as file:
        if b"\0" in (head := file.read(10_000)):
            return head, b""  # UTF-16 cannot be split at ASCII delimiters.
        file.seek(0)
        for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
            chunk += file.readline(_CHUNK_BYTES)
            for match in () if chunk.isascii() else _NON_ASCII_CELL.finditer(chunk):
                start = _CELL_START.search(chunk, max(0, match.start() - 40), match.start())
                # A cell that was cut may end within a character.
                if len(match[0]) <= 200 and not chunk[max(0, match.start() - 1) : match.start()] > b"\x7f":
                    cells += (start[0] if start else b"") + match[0] + b"\n"
                if len(cells) > _SAMPLE_BYTES:
                    break
            if len(cells) > _SAMPLE_BYTES:
                break
    first_line = re.match(rb"(?:\xef\xbb\xbf)?[\0-\x7f]{0,200}", head.lstrip().partition(b"\n")[0])
    return (first_line[0] if first_line else b"") + b"\n", bytes(cells)


def _detect_encoding(sample: bytes, is_xml: bool) -> str:
    if sample.isascii() and b"\0" not in sample:
        return "utf-8"
    best, *others = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=None if is_xml else _TABLE_ENCODINGS
    )
    if not (encoding := best["encoding"]):
        raise _build_binary_file_error()
    text = sample.decode(encoding, "replace")
    if not encoding.lower().startswith("utf"):
        _reject_damaged_utf8(sample)
    if encoding in _LATIN_ENCODINGS:  # Another script's letter inside a Latin word is implausible.
        others = [other for other in others if other["encoding"] in _LATIN_ENCODINGS]
    for other in others:
        if other["encoding"] and other["confidence"] >= _MAX_CONFIDENCE_RATIO * best["confidence"]:
            other_text = sample.decode(other["encoding"], "replace")
            for line, other_line in zip(text.split("\n"), other_text.split("\n"), strict=False):
                if line != other_line:
                    raise SourceError(
                        f'The encoding is ambiguous: the text reads "{_format_sample(line)}" in {encoding} '
                        f'and "{_format_sample(other_line)}" in {other["encoding"]}. {_ADVICE}'
                    )
    return encoding


def _reject_damaged_utf8(sample: bytes) -> None:
    """Raise if most non-ASCII characters are valid UTF-8, which a legacy encoding would garble."""
    try:
        sample.decode()
    except UnicodeDecodeError as error:
        characters = re.sub(r"[\0-\x7f]", "", sample.decode(errors="replace"))
        if 2 * characters.count("\ufffd") <= len(characters):
            raise _build_decoding_error("UTF-8", error) from error


def _build_decoding_error(encoding: str, error: UnicodeDecodeError) -> SourceError:
    context = error.object[max(0, error.start - 20) : error.end + 20].decode(encoding, "replace")
    return SourceError(
        f"The file is not valid {encoding} text: the byte 0x{error.object[error.start :][:1].hex()} "
        f'in "{_format_sample(context)}" is invalid. Correct that cell if the rest is right. {_ADVICE}'
    )


def _build_binary_file_error() -> SourceError:
    return SourceError(
        "The file is not a CSV, XLSX, XML or ZIP file, or it contains a NUL character. "
        "Save a workbook as .xlsx or as CSV UTF-8."
    )


def _format_sample(text: str) -> str:
    lines = ("".join(filter(str.isprintable, " ".join(line.split()))) for line in text[:2000].split("\n"))
    return " · ".join(dict.fromkeys(filter(None, lines)))[:_PREVIEW_LENGTH]

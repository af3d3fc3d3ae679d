"""Reads ZIP and gzip files. Members are never extracted under their names, which prevents path traversal."""

import gzip
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from webapp.imports.errors import FailureReason, PhotoUnavailableError, SourceError
from webapp.imports.formats.photos import is_system_file
from webapp.imports.photo_sources import check_photo_size
from webapp.imports.types import PhotoSource

MAX_MEMBERS = 200_000
MAX_CENTRAL_DIRECTORY_BYTES = 50_000_000
# Photos barely compress, and feeds compress by a factor of about 20.
MAX_COMPRESSION_RATIO = 100
_RATIO_EXEMPT_BYTES = 50_000_000  # This much output is harmless at any ratio.

type CompressedFileOpener = Callable[[], IO[bytes] | gzip.GzipFile]  # opens a ZIP member or a gzip file

_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    UnicodeError,
)
_UTF8_NAME_FLAG, _ENCRYPTED_FLAG = 0x800, 0x1
CORRUPT_ZIP_MESSAGE = "The ZIP or workbook is corrupt or truncated."


def open_zip(path: Path) -> zipfile.ZipFile:
    try:
        if _get_central_directory_size(path) > MAX_CENTRAL_DIRECTORY_BYTES:
            raise SourceError(
                f"The ZIP's central directory exceeds {MAX_CENTRAL_DIRECTORY_BYTES // 10**6} MB. "
                "Split the ZIP."
            )
        archive = zipfile.ZipFile(path)
    except (*_CORRUPTION_ERRORS, OSError) as error:
        raise SourceError(CORRUPT_ZIP_MESSAGE) from error
    if error_message := _find_member_error(archive.infolist(), path.stat().st_size):
        archive.close()
        raise SourceError(error_message)
    return archive


def _get_central_directory_size(path: Path) -> int:
    """Use a private API, because `ZipFile` loads the entire central directory before it can be measured."""
    with path.open("rb") as file:
        end_record = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    return int(end_record[zipfile._ECD_SIZE]) if end_record else 0  # type: ignore[attr-defined]


def _find_member_error(members: list[zipfile.ZipInfo], archive_size: int) -> str:
    """Return an error message, or "". Declared sizes are reliable: no member is read past its size."""
    if len(members) > MAX_MEMBERS:
        return f"The ZIP contains more than {MAX_MEMBERS:,} files ({len(members):,}). Split the ZIP."
    if not all(0 <= member.header_offset < archive_size for member in members):
        return CORRUPT_ZIP_MESSAGE
    uncompressed_size = sum(member.file_size for member in members)
    if uncompressed_size > _RATIO_EXEMPT_BYTES + MAX_COMPRESSION_RATIO * archive_size:
        return f"The file would expand to more than {MAX_COMPRESSION_RATIO} times its size."
    if any(member.flag_bits & _ENCRYPTED_FLAG for member in members):
        return "The ZIP is encrypted. Create it without a password."
    # Python decompresses the other methods without a memory limit.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        return "The ZIP uses an unsupported compression method. Create it with Deflate."
    return ""


def list_members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """Return the members by normalised relative path, excluding directories and system files."""
    members = {}
    for member in archive.infolist():
        path = _decode_member_name(member).replace("\\", "/")
        segments = [segment for segment in path.split("/") if segment not in ("", ".", "..")]
        if segments and not member.is_dir() and not any(map(is_system_file, segments)):
            members["/".join(segments)] = member
    return dict(sorted(members.items()))


def _decode_member_name(member: zipfile.ZipInfo) -> str:
    name = member.filename
    # macOS writes names in NFD-normalised UTF-8 without setting the UTF-8 flag.
    if not member.flag_bits & _UTF8_NAME_FLAG:
        utf8_name = name.encode("cp437", "replace").decode(errors="replace")
        name = name if "\ufffd" in utf8_name else utf8_name
    return unicodedata.normalize("NFC", name)


def make_member_source(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> PhotoSource:
    return PhotoSource(name, partial(_read_member, archive, member))


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    check_photo_size(member.file_size)
    try:
        with archive.open(member) as file:
            return file.read(member.file_size + 1)
    except _CORRUPTION_ERRORS as error:
        raise PhotoUnavailableError(FailureReason.CORRUPT_ZIP_MEMBER) from error


def decompress_to_file(open_file: CompressedFileOpener, output_file: IO[bytes], max_bytes: int) -> None:
    """Stop after the first chunk that exceeds `max_bytes`. The caller checks the resulting size."""
    for chunk in iter_chunks(open_file, "The compressed feed is corrupt or truncated."):
        output_file.write(chunk)
        if output_file.tell() > max_bytes:
            break
    output_file.flush()


def iter_chunks(open_file: CompressedFileOpener, corruption_message: str) -> Iterator[bytes]:
    try:
        with open_file() as file:
            while chunk := file.read(100_000):
                yield chunk
    except _CORRUPTION_ERRORS as error:
        raise SourceError(corruption_message) from error

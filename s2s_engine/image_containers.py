"""Reads and filters the segments of JPEG, PNG and AVIF files, without decoding any pixels."""

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

JPEG_SIGNATURE = b"\xff\xd8\xff"
JPEG_END_MARKER = b"\xff\xd9"
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
MAX_ICC_PROFILE_BYTES = 8_000_000

# A marker that has a length, or the end marker. Stuffed zeros and restart markers are part of a scan.
_JPEG_MARKER_PATTERN = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_JPEG_APP0, _JPEG_APP15, _JPEG_COMMENT = 0xE0, 0xEF, 0xFE
_JPEG_COLOUR_SEGMENTS = {0xE0: b"JFIF\0", 0xE2: b"ICC_PROFILE\0", 0xEE: b"Adobe"}
_JFIF_HEADER_BYTES = 12  # up to the size of the thumbnail
_PNG_DISPLAY_CHUNKS = {
    b"IHDR",
    b"PLTE",
    b"IDAT",
    b"IEND",
    b"tRNS",
    b"iCCP",
    b"sRGB",
    b"gAMA",
    b"cHRM",
    b"cICP",
}


def filter_jpeg_segments(data: bytes, exif: bytes) -> bytes:
    """Keep the segments that determine the pixels, and insert `exif`, unless it is empty.

    Everything after the end marker is dropped: phones append further images and videos, with their own GPS.
    """
    output, position = bytearray(data[:2]), 2
    exif_segment = exif and _build_jpeg_segment(0xE1, exif)
    while match := _JPEG_MARKER_PATTERN.search(data, position):
        output += data[position : match.start()]
        if match[0] == JPEG_END_MARKER:
            return bytes(output + JPEG_END_MARKER)
        marker, length = match[0][1], int.from_bytes(data[match.end() : match.end() + 2])
        position = match.end() + max(length, 2)
        segment = data[match.start() : position]
        if marker != _JPEG_APP0:
            output += exif_segment
            exif_segment = b""
        if _JPEG_APP0 <= marker <= _JPEG_APP15 or marker == _JPEG_COMMENT:
            if not segment[4:].startswith(_JPEG_COLOUR_SEGMENTS.get(marker, ())):
                continue
            if marker == _JPEG_APP0:
                segment = _build_jpeg_segment(marker, segment[4 : 4 + _JFIF_HEADER_BYTES] + b"\0\0")
        output += segment
    return bytes(output + data[position:])


def _build_jpeg_segment(marker: int, payload: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def filter_png_chunks(data: bytes, exif: bytes) -> bytes:
    """Keep the chunks that determine the pixels of the first frame, and insert `exif`, unless it is empty."""
    output, has_profile = bytearray(PNG_SIGNATURE), False
    for chunk_type, chunk in _iter_png_chunks(data):
        if chunk_type == b"iCCP":
            is_kept = not has_profile and _is_valid_profile_chunk(chunk)
            has_profile = True
        else:
            is_kept = chunk_type in _PNG_DISPLAY_CHUNKS
        if is_kept:
            output += chunk
        if chunk_type == b"IHDR" and exif:
            output += build_png_chunk(b"eXIf", exif.removeprefix(b"Exif\0\0"))
    return bytes(output)


def build_png_chunk(chunk_type: bytes, payload: bytes) -> bytes:
    return len(payload).to_bytes(4) + chunk_type + payload + zlib.crc32(chunk_type + payload).to_bytes(4)


def find_png_chunk(data: bytes, expected_type: bytes, after_pixels: bool = False) -> bytes:
    """Return the payload of a chunk, or b"". The search stops at the image data, unless `after_pixels`."""
    for chunk_type, chunk in _iter_png_chunks(data):
        if chunk_type == expected_type:
            return chunk[8:-4]
        if chunk_type == b"IDAT" and not after_pixels:
            break
    return b""


def _iter_png_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each chunk's type, and its bytes from the length to the CRC."""
    position, chunk_type = len(PNG_SIGNATURE), b""
    while position + 8 <= len(data) and chunk_type != b"IEND":
        length, chunk_type = struct.unpack_from(">I4s", data, position)
        yield chunk_type, data[position : position + length + 12]
        position += length + 12


def _is_valid_profile_chunk(chunk: bytes) -> bool:
    decompressor = zlib.decompressobj()
    with suppress(zlib.error):
        decompressor.decompress(chunk[8:-4].partition(b"\0")[2][1:], MAX_ICC_PROFILE_BYTES)
    return decompressor.eof


def read_avif_cicp(data: bytes) -> tuple[int, int] | None:
    """Return the primary image's colour primaries and transfer characteristics, as ITU-T H.273 codes.

    Pillow does not expose them. Other items, such as the HDR rendition of a gain map, have other codes.
    """
    with suppress(KeyError, IndexError, struct.error):
        meta = dict(_iter_boxes(dict(_iter_boxes(memoryview(data)))[b"meta"][4:]))
        item_properties = dict(_iter_boxes(meta[b"iprp"]))
        properties = list(_iter_boxes(item_properties[b"ipco"]))
        primary_item_id = int.from_bytes(meta[b"pitm"][4:])
        for index in _read_property_indices(item_properties[b"ipma"], primary_item_id):
            box_type, payload = properties[index]
            if box_type == b"colr" and bytes(payload[:4]) == b"nclx":
                primaries, transfer = struct.unpack_from(">HH", payload, 4)
                return primaries, transfer
    return None


def _iter_boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Yield the type and payload of each ISO BMFF box."""
    while len(data) >= 8:
        size, box_type = struct.unpack_from(">I4s", data)
        header_size = 16 if size == 1 else 8
        size = int.from_bytes(data[8:16]) if size == 1 else size or len(data)
        yield box_type, data[header_size:size]
        data = data[max(size, header_size) :]


def _read_property_indices(associations: memoryview, item_id: int) -> list[int]:
    """Return the zero-based indices into `ipco` that an `ipma` box lists for `item_id`."""
    id_size = 4 if associations[0] else 2
    index_format, index_mask = ("H", 0x7FFF) if associations[3] & 1 else ("B", 0x7F)
    position = 8
    while position < len(associations):
        entry_format = f">{associations[position + id_size]}{index_format}"
        if int.from_bytes(associations[position : position + id_size]) == item_id:
            entries = struct.unpack_from(entry_format, associations, position + id_size + 1)
            return [(entry & index_mask) - 1 for entry in entries if entry & index_mask]
        position += id_size + 1 + struct.calcsize(entry_format)
    return []

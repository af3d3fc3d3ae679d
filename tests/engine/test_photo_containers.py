"""Declared colour spaces, tolerated defects, and metadata stripping."""

import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageFile

from s2s_engine.image_containers import build_png_chunk
from s2s_engine.photos import PhotoError, read_photo, strip_metadata
from tests.support.image_files import (
    PRIVATE_TEXT,
    SAMPLES_DIRECTORY,
    make_display_p3_profile,
    make_gps_exif,
    requires_samples,
    save_image,
)

NOISE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
ROTATING_XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
# (primaries code, transfer code, stored colour, sRGB colour)
CICP_CASES = [
    (12, 13, (234, 51, 35), (255, 0, 0)),
    (9, 16, (136, 83, 56), (255, 0, 0)),
    (9, 16, (148, 148, 148), (255, 255, 255)),
    (9, 16, (97, 97, 97), (100, 100, 100)),  # ITU-R BT.2408 puts a grey card, 26 of 203 nits, at 38%.
    (9, 18, (97, 97, 97), (100, 100, 100)),
    (9, 18, (167, 47, 24), (222, 0, 0)),
    (9, 18, (191, 191, 191), (255, 255, 255)),
    (1, 8, (55, 55, 55), (128, 128, 128)),
]


def insert_png_chunk(data, chunk_type, payload, offset=33):
    """The default offset is the end of IHDR."""
    return data[:offset] + build_png_chunk(chunk_type, payload) + data[offset:]


def set_nclx(data, primaries, transfer, box_type=b"nclx"):
    offset = data.index(b"colr" + box_type) + 4
    return data[:offset] + struct.pack(">4sHH", b"nclx", primaries, transfer) + data[offset + 8 :]


@pytest.mark.parametrize("file_format", ["AVIF", "PNG"])
@pytest.mark.parametrize(("primaries", "transfer", "stored", "expected"), CICP_CASES)
def test_cicp_colour_space_is_converted(file_format, primaries, transfer, stored, expected):
    data = save_image(Image.new("RGB", (16, 16), stored), file_format, quality=100)
    if file_format == "PNG":
        data = insert_png_chunk(data, b"cICP", bytes([primaries, transfer, 0, 1]))
    else:
        data = set_nclx(data, primaries, transfer)
    # Near zero, one 8-bit HDR step spans many sRGB steps.
    assert read_photo(data)[8, 8].tolist() == [
        pytest.approx(value, abs=5 if value else 16) for value in expected
    ]


@requires_samples
def test_heic_nclx_gives_same_colours_as_icc_profile():
    data = (SAMPLES_DIRECTORY / "photos/IMG_5195.HEIC").read_bytes()
    offset = data.index(b"colrprof") + 12
    data_with_matrix = data[:offset] + b"\0\6\x80" + data[offset + 3 :]
    expected = read_photo(data, 128).astype(int)
    p3_error, srgb_error = (
        np.abs(read_photo(set_nclx(data_with_matrix, primaries, 13, b"prof"), 128) - expected).mean()
        for primaries in (12, 1)
    )
    assert p3_error < srgb_error / 2


@pytest.mark.parametrize(("gamma", "expected"), [(45455, 55), (100_000, 128), (0, 55)])
def test_png_gamma_is_applied_unless_it_approximates_srgb(gamma, expected):
    data = insert_png_chunk(save_image(Image.new("L", (4, 4), 55), "PNG"), b"gAMA", gamma.to_bytes(4))
    assert read_photo(data)[0, 0].tolist() == [expected] * 3


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("missing_bytes", [1, 2])
def test_jpeg_without_end_marker_is_decoded(progressive, missing_bytes):
    data = save_image(NOISE, "JPEG", progressive=progressive)
    assert np.array_equal(read_photo(data[:-missing_bytes]), read_photo(data))


def test_progressive_jpeg_truncated_in_first_scan_is_rejected():
    data = save_image(NOISE, "JPEG", progressive=True)
    with pytest.raises(PhotoError, match="cut short"):
        read_photo(data[: data.index(b"\xff\xda") + 25])


@pytest.mark.parametrize("offset", [33, -12])
@pytest.mark.parametrize("chunk_type", [b"zTXt", b"iCCP"])
def test_oversized_png_metadata_is_ignored(chunk_type, offset):
    data = insert_png_chunk(
        save_image(NOISE, "PNG"), chunk_type, b"a\0\0" + zlib.compress(bytes(10**7), 1), offset
    )
    assert np.array_equal(read_photo(data), NOISE)


@pytest.mark.parametrize("file_format", ["JPEG", "WEBP"])
@pytest.mark.parametrize("exif", [b"", make_gps_exif()], ids=["no exif", "exif"])
def test_xmp_orientation_is_ignored(file_format, exif):
    assert read_photo(save_image(NOISE, file_format, xmp=ROTATING_XMP, exif=exif)).shape == NOISE.shape


@pytest.mark.parametrize("size", [(1, 70_000), (70_000, 1)])
def test_extreme_side_is_rejected_before_decoding(size, monkeypatch):
    data = save_image(Image.new("1", size), "PNG")
    monkeypatch.delattr(ImageFile.ImageFile, "load_prepare")
    with pytest.raises(PhotoError, match="65,535 pixels per side") as error_info:
        read_photo(data)
    assert error_info.value.code == "too_large"


@pytest.mark.parametrize("file_format", ["JPEG", "MPO", "PNG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_stripping_removes_metadata_and_preserves_pixels(file_format, orientation):
    options = {"save_all": True, "append_images": [Image.fromarray(NOISE)]} if file_format == "MPO" else {}
    data = save_image(
        NOISE,
        file_format,
        exif=make_gps_exif({ExifTags.Base.Orientation: orientation}),
        xmp=PRIVATE_TEXT,
        comment=PRIVATE_TEXT,
        icc_profile=make_display_p3_profile(),
        **options,
    )
    stripped = strip_metadata(data + PRIVATE_TEXT)
    assert PRIVATE_TEXT in data
    assert PRIVATE_TEXT not in stripped
    assert np.array_equal(read_photo(stripped), read_photo(data))
    assert strip_metadata(stripped) == stripped


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP"])
def test_stripping_does_not_change_file_without_metadata(file_format):
    data = save_image(NOISE, file_format)
    assert strip_metadata(data) == data


def test_truncated_jpeg_is_stripped_and_still_rejected():
    stripped = strip_metadata(save_image(NOISE, "JPEG", exif=make_gps_exif())[:-500])
    assert PRIVATE_TEXT not in stripped
    with pytest.raises(PhotoError, match="cut short"):
        read_photo(stripped)

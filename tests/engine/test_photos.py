import io
import pickle
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from s2s_engine.photos import MAX_PHOTO_BYTES, PhotoError, encode_jpeg, read_photo
from tests.support.image_files import (
    ORIENTATION_TRANSFORMS,
    SAMPLES_DIRECTORY,
    make_display_p3_profile,
    make_srgb_profile,
    requires_samples,
    save_image,
)

FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP"]


def make_colour_grid(cell_size=32):
    """Return a 3 × 2 grid of colours, which has no rotational or mirror symmetry."""
    colours = [[(200, 40, 40), (40, 160, 60)], [(40, 60, 200), (230, 220, 60)], [(20, 20, 20), (240,) * 3]]
    return np.array(colours, np.uint8).repeat(cell_size, axis=0).repeat(cell_size, axis=1)


def compute_mean_error(photo, expected):
    assert photo.shape == expected.shape
    assert photo.dtype == np.uint8
    return np.abs(photo.astype(int) - expected).mean()


def get_photo_error(data):
    with pytest.raises(PhotoError) as exception_info:
        read_photo(data)
    return exception_info.value


@pytest.mark.parametrize("file_format", FORMATS)
def test_supported_format_is_decoded(file_format):
    assert compute_mean_error(read_photo(save_image(make_colour_grid(), file_format)), make_colour_grid()) < 4


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", ORIENTATION_TRANSFORMS)
def test_exif_orientation_is_applied(file_format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = save_image(ORIENTATION_TRANSFORMS[orientation](make_colour_grid()), file_format, exif=exif)
    assert compute_mean_error(read_photo(data), make_colour_grid()) < 4


@pytest.mark.parametrize("file_format", ["MPO", "GIF", "WEBP"])
def test_first_frame_is_decoded(file_format):
    data = save_image(
        make_colour_grid(),
        file_format,
        save_all=True,
        append_images=[Image.fromarray(255 - make_colour_grid())],
    )
    assert Image.open(io.BytesIO(data)).n_frames == 2
    assert compute_mean_error(read_photo(data), make_colour_grid()) < 4


def test_cmyk_is_not_inverted():
    data = save_image(Image.fromarray(make_colour_grid()).convert("CMYK"), "JPEG")
    assert compute_mean_error(read_photo(data), make_colour_grid()) < 4


@pytest.mark.parametrize("file_format", ["PNG", "TIFF"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_greyscale_values_are_preserved(file_format, dtype):
    grey = make_colour_grid()[..., 0]
    data = save_image(grey.astype(dtype) * (np.iinfo(dtype).max // 255), file_format)
    assert compute_mean_error(read_photo(data), np.dstack([grey] * 3)) == 0


def test_display_p3_is_converted_to_srgb():
    # Pure sRGB red lies well inside Display P3.
    data = save_image(Image.new("RGB", (8, 8), (234, 51, 35)), "PNG", icc_profile=make_display_p3_profile())
    assert read_photo(data)[0, 0] == pytest.approx([255, 0, 0], abs=3)


def test_srgb_profile_skips_colour_transform(monkeypatch):
    data = save_image(make_colour_grid(), "PNG", icc_profile=make_srgb_profile())
    read_photo(data)
    monkeypatch.delattr(ImageCms.ImageCmsTransform, "apply")
    assert compute_mean_error(read_photo(data), make_colour_grid()) == 0


@pytest.mark.filterwarnings("ignore:.*EXIF")
@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("metadata", [{"icc_profile": b"no profile"}, {"exif": b"Exif\0\0no tags here"}])
def test_invalid_metadata_is_ignored(file_format, metadata):
    assert (
        compute_mean_error(
            read_photo(save_image(make_colour_grid(), file_format, **metadata)), make_colour_grid()
        )
        < 4
    )


@pytest.mark.parametrize("longest_side", [192, 48])
@pytest.mark.parametrize(("file_format", "mode"), [("PNG", "RGBA"), ("PNG", "P"), ("GIF", "RGBA")])
def test_transparency_is_composited_on_white(file_format, mode, longest_side):
    pixels = np.dstack([make_colour_grid(64), np.full((192, 128), 255, np.uint8)])
    pixels[:64, :64, 3] = 0
    on_white = make_colour_grid(longest_side // 3)
    on_white[: longest_side // 3, : longest_side // 3] = 255
    data = save_image(Image.fromarray(pixels).convert(mode), file_format)
    assert compute_mean_error(read_photo(data, longest_side), on_white) < 2


def test_half_transparent_black_becomes_grey():
    assert read_photo(save_image(Image.new("LA", (4, 4), (0, 128)), "PNG"))[0, 0].tolist() == [127] * 3


@pytest.mark.parametrize("file_format", ["JPEG", "PNG"])
def test_large_photo_is_downscaled_without_cropping(file_format):
    assert (
        compute_mean_error(
            read_photo(save_image(make_colour_grid(333), file_format), 150), make_colour_grid(50)
        )
        < 2
    )


def test_downscaled_height_is_at_least_one_pixel():
    assert read_photo(save_image(Image.new("RGB", (5000, 1)), "JPEG")).shape == (1, 1024, 3)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_48_megapixel_jpeg_is_not_decoded_at_full_size():
    script = """
import pathlib, sys
from s2s_engine.photos import read_photo
def get_peak_memory(): return int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
before = get_peak_memory()
print(*read_photo(sys.stdin.buffer.read()).shape, (get_peak_memory() - before) // 1024)
"""
    data = save_image(Image.new("RGB", (8000, 6000), "navy"), "JPEG")
    output = subprocess.check_output([sys.executable, "-c", script], input=data)
    *shape, megabytes = map(int, output.split())
    assert shape == [768, 1024, 3]
    assert megabytes < 60  # Decoding at full size takes 183 MB.


def test_empty_file_is_rejected():
    assert get_photo_error(b"").code == "empty"


@pytest.mark.parametrize(
    "data",
    [b"<!doctype html><title>Not found</title>", b"%PDF-1.7", b"\0", save_image(make_colour_grid(), "EPS")],
    ids=["html", "pdf", "one byte", "postscript"],
)
def test_non_image_file_is_rejected(data):
    assert get_photo_error(data).code == "not_an_image"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("slice_stop", [20, -200])
def test_truncated_file_is_rejected(file_format, slice_stop):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    assert get_photo_error(save_image(noise, file_format)[:slice_stop]).code == "truncated"


def test_file_above_byte_limit_is_rejected():
    error = get_photo_error(bytes(MAX_PHOTO_BYTES + 1))
    assert (error.code, str(error)) == ("too_large", "The file is over the limit of 40 MB.")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("size", [9_000, 10_000, 60_000])
def test_photo_above_pixel_limit_is_rejected_from_header(size):
    data = bytearray(save_image(make_colour_grid(), "PNG"))
    struct.pack_into(">2I", data, 16, size, size)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    error = get_photo_error(bytes(data))
    assert (error.code, str(error)) == ("too_large", "The photo is over the limit of 80 megapixels.")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("file_format", FORMATS)
def test_corrupt_file_is_decoded_or_raises_photo_error(file_format):
    rng = np.random.default_rng(0)
    original = np.frombuffer(save_image(make_colour_grid(8), file_format), np.uint8)
    error_count = 0
    for _ in range(60):
        corrupt = original.copy()
        corrupt[rng.integers(0, min(len(original), 400), 3)] = rng.integers(0, 256, 3)
        try:
            assert read_photo(corrupt.tobytes()).shape[2] == 3
        except PhotoError:
            error_count += 1
    assert error_count


def test_photo_error_is_picklable():
    error = pickle.loads(pickle.dumps(get_photo_error(b"")))
    assert (error.code, str(error)) == ("empty", "The file is empty.")


def test_encode_jpeg_downscales_and_strips_metadata():
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "a shopper"
    data = save_image(
        make_colour_grid(64), "JPEG", exif=exif, comment="a shopper", icc_profile=make_srgb_profile()
    )
    encoded = encode_jpeg(read_photo(data), 96)
    assert [marker for marker, _ in Image.open(io.BytesIO(encoded)).applist] == ["APP0"]
    assert compute_mean_error(read_photo(encoded), make_colour_grid()) < 5


def read_sample(name, longest_side=256):
    return read_photo((SAMPLES_DIRECTORY / name).read_bytes(), longest_side)


@requires_samples
@pytest.mark.parametrize("orientation", range(2, 9))
def test_real_photos_match_in_every_orientation(orientation):
    assert (
        compute_mean_error(
            read_sample(f"orientation/Portrait_{orientation}.jpg"), read_sample("orientation/Portrait_1.jpg")
        )
        < 3
    )


@requires_samples
def test_avif_container_rotation_is_applied():
    assert (
        compute_mean_error(read_sample("photos/kimono.rotate90.avif"), read_sample("photos/kimono.avif")) < 4
    )


@requires_samples
def test_heic_container_rotation_is_applied_once():
    data = (SAMPLES_DIRECTORY / "photos/IMG_5195.HEIC").read_bytes()
    angle_offset = data.index(b"irot") + 4
    rotated = data[:angle_offset] + bytes([(data[angle_offset] + 1) % 4]) + data[angle_offset + 1 :]
    assert compute_mean_error(read_photo(rotated, 256), np.rot90(read_photo(data, 256))) < 3


@requires_samples
@pytest.mark.parametrize("name", ["photos/cmyk.jpg", "photos/IMG_5195.HEIC"])
def test_real_icc_profiles_are_applied(name):
    with Image.open(SAMPLES_DIRECTORY / name) as image:
        profile = io.BytesIO(image.info["icc_profile"])
        managed = ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB")
        unmanaged = image.convert("RGB")
    photo = read_sample(name)
    managed_error, unmanaged_error = (
        compute_mean_error(photo, np.asarray(image.resize(photo.shape[1::-1])))
        for image in (managed, unmanaged)
    )
    assert managed_error < min(2, unmanaged_error)


@requires_samples
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("samplefilehub.heif", (170, 256, 3)),
        ("fox.profile0.10bpc.yuv420.avif", (170, 256, 3)),
        ("iphone_hdr_YES.jpg", (192, 256, 3)),
        ("animated.gif", (78, 48, 3)),
        ("transparent.png", (80, 255, 3)),
    ],
)
def test_real_files_are_decoded(name, shape):
    assert read_sample(f"photos/{name}").shape == shape


@requires_samples
@pytest.mark.parametrize("slice_stop", [100, 10_000])
def test_truncated_heic_is_rejected(slice_stop):
    assert (
        get_photo_error((SAMPLES_DIRECTORY / "photos/samplefilehub.heif").read_bytes()[:slice_stop]).code
        == "truncated"
    )

"""Image files in unusual formats, orientations and colour spaces."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

SAMPLES_DIRECTORY = Path(__file__).parents[3] / "shared/data/formats"
requires_samples = pytest.mark.skipif(
    not SAMPLES_DIRECTORY.is_dir(), reason="../shared/data/formats is absent"
)

PRIVATE_TEXT = b"12 Private Road"

# By EXIF orientation: the transform from the upright image to the pixels that a camera stores.
ORIENTATION_TRANSFORMS = {
    1: lambda upright: upright,
    2: np.fliplr,
    3: lambda upright: np.rot90(upright, 2),
    4: np.flipud,
    5: lambda upright: upright.swapaxes(0, 1),
    6: np.rot90,
    7: lambda upright: np.rot90(upright, 2).swapaxes(0, 1),
    8: lambda upright: np.rot90(upright, -1),
}


def save_image(image, file_format, **options):
    """Return the file content of an array or a PIL image."""
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, file_format, **options)
    return file.getvalue()


def make_srgb_profile():
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def make_display_p3_profile():
    """Return the sRGB profile with the primaries of Display P3, which has the same tone curve."""
    profile = bytearray(make_srgb_profile())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile)


def make_gps_exif(tags=()):
    """Return EXIF data with `tags` and a GPS directory that contains PRIVATE_TEXT."""
    exif = Image.Exif()
    exif.update(tags)
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: PRIVATE_TEXT.decode()}
    return exif.tobytes()

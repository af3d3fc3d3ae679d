"""Photo decoding and encoding. Every photo is decoded by `read_photo`."""

import io
import itertools
import struct
from contextlib import suppress
from functools import lru_cache
from typing import Literal

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, PngImagePlugin, UnidentifiedImageError

from s2s_engine import image_containers
from s2s_engine.colour_spaces import ColourSpace, build_cicp_colour_space, build_gamma_colour_space
from s2s_engine.image_containers import JPEG_END_MARKER, JPEG_SIGNATURE, PNG_SIGNATURE
from s2s_engine.types import ImageArray

MAX_PHOTO_BYTES = 40_000_000
MAX_PHOTO_PIXELS = 80_000_000
# The limit of JPEG. Each row costs memory and time, however narrow it is.
MAX_PHOTO_SIDE = 65_535

type PhotoErrorCode = Literal["empty", "not_an_image", "truncated", "too_large"]

# Pillow supports dozens more, and some of those decoders start subprocesses. JPEG includes MPO.
_ALLOWED_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "TIFF", "BMP")
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error)
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_STRIP_HEIGHT = 64  # in output rows
_JPEG_PADDING = b"\x55\x00" * 8
_METADATA_KEYS = ("exif", "xmp", "metadata", "comment")

pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
PngImagePlugin.MAX_TEXT_CHUNK = image_containers.MAX_ICC_PROFILE_BYTES  # It also limits the iCCP chunk.


class PhotoError(ValueError):
    """A file cannot be decoded as a photo. `message` is shown to the uploader, who may be a shopper."""

    def __init__(self, code: PhotoErrorCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


def read_photo(data: bytes, longest_side: int = 1024) -> ImageArray:
    """Decode `data` to a read-only (height, width, 3) sRGB array.

    The photo is oriented upright, composited on white and, if necessary, downscaled to `longest_side`.
    """
    if not data:
        raise PhotoError("empty", "The file is empty.")
    if len(data) > MAX_PHOTO_BYTES:
        raise PhotoError("too_large", f"The file is over the limit of {MAX_PHOTO_BYTES // 10**6} MB.")
    try:
        return _decode_leniently(data, longest_side)
    except PhotoError:
        raise
    except Image.DecompressionBombError as error:
        raise PhotoError(
            "too_large", f"The photo is over the limit of {MAX_PHOTO_PIXELS // 10**6} megapixels."
        ) from error
    except _DECODING_ERRORS as error:
        if isinstance(error, UnidentifiedImageError) and not _has_image_signature(data):
            raise PhotoError(
                "not_an_image", "The file is not a JPEG, PNG, WebP, AVIF, HEIC, GIF, TIFF or BMP image."
            ) from error
        raise PhotoError("truncated", "The photo is cut short or damaged.") from error


def encode_jpeg(photo: ImageArray, longest_side: int, quality: int = 88) -> bytes:
    """Return a JPEG without metadata, downscaled to at most `longest_side`."""
    image = Image.fromarray(photo)
    image.thumbnail((longest_side, longest_side))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def strip_metadata(data: bytes) -> bytes:
    """Return a file without EXIF, XMP, IPTC or comments, which `read_photo` decodes to the same array.

    JPEG and PNG files keep their compressed pixels, colour profile and orientation. A file of another format
    that has metadata becomes a PNG of `read_photo`'s result, unless it cannot be decoded.
    """
    if data.startswith(JPEG_SIGNATURE):
        exif = b""
        with suppress(*_DECODING_ERRORS, Image.DecompressionBombError), _open_image(data) as image:
            exif = _build_orientation_exif(image.info.get("exif"))
        return image_containers.filter_jpeg_segments(data, exif)
    if data.startswith(PNG_SIGNATURE):
        exif = _build_orientation_exif(image_containers.find_png_chunk(data, b"eXIf", after_pixels=True))
        return image_containers.filter_png_chunks(data, exif)
    with suppress(*_DECODING_ERRORS, Image.DecompressionBombError), _open_image(data) as image:
        if image.format == "TIFF" or any(map(image.info.get, _METADATA_KEYS)):
            buffer = io.BytesIO()
            Image.fromarray(read_photo(data)).save(buffer, "PNG", compress_level=3)
            return buffer.getvalue()
    return data


def _build_orientation_exif(exif_data: bytes | None) -> bytes:
    """Return EXIF data with only the orientation tag of `exif_data`, or b"" if the photo is upright."""
    if (orientation := _read_orientation(exif_data)) not in _TRANSPOSE_BY_ORIENTATION:
        return b""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes()


def _open_image(data: bytes) -> Image.Image:
    return Image.open(io.BytesIO(data), formats=_ALLOWED_FORMATS)


def _has_image_signature(data: bytes) -> bool:
    signature_checks = (Image.OPEN[name][1] for name in _ALLOWED_FORMATS)
    return any(check and check(data[:16]) for check in signature_checks)


def _decode_leniently(data: bytes, longest_side: int) -> ImageArray:
    """Decode `data`, and repair the defects that browsers ignore and that lose no pixels."""
    try:
        return _decode_image(data, longest_side)
    except PhotoError:
        raise
    except _DECODING_ERRORS:
        if not data.startswith((JPEG_SIGNATURE, PNG_SIGNATURE)):
            raise
    stripped = strip_metadata(data)  # The metadata may be oversized or corrupt.
    if data.startswith(PNG_SIGNATURE) or stripped.endswith(JPEG_END_MARKER):
        return _decode_image(stripped, longest_side)
    return _decode_unterminated_jpeg(stripped.removesuffix(b"\xff"), longest_side)


def _decode_unterminated_jpeg(data: bytes, longest_side: int) -> ImageArray:
    """Decode a JPEG that lacks its end marker. Appending the marker would fill missing rows with grey."""
    with _open_image(data) as image:
        is_progressive = image.info.get("progressive")
    if not is_progressive:
        return _decode_image(data + _JPEG_PADDING, longest_side)  # libjpeg reads a few bytes ahead.
    # A progressive JPEG needs the marker. Its last scan is complete if padding does not affect the pixels.
    photo = _decode_image(data + JPEG_END_MARKER, longest_side)
    if not np.array_equal(photo, _decode_image(data + _JPEG_PADDING + JPEG_END_MARKER, longest_side)):
        raise EOFError("The last JPEG scan is truncated.")
    return photo


def _decode_image(data: bytes, longest_side: int) -> ImageArray:
    with _open_image(data) as image:
        if image.width * image.height > MAX_PHOTO_PIXELS:
            raise Image.DecompressionBombError
        if max(image.size) > MAX_PHOTO_SIDE:
            raise PhotoError(
                "too_large", f"The photo is over the limit of {MAX_PHOTO_SIDE:,} pixels per side."
            )
        # A JPEG can be decoded at 1/2, 1/4 or 1/8 scale.
        image.draft(None, _compute_target_size(image.size, longest_side))
        image.load()
        # Colour conversion and orientation are cheaper after downscaling.
        decoded = _downscale_image(image, longest_side)
        if colour_space := _read_colour_space(image, data):
            decoded = Image.fromarray(colour_space.convert_to_srgb(np.asarray(decoded.convert("RGB"))))
        else:
            decoded = _convert_to_srgb(decoded, image.info.get("icc_profile"))
        transpose = _TRANSPOSE_BY_ORIENTATION.get(_read_orientation(image.info.get("exif")))
        return np.asarray(decoded if transpose is None else decoded.transpose(transpose))


def _read_colour_space(image: Image.Image, data: bytes) -> ColourSpace | None:
    """Return None if the colour space is sRGB, or is given by an ICC profile."""
    if image.format == "PNG" and len(cicp_chunk := image_containers.find_png_chunk(data, b"cICP")) == 4:
        return build_cicp_colour_space(cicp_chunk[0], cicp_chunk[1])
    if image.info.get("icc_profile") or "srgb" in image.info:
        return None
    if image.format == "PNG" and (inverse_gamma := image.info.get("gamma")):
        return build_gamma_colour_space(image.info.get("chromaticity"), 1 / inverse_gamma)
    if image.format == "AVIF" and (codes := image_containers.read_avif_cicp(data)):
        return build_cicp_colour_space(*codes)
    if nclx := image.info.get("nclx_profile"):  # HEIF
        return build_cicp_colour_space(nclx["color_primaries"], nclx["transfer_characteristics"])
    return None


def _compute_target_size(size: tuple[int, int], longest_side: int) -> tuple[int, int]:
    scale = min(1, longest_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _read_orientation(exif_data: bytes | None) -> int:
    """`Image.getexif` would fall back to XMP, which browsers ignore. Pillow orients a TIFF on loading."""
    exif = Image.Exif()
    try:
        exif.load(exif_data or b"")
        return int(exif.get(ExifTags.Base.Orientation, 1))
    except (*_DECODING_ERRORS, TypeError):
        return 1  # Image viewers also ignore invalid EXIF data.


def _downscale_image(image: Image.Image, longest_side: int) -> Image.Image:
    size = _compute_target_size(image.size, longest_side)
    # Box reduction is fast but aliases, so the last factor of two uses a bicubic filter.
    factor = max(1, max(image.size) // (2 * longest_side))
    reduced = _reduce_in_strips(image, factor) if factor > 1 else _flatten_image(image)
    if reduced.size == size:
        return reduced
    return reduced.resize(size, Image.Resampling.BICUBIC, (0, 0, image.width / factor, image.height / factor))


def _reduce_in_strips(image: Image.Image, factor: int) -> Image.Image:
    """Flatten and box-reduce one horizontal strip at a time, to avoid a full-size copy of the image."""
    row_count = factor * _STRIP_HEIGHT
    strips = [
        _flatten_image(image.crop((0, top, image.width, min(top + row_count, image.height)))).reduce(factor)
        for top in range(0, image.height, row_count)
    ]
    reduced = Image.new(strips[0].mode, (strips[0].width, sum(strip.height for strip in strips)))
    for index, strip in enumerate(strips):
        reduced.paste(strip, (0, index * _STRIP_HEIGHT))
    return reduced


def _flatten_image(image: Image.Image) -> Image.Image:
    """Return an opaque image with 8 bits per channel, in mode L, RGB or CMYK."""
    if image.mode.startswith("I;16"):
        # Pillow's conversion clips 16-bit values instead of scaling them.
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        layer = image.convert("LA" if image.mode in ("L", "LA") else "RGBA")
        background = Image.new(layer.mode.removesuffix("A"), layer.size, "white")
        background.paste(layer, mask=layer)
        return background
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def _convert_to_srgb(image: Image.Image, profile: object) -> Image.Image:
    if isinstance(profile, bytes) and (transform := _build_srgb_transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=8)
def _build_srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return None if the ICC profile is equivalent to sRGB, or invalid (image viewers ignore it too)."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    if mode != "RGB":
        return transform
    # sRGB profiles have many names, so they are detected by their effect on a grid of colours.
    colours = np.array([list(itertools.product(range(0, 256, 51), repeat=3))], np.uint8)
    differences = np.asarray(transform.apply(Image.fromarray(colours))).astype(int) - colours
    return transform if np.abs(differences).max() > 2 else None

"""Serves product photos cropped to one portrait aspect ratio, so that the results grid is uniform."""

import cv2
import numpy as np
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe
from numpy.typing import NDArray

from s2s_engine.photos import encode_jpeg, read_photo
from s2s_engine.types import Box, ImageArray
from webapp.catalogue.models import Photo, Role
from webapp.catalogue.thumbnails import IMMUTABLE_CACHE_CONTROL, read_thumbnail

CARD_IMAGE_WIDTHS = (160, 320, 480)
_JPEG_QUALITY = 80

_CARD_ASPECT = np.array([3 / 4, 1])  # width, height
_MARGIN = 0.07  # on each side, as a fraction of the subject's size
# The outermost pixels are often slightly discoloured, and replicating them would produce a visible band.
_BORDER_TRIM_PIXELS = 3
_ANALYSIS_SIZE = 96
_BACKGROUND_TOLERANCE = 14  # in 8-bit levels


@require_safe
def serve_card_image(request: HttpRequest, shop_id: int, digest: str, width: int) -> HttpResponse:
    """Crop on demand. That takes a few milliseconds, and avoids storing three more files per photo."""
    if width not in CARD_IMAGE_WIDTHS:
        raise Http404
    photo = get_object_or_404(Photo, shop_id=shop_id, digest=digest, role=Role.CATALOGUE)
    box = photo.garments.values_list("box", flat=True).last()
    thumbnail = read_photo(read_thumbnail(photo))
    image = crop_for_card(thumbnail, (0, 0, 1, 1) if box is None else box.tolist(), width)
    jpeg = encode_jpeg(image, len(image), _JPEG_QUALITY)
    return HttpResponse(jpeg, content_type="image/jpeg", headers={"Cache-Control": IMMUTABLE_CACHE_CONTROL})


def crop_for_card(image: ImageArray, garment_box: Box, width: int) -> ImageArray:
    """Return a 3:4 crop of the entire subject with an even margin, extending a plain background as needed.

    Where the foreground touches the image's edge, the crop stays inside that edge. If the subject then does
    not fit, the crop is centred on `garment_box`. All coordinate arrays below are (x, y).
    """
    if min(image.shape[:2]) > _ANALYSIS_SIZE:
        trimmed = slice(_BORDER_TRIM_PIXELS, -_BORDER_TRIM_PIXELS)
        image = np.ascontiguousarray(image[trimmed, trimmed])
    image_size = np.array(image.shape[1::-1])
    foreground = _find_foreground_box(image) * image_size
    garment = np.reshape(garment_box, (2, 2)) * image_size
    touches_edge = (foreground[0] == 0) | (foreground[1] == image_size)
    lower_bound, upper_bound = np.where(touches_edge, 0, -np.inf), np.where(touches_edge, image_size, np.inf)
    # The garment's box is included because a white garment may be indistinguishable from the background.
    start, end = np.minimum(foreground[0], garment[0]), np.maximum(foreground[1], garment[1])
    padded_size = (end - start) * (1 + 2 * _MARGIN)
    crop_height = min((padded_size / _CARD_ASPECT).max(), ((upper_bound - lower_bound) / _CARD_ASPECT).min())
    crop_size = _CARD_ASPECT * crop_height
    centre = np.where(crop_size >= end - start, (start + end) / 2, garment.mean(axis=0))
    centre = np.clip(centre, lower_bound + crop_size / 2, upper_bound - crop_size / 2)
    # getRectSubPix replicates the border pixels outside the image.
    crop = cv2.getRectSubPix(image, np.ceil(crop_size).astype(int).tolist(), (centre - 0.5).tolist())
    interpolation = cv2.INTER_AREA if width < crop_size[0] else cv2.INTER_CUBIC
    output_size = width, round(width / _CARD_ASPECT[0])
    return np.asarray(cv2.resize(crop, output_size, interpolation=interpolation), np.uint8)


def _find_foreground_box(image: ImageArray) -> NDArray[np.float64]:
    """Return [[left, top], [right, bottom]], as fractions, of the pixels unlike the border's colour."""
    small = cv2.resize(image, (_ANALYSIS_SIZE, _ANALYSIS_SIZE), interpolation=cv2.INTER_AREA).astype(np.int16)
    background_colour = np.median(np.vstack([small[0], small[-1], small[:, 0], small[:, -1]]), axis=0)
    is_foreground = np.abs(small - background_colour).max(axis=2) > _BACKGROUND_TOLERANCE
    coordinates = np.argwhere(is_foreground if is_foreground.any() else ~is_foreground)[:, ::-1]
    return np.array([coordinates.min(axis=0), coordinates.max(axis=0) + 1]) / _ANALYSIS_SIZE

"""Stores and serves thumbnails. Those of catalogue photos are public; those of auxiliary photos are not."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from django.core.files.base import ContentFile
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.views.decorators.http import require_safe

from s2s_engine.photos import encode_jpeg
from s2s_engine.ranking.exemplar_transfer import estimate_face
from s2s_engine.ranking.spatial_verification import has_reliable_pose
from s2s_engine.types import FloatArray, Garment, ImageArray
from webapp.catalogue.exemplars import find_exemplars
from webapp.catalogue.models import Photo, Role
from webapp.core import paths
from webapp.storage.base import storage

if TYPE_CHECKING:
    from s2s_engine.people.faces import FaceBlurrer

THUMBNAIL_SIZE = 640
IMMUTABLE_CACHE_CONTROL = "public, max-age=31536000, immutable"


def save_thumbnail(
    photo: Photo, image: ImageArray, garments: Sequence[Garment] = (), feature_version_id: int = 0
) -> None:
    """Store the thumbnail. Faces are blurred in an auxiliary photo, whose original is never served.

    If the detector finds no face, its position is estimated from `garments` of `feature_version_id`.
    """
    if photo.role == Role.AUXILIARY:
        image = _get_face_blurrer().blur_faces(
            image, lambda: _estimate_faces(image, garments, feature_version_id)
        )
    storage.save(photo.thumbnail_path, ContentFile(encode_jpeg(image, THUMBNAIL_SIZE)))


def _estimate_faces(
    image: ImageArray, garments: Sequence[Garment], feature_version_id: int
) -> list[FloatArray]:
    faces = []
    for garment in garments:
        descriptors = garment.features.descriptors
        if descriptors and garment.is_worn and garment.region == "upper":
            has_pose = has_reliable_pose(descriptors)
            exemplars = [] if has_pose else find_exemplars(feature_version_id, garment.features)
            faces.append(estimate_face(garment, exemplars, np.array(image.shape[1::-1], np.float32)))
    return faces


@cache
def _get_face_blurrer() -> FaceBlurrer:
    # A lazy import, so that only workers that analyse an auxiliary photo load the face detector.
    from s2s_engine.people.faces import FaceBlurrer

    return FaceBlurrer(paths.get_models_directory())


def get_thumbnail_url_prefix(shop_id: int) -> str:
    """Return the URL without its final `DIGEST.jpg`, so that a page of results needs only one `reverse`."""
    return reverse("thumbnail", args=[shop_id, "0"]).removesuffix("0.jpg")


@require_safe
def serve_public_thumbnail(request: HttpRequest, shop_id: int, digest: str) -> HttpResponse:
    photo = get_object_or_404(Photo, shop_id=shop_id, digest=digest, role=Role.CATALOGUE)
    response = build_thumbnail_response(photo)
    response["Cache-Control"] = IMMUTABLE_CACHE_CONTROL
    return response


def build_thumbnail_response(photo: Photo) -> HttpResponse:
    return HttpResponse(read_thumbnail(photo), content_type="image/jpeg")


def read_thumbnail(photo: Photo) -> bytes:
    """Return the JPEG's bytes, or raise Http404 if the file does not exist."""
    try:
        with storage.open(photo.thumbnail_path) as file:
            return bytes(file.read())
    except FileNotFoundError as error:
        raise Http404 from error

"""The photo worker's loop: claims photos, runs the extractor, and stores garments or an error."""

import logging
import time

from s2s_engine.photos import PhotoError, read_photo
from s2s_engine.types import ImageArray
from webapp.catalogue.corrections import extract_corrected_garment, get_correction
from webapp.catalogue.extractors import get_extractor
from webapp.catalogue.galleries import get_gallery_region, queue_outlier_photos
from webapp.catalogue.models import Photo, Role
from webapp.catalogue.photo_queue import Claim, claim_photo, complete_claim, release_claim
from webapp.catalogue.thumbnails import save_thumbnail
from webapp.core import broker
from webapp.core.errors import (
    RETRY_DELAY_SECONDS,
    StorageRejectedError,
    is_transient_error,
    retry_transient_errors,
)
from webapp.monitoring.metrics import PHOTO_SECONDS
from webapp.storage.base import storage

# A worker finishes its time slice before it shuts down.
TIME_SLICE_SECONDS = 1

logger = logging.getLogger(__name__)


def process_photo_queue() -> None:
    """Analyse photos for one time slice.

    If there is work, another notification is sent first. It wakes an idle worker, or this one afterwards.
    """
    deadline = time.monotonic() + TIME_SLICE_SECONDS
    if claim := claim_photo():
        broker.notify_photo_workers()
    while claim:
        analyse_photo(claim)
        claim = claim_photo() if time.monotonic() < deadline else None


@PHOTO_SECONDS.time()
def analyse_photo(claim: Claim) -> None:
    """Complete `claim` with garments or an error, or release it if the error is not the photo's."""
    photo, extractor = claim.photo, None
    try:
        # One thread, because parallelism comes from running several workers.
        extractor = get_extractor(claim.feature_version.extractor_version, threads=1)
        image = read_original_image(photo)
        if photo.role == Role.AUXILIARY:
            garments = extractor.extract_auxiliary_garments(image)
            save_thumbnail(photo, image, garments, claim.feature_version.id)
            complete_claim(claim, garments)
        else:
            save_thumbnail(photo, image)
            correction = get_correction(photo)
            garment = extract_corrected_garment(
                extractor, photo, image, correction, get_gallery_region(photo)
            )
            complete_claim(
                claim,
                [garment] if garment else [],
                corrected_attributes=correction.attributes if correction else None,
            )
            if not claim.is_reindex:
                queue_outlier_photos(photo)
    except Exception as error:
        if extractor is None or _should_requeue(photo, error):
            logger.warning("Requeueing photo %s after a transient error: %s", photo.pk, error)
            retry_transient_errors(lambda: release_claim(photo))
            time.sleep(RETRY_DELAY_SECONDS)
        else:
            error_message = _describe_error(photo, error)
            retry_transient_errors(lambda: complete_claim(claim, error_message=error_message))
            # This may have been the last photo that the gallery's vote was waiting for.
            if not claim.is_reindex:
                retry_transient_errors(lambda: queue_outlier_photos(photo))


def read_original_image(photo: Photo) -> ImageArray:
    with storage.open(photo.original_path) as file:
        return read_photo(file.read())


def _should_requeue(photo: Photo, error: Exception) -> bool:
    if isinstance(error, StorageRejectedError):
        # Wrong credentials are this host's fault, and a reindex must not lose a searchable photo.
        return error.code != "AccessDenied" or photo.is_analysed
    return is_transient_error(error)


def _describe_error(photo: Photo, error: Exception) -> str:
    """Return a message for administrators, and log `error` if it is unexpected."""
    if isinstance(error, PhotoError | StorageRejectedError):
        return str(error)
    if not storage.exists(photo.original_path):
        return "The original file is missing from storage. Import the photo again."
    logger.error("Could not analyse photo %s (%s)", photo.pk, photo.name, exc_info=error)
    return "The analysis failed with an unexpected error. See the worker's log."

"""Stores administrators' corrections, and applies them whenever a catalogue photo is analysed."""

import hashlib
from typing import TYPE_CHECKING, cast

from s2s_engine.types import Box, Garment, ImageArray, Region
from webapp.catalogue.models import Correction, Photo
from webapp.core.db import fetch_rows
from webapp.storage.base import storage

if TYPE_CHECKING:
    from s2s_engine.extractor import Extractor


def extract_corrected_garment(
    extractor: Extractor,
    photo: Photo,
    image: ImageArray,
    correction: Correction | None,
    gallery_region: Region | None,
) -> Garment | None:
    """Return the product's garment, or None if it is not clothing.

    The region comes from the first of `correction`, `photo.declared_region` and `gallery_region` that has
    one, or else from the extractor.
    """
    region_label = (correction.region if correction else "") or photo.declared_region
    if region_label == Correction.Region.NOT_CLOTHING:
        return None
    region = cast("Region | None", region_label or gallery_region)
    if correction is None:
        return extractor.extract_product_garment(image, region)

    # A lazy import, so that importing this module does not load the inference runtimes.
    from s2s_engine.extractor import GarmentOverrides

    crop = cast("Box", tuple(correction.crop)) if correction.crop else None
    is_clothing = bool(correction.region or crop)
    return extractor.extract_garment_with_overrides(image, GarmentOverrides(region, is_clothing, crop))


def get_correction(photo: Photo) -> Correction | None:
    """Return the photo's own correction, or else the latest for the same file and product."""
    # Raw SQL avoids the ORM's overhead: this runs for every photo and rarely returns a row.
    rows = fetch_rows(
        "SELECT id FROM catalogue_correction WHERE shop_id = %s AND file_digest = %s",
        [photo.shop_id, compute_file_digest(photo)],
    )
    if not rows:
        return None
    corrections = Correction.objects.filter(pk__in=[correction_id for (correction_id,) in rows])
    correction = (
        corrections.filter(photo_digest=photo.digest).first()
        or corrections.filter(product_external_id__in=photo.products.values("external_id")).last()
    )
    # An undone correction is stored as an empty row, so that the photo does not inherit an older one.
    return None if correction is None or correction.is_empty else correction


def compute_file_digest(photo: Photo) -> str:
    with storage.open(photo.original_path) as file:
        return hashlib.sha256(file.read()).hexdigest()


def save_correction(
    photo: Photo, region: str = "", crop: list[float] | None = None, attributes: dict[str, str] | None = None
) -> None:
    """Replace the photo's correction. It takes effect when the photo is analysed again."""
    external_id = photo.products.order_by("pk").values_list("external_id", flat=True).first() or ""
    Correction.objects.update_or_create(
        shop_id=photo.shop_id,
        file_digest=compute_file_digest(photo),
        photo_digest=photo.digest,
        defaults={
            "product_external_id": external_id,
            "region": region,
            "crop": crop,
            "attributes": attributes or {},
        },
    )

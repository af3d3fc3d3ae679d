"""Makes a product's photos agree on one region, because a photo of the styled outfit shows both."""

from collections import Counter
from dataclasses import dataclass
from typing import cast

from s2s_engine.text.product_titles import infer_product_region
from s2s_engine.types import REGIONS, Region
from webapp.catalogue.corrections import get_correction
from webapp.catalogue.models import Photo
from webapp.catalogue.photo_queue import queue_photos
from webapp.core.db import fetch_rows

# Returns nothing for a photo that products share, because it may show the top of one and another's trousers.
_GALLERY_SQL = """
    SELECT title, category, photo.id, photo.feature_version_id = 0 AND photo.status <> 'failed', (
        SELECT region FROM catalogue_garment WHERE photo_id = photo.id ORDER BY feature_version_id LIMIT 1
    )
    FROM (
        SELECT min(product_id) AS id FROM (
            SELECT product_id FROM catalogue_product_photos WHERE photo_id = %s LIMIT 2
        ) AS owner HAVING count(*) = 1
    ) AS owner,
    LATERAL (SELECT title, category FROM catalogue_product WHERE id = owner.id LIMIT 1) AS product,
    LATERAL (SELECT id, photo_id FROM catalogue_product_photos WHERE product_id = owner.id OFFSET 0) AS link,
    LATERAL (SELECT * FROM catalogue_photo WHERE id = link.photo_id LIMIT 1) AS photo
    ORDER BY link.id
"""


@dataclass(frozen=True)
class _Gallery:
    region: Region | None = None  # None if it is undecided
    outlier_photo_ids: tuple[int, ...] = ()  # the photos that were analysed for the other region


def get_gallery_region(photo: Photo) -> Region | None:
    """Return the region of the photo's product, if it is decided and the photo does not declare one."""
    return None if photo.declared_region else _load_gallery(photo.pk).region


def queue_outlier_photos(photo: Photo) -> None:
    """Queue the photos in the gallery of `photo` that were analysed for another region than the gallery's."""
    if photo.declared_region or not (outlier_ids := _load_gallery(photo.pk).outlier_photo_ids):
        return
    outliers = Photo.objects.filter(pk__in=outlier_ids, status=Photo.Status.INDEXED)
    # A photo whose analysis would ignore the gallery's region would be queued forever.
    photo_ids = [
        outlier.pk
        for outlier in outliers
        if get_gallery_region(outlier) and not ((correction := get_correction(outlier)) and correction.region)
    ]
    queue_photos(outliers.filter(pk__in=photo_ids), photo.import_size)


def _load_gallery(photo_id: int) -> _Gallery:
    """Decide by the product's text, or else by a majority vote once every photo has been analysed.

    A queued photo keeps its garment and so its vote, and analysing it again only adds to the majority.
    """
    rows = fetch_rows(_GALLERY_SQL, [photo_id])
    if not rows:
        return _Gallery()
    title, category, *_ = rows[0]
    regions = {gallery_photo_id: region for _, _, gallery_photo_id, _, region in rows if region}
    # A stored photo may predate the lexicon entry that names its product's region.
    region = infer_product_region(title, category)
    if region not in REGIONS:
        if len(regions) < 2 or any(is_pending for *_, is_pending, _ in rows):
            return _Gallery()
        # On a tie, `most_common` returns the region of the first photo.
        ((region, _),) = Counter(regions.values()).most_common(1)
    outlier_ids = tuple(outlier_id for outlier_id, other in regions.items() if other != region)
    return _Gallery(cast("Region", region), outlier_ids)

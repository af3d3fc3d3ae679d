"""Verifies that every photo was indexed exactly once, or failed with an error message."""

from pathlib import Path

from drills.scenario import DrillError, Scenario
from s2s_engine.photos import PhotoError, read_photo

_PRODUCT_PHOTOS_SQL = """
    SELECT external_id, photo.shop_id, digest, status, error_message, (
        SELECT count(*) FROM catalogue_garment
        WHERE photo_id = photo.id
            AND feature_version_id = (SELECT id FROM catalogue_featureversion WHERE status = 'live')
    )
    FROM catalogue_photo AS photo
    FULL JOIN catalogue_product_photos AS link ON link.photo_id = photo.id
    FULL JOIN catalogue_product AS product ON product.id = link.product_id
    ORDER BY external_id
"""
_IMPORT_JOBS_SQL = "SELECT status, photos_indexed, photos_failed FROM imports_importjob"


def verify_final_state(scenario: Scenario, poison_photo: Path | None) -> str:
    """Return a one-line summary, or raise DrillError."""
    rows = scenario.fetch_rows(_PRODUCT_PHOTOS_SQL)
    if [external_id for external_id, *_ in rows] != [photo.stem for photo in scenario.photos]:
        raise DrillError(f"{len(scenario.photos):,} files produced {len(rows):,} product and photo rows.")

    failures = []
    for photo, row in zip(scenario.photos, rows, strict=True):
        external_id, shop_id, digest, status, error_message, garment_count = row
        if photo == poison_photo:
            is_expected = (status, garment_count) == ("failed", 0) and "The worker crashed" in error_message
        else:
            is_expected = (status, garment_count) == ("indexed", 1)
        if not is_expected:
            raise DrillError(
                f"{photo.name} has status {status} and {garment_count} garments. {error_message}"
            )
        if photo == poison_photo:
            failures.append(f"{external_id}: {error_message}")
        else:
            _verify_stored_files(photo, scenario.stack.home / "media" / str(shop_id), digest)

    indexed_count = len(rows) - len(failures)
    expected_jobs = [("done", indexed_count, len(failures))]
    if (jobs := scenario.fetch_rows(_IMPORT_JOBS_SQL)) != expected_jobs:
        raise DrillError(f"The import jobs (status, indexed, failed) are {jobs}; expected {expected_jobs}.")
    scenario.time_search()
    return " ".join([f"Photos: {indexed_count:,} indexed exactly once, {len(failures)} failed.", *failures])


def _verify_stored_files(photo: Path, media_directory: Path, digest: str) -> None:
    try:
        read_photo((media_directory / "thumbnails" / digest[:2] / f"{digest}.jpg").read_bytes())
        stored_original = (media_directory / "originals" / digest[:2] / digest).read_bytes()
    except (OSError, PhotoError) as error:
        raise DrillError(f"A stored file of {photo.name} is unreadable: {error}") from error
    if stored_original != photo.read_bytes():
        raise DrillError(f"The stored original of {photo.name} differs from the source file.")

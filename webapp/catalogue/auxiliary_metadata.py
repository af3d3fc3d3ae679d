"""Removes the metadata from auxiliary photos that an earlier release stored with it."""

from django.core.files.base import ContentFile
from tqdm import tqdm

from s2s_engine.photos import strip_metadata
from webapp.catalogue.models import Photo, Role
from webapp.hosts.models import Installation
from webapp.storage.base import storage


def strip_stored_auxiliary_photos() -> None:
    """Rewrite the files once per installation. An interrupted run can be repeated.

    The pixels, and so the features, do not change. Nor does `Photo.digest`, by which a re-import finds them.
    """
    if not Installation.objects.filter(has_auxiliary_metadata=True).exists():
        return
    photos = Photo.objects.filter(role=Role.AUXILIARY, has_original=True).only("shop", "digest")
    for photo in tqdm(photos, desc="Removing metadata from auxiliary photos", unit=" photos", delay=2):
        try:
            with storage.open(photo.original_path) as file:
                content = file.read()
        except FileNotFoundError:
            continue
        if (stripped := strip_metadata(content)) != content:
            storage.save(photo.original_path, ContentFile(stripped))
    Installation.objects.update(has_auxiliary_metadata=False)

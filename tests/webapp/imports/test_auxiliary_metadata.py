import shutil

import numpy as np
from django.core.files.base import ContentFile

from s2s_engine.photos import read_photo
from tests.support.factories import SAMPLE_PHOTOS
from tests.support.feeds import run_import
from tests.support.image_files import PRIVATE_TEXT, make_gps_exif, save_image
from webapp.catalogue.auxiliary_metadata import strip_stored_auxiliary_photos
from webapp.catalogue.models import Role
from webapp.hosts.models import Installation
from webapp.storage.base import storage


def read_original(photo):
    with storage.open(photo.original_path) as file:
        return file.read()


def test_auxiliary_photos_are_stored_without_metadata(shop, extractor, tmp_path):
    content = save_image(read_photo(SAMPLE_PHOTOS["u1"]), "JPEG", exif=make_gps_exif())
    (directory := tmp_path / "street").mkdir()
    (directory / "a.jpg").write_bytes(content)
    run_import(shop, directory, role=Role.AUXILIARY)
    photo = shop.photos.get()
    assert PRIVATE_TEXT not in read_original(photo)

    storage.save(photo.original_path, ContentFile(content))  # as an earlier release stored it
    Installation.objects.update_or_create(pk=1, defaults={"has_auxiliary_metadata": True})
    strip_stored_auxiliary_photos()
    assert PRIVATE_TEXT not in read_original(photo)
    assert np.array_equal(read_photo(read_original(photo)), read_photo(content))
    assert not Installation.objects.get().has_auxiliary_metadata

    run_import(shop, shutil.copytree(directory, tmp_path / "copy"), role=Role.AUXILIARY)
    assert shop.photos.get() == photo
    assert PRIVATE_TEXT not in read_original(photo)

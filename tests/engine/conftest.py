from pathlib import Path

import pytest

from s2s_engine.extractor import Extractor
from s2s_engine.photos import read_photo

DATA_DIRECTORY = Path(__file__).resolve().parents[3] / "shared" / "data"


@pytest.fixture(scope="session")
def extractor(models_directory):
    return Extractor(models_directory, threads=2)


@pytest.fixture(scope="session")
def load_real_photos():
    """A function that decodes the first `count` photos in a subdirectory of the evaluation data."""
    if not DATA_DIRECTORY.is_dir():
        pytest.skip("the evaluation data in ../shared/data does not exist")

    def load_photos(subdirectory, count):
        paths = sorted((DATA_DIRECTORY / subdirectory).rglob("*.jpg"))
        return [read_photo(path.read_bytes()) for path in paths[:count]]

    return load_photos

"""Downloads the demo's real photos: Alexey Grigorev's clothing-dataset-small, phone photos (CC0)."""

import re
import shutil
import urllib.request
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from zipfile import BadZipFile, ZipFile

from tqdm import tqdm

from webapp.demo.directories import create_directory_once, get_download_directory, get_download_url

MAX_BYTES = 500_000_000  # applies to the archive, and separately to the extracted photos
MAX_PHOTOS = 20_000

# Only the category of ROOT/train/CATEGORY/NAME.jpg is used in output paths. It cannot contain "." or "/".
_PHOTO_PATH_PATTERN = re.compile(r"[^/]+/(?:train|validation|test)/(?P<category>[\w-]+)/[\w-]+\.jpg")


class DemoError(Exception):
    pass


def fetch_demo_photos() -> None:
    """Download the photos into `get_download_directory()`, unless it already exists."""
    create_directory_once(get_download_directory(), _download_photos)


def _download_photos(output_directory: Path) -> None:
    url = get_download_url()
    with TemporaryFile(dir=output_directory.parent) as archive_file:
        _download_archive(url, archive_file)
        _extract_photos(url, archive_file, output_directory)


def _download_archive(url: str, output_file: IO[bytes]) -> None:
    with urllib.request.urlopen(url, timeout=60) as response:
        content_length = int(response.headers.get("Content-Length", 0))  # GitHub often omits the header.
        with tqdm(desc="Demo photos", total=content_length or None, unit="B", unit_scale=True) as progress:
            while chunk := response.read(1 << 16):
                progress.update(output_file.write(chunk))
                if max(content_length, output_file.tell()) > MAX_BYTES:
                    raise DemoError(f"{url} is larger than {MAX_BYTES // 10**6} MB.")


def _extract_photos(url: str, archive_file: IO[bytes], output_directory: Path) -> None:
    try:
        with ZipFile(archive_file) as archive:
            # File names become product titles, so the dataset's random names are replaced.
            entries_by_path = {
                f"{match['category']}/{match['category'].capitalize()}_{index}.jpg": entry
                for index, entry in enumerate(archive.infolist(), 1)
                if (match := _PHOTO_PATH_PATTERN.fullmatch(entry.filename))
            }
            if not entries_by_path:
                raise DemoError(f"{url} contains no photos with a path like train/CATEGORY/NAME.jpg.")
            # ZipFile never reads beyond an entry's declared size, so the declared sizes can be trusted.
            total_bytes = sum(entry.file_size for entry in entries_by_path.values())
            if len(entries_by_path) > MAX_PHOTOS or total_bytes > MAX_BYTES:
                raise DemoError(f"{url} contains more than {MAX_PHOTOS:,} photos or {MAX_BYTES // 10**6} MB.")
            for relative_path, entry in entries_by_path.items():
                output_path = output_directory / relative_path
                output_path.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(entry) as source, output_path.open("wb") as destination:
                    shutil.copyfileobj(source, destination)
    except BadZipFile as error:
        raise DemoError(f"{url} is not a complete ZIP archive ({error}).") from error

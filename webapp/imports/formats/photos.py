"""Photos without a feed: each file path, less its suffix, is one product."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from webapp.catalogue.identifiers import normalize_id
from webapp.catalogue.models import MAX_EXTERNAL_ID_LENGTH
from webapp.imports.errors import SourceError
from webapp.imports.photo_sources import make_file_source
from webapp.imports.types import ParsedSource, PhotoSource, ProductRecord, RowError

FORMAT_NAME = "Photos"
PHOTO_SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpe", ".jpeg", ".jpg", ".mpo", ".png", ".tif"),
    *(".tiff", ".webp"),
)
# Hidden files, and the metadata that macOS, Synology, Windows and Excel create.
_SYSTEM_FILE_PREFIXES = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "~$")


def is_photo_name(name: str) -> bool:
    return name.lower().endswith(PHOTO_SUFFIXES)


def is_system_file(name: str) -> bool:
    return name.startswith(_SYSTEM_FILE_PREFIXES)


def group_photos_by_path(photos: Iterable[PhotoSource]) -> ParsedSource:
    """Convert `shirts/blue_oxford.jpg` to the product `shirts/blue_oxford` in the category `shirts`."""
    photos_by_path: dict[PurePosixPath, list[PhotoSource]] = defaultdict(list)
    for photo in photos:
        photos_by_path[PurePosixPath(normalize_id(str(PurePosixPath(photo.name).with_suffix(""))))].append(
            photo
        )
    source = ParsedSource(FORMAT_NAME)
    for path, product_photos in photos_by_path.items():
        external_id = str(path)
        if len(external_id) > MAX_EXTERNAL_ID_LENGTH:
            message = f"The path is longer than {MAX_EXTERNAL_ID_LENGTH} characters."
            source.errors.append(RowError(None, external_id, message))
        else:
            fields = {"title": derive_title(path.name), "category": "/".join(path.parent.parts)}
            source.records.append(ProductRecord(external_id, tuple(product_photos), fields))
    return source


def read_photo_directory(root: Path) -> ParsedSource:
    errors, photos = [], []

    def record_error(error: OSError) -> None:
        message = f"The directory cannot be read: {error.strerror}."
        errors.append(RowError(None, decode_file_name(error.filename), message))

    visited_trees = [root.resolve()]

    def should_descend(path: Path) -> bool:
        """Follow a symbolic link, unless its target overlaps a directory that is already being read."""
        if not path.is_symlink():
            return True
        target = path.resolve()
        if any(target.is_relative_to(tree) or tree.is_relative_to(target) for tree in visited_trees):
            message = "The symbolic link was skipped, because its target overlaps another imported directory."
            errors.append(RowError(None, decode_file_name(path.relative_to(root).as_posix()), message))
            return False
        visited_trees.append(target)
        return True

    for directory, subdirectories, file_names in os.walk(root, onerror=record_error, followlinks=True):
        subdirectories[:] = [
            name
            for name in sorted(subdirectories)
            if not is_system_file(name) and should_descend(Path(directory, name))
        ]
        for name in sorted(file_names):
            if is_photo_name(name) and not is_system_file(name):
                path = Path(directory, name)
                photos.append(make_file_source(path, decode_file_name(path.relative_to(root).as_posix())))
    if not photos and not errors:
        raise SourceError(f"There are no photos in {decode_file_name(str(root))} or its subdirectories.")
    source = group_photos_by_path(photos)
    source.errors[:0] = errors
    return source


def decode_file_name(file_name: str) -> str:
    """Escape bytes that are not valid UTF-8, which a file name may contain but the database rejects."""
    return os.fsencode(file_name).decode(errors="backslashreplace")


def derive_title(file_stem: str) -> str:
    """Replace underscores and hyphens with spaces, except a hyphen after one letter (T-shirt, V-neck)."""
    return " ".join(re.sub(r"(?<!\b[A-Za-z])-", " ", file_stem.replace("_", " ")).split())

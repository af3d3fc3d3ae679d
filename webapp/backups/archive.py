"""The backup format: a ZIP archive. Its central directory and checksums reveal any corruption."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import click

FORMAT_VERSION = 1
MANIFEST_ENTRY = "street2shop-backup.json"
DUMP_ENTRY = "database.dump"
MEDIA_DIRECTORY = "media"

_MANIFEST_KEYS_BY_FIELD = {
    "created_at": "taken_at",
    "shop_count": "shops",
    "product_count": "products",
    "photo_count": "photos",
    "format_version": "format",
}


class BackupError(click.ClickException):
    pass


@dataclass(frozen=True)
class Manifest:
    created_at: str
    shop_count: int
    product_count: int
    photo_count: int
    format_version: int = FORMAT_VERSION

    def __str__(self) -> str:
        return f"Shops: {self.shop_count:,}. Products: {self.product_count:,}. Photos: {self.photo_count:,}."


def write_manifest(archive: ZipFile, manifest: Manifest) -> None:
    data = {key: getattr(manifest, field) for field, key in _MANIFEST_KEYS_BY_FIELD.items()}
    archive.writestr(MANIFEST_ENTRY, json.dumps(data))


@contextmanager
def open_backup(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Open and validate a backup. Corruption that is detected inside the block also raises BackupError."""
    try:
        with ZipFile(path) as archive:
            if MANIFEST_ENTRY not in archive.namelist():
                raise BackupError(f"{path} is not a complete backup: {MANIFEST_ENTRY} is missing.")
            data = json.loads(archive.read(MANIFEST_ENTRY))
            if data["format"] != FORMAT_VERSION:
                raise BackupError(
                    f"{path} was made by a newer Street2Shop (backup format {data['format']}; this release "
                    f"reads format {FORMAT_VERSION}). Upgrade first."
                )
            top_level_names = {name.partition("/")[0] for name in archive.namelist()}
            if top_level_names - {MEDIA_DIRECTORY} != {MANIFEST_ENTRY, DUMP_ENTRY}:
                raise BadZipFile("it has missing or unexpected entries")
            yield archive, Manifest(**{field: data[key] for field, key in _MANIFEST_KEYS_BY_FIELD.items()})
    except (BadZipFile, EOFError, zlib.error) as error:
        raise BackupError(
            f"{path} is truncated, corrupt or not a backup ({error}). Nothing was changed."
        ) from error

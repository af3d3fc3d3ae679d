"""Restores a backup. It is extracted and loaded in a staging directory before existing data is touched."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from tqdm import tqdm

from webapp.backups.archive import DUMP_ENTRY, MEDIA_DIRECTORY, BackupError, Manifest, open_backup
from webapp.backups.dumps import has_tables, restore_database
from webapp.core.config import get_s3_url
from webapp.core.paths import get_home_directory
from webapp.stack import external
from webapp.stack.data_directory import has_data, replace_data
from webapp.stack.startup import claim_home_directory, run_database
from webapp.storage.s3 import S3Storage


def restore_backup(backup_path: Path, replace: bool) -> tuple[Manifest, Path | None]:
    """Return the manifest, and the directory to which any previous data in S2S_HOME was moved."""
    with claim_home_directory(), ExitStack() as cleanup:
        staging_directory = get_home_directory() / "restoring"
        shutil.rmtree(staging_directory, ignore_errors=True)
        cleanup.callback(shutil.rmtree, staging_directory, ignore_errors=True)
        with open_backup(backup_path) as (archive, manifest):
            _check_destination(replace)
            media_entries = [
                entry for entry in archive.infolist() if entry.filename.startswith(f"{MEDIA_DIRECTORY}/")
            ]
            local_entries = [archive.getinfo(DUMP_ENTRY), *([] if get_s3_url() else media_entries)]
            _extract_entries(archive, local_entries, staging_directory)
            if get_s3_url():
                cleanup.enter_context(_upload_media(archive, media_entries))
        with run_database(staging_directory / "database") as database_url:
            restore_database(database_url, staging_directory / DUMP_ENTRY)
        (staging_directory / DUMP_ENTRY).unlink()
        return manifest, replace_data(staging_directory)


@contextmanager
def _upload_media(archive: ZipFile, entries: list[ZipInfo]) -> Iterator[None]:
    """Upload `entries` to the empty bucket, and delete them again if the upload or the block fails."""
    storage, uploaded_names = S3Storage(get_s3_url()), []
    if any(storage.list_files("")):
        raise BackupError("The bucket in S3_URL is not empty. Restore into an empty bucket or a new prefix.")
    try:
        for entry in tqdm(entries, desc="Uploading", unit=" files", delay=1):
            with archive.open(entry) as file:
                uploaded_names.append(storage.save(entry.filename.removeprefix(f"{MEDIA_DIRECTORY}/"), file))
        yield
    except BaseException:
        for name in uploaded_names:
            storage.delete_immediately(name)
        raise


def _check_destination(replace: bool) -> None:
    """Raise BackupError if the restore would overwrite existing data."""
    if database_url := os.environ.get("DATABASE_URL"):
        external.check_database(database_url)
        if has_tables(database_url):
            raise BackupError("The database in DATABASE_URL contains tables. Restore into an empty database.")
    if has_data() and not replace:
        raise BackupError(
            f"{get_home_directory()} already contains data. Set S2S_HOME to a new directory, "
            "or add --replace, which moves that data to a subdirectory."
        )


def _extract_entries(archive: ZipFile, entries: list[ZipInfo], output_directory: Path) -> None:
    """ZipFile verifies checksums, enforces declared sizes, and confines paths to `output_directory`."""
    required_bytes = sum(entry.file_size for entry in entries)
    free_bytes = shutil.disk_usage(output_directory.parent).free
    if required_bytes > free_bytes:
        raise BackupError(
            f"The backup needs {required_bytes / 1e6:,.0f} MB, "
            f"but {output_directory.parent} has only {free_bytes / 1e6:,.0f} MB free."
        )
    for directory in output_directory, output_directory / MEDIA_DIRECTORY:
        directory.mkdir(mode=0o700)
    for entry in tqdm(entries, desc="Extracting", unit=" files", delay=1):
        archive.extract(entry, output_directory)

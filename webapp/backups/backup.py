"""Creates a backup: a database snapshot, and every stored file that the snapshot references."""

import shutil
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import psycopg
from tqdm import tqdm

from webapp.backups.archive import DUMP_ENTRY, MEDIA_DIRECTORY, Manifest, write_manifest
from webapp.backups.dumps import dump_database
from webapp.core.db import BACKUP_LOCK
from webapp.core.files import open_atomic
from webapp.storage.base import DEFERRED_DELETION_PREFIX, storage

_EXPORT_SNAPSHOT_SQL = """
    SELECT pg_export_snapshot(), now()::timestamptz(0)::text, (SELECT count(*) FROM catalogue_shop),
        (SELECT count(*) FROM catalogue_product), (SELECT count(*) FROM catalogue_photo)
"""


def create_backup(database_url: str, output_path: Path) -> Manifest:
    with open_atomic(output_path) as file, ZipFile(file, "w") as archive:
        return _write_archive(archive, database_url)


def _write_archive(archive: ZipFile, database_url: str) -> Manifest:
    # Every file that the snapshot references is available: files are written before their rows and deleted
    # after them, and deletions are deferred while BACKUP_LOCK is held.
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute("SELECT pg_advisory_lock(%s)", [BACKUP_LOCK])
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        try:
            _purge_deferred_deletions()  # left by a killed backup
            with connection.transaction(), archive.open(DUMP_ENTRY, "w", force_zip64=True) as entry:
                ((snapshot_id, *manifest_values),) = connection.execute(_EXPORT_SNAPSHOT_SQL)
                dump_database(database_url, snapshot_id, entry)
            _add_media_files(archive)
            connection.execute("SELECT 1")  # Raises if the connection, and with it the lock, was lost.
        finally:
            _purge_deferred_deletions()
    manifest = Manifest(*manifest_values)
    write_manifest(archive, manifest)
    return manifest


def _add_media_files(archive: ZipFile) -> None:
    added_names = set()
    # Deferred deletions are listed last, because concurrent deletions keep moving files there.
    for prefix in "", DEFERRED_DELETION_PREFIX:
        for stored_name in tqdm(list(storage.list_files(prefix)), desc="Saving", unit=" files", delay=1):
            if (name := stored_name.removeprefix(f"{DEFERRED_DELETION_PREFIX}/")) not in added_names:
                with suppress(FileNotFoundError), storage.open(stored_name) as file:
                    with archive.open(f"{MEDIA_DIRECTORY}/{name}", "w", force_zip64=True) as entry:
                        shutil.copyfileobj(file, entry)
                    added_names.add(name)


def _purge_deferred_deletions() -> None:
    for name in list(storage.list_files(DEFERRED_DELETION_PREFIX)):
        storage.delete_immediately(name)

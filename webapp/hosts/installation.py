"""Joins a host to an installation, whose hosts share one database, one signing key and one storage."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.files.base import ContentFile

from webapp.core.config import get_s3_url, save_secret_key
from webapp.core.db import MIGRATION_LOCK, fetch_rows
from webapp.core.paths import get_media_directory
from webapp.hosts.models import Installation
from webapp.storage.base import storage

MARKER_PREFIX = "installation"


class StorageMismatchError(Exception):
    """The storage belongs to another database: photos would appear missing, or be deleted wrongly."""


@contextmanager
def hold_migration_lock() -> Iterator[None]:
    """Serialise hosts that start concurrently, so that only one of them applies the migrations."""
    fetch_rows("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
    try:
        yield
    finally:
        fetch_rows("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK])


def join_installation() -> None:
    """Create the installation if it is new, verify the storage, and copy the signing key to this host."""
    defaults = {"signing_key": secrets.token_urlsafe(50), "identity": secrets.token_hex(8)}
    installation, _ = Installation.objects.get_or_create(defaults, pk=1)
    if not installation.has_storage_marker:
        marker_name = _get_marker_name(installation.identity)
        if set(storage.list_files(MARKER_PREFIX)) - {marker_name}:
            raise StorageMismatchError(
                f"{_describe_storage()} contains the photos of another database. Check that DATABASE_URL "
                "is unchanged and is the same on all hosts. A new installation needs empty storage."
            )
        storage.save(marker_name, ContentFile(b""))
        Installation.objects.update(has_storage_marker=True)
    check_storage()
    save_secret_key(installation.signing_key)


def check_storage() -> None:
    """Raise StorageMismatchError if the storage lacks this database's marker file."""
    for identity in Installation.objects.filter(has_storage_marker=True).values_list("identity", flat=True):
        marker_name = _get_marker_name(identity)
        if not storage.exists(marker_name):
            raise StorageMismatchError(
                f"{_describe_storage()} does not contain this database's photos: the empty marker file "
                f"{marker_name} is missing. Check that S3_URL is unchanged and is the same on all hosts."
            )


def _get_marker_name(identity: str) -> str:
    return f"{MARKER_PREFIX}/{identity}"


def _describe_storage() -> str:
    return "The bucket in S3_URL" if get_s3_url() else str(get_media_directory())

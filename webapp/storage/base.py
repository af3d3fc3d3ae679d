"""The interface that both backends add to Django's Storage."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import cast

from django.core.files.storage import Storage, default_storage

from webapp.core.db import BACKUP_LOCK, fetch_rows

DEFERRED_DELETION_PREFIX = "spared-for-backup"


class SharedStorage(Storage):
    """Storage for concurrent processes. Writes are atomic, and saving to an existing name overwrites it."""

    @abstractmethod
    def list_files(self, prefix: str) -> Iterator[str]:
        """Yield the full name of every file under the directory `prefix`, recursively. "" is the root."""

    @abstractmethod
    def move_file(self, name: str, new_name: str) -> None:
        """Rename a file, which exists under at least one name at all times. A missing file is ignored."""

    @abstractmethod
    def delete_immediately(self, name: str) -> None:
        """Delete a file, even while a backup is running."""

    def delete(self, name: str) -> None:
        """Delete a file, or defer its deletion to the running backup, whose snapshot may reference it."""
        if fetch_rows("SELECT pg_try_advisory_xact_lock_shared(%s)", [BACKUP_LOCK])[0][0]:
            self.delete_immediately(name)
        else:
            self.move_file(name, f"{DEFERRED_DELETION_PREFIX}/{name}")

    def delete_prefix(self, prefix: str) -> None:
        for name in list(self.list_files(prefix)):
            self.delete(name)

    def is_name_available(self, name: str, max_length: int | None = None) -> bool:
        return True


storage = cast(SharedStorage, default_storage)

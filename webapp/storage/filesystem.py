import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.storage import FileSystemStorage

from webapp.core.files import TEMPORARY_SUFFIX, open_atomic
from webapp.storage.base import SharedStorage


class LocalStorage(SharedStorage, FileSystemStorage):
    def _save(self, name: str, content: File[Any]) -> str:
        # A file must be durable before the row that references it commits. Thumbnails are exempt, because
        # a reindex regenerates them.
        with open_atomic(self._prepare_path(name), fsync="/thumbnails/" not in name) as file:
            file.writelines(content.chunks())
        return name

    def list_files(self, prefix: str) -> Iterator[str]:
        for directory, _, filenames in os.walk(self.path(prefix)):
            parent = Path(directory).relative_to(self.location)
            yield from (str(parent / name) for name in filenames if not name.endswith(TEMPORARY_SUFFIX))

    def move_file(self, name: str, new_name: str) -> None:
        with suppress(FileNotFoundError):
            Path(self.path(name)).replace(self._prepare_path(new_name))

    def delete_immediately(self, name: str) -> None:
        FileSystemStorage.delete(self, name)

    def delete_prefix(self, prefix: str) -> None:
        super().delete_prefix(prefix)
        shutil.rmtree(self.path(prefix), ignore_errors=True)

    def _prepare_path(self, name: str) -> Path:
        """Return the absolute path of `name`, after creating its parent directories."""
        path = Path(self.path(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

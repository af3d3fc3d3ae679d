"""Resolves a feed's photo names to photo sources. The kind of import limits which files a name can reach."""

import posixpath
import re
import stat
import time
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import urljoin

from s2s_engine.photos import MAX_PHOTO_BYTES
from webapp.imports.errors import FailureReason, PhotoUnavailableError
from webapp.imports.http_client import HttpClient, Validators
from webapp.imports.types import PhotoSource

STORED_PHOTO_PREFIX = "stored:"  # followed by the digest of a photo that the shop already has
# File timestamps are coarse: a newer file could change again without changing them, so it is not cached.
_MIN_CACHEABLE_FILE_AGE_SECONDS = 2
_ABSOLUTE_URL = re.compile(r"\w+://|//")

type PathResolver = Callable[[str], PhotoSource]


@dataclass(frozen=True)
class PhotoResolver:
    """Resolves stored-photo references and absolute URLs, and passes other names to `resolve_path`."""

    http_client: HttpClient
    resolve_path: PathResolver

    def __call__(self, name: str) -> PhotoSource:
        if name.startswith(STORED_PHOTO_PREFIX):
            # This source is read only if the digest matches no stored photo.
            return make_unavailable_source(name, FailureReason.UNKNOWN_STORED_PHOTO)
        if _ABSOLUTE_URL.match(name):
            return _make_url_source(
                self.http_client, f"https:{name}" if name.startswith("//") else name, name
            )
        return self.resolve_path(name)


def make_filesystem_resolver(feed_path: Path) -> PathResolver:
    """Resolve paths relative to the feed. For the command line, whose user can already read any file."""
    directory = str(feed_path.parent)

    def resolve_path(name: str) -> PhotoSource:
        # Joined as strings: one `Path` per row costs seconds and memory in a large feed.
        return make_file_source(posixpath.join(directory, name.replace("\\", "/")), name)

    return resolve_path


def make_upload_resolver(files: Mapping[str, PhotoSource], feed_name: str) -> PathResolver:
    """Resolve paths only among `files`, the contents of an upload or a ZIP."""
    paths_by_basename: dict[str, list[str]] = {}
    for path in files:
        paths_by_basename.setdefault(posixpath.basename(path).casefold(), []).append(path)
    references: dict[str, set[str]] = {}  # uploaded path -> the paths in the feed that resolve to it

    def read_upload(uploaded_path: str, referenced_path: str) -> bytes:
        if uploaded_path != referenced_path and len(references[uploaded_path]) > 1:
            raise PhotoUnavailableError(FailureReason.AMBIGUOUS_FILE_NAME)
        return files[uploaded_path].read()

    def resolve_path(name: str) -> PhotoSource:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(feed_name), name.replace("\\", "/")))
        # Browsers upload files without their directories.
        basename = posixpath.basename(path).casefold()
        candidates = [path] if path in files else paths_by_basename.get(basename, [])
        if len(candidates) != 1 or not _is_either_path_a_suffix(candidates[0], path):
            source = make_unavailable_source(name, FailureReason.MISSING_FROM_UPLOAD)
            return replace(source, is_missing_from_upload=True)
        references.setdefault(candidates[0], set()).add(path.casefold())
        return PhotoSource(name, partial(read_upload, candidates[0], path))

    return resolve_path


def _is_either_path_a_suffix(first_path: str, second_path: str) -> bool:
    shorter, longer = sorted((f"/{first_path}".casefold(), f"/{second_path}".casefold()), key=len)
    return longer.endswith(shorter)


def make_url_resolver(http_client: HttpClient, feed_url: str) -> PathResolver:
    """Resolve paths relative to the feed's URL."""

    def resolve_path(name: str) -> PhotoSource:
        try:
            return _make_url_source(http_client, urljoin(feed_url, name.replace("\\", "/")), name)
        except ValueError:
            return make_unavailable_source(name, FailureReason.INVALID_URL)

    return resolve_path


@dataclass(frozen=True, slots=True)
class _RemotePhoto:
    """Takes a third of the memory of the equivalent partial functions, in a feed of millions of photos."""

    http_client: HttpClient
    url: str

    def __call__(self) -> bytes:
        return self.http_client.fetch_photo(self.url)

    def fetch_if_modified(self, validators: Validators) -> tuple[bytes | None, Validators]:
        return self.http_client.fetch_photo_if_modified(self.url, validators)


def _make_url_source(http_client: HttpClient, url: str, name: str) -> PhotoSource:
    photo = _RemotePhoto(http_client, url)
    return PhotoSource(name, photo, url.__str__, is_remote=True, fetch=photo.fetch_if_modified)


def make_unavailable_source(name: str, reason: FailureReason) -> PhotoSource:
    def raise_error() -> bytes:
        raise PhotoUnavailableError(reason)

    return PhotoSource(name, raise_error)


def make_file_source(path: Path | str, name: str) -> PhotoSource:
    return PhotoSource(name, partial(_read_file, path), partial(_get_file_origin, path))


def check_photo_size(size: int) -> None:
    if size > MAX_PHOTO_BYTES:
        raise PhotoUnavailableError(FailureReason.FILE_TOO_LARGE, megabytes=MAX_PHOTO_BYTES // 10**6)


def _read_file(path: Path | str) -> bytes:
    try:
        path = _resolve_unicode_path(Path(path))
        stat_result = path.stat()
        if not stat.S_ISREG(stat_result.st_mode):
            raise PhotoUnavailableError(FailureReason.NOT_A_FILE)
        check_photo_size(stat_result.st_size)
        return path.read_bytes()
    except FileNotFoundError as error:
        raise PhotoUnavailableError(FailureReason.FILE_NOT_FOUND) from error
    except OSError as error:
        raise PhotoUnavailableError(FailureReason.FILE_UNREADABLE, detail=error.strerror) from error


def _resolve_unicode_path(path: Path) -> Path:
    """Fall back to the NFD form of `path`, which macOS uses for file names."""
    return path if path.exists() else Path(unicodedata.normalize("NFD", str(path)))


def _get_file_origin(path: Path | str) -> str:
    try:
        stat_result = Path(path).stat()
    except OSError:
        return ""
    if stat_result.st_ctime > time.time() - _MIN_CACHEABLE_FILE_AGE_SECONDS:
        return ""
    return f"{path} {stat_result.st_size} {stat_result.st_mtime_ns} {stat_result.st_ctime_ns}"

"""Downloads a job's source, and revalidates a synced feed against this host's copy of its last response."""

import hashlib
import json
import shutil
from contextlib import ExitStack, suppress
from dataclasses import astuple
from pathlib import Path
from typing import IO

from webapp.core.files import open_atomic
from webapp.core.paths import get_scratch_directory
from webapp.imports.errors import FetchError, SourceError
from webapp.imports.http_client import HttpClient, Validators
from webapp.imports.models import ImportJob
from webapp.imports.uploads import save_file

MAX_DOWNLOAD_BYTES = 2_000_000_000
DOWNLOAD_TIMEOUT = 900.0


def download_source(job: ImportJob, directory: Path, http_client: HttpClient) -> tuple[Path, str]:
    """Return the file and its URL after redirects. It is downloaded once, for the preview and the import."""
    path, url_path = directory / "download", directory / "download-url"
    if not path.exists():
        try:
            with path.open("w+b") as file:
                url_path.write_text(_write_content(job, file, http_client), "utf-8")
        except FetchError as error:
            raise SourceError(str(error)) from error
        save_file(job, url_path)
        save_file(job, path)
    return path, url_path.read_text("utf-8") if url_path.exists() else job.location


def _write_content(job: ImportJob, file: IO[bytes], http_client: HttpClient) -> str:
    """Return the final URL.

    An unmodified feed is still imported, from the cache: its photos, or the catalogue, may have changed.
    A cache file is one line of JSON with the validators, followed by the content.
    """
    url_digest = hashlib.sha256(job.location.encode(errors="backslashreplace")).hexdigest()
    cache_path = get_scratch_directory("feeds") / f"{job.shop_id}-{url_digest}"
    with ExitStack() as cleanup:
        validators = None
        with suppress(FileNotFoundError, ValueError):
            cache_file = cleanup.enter_context(cache_path.open("rb"))
            validators = Validators(*json.loads(cache_file.readline()))
        result = http_client.download(job.location, file, MAX_DOWNLOAD_BYTES, DOWNLOAD_TIMEOUT, validators)
        if not result.is_modified:
            shutil.copyfileobj(cache_file, file)
            return result.url
    cache_path.unlink(missing_ok=True)
    if job.feed_id and result.validators:
        file.seek(0)
        with open_atomic(cache_path, fsync=False) as new_cache_file:
            new_cache_file.write(json.dumps(astuple(result.validators)).encode() + b"\n")
            shutil.copyfileobj(file, new_cache_file)
    return result.url

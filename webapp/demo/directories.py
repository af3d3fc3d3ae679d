"""The demo's directories in S2S_CACHE. The supervisor imports this module, so it loads no image library."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from webapp.core.paths import get_cache_directory

DEFAULT_URL = "https://github.com/alexeygrigorev/clothing-dataset-small/archive/refs/heads/master.zip"


def get_download_url() -> str:
    return os.environ.get("S2S_DEMO_URL") or DEFAULT_URL


def get_download_directory() -> Path:
    return get_cache_directory() / f"demo-{hashlib.sha256(get_download_url().encode()).hexdigest()[:8]}"


def get_catalogue_directory() -> Path:
    """Return a directory named after this package's source, so that an upgrade draws the catalogue again."""
    source_paths = sorted(path for path in Path(__file__).parent.iterdir() if path.suffix in (".py", ".toml"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in source_paths)).hexdigest()
    return get_cache_directory() / f"demo-catalogue-{digest[:8]}"


def create_directory_once(directory: Path, write_files: Callable[[Path], None]) -> None:
    """Create `directory` atomically with the files that `write_files` writes, unless it already exists."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_suffix(".lock")):
        if directory.exists():
            return
        with TemporaryDirectory(dir=directory.parent) as temporary_directory:
            staging_directory = Path(temporary_directory) / "files"
            staging_directory.mkdir()
            write_files(staging_directory)
            staging_directory.rename(directory)

"""Installs conda-forge's builds of PostgreSQL, pgvector and Valkey (a Redis server) in S2S_CACHE."""

import asyncio
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from filelock import FileLock

from webapp.core.paths import get_cache_directory

POSTGRESQL_VERSION = 18  # Data directories are incompatible between major versions.
PACKAGES = [f"postgresql {POSTGRESQL_VERSION}.*", "pgvector >=0.8.1", "valkey-server >=8"]
_COMPLETION_MARKER = "finished"


def get_server_executable(name: str) -> Path:
    return _get_server_prefix() / "bin" / name


def are_servers_installed() -> bool:
    return (_get_server_prefix() / _COMPLETION_MARKER).exists()


def install_servers() -> None:
    """Call this in a separate process: it changes the umask, so that PostgreSQL's user can read the files."""
    os.umask(0o022)
    click.echo("Installing PostgreSQL, pgvector and Valkey...")
    install_packages(_get_server_prefix(), PACKAGES)


def install_packages(prefix: Path, packages: list[str]) -> None:
    """Create a conda environment with `packages` in `prefix`, unless a complete one exists."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if (prefix / _COMPLETION_MARKER).exists():
            return
        # Conda packages embed their absolute prefix, so they cannot be staged elsewhere and renamed.
        shutil.rmtree(prefix, ignore_errors=True)
        prefix.mkdir()
        with TemporaryDirectory(dir=prefix) as download_directory:
            asyncio.run(_solve_and_install(prefix, packages, Path(download_directory)))
        os.sync()
        (prefix / _COMPLETION_MARKER).touch()


async def _solve_and_install(prefix: Path, packages: list[str], download_directory: Path) -> None:
    import rattler  # Imported lazily: it is large, and only the first start needs it.

    records = await rattler.solve(
        [os.environ.get("S2S_CONDA_CHANNEL") or "conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=download_directory / "index", show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=download_directory / "packages")


def _get_server_prefix() -> Path:
    return get_cache_directory() / f"servers-{POSTGRESQL_VERSION}"

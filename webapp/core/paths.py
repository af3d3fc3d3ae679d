"""The directories in which Street2Shop stores its files."""

import os
from pathlib import Path

import platformdirs


def get_home_directory() -> Path:
    """Return S2S_HOME, which contains the database, media files and logs."""
    return _resolve_directory("S2S_HOME", platformdirs.user_data_path("street2shop"))


def get_cache_directory() -> Path:
    """Return S2S_CACHE, which contains downloads: models, server executables and the demo photos."""
    # Under root, PostgreSQL runs as another user, who cannot execute files under /root.
    get_default = platformdirs.site_cache_path if os.geteuid() == 0 else platformdirs.user_cache_path
    return _resolve_directory("S2S_CACHE", get_default("street2shop"))


def get_models_directory() -> Path:
    return get_cache_directory() / "models"


def get_media_directory() -> Path:
    return get_private_directory("media")


def get_scratch_directory(name: str) -> Path:
    """Return a directory for this host's temporary files. It is deleted whenever the stack starts."""
    directory = get_private_directory("scratch") / name
    directory.mkdir(exist_ok=True)
    return directory


def get_resource_directory() -> Path:
    """Return the parent of templates/, static/ and locale/, in an installed wheel or in a checkout."""
    package_directory = Path(__file__).resolve().parents[1]
    wheel_resources = package_directory / "resources"
    return wheel_resources if wheel_resources.is_dir() else package_directory.parent


def get_private_directory(name: str) -> Path:
    """Return S2S_HOME/`name`, creating it with mode 0700 because S2S_HOME itself may be world-readable."""
    home_directory = get_home_directory()
    home_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    directory = home_directory / name
    directory.mkdir(mode=0o700, exist_ok=True)
    return directory


def _resolve_directory(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().resolve()

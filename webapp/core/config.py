"""Configuration that is needed before Django's settings: environment variables and files in S2S_HOME/run."""

import json
import math
import os
import secrets
import socket
from dataclasses import asdict, dataclass
from pathlib import Path

import click
from filelock import FileLock

from webapp.core.files import open_atomic
from webapp.core.paths import get_private_directory

BEHIND_TLS_PROXY: bool = click.BOOL(os.environ.get("S2S_BEHIND_TLS_PROXY", ""))
CPU_QUOTA_FILE = Path("/sys/fs/cgroup/cpu.max")


@dataclass(frozen=True)
class ServiceUrls:
    """The URLs of a running stack. The field names are the keys of S2S_HOME/run/addresses.json."""

    site_url: str
    database_url: str
    redis_url: str
    s3_url: str


# Settings must load without a running stack, for makemigrations and mypy.
_UNREACHABLE_URLS = ServiceUrls("", "postgresql://%2Fdev%2Fnull/street2shop", "unix:///dev/null", "")


def get_env_list(variable: str) -> list[str]:
    """Return the comma- or space-separated values of an environment variable."""
    return os.environ.get(variable, "").replace(",", " ").split()


def get_usable_cpu_count() -> int:
    """Return the number of CPUs that this process may use, capped by its cgroup's CPU quota."""
    cpu_count = os.process_cpu_count() or 1
    quota, period = CPU_QUOTA_FILE.read_text().split() if CPU_QUOTA_FILE.exists() else ("max", "")
    return cpu_count if quota == "max" else min(cpu_count, math.ceil(int(quota) / int(period)))


def get_database_url() -> str:
    """Return DATABASE_URL, else the running stack's URL, else an unreachable placeholder."""
    return os.environ.get("DATABASE_URL") or (load_service_urls() or _UNREACHABLE_URLS).database_url


def get_redis_url() -> str:
    """Return REDIS_URL, else the running stack's URL, else an unreachable placeholder."""
    return os.environ.get("REDIS_URL") or (load_service_urls() or _UNREACHABLE_URLS).redis_url


def get_s3_url() -> str:
    """Return S3_URL, else the running stack's URL. An empty string means local storage in S2S_HOME."""
    return os.environ.get("S3_URL") or (load_service_urls() or _UNREACHABLE_URLS).s3_url


def load_service_urls() -> ServiceUrls | None:
    try:
        return ServiceUrls(**json.loads(_get_service_urls_path().read_text()))
    except FileNotFoundError:
        return None


def save_service_urls(urls: ServiceUrls) -> None:
    """Record `urls`, so that other commands can connect to the running stack."""
    _write_text_atomically(_get_service_urls_path(), json.dumps(asdict(urls)))


def delete_service_urls() -> None:
    _get_service_urls_path().unlink(missing_ok=True)


def get_secret_key() -> str:
    """Return this host's copy of the installation's SECRET_KEY, or a placeholder before the first start."""
    return _read_or_create_file(_get_secret_key_path(), secrets.token_urlsafe(50))


def save_secret_key(key: str) -> None:
    _write_text_atomically(_get_secret_key_path(), key)


def get_host_id() -> str:
    """Return a persistent identifier of this S2S_HOME, unique even among machines with the same hostname."""
    default = f"{socket.gethostname()}-{secrets.token_hex(3)}"
    return _read_or_create_file(get_private_directory("run") / "host-name", default)


def _get_service_urls_path() -> Path:
    return get_private_directory("run") / "addresses.json"


def _get_secret_key_path() -> Path:
    return get_private_directory("run") / "secret-key"


def _read_or_create_file(path: Path, default: str) -> str:
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            _write_text_atomically(path, default)
    return path.read_text().strip()


def _write_text_atomically(path: Path, text: str) -> None:
    with open_atomic(path) as file:
        file.write(text.encode())

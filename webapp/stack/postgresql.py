"""The embedded PostgreSQL server."""

import os
import pwd
import shutil
import signal
from pathlib import Path
from urllib.parse import quote

import psycopg

from webapp.core.paths import get_home_directory
from webapp.stack.errors import StackError
from webapp.stack.installation import get_server_executable
from webapp.stack.processes import ProcessLog, ProcessSpec
from webapp.stack.supervisor import Supervisor

# PostgreSQL refuses to run as root. It gets a UID without an account, because any process of a shared account
# such as `nobody` could read its data. Debian and systemd both leave this range unassigned.
UNASSIGNED_USER_IDS = range(65521, 65530)


def get_url(socket_directory: Path, database: str = "street2shop") -> str:
    return f"postgresql://street2shop@{quote(str(socket_directory / 'postgresql'), safe='')}:5432/{database}"


def start_server(supervisor: Supervisor, socket_directory: Path, data_directory: Path | None = None) -> None:
    """Start PostgreSQL, creating `data_directory` (default: S2S_HOME/database) if it does not exist.

    The caller must hold the lock on S2S_HOME.
    """
    data_directory = data_directory or get_home_directory() / "database"
    private_socket_directory = socket_directory / "postgresql"
    private_socket_directory.mkdir(mode=0o700)
    user_id = _find_unassigned_user_id() if os.geteuid() == 0 else None
    if not data_directory.exists():
        _create_cluster(supervisor, data_directory)
    data_directory.chmod(0o700)
    _change_owner(data_directory, user_id)
    _change_owner(private_socket_directory, user_id)
    # After SIGKILL, the PID in this file may belong to a zombie or an unrelated process. If the old server
    # is in fact running, PostgreSQL detects its shared memory and refuses to start.
    (data_directory / "postmaster.pid").unlink(missing_ok=True)
    spec = ProcessSpec(
        "postgresql",
        [
            get_server_executable("postgres"),
            *("-D", _get_accessible_path(data_directory, user_id)),
            "--listen_addresses=",
            f"--unix_socket_directories={private_socket_directory}",
            "--jit=off",  # JIT compilation of a search query takes longer than executing it.
            "--log_error_verbosity=terse",  # Error details quote rows, which may identify a shopper.
        ],
        environment={"LC_ALL": "C"},
        working_directory=data_directory,
        user_id=user_id,
        stop_signal=signal.SIGINT,  # SIGTERM would wait for all clients to disconnect.
        stop_timeout=30,
    )
    (service,) = supervisor.start_services(spec)
    supervisor.wait_until_ready(service, lambda: _try_create_database(socket_directory))


def _create_cluster(supervisor: Supervisor, data_directory: Path) -> None:
    """Run initdb in a staging directory and rename it, so that an interruption leaves no partial cluster."""
    staging_directory = data_directory.with_suffix(".draft")
    shutil.rmtree(staging_directory, ignore_errors=True)
    staging_directory.mkdir(mode=0o700)
    # Unlike the server, initdb requires a UID with a passwd entry.
    user_id = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
    _change_owner(staging_directory, user_id)
    spec = ProcessSpec(
        "initdb",
        [
            get_server_executable("initdb"),
            *("-D", _get_accessible_path(staging_directory, user_id)),
            "--username=street2shop",
            "--auth-local=trust",  # The socket directory's permissions control access.
            "--auth-host=reject",
            "--encoding=UTF8",
            "--locale=C",
            "--locale-provider=builtin",
            "--builtin-locale=C.UTF-8",
        ],
        environment={"TZ": "UTC"},
        working_directory=staging_directory,
        user_id=user_id,
    )
    log = ProcessLog("postgresql")
    if supervisor.run_process(spec, log) != 0:
        raise StackError(f"The database could not be created. {log.format_tail()}")
    staging_directory.rename(data_directory)


def _try_create_database(socket_directory: Path) -> bool:
    """Create the database if it is missing. Return False if the server accepts no connections yet."""
    try:
        connection = psycopg.connect(get_url(socket_directory, "postgres"), autocommit=True)
    except psycopg.OperationalError:
        return False
    with connection:
        if not connection.execute("SELECT 1 FROM pg_database WHERE datname = 'street2shop'").fetchone():
            connection.execute("CREATE DATABASE street2shop")
    return True


def _get_accessible_path(working_directory: Path, user_id: int | None) -> Path:
    # A child changes to its working directory before it drops root privileges. /proc/self/cwd then reaches
    # that directory without traversing inaccessible parents such as /root.
    return working_directory if user_id is None else Path("/proc/self/cwd")


def _find_unassigned_user_id() -> int:
    return min(set(UNASSIGNED_USER_IDS) - {account.pw_uid for account in pwd.getpwall()})


def _change_owner(directory: Path, user_id: int | None) -> None:
    if user_id is None or directory.stat().st_uid == user_id:
        return
    try:
        # The directory itself is changed last, because its owner marks the operation as complete.
        for path in [*directory.rglob("*"), directory]:
            os.lchown(path, user_id, user_id)
    except OSError as error:
        raise StackError(
            f"PostgreSQL cannot run as root, and the owner of {directory} cannot be changed "
            f"({error.strerror}). Run Street2Shop as an unprivileged user, or set DATABASE_URL."
        ) from error

"""Runs pg_dump and pg_restore against the embedded or an external PostgreSQL server."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from webapp.backups.archive import BackupError
from webapp.stack.installation import get_server_executable

# Shoppers' photos are temporary and must not reach a backup. The second name is the same table before
# migration search.0002: a stopped stack is backed up without being migrated.
QUERY_PHOTO_TABLES = ("search_queryphoto", "search_keptphoto")


def dump_database(url: str, snapshot_id: str, output_file: IO[bytes]) -> None:
    # Vectors are dumped as text, which the fastest compression level already shrinks by more than half.
    options = ["--format=custom", "--compress=1", f"--snapshot={snapshot_id}"]
    options += [f"--exclude-table-data={table}" for table in QUERY_PHOTO_TABLES]
    with _run_client("pg_dump", url, *options) as stdout:
        shutil.copyfileobj(stdout, output_file)


def restore_database(url: str, dump_path: Path) -> None:
    """Load `dump_path` in a single transaction. The connecting user owns all restored objects."""
    options = "--single-transaction", "--no-owner", "--no-privileges", "--no-comments"
    with _run_client("pg_restore", url, *options, str(dump_path)):
        pass
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("ANALYZE")


def has_tables(url: str) -> bool:
    with psycopg.connect(url) as connection:
        return bool(
            connection.execute("SELECT 1 FROM pg_tables WHERE schemaname = current_schema").fetchone()
        )


@contextmanager
def _run_client(executable: str, url: str, *arguments: str) -> Iterator[IO[bytes]]:
    """Run a PostgreSQL client program, and yield its stdout."""
    # Other users can read a process's arguments, so the password is passed in the environment.
    parameters = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    password_environment = {"PGPASSWORD": parameters.pop("password")} if "password" in parameters else {}
    command = [
        str(get_server_executable(executable)),
        "--no-password",
        "--dbname",
        make_conninfo(**parameters),
        *arguments,
    ]
    with TemporaryFile() as stderr:
        with subprocess.Popen(
            command, env=os.environ | password_environment, stdout=subprocess.PIPE, stderr=stderr
        ) as process:
            assert process.stdout
            yield process.stdout
        if process.returncode:
            stderr.seek(0)
            raise BackupError(f"{executable} failed: {stderr.read(2000).decode(errors='replace').strip()}")

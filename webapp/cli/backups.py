"""`street2shop backup` and `street2shop restore`."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import click
import psycopg

from webapp.backups.archive import BackupError
from webapp.backups.backup import create_backup
from webapp.backups.restore import restore_backup
from webapp.cli.connection import export_service_urls, set_up_django
from webapp.core.config import load_service_urls
from webapp.core.paths import get_home_directory
from webapp.stack.data_directory import is_home_directory_locked
from webapp.stack.launcher import lower_priority
from webapp.stack.startup import claim_home_directory, ensure_servers_installed, run_database
from webapp.stack.supervisor import Supervisor


@click.command("backup")
@click.argument("path", type=click.Path(path_type=Path), default=".")
@click.option("--replace", is_flag=True, help="Overwrite PATH if it exists, once the new backup is complete.")
def backup_command(path: Path, replace: bool) -> None:
    """Save every shop's data, photos and learned models in the file PATH. The stack may keep running.

    If PATH is a directory or is omitted, the file name contains the current time.
    """
    if path.is_dir():
        path /= f"street2shop-{datetime.now(UTC):%Y%m%d-%H%M%S}.zip"
    if not path.parent.is_dir():
        raise BackupError(f"The directory {path.parent} does not exist.")
    if path.exists() and not (replace and path.is_file()):
        raise BackupError(f"{path} exists. Choose another name, or add --replace to overwrite a file.")
    with _translate_errors("No backup was made"), _open_database() as database_url:
        lower_priority()
        manifest = create_backup(database_url, path)
    click.echo(f"Saved {path} ({path.stat().st_size / 1e6:,.1f} MB). {manifest}")


@click.command("restore")
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Restore even if S2S_HOME contains data, which is moved aside.")
def restore_command(path: Path, replace: bool) -> None:
    """Restore the backup PATH into S2S_HOME. The stack must be stopped."""
    with _translate_errors("The backup was not restored"):
        manifest, previous_data_directory = restore_backup(path, replace)
    click.echo(f"Restored the backup of {manifest.created_at} in {get_home_directory()}. {manifest}")
    if previous_data_directory:
        click.echo(
            f"The previous data is in {previous_data_directory}. Delete it once you no longer need it."
        )
    click.echo("Start it with `street2shop up`.")


@contextmanager
def _open_database() -> Iterator[str]:
    """Yield the URL of the running stack's database. Without a stack, start the database temporarily."""
    if is_home_directory_locked() and (service_urls := load_service_urls()):
        ensure_servers_installed(Supervisor())  # for pg_dump
        export_service_urls(service_urls)
        set_up_django(verify_storage=False)
        yield service_urls.database_url
        return
    with claim_home_directory():
        data_directory = get_home_directory() / "database"
        if not (data_directory.exists() or os.environ.get("DATABASE_URL")):
            raise BackupError(
                f"{get_home_directory()} contains no database. Set S2S_HOME to the value that `up` uses."
            )
        with run_database(data_directory) as database_url:
            os.environ["DATABASE_URL"] = database_url
            set_up_django(verify_storage=True)
            yield database_url


@contextmanager
def _translate_errors(message_prefix: str) -> Iterator[None]:
    # Treat SIGTERM like Ctrl-C, so that temporary files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except (OSError, ValueError, psycopg.OperationalError) as error:
        raise BackupError(f"{message_prefix}: {error}") from error

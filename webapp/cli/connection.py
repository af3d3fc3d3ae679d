"""Connects commands to the running stack, and provides their shared `--shop` option."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

import click
import dj_database_url
import django
from django.db import OperationalError, ProgrammingError, connection

from webapp.core.config import ServiceUrls, load_service_urls
from webapp.core.errors import StorageRejectedError, before_retry
from webapp.core.files import lock_directory
from webapp.core.paths import get_home_directory, get_scratch_directory
from webapp.stack.data_directory import is_home_directory_locked

if TYPE_CHECKING:
    from webapp.catalogue.models import Shop

AUTHOR = "Command line"  # in the history of imports and edits

shop_option = click.option("--shop", "slug", metavar="SLUG", help="Use this shop instead of the default one.")


def connect_to_stack() -> None:
    """Set up Django against the running stack, or exit with a message that explains how to start it."""
    try:
        service_urls = load_service_urls() if is_home_directory_locked() else None
    except OSError as error:
        raise click.ClickException(f"Cannot use {get_home_directory()} as S2S_HOME: {error}") from error
    if service_urls:
        export_service_urls(service_urls)
        before_retry.connect(_follow_stack_restart)
    elif not (os.environ.get("DATABASE_URL") and os.environ.get("REDIS_URL")):
        raise click.ClickException(
            f"Street2Shop is not running in {get_home_directory()}, or is still starting. "
            "Start it with `street2shop up`, or set S2S_HOME to the directory of the running instance."
        )
    # A running stack has already checked its storage.
    set_up_django(verify_storage=not service_urls)


def connect_to_shop(slug: str | None) -> Shop:
    """Connect to the stack and return the shop with `slug`, or the default shop if it is None."""
    connect_to_stack()
    click.get_current_context().with_resource(_translate_database_errors())
    # A restart of the stack must not delete the files of an import that this command runs.
    click.get_current_context().with_resource(lock_directory(get_scratch_directory("imports")))
    from webapp.catalogue.models import DEFAULT_SHOP_SLUG, Shop

    try:
        return Shop.objects.get(slug=slug or DEFAULT_SHOP_SLUG)
    except Shop.DoesNotExist as error:
        slugs = ", ".join(Shop.objects.order_by("slug").values_list("slug", flat=True))
        raise click.ClickException(f'There is no shop "{slug}". The shops are: {slugs}.') from error


def export_service_urls(service_urls: ServiceUrls) -> None:
    os.environ.update(
        DATABASE_URL=service_urls.database_url, REDIS_URL=service_urls.redis_url, S3_URL=service_urls.s3_url
    )


def _follow_stack_restart(**_: object) -> None:
    """Switch to the sockets of a restarted stack. The embedded servers get a new directory at each start."""
    from webapp.core import broker

    if (service_urls := load_service_urls()) is None:
        _print_waiting_message(os.environ["DATABASE_URL"])
        return
    host = str(dj_database_url.parse(service_urls.database_url)["HOST"])
    if host.startswith("/") and connection.settings_dict["HOST"].startswith("/"):
        connection.settings_dict["HOST"] = host
        os.environ["DATABASE_URL"] = service_urls.database_url
    if service_urls.redis_url != os.environ["REDIS_URL"]:
        os.environ["REDIS_URL"] = service_urls.redis_url
        broker.reset_connection()


@cache
def _print_waiting_message(database_url: str) -> None:
    """Print once for each stopped stack, which `database_url` identifies."""
    click.echo("\nStreet2Shop has stopped. This command continues when it is started again.", err=True)


def set_up_django(verify_storage: bool) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    django.setup()
    from webapp.hosts.installation import StorageMismatchError, check_storage

    try:
        connection.ensure_connection()
        if verify_storage:
            check_storage()
    except OperationalError as error:
        raise click.ClickException(f"Cannot connect to the database: {error}") from error
    except ProgrammingError as error:
        raise click.ClickException("The database is empty. Start Street2Shop with it first.") from error
    except (StorageMismatchError, OSError, ValueError) as error:
        raise click.ClickException(str(error)) from error


@contextmanager
def _translate_database_errors() -> Iterator[None]:
    try:
        yield
    except StorageRejectedError as error:
        raise click.ClickException(str(error)) from error
    except OperationalError as error:
        reason = str(error).splitlines()[0]
        raise click.ClickException(
            f"The database connection was lost ({reason}). No data is lost: rerun this once the stack is up."
        ) from error

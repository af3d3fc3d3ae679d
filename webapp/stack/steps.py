"""Startup steps that run in a subprocess, so that their memory is freed and Ctrl-C stops them immediately.

Each step imports its dependencies lazily.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click

from webapp.core.paths import get_cache_directory, get_models_directory
from webapp.stack.errors import StackError
from webapp.stack.processes import ProcessSpec, build_module_command


def build_step_spec(step: click.Command) -> ProcessSpec:
    name = str(step.name)
    return ProcessSpec(name, build_module_command("webapp.stack.steps", name))


@click.group()
def main() -> None:
    pass


@main.command("servers")
def prepare_servers() -> None:
    from webapp.stack.installation import install_servers

    with _wrap_errors(f"The servers could not be installed in {get_cache_directory()}"):
        install_servers()


@main.command("models")
def prepare_models() -> None:
    from s2s_engine.installation import install_models
    from s2s_engine.runtime import check_provider
    from s2s_engine.version import POOLING_FILE

    models_directory = get_models_directory()
    with _wrap_errors(f"The models could not be installed in {models_directory}"):
        install_models(models_directory)
    with _wrap_errors("S2S_ONNX_PROVIDER cannot be used"):
        check_provider(models_directory / POOLING_FILE)


@main.command("database")
def prepare_database() -> None:
    import django
    from django.core.management import call_command

    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    with _wrap_errors("The settings are invalid"):
        django.setup()

    from webapp.catalogue.auxiliary_metadata import strip_stored_auxiliary_photos
    from webapp.catalogue.extractors import select_backbone
    from webapp.hosts.installation import hold_migration_lock, join_installation

    with hold_migration_lock():
        with _wrap_errors("The database migration failed"):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=False)
        with _wrap_errors("The photo storage cannot be used"):
            join_installation()
            strip_stored_auxiliary_photos()
        if backbone := os.environ.get("S2S_BACKBONE"):
            with _wrap_errors(f"The backbone in S2S_BACKBONE ({backbone}) cannot be used"):
                select_backbone(None if backbone == "built-in" else Path(backbone).expanduser())

    from webapp.accounts.shops import ensure_first_administrator

    if credentials := ensure_first_administrator():
        username, password = credentials
        click.echo(
            f"\n  Administrator: {username}\n  Password: {password}\n"
            "  This is shown once. If you lose it, run `street2shop reset-password`.\n"
        )

    from webapp.reindexing.service import get_shops_with_other_backbone

    for slug in get_shops_with_other_backbone():
        click.echo(f'The shop "{slug}" keeps its old backbone until `street2shop reindex --shop {slug}`.')


@main.command("demo-catalogue")
def prepare_demo_catalogue() -> None:
    from webapp.demo.catalogue import load_products, write_catalogue
    from webapp.demo.directories import create_directory_once, get_catalogue_directory

    with _wrap_errors(f"The demo catalogue could not be written in {get_cache_directory()}"):
        create_directory_once(
            get_catalogue_directory(), partial(write_catalogue, list(load_products().values()))
        )


@main.command("demo-photos")
def prepare_demo_photos() -> None:
    from webapp.demo.download import fetch_demo_photos

    try:
        fetch_demo_photos()
    except Exception as error:  # The photos are optional, so no failure is fatal.
        click.echo(f"The demo's CC0 photos could not be fetched, so it has only its drawn garments: {error}")
        sys.exit(1)


@contextmanager
def _wrap_errors(summary: str) -> Iterator[None]:
    # Every library raises its own exception type for a network failure or a full disk.
    try:
        yield
    except Exception as error:
        raise StackError(f"{summary}: {error}") from error


if __name__ == "__main__":
    main()

"""Configures Django, and provides the servers, models and stack, each started on first use."""

import os
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import django
import psycopg
import pytest

from tests.support.stack import Stack
from webapp.core import paths
from webapp.stack import postgresql, steps, valkey
from webapp.stack.network import create_socket_directory
from webapp.stack.startup import ensure_servers_installed
from webapp.stack.supervisor import Supervisor

# This runs on import, because pytest imports nested conftest files, which use models, before any hook.
_session_resources = ExitStack()
# S2S_HOME comes first, because creating a socket directory deletes the stale ones of that home.
os.environ["S2S_HOME"] = _session_resources.enter_context(TemporaryDirectory(prefix="street2shop-tests-"))
SOCKET_DIRECTORY = _session_resources.enter_context(create_socket_directory())
os.environ.update(
    DATABASE_URL=postgresql.get_url(SOCKET_DIRECTORY),
    REDIS_URL=valkey.get_url(SOCKET_DIRECTORY),
    DJANGO_SETTINGS_MODULE="webapp.settings",
)
django.setup()


def pytest_unconfigure():
    _session_resources.close()


@pytest.fixture(scope="session")
def servers():
    """Run PostgreSQL and Redis at this process's DATABASE_URL and REDIS_URL. Yield their socket directory."""
    with Supervisor() as supervisor:
        ensure_servers_installed(supervisor)
        postgresql.start_server(supervisor, SOCKET_DIRECTORY)
        # Tests never commit their rows, so autovacuum would record every table as empty at a random moment,
        # and the planner would then join thousands of rows with nested sequential scans.
        with psycopg.connect(postgresql.get_url(SOCKET_DIRECTORY), autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET autovacuum = off")
            connection.execute("SELECT pg_reload_conf()")
        valkey.start_server(supervisor, SOCKET_DIRECTORY)
        yield SOCKET_DIRECTORY


@pytest.fixture(scope="session")
def django_db_modify_db_settings(servers):
    """Start the servers before pytest-django creates the test database."""


@pytest.fixture(scope="session")
def models_directory():
    exit_code = Supervisor().run_process(steps.build_step_spec(steps.prepare_models))
    assert exit_code == 0, f"model installation exited with code {exit_code}"
    return paths.get_models_directory()


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """A running `street2shop up`, shared by all tests of the session."""
    with Stack(tmp_path_factory.mktemp("stack")) as stack:
        yield stack.start()

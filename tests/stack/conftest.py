import os
import socket
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.s3_server import S3Server
from tests.support.stack import Stack
from tests.support.wheel import PROJECT_ROOT
from webapp.stack import postgresql


@pytest.fixture
def isolated_home(monkeypatch, tmp_path):
    monkeypatch.setenv("S2S_HOME", str(tmp_path / "home"))


@pytest.fixture
def new_stack(tmp_path):
    """A stack that has not been started."""
    with Stack(tmp_path) as stack:
        yield stack


@pytest.fixture
def closed_port():
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        yield reserved_socket.getsockname()[1]


@pytest.fixture(scope="session", autouse=True)
def start_background_fixtures(request):
    """Start these fixtures early: they mostly wait, and can do so concurrently with earlier tests."""
    for name in "s3_server", "drill_report_future":
        if any(name in test.fixturenames for test in request.session.items):
            request.getfixturevalue(name)


@pytest.fixture(scope="session")
def drill_report_future(models_directory):
    """The drill has its own process, because the tests that run meanwhile patch this one's sockets."""
    command = [sys.executable, "-m", "drills", "--photos=36", "stack", "postgresql", "poison"]
    with ThreadPoolExecutor(1) as executor:
        yield executor.submit(
            subprocess.run, command, cwd=PROJECT_ROOT, env=dict(os.environ), capture_output=True, text=True
        )


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="session")
def create_database(servers):
    """A function that creates a database, executes `statements` as a superuser, and returns its URL."""

    def create_database(*statements, options=""):
        name = f"external_{uuid.uuid4().hex}"
        with psycopg.connect(postgresql.get_url(servers), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
            for statement in statements:
                connection.execute(statement.format(name=name))
        return postgresql.get_url(servers, name)

    return create_database


@pytest.fixture
def django_database_url(db, servers, settings):
    """The URL of the database that pytest-django created."""
    return postgresql.get_url(servers, settings.DATABASES["default"]["NAME"])

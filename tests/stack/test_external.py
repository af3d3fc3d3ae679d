"""DATABASE_URL and REDIS_URL. The test session's servers act as the external ones."""

import os
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import psycopg
import pytest

from tests.support.stack import wait_until
from webapp.stack import external, postgresql, startup, valkey
from webapp.stack.errors import StackError
from webapp.stack.network import create_socket_directory
from webapp.stack.supervisor import Supervisor

pytestmark = pytest.mark.usefixtures("isolated_home", "servers")


def start_servers(**environment):
    """Start or check the servers as `up` does, and return the names of the embedded ones."""
    with (
        mock.patch.dict(os.environ, environment),
        create_socket_directory() as socket_directory,
        Supervisor() as supervisor,
    ):
        startup._start_or_check_servers(supervisor, socket_directory)
        return [directory.name for directory in socket_directory.iterdir()]


def get_startup_error(**environment):
    with pytest.raises(StackError) as error_info:
        start_servers(**environment)
    return error_info.value.message


def test_only_server_without_url_is_started(servers):
    assert start_servers(DATABASE_URL=postgresql.get_url(servers), REDIS_URL="") == ["valkey"]


@pytest.mark.parametrize(
    ("variable", "url", "expected_message"),
    [
        ("DATABASE_URL", "postgresql://me:hunter2@127.0.0.1:{}/shop", "Cannot reach the database"),
        ("DATABASE_URL", "mysql://me:hunter2@127.0.0.1:{}/shop", "must have the form postgresql://"),
        ("DATABASE_URL", "postgresql://me:hunter2%@127.0.0.1:{}/shop", "must have the form postgresql://"),
        ("REDIS_URL", "redis://:hunter2@127.0.0.1:{}/0", "Cannot reach the Redis server"),
        ("REDIS_URL", "127.0.0.1:{}", "must have the form redis://"),
        ("REDIS_URL", "redis://:hunter2@127.0.0.1:{}/0?colour=red", "must have the form redis://"),
    ],
)
def test_invalid_url_error_names_variable_and_omits_password(closed_port, variable, url, expected_message):
    message = get_startup_error(**{variable: url.format(closed_port)})
    assert expected_message in message
    assert variable in message
    assert "hunter2" not in message


def test_redis_url_with_celery_only_option_is_rejected(servers):
    url = f"{valkey.get_url(servers)}?virtual_host=6"
    assert "must have the form redis://" in get_startup_error(REDIS_URL=url)


def test_server_without_pgvector_is_rejected(create_database):
    url = create_database("ALTER DATABASE {name} SET extension_control_path = '/nowhere'")
    assert "does not have the pgvector extension" in get_startup_error(DATABASE_URL=url)


def test_two_hosts_can_create_extension_concurrently(create_database):
    url = create_database()
    with ThreadPoolExecutor(1) as executor, psycopg.connect(url) as connection:
        connection.execute("CREATE EXTENSION vector")
        concurrent_check = executor.submit(external.check_database, url)
        wait_until(lambda: connection.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone())
    assert concurrent_check.exception() is None


def test_missing_extension_privilege_error_suggests_superuser(create_database):
    url = create_database("CREATE ROLE tenant LOGIN", "ALTER DATABASE {name} OWNER TO tenant")
    message = get_startup_error(DATABASE_URL=url.replace("//street2shop@", "//tenant@"))
    assert "Have a superuser run `CREATE EXTENSION vector;`" in message


def test_non_utf8_database_is_rejected(create_database):
    url = create_database(options="TEMPLATE template0 ENCODING LATIN1 LOCALE_PROVIDER libc LOCALE 'C'")
    assert "is encoded as LATIN1" in get_startup_error(DATABASE_URL=url)


def test_database_with_c_locale_is_rejected(create_database):
    url = create_database(options="TEMPLATE template0 LOCALE_PROVIDER libc LOCALE 'C'")
    assert "has the locale C" in get_startup_error(DATABASE_URL=url)


@pytest.mark.parametrize(
    ("version", "is_supported"), [("0.8.0.google-3", True), ("0.10.1", True), ("0.7.4-aws", False)]
)
def test_pgvector_version_may_have_provider_suffix(create_database, version, is_supported):
    url = create_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE EXTENSION vector")
        connection.execute("UPDATE pg_extension SET extversion = %s WHERE extname = 'vector'", [version])
    if is_supported:
        external.check_database(url)
    else:
        assert f"has pgvector {version}" in get_startup_error(DATABASE_URL=url)

"""Validates the external servers in DATABASE_URL and REDIS_URL. Errors never quote their passwords."""

import re

import kombu
import psycopg
import redis

from webapp.core.broker import create_redis_client, get_broker_url, get_redis_timeouts
from webapp.stack.errors import StackError

CONNECT_TIMEOUT_SECONDS = 5
MIN_PGVECTOR_VERSION = (0, 8)


def check_database(url: str) -> None:
    """Verify the database's connectivity, encoding and locale, and create the pgvector extension."""
    format_error = StackError(
        "DATABASE_URL must have the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
    )
    if not url.startswith(("postgresql://", "postgres://")):
        raise format_error
    try:
        connection = psycopg.connect(url, autocommit=True, connect_timeout=CONNECT_TIMEOUT_SECONDS)
    except psycopg.ProgrammingError:
        raise format_error from None
    except psycopg.OperationalError as error:
        raise StackError(f"Cannot reach the database in DATABASE_URL: {error}") from None
    with connection:
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            raise StackError(f"The database in DATABASE_URL is encoded as {encoding}; it must be UTF8.")
        if connection.execute("SELECT lower('É')").fetchone() != ("é",):
            raise StackError(
                "The database in DATABASE_URL has the locale C, in which case-insensitive filters miss "
                "non-ASCII values such as Étoile. Create it with LOCALE 'C.UTF-8'."
            )
        _ensure_pgvector(connection)


def _ensure_pgvector(connection: psycopg.Connection) -> None:
    row = connection.execute(
        "SELECT coalesce(installed_version, default_version) FROM pg_available_extensions"
        " WHERE name = 'vector'"
    ).fetchone()
    # Providers append their own suffixes, as in "0.8.0.google-3".
    if row is None or tuple(map(int, re.findall(r"\d+", row[0]))) < MIN_PGVECTOR_VERSION:
        state = f"has pgvector {row[0]}" if row else "does not have the pgvector extension"
        min_version = ".".join(map(str, MIN_PGVECTOR_VERSION))
        raise StackError(
            f"The server in DATABASE_URL {state}. Install pgvector {min_version} or newer there, "
            "or unset DATABASE_URL to use the embedded server."
        )
    try:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except psycopg.errors.UniqueViolation, psycopg.errors.DuplicateObject:
        pass  # Another host created it concurrently.
    except psycopg.errors.InsufficientPrivilege:
        raise StackError(
            "The user in DATABASE_URL lacks the privilege to create the pgvector extension. "
            "Have a superuser run `CREATE EXTENSION vector;` in that database."
        ) from None


def check_redis() -> None:
    """Connect with both Celery's client and redis-py, which parse the URL differently."""
    format_error = StackError("REDIS_URL must have the form redis://:PASSWORD@HOST:PORT/0 or unix:///PATH.")
    if not (url := get_broker_url()).startswith(("redis://", "rediss://", "redis+socket://")):
        raise format_error
    try:
        with kombu.Connection(
            url, transport_options=get_redis_timeouts(CONNECT_TIMEOUT_SECONDS)
        ) as connection:
            connection.ensure_connection(max_retries=0)
        with create_redis_client(CONNECT_TIMEOUT_SECONDS) as client:
            client.ping()
    except KeyError, TypeError, ValueError:  # also raised for a URL option that either client rejects
        raise format_error from None
    except (kombu.exceptions.OperationalError, redis.RedisError) as error:
        raise StackError(f"Cannot reach the Redis server in REDIS_URL: {error}") from None

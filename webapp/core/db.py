"""Raw SQL, transactions and advisory locks."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import psycopg
from django.db import connection, transaction
from django.db.backends.postgresql.psycopg_any import adapters
from numpy.typing import NDArray
from psycopg.adapt import Dumper
from psycopg.pq import Format

# Advisory lock keys. Hosts that run different releases during an upgrade must agree on these values.
TRAINING_LOCK = 0x5325_0001
FREQUENT_TRAINING_LOCK = 0x5325_0101
INDEX_BUILD_LOCK = 0x5325_0201
BACKUP_LOCK = 0x5325_0B01
MIGRATION_LOCK = 0x5325_0B02
AGGREGATION_LOCK_BASE = 0x5325_0300_0000_0000  # The key is this value plus the shop id.
IMPORT_JOB_LOCK_CLASS = 0x696D70  # The first half of a two-part key; the second is the job id.

# PostgreSQL's binary array header: dimension count, null flag, element OID, length and lower bound.
_ARRAY_HEADER = struct.Struct(">iiIii")
_BIGINT_OID = psycopg.postgres.types["int8"].oid


@dataclass(frozen=True)
class BinaryParameter:
    """A query parameter that is already encoded in PostgreSQL's binary format."""

    data: bytes


class _BinaryParameterDumper(Dumper):
    """Declares no OID, so PostgreSQL infers the type from the cast in the query."""

    format = Format.BINARY

    def dump(self, obj: BinaryParameter) -> bytes:
        return obj.data


adapters.register_dumper(BinaryParameter, _BinaryParameterDumper)


def fetch_rows(sql: str, params: Sequence[Any], replan: bool = False) -> list[tuple[Any, ...]]:
    """Execute `sql` and return its rows, transferred in binary. Decode halfvecs with `decode_halfvec`.

    The search path uses raw SQL because the ORM takes about 1 ms to build a query, which is longer than
    PostgreSQL takes to execute most of them. Frequent queries become prepared statements; pass `replan`
    when the best plan depends on `params`.
    """
    with connection.cursor() as wrapper, connection.wrap_database_errors:
        cursor: psycopg.Cursor[tuple[Any, ...]] = wrapper.cursor
        return cursor.execute(sql, params, prepare=False if replan else None, binary=True).fetchall()


def to_bigint_array(ids: NDArray[np.int64]) -> BinaryParameter:
    """Encode `ids` as a parameter for `%s::bigint[]`, without psycopg's Python loop over the elements."""
    elements = np.empty(len(ids), [("length", ">i4"), ("id", ">i8")])
    elements["length"], elements["id"] = 8, ids
    return BinaryParameter(_ARRAY_HEADER.pack(1, 0, _BIGINT_OID, len(ids), 1) + elements.tobytes())


def decode_ids(data: bytes | None) -> NDArray[np.int64]:
    """Decode the result of `string_agg(int8send(id), '')`."""
    return np.frombuffer(data or b"", ">i8").astype(np.int64)


@contextmanager
def async_commit_transaction() -> Iterator[None]:
    """Open a transaction whose commit does not wait for the write-ahead log to be flushed.

    A PostgreSQL crash rolls back such transactions from about the last 0.5 s. Use this only for writes that
    are retried automatically or are expendable.
    """
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL synchronous_commit = off")
        yield


@contextmanager
def try_advisory_lock(key: int) -> Iterator[bool]:
    """Yield whether the session-level lock `key` was acquired. It is released if the process dies."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock(%s)", [key])
        (acquired,) = cursor.fetchone()
        try:
            yield acquired
        finally:
            if acquired:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [key])

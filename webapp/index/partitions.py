"""Reads the garments that one index covers from PostgreSQL."""

import time
from typing import NamedTuple

import numpy as np

from s2s_engine.types import FloatArray, IdArray, Region
from webapp.core.db import decode_ids, fetch_rows, to_bigint_array
from webapp.core.vectors import decode_halfvec

# A condition on catalogue_garment. Its parameters are the fields of an IndexPartition, in order.
PARTITION_CONDITION = "feature_version_id = %s AND role = 'catalogue' AND region = %s"

_IDS_SQL = f"""
    SELECT string_agg(int8send(id), '') FROM catalogue_garment WHERE {PARTITION_CONDITION} AND id > %s
"""
_LIMITED_COUNT_SQL = f"""
    SELECT count(*) FROM (
        SELECT FROM catalogue_garment WHERE {PARTITION_CONDITION} AND id > %s LIMIT %s
    ) AS limited
"""
_MAX_ID_SQL = "SELECT coalesce(max(id), 0) FROM catalogue_garment"
_WRITING_TRANSACTIONS_SQL = """
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = 'catalogue_garment'::regclass AND mode = 'RowExclusiveLock' AND pid <> pg_backend_pid()
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
_FEATURE_VECTORS_SQL = """
    SELECT id, feature_vector FROM unnest(%s::bigint[]) AS requested (id),
    LATERAL (SELECT feature_vector FROM catalogue_garment WHERE id = requested.id LIMIT 1) AS garment
"""


class IndexPartition(NamedTuple):
    """The catalogue garments of one region in one feature version."""

    feature_version_id: int
    region: Region

    def get_ids(self, after_id: int = 0) -> IdArray:
        """Return the garment ids greater than `after_id`, in ascending order."""
        ((encoded_ids,),) = fetch_rows(_IDS_SQL, [*self, after_id])
        return np.sort(decode_ids(encoded_ids))

    def get_committed_ids(self) -> IdArray:
        """Return ascending garment ids such that no id below the last one can be committed later.

        Ids are not committed in order. However, a transaction locks the table before it allocates an id, so
        it is enough to wait for the transactions that are writing now. They are not blocked.
        """
        ((max_id,),) = fetch_rows(_MAX_ID_SQL, [])
        transactions = set(fetch_rows(_WRITING_TRANSACTIONS_SQL, []))
        while transactions := transactions.intersection(fetch_rows(_WRITING_TRANSACTIONS_SQL, [])):
            time.sleep(0.05)
        ids = self.get_ids()
        return ids[ids <= max_id]

    def has_at_least(self, count: int, after_id: int = 0) -> bool:
        """Return whether `count` garments have an id greater than `after_id`, without counting further."""
        return fetch_rows(_LIMITED_COUNT_SQL, [*self, after_id, count]) == [(count,)]


def read_feature_vectors(garment_ids: IdArray) -> tuple[IdArray, FloatArray]:
    """Return the ids (n,) and feature vectors (n, dim) of those garments that still exist."""
    rows = fetch_rows(_FEATURE_VECTORS_SQL, [to_bigint_array(garment_ids)])
    existing_ids = np.array([garment_id for garment_id, _ in rows], np.int64)
    return existing_ids, np.array([decode_halfvec(vector) for _, vector in rows], np.float32)

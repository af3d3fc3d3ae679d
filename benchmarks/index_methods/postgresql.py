"""Index methods that use pgvector. All tables are temporary."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import faiss
import numpy as np
from django.db import connection

from benchmarks.index_methods.comparison import SearchSetting
from s2s_engine.evaluation.index_benchmark import IndexBenchmark
from s2s_engine.index.base import VectorIndex, split_into_batches
from s2s_engine.index.compressed import CODE_BYTES, PROJECTED_DIM, TRAINING_SAMPLE_SIZE
from s2s_engine.index.projection import (
    SAMPLE_QUERY_COUNT,
    build_sample_queries,
    compute_descriptor_weights,
    fit_projection,
)
from s2s_engine.types import FloatArray, IdArray
from webapp.core.db import fetch_rows, to_bigint_array
from webapp.core.vectors import to_halfvec

CODE_BITS = 8 * CODE_BYTES


class VectorTable:
    """An exact scan of centred feature vectors, each descriptor scaled by its weight in queries.

    The scaling preserves every ranking. Without it, the HNSW graph is dominated by the main colour, which
    has a large norm but no weight in any query.
    """

    def __init__(self, benchmark: IndexBenchmark) -> None:
        _, sample = benchmark.read_vectors(benchmark.ids[:SAMPLE_QUERY_COUNT])
        scales = np.sqrt(compute_descriptor_weights(build_sample_queries(benchmark.region, sample)))
        self._scales, mean = scales / scales.mean(), sample.mean(axis=0)
        for setting in "temp_buffers", "maintenance_work_mem":
            # 7 kB holds one row and its HNSW node.
            _execute_sql(f"SET {setting} = '{max(7 * len(benchmark.ids), 65_536)}kB'")
        columns = f"id bigint PRIMARY KEY, feature_vector halfvec({len(mean)}) STORAGE PLAIN"
        _execute_sql(f"CREATE TEMP TABLE garments ({columns})")
        with connection.cursor() as cursor, cursor.copy("COPY garments FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["int8", "bytea"])
            for ids, vectors in map(benchmark.read_vectors, split_into_batches(benchmark.ids)):
                for garment_id, vector in zip(ids.tolist(), (vectors - mean) * self._scales, strict=True):
                    copy.write_row([garment_id, to_halfvec(vector).to_binary()])
        _execute_sql("ANALYZE garments")
        self.nbytes = _get_relation_size("garments")

    def select_ids(self, sql: str, query_vector: FloatArray, *params: Any) -> IdArray:
        """Execute `sql` with the scaled `query_vector` as its first parameter."""
        return _fetch_ids(sql, to_halfvec(query_vector / self._scales), *params)

    def find_nearest(self, query_vector: FloatArray, count: int) -> IdArray:
        # "+ 0" prevents the planner from using an HNSW index.
        sql = "SELECT id FROM garments ORDER BY (feature_vector <#> %s::halfvec) + 0 LIMIT %s"
        return self.select_ids(sql, query_vector, count)


class HnswIndex:
    """Uses pgvector's defaults: m = 16 and ef_construction = 64."""

    def __init__(self, table: VectorTable) -> None:
        _execute_sql("CREATE INDEX garments_hnsw ON garments USING hnsw (feature_vector halfvec_ip_ops)")
        self._table, self.nbytes = table, _get_relation_size("garments_hnsw")

    def find_nearest(self, query_vector: FloatArray, count: int) -> IdArray:
        sql = "SELECT id FROM garments ORDER BY feature_vector <#> %s::halfvec LIMIT %s"
        return self._table.select_ids(sql, query_vector, count)

    def sweep_ef_search(self) -> Iterator[SearchSetting]:
        _execute_sql("SET enable_seqscan = off")
        for ef_search in 1000, 600, 400, 250, 150, 100, 60:
            _execute_sql(f"SET hnsw.ef_search = {ef_search}")
            yield SearchSetting(f"ef_search {ef_search}", self, 1)


class BinaryQuantizationIndex:
    """Sign bits of CODE_BITS random projections, which are more informative than signs of raw features."""

    def __init__(self, benchmark: IndexBenchmark) -> None:
        _, sample = benchmark.read_vectors(benchmark.ids[:TRAINING_SAMPLE_SIZE])
        self._projection = fit_projection(benchmark.region, sample, PROJECTED_DIM)
        self._rotation = faiss.RandomRotationMatrix(PROJECTED_DIM, CODE_BITS)
        self._rotation.init(0)
        _execute_sql(f"CREATE TEMP TABLE binary_codes (id bigint, bits bit({CODE_BITS}))")
        insert_sql = "INSERT INTO binary_codes VALUES (%s, binary_quantize(%s::halfvec))"
        for ids, vectors in map(benchmark.read_vectors, split_into_batches(benchmark.ids)):
            rotated_vectors = self._rotation.apply(self._projection.project_garments(vectors))
            rows: list[Any] = list(zip(ids.tolist(), map(to_halfvec, rotated_vectors), strict=True))
            with connection.cursor() as cursor:
                cursor.executemany(insert_sql, rows)
        self.nbytes = _get_relation_size("binary_codes")

    def find_nearest(self, query_vector: FloatArray, count: int) -> IdArray:
        rotated_query = self._rotation.apply(self._projection.project_query(query_vector)[None])
        sql = "SELECT id FROM binary_codes ORDER BY bits <~> (SELECT binary_quantize(%s::halfvec)) LIMIT %s"
        return _fetch_ids(sql, to_halfvec(rotated_query), count)


@dataclass
class RescoredIndex:
    """An index whose candidates are rescored in PostgreSQL, as in production and comparably with HNSW."""

    index: VectorIndex
    table: VectorTable
    oversampling_factor: int

    def find_nearest(self, query_vector: FloatArray, count: int) -> IdArray:
        sql = """
            SELECT id
            FROM (SELECT %s::halfvec AS query_vector) AS query, unnest(%s::bigint[]) AS candidate (id)
            ORDER BY (SELECT feature_vector <#> query_vector FROM garments WHERE id = candidate.id) LIMIT %s
        """
        candidate_ids = self.index.find_nearest(query_vector, self.oversampling_factor * count)
        return self.table.select_ids(sql, query_vector, to_bigint_array(candidate_ids), count)

    @property
    def nbytes(self) -> int:
        return self.index.nbytes


def _execute_sql(sql: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(sql)


def _fetch_ids(sql: str, *params: Any) -> IdArray:
    return np.array([garment_id for (garment_id,) in fetch_rows(sql, params)], np.int64)


def _get_relation_size(relation_name: str) -> int:
    return int(fetch_rows("SELECT pg_relation_size(%s::text)", [relation_name])[0][0])

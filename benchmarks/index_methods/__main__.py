"""Compare the default index with other quantisation methods and pgvector, on the running shop's tops.

python -m benchmarks.index_methods [--garments N] [--only TEXT] [--plot FILE]

The pgvector tables are temporary and fit in memory. The shop is not modified.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
import psutil
from threadpoolctl import threadpool_limits

from benchmarks.index_methods.comparison import (
    PRODUCTION_LABEL,
    IndexMethod,
    SearchSetting,
    create_quantization_methods,
    plot_results,
    sweep_oversampling,
    sweep_scan_count,
)
from benchmarks.index_methods.postgresql import BinaryQuantizationIndex, HnswIndex, RescoredIndex, VectorTable
from s2s_engine.evaluation.index_benchmark import IndexBenchmark
from s2s_engine.index.base import OVERSAMPLING_FACTOR
from s2s_engine.index.compressed import DEFAULT_SCAN_COUNT, CompressedIndex
from s2s_engine.types import FloatArray, IdArray
from webapp.cli.bench import load_samples
from webapp.cli.connection import connect_to_stack
from webapp.core.db import fetch_rows

QUERY_COUNT = 100


@dataclass
class DefaultIndex:
    """The production index, with an adjustable `scan_count`."""

    index: CompressedIndex
    scan_count: int = DEFAULT_SCAN_COUNT

    def find_nearest(self, query_vector: FloatArray, count: int) -> IdArray:
        projected_query = self.index.projection.project_query(query_vector)
        return self.index.search(projected_query, count, scan_count=self.scan_count)[0]

    @property
    def nbytes(self) -> int:
        return self.index.nbytes


def sweep_default_settings(
    index: DefaultIndex, table: VectorTable, garment_count: int
) -> Iterator[SearchSetting]:
    yield SearchSetting(PRODUCTION_LABEL, RescoredIndex(index, table, OVERSAMPLING_FACTOR), 1)
    for scan_count, oversampling_factor in (30_000, 3), (20_000, 2), (10_000, 2):
        index.scan_count = scan_count
        label = f"{PRODUCTION_LABEL} with {scan_count:,} codes and oversampling {oversampling_factor}"
        yield SearchSetting(label, RescoredIndex(index, table, oversampling_factor), 1)
    yield from sweep_scan_count(index, garment_count)


def create_methods(benchmark: IndexBenchmark) -> list[IndexMethod]:
    table = VectorTable(benchmark)
    database_process = psutil.Process(fetch_rows("SELECT pg_backend_pid()", [])[0][0])

    def get_total_cpu_seconds() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in (database_process, psutil.Process()))

    return [
        *create_quantization_methods(benchmark),
        IndexMethod("pgvector, exact", lambda: table, partial(sweep_oversampling, factors=[1])),
        IndexMethod(
            "pgvector, binary",
            lambda: BinaryQuantizationIndex(benchmark),
            partial(sweep_oversampling, factors=[4, 16, 64]),
            get_total_cpu_seconds,
        ),
        IndexMethod(
            "pgvector, HNSW", lambda: HnswIndex(table), HnswIndex.sweep_ef_search, get_total_cpu_seconds
        ),
        IndexMethod(
            "IVFADC by inner product (default)",
            lambda: DefaultIndex(benchmark.build_default_index()),
            partial(sweep_default_settings, table=table, garment_count=len(benchmark.ids)),
        ),
    ]


@click.command(help=__doc__)
@click.option("--garments", "garment_count", default=100_000, show_default=True)
@click.option("--only", "name_filters", multiple=True, help="Run only methods whose name contains this text.")
@click.option("--plot", "plot_path", type=click.Path(path_type=Path))
def main(garment_count: int, name_filters: tuple[str, ...], plot_path: Path | None) -> None:
    connect_to_stack()
    with threadpool_limits(1):
        benchmark = load_samples(None).create_benchmark("upper", garment_count, QUERY_COUNT)
        results = []
        for method in create_methods(benchmark):
            if not name_filters or any(name_filter in method.name for name_filter in name_filters):
                results.append(method.run_benchmark(benchmark))
                click.echo(json.dumps(results[-1], ensure_ascii=False))
    if plot_path:
        plot_results(results, plot_path)


if __name__ == "__main__":
    main()

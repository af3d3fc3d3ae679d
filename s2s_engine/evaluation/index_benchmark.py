"""Measure the recall, latency, size and build time of a vector index against an exact scan."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any, Self

import numpy as np
from tqdm import tqdm

from s2s_engine.evaluation.synthetic import (
    DerivedCatalogue,
    RealCatalogue,
    build_features,
    generate_random_garments,
)
from s2s_engine.index.base import OVERSAMPLING_FACTOR, VectorIndex, split_into_batches
from s2s_engine.index.compressed import DEFAULT_SCAN_COUNT, CompressedIndex
from s2s_engine.ranking.query import Query, QueryExample, build_query
from s2s_engine.ranking.scoring import score_candidates
from s2s_engine.types import Features, FloatArray, IdArray, Region

TOP_K = 10
# Fewer garments cannot train the 256 centroids of a codebook.
MIN_INDEX_SIZE = 300


@dataclass(frozen=True)
class QueryMeasurement:
    recall: float  # of the top k after re-ranking an exact shortlist
    shortlist_recall: float  # of the top k by inner product
    index_ms: float
    total_ms: float  # including exact rescoring and re-ranking


class IndexBenchmark:
    """A catalogue of one region, a set of queries, and their exact results."""

    def __init__(self, region: Region, catalogue: RealCatalogue, query_garments: Sequence[Features]) -> None:
        self.region, self.catalogue = region, catalogue
        self.queries = [build_query(region, [QueryExample(garment)], None) for garment in query_garments]
        self.ids = np.arange(catalogue.size)
        self.query_vectors = np.stack([query.shortlist_vector for query in self.queries])
        # As in PostgreSQL, the vectors are stored in float16 and outside the process heap.
        with TemporaryFile() as file:
            self.exact_shortlists = self._write_and_scan_vectors(file)
            file.flush()
            shape = catalogue.size, self.query_vectors.shape[1]
            self._feature_vectors = np.asarray(np.memmap(file, np.float16, "r", shape=shape))
        self._exact_results = [
            self._rerank_shortlist(query, shortlist)[0]
            for query, shortlist in zip(self.queries, self.exact_shortlists, strict=True)
        ]

    def read_vectors(self, ids: IdArray) -> tuple[IdArray, FloatArray]:
        return ids, self._feature_vectors[ids].astype(np.float32)

    def build_default_index(self) -> CompressedIndex:
        return CompressedIndex.build(self.region, self.ids, self.read_vectors)

    def run_queries(
        self, index: VectorIndex, oversampling_factor: int = OVERSAMPLING_FACTOR
    ) -> list[QueryMeasurement]:
        """Search as production does: retrieve from `index`, rescore exactly, then re-rank."""
        measurements = []
        for query, exact_shortlist, exact_results in zip(
            self.queries, self.exact_shortlists, self._exact_results, strict=True
        ):
            start_time = time.perf_counter()
            candidates = index.find_nearest(
                query.shortlist_vector, oversampling_factor * query.shortlist_size
            )
            index_seconds = time.perf_counter() - start_time
            order = np.argsort(-self.read_vectors(candidates)[1] @ query.shortlist_vector)
            shortlist = candidates[order[: query.shortlist_size]]
            shortlist_seconds = time.perf_counter() - start_time
            results, rerank_seconds = self._rerank_shortlist(query, shortlist)
            measurements.append(
                QueryMeasurement(
                    recall=float(np.isin(exact_results, results).mean()),
                    shortlist_recall=float(np.isin(exact_shortlist[:TOP_K], shortlist[:TOP_K]).mean()),
                    index_ms=1000 * index_seconds,
                    total_ms=1000 * (shortlist_seconds + rerank_seconds),
                )
            )
        return measurements

    def _rerank_shortlist(self, query: Query, shortlist: IdArray) -> tuple[IdArray, float]:
        """Return the top k ids and the elapsed seconds, excluding the generation of part features."""
        parts = self.catalogue.get_parts(shortlist).astype(np.float16)
        start_time = time.perf_counter()
        candidates = build_features(self.read_vectors(shortlist)[1], parts.astype(np.float32))
        top_ids = shortlist[np.argsort(-score_candidates(query, candidates).scores)[:TOP_K]]
        return top_ids, time.perf_counter() - start_time

    def _write_and_scan_vectors(self, file: IO[bytes]) -> list[IdArray]:
        """Write all feature vectors to `file`, and return each query's exact shortlist, in one pass."""
        shortlist_size = max(query.shortlist_size for query in self.queries)
        top_ids = np.zeros((len(self.queries), 0), np.int64)
        scores = np.zeros((len(self.queries), 0), np.float32)
        batches = split_into_batches(self.ids)
        for ids in tqdm(batches, f"Generating {self.region} garments", delay=2, disable=None):
            vectors = self.catalogue.get_feature_vectors(ids).astype(np.float16)
            file.write(vectors.data)
            scores = np.hstack([scores, self.query_vectors @ vectors.astype(np.float32).T])
            top_ids = np.hstack([top_ids, np.broadcast_to(ids, (len(top_ids), len(ids)))])
            columns = np.argpartition(-scores, min(shortlist_size, scores.shape[1]) - 1)[:, :shortlist_size]
            top_ids, scores = np.take_along_axis(top_ids, columns, 1), np.take_along_axis(scores, columns, 1)
        top_ids = np.take_along_axis(top_ids, np.argsort(-scores), 1)
        return [row[: query.shortlist_size] for row, query in zip(top_ids, self.queries, strict=True)]


@dataclass(frozen=True)
class BenchmarkSamples:
    """The garments from which a benchmark catalogue is derived, and its queries."""

    products: Mapping[Region, Sequence[Features]]
    queries: Mapping[Region, Sequence[Features]]
    is_real: bool
    description: str

    @classmethod
    def generate_random(cls) -> Self:
        counts: dict[Region, int] = {"upper": 2400, "lower": 600}
        return cls(
            {region: generate_random_garments(region, count, 0) for region, count in counts.items()},
            {region: generate_random_garments(region, count // 10, 1) for region, count in counts.items()},
            is_real=False,
            description="seeded random features, not real garments",
        )

    def get_region_sizes(self, garment_count: int) -> dict[Region, int]:
        """Split `garment_count` in proportion to the samples, omitting regions too small to index."""
        counts = {region: len(products) for region, products in self.products.items()}
        sizes = {region: garment_count * count // sum(counts.values()) for region, count in counts.items()}
        sizes = {region: size for region, size in sizes.items() if size >= MIN_INDEX_SIZE}
        sizes[max(sizes, key=lambda region: sizes[region])] += garment_count - sum(sizes.values())
        return sizes

    def create_benchmark(self, region: Region, size: int, query_count: int | None = None) -> IndexBenchmark:
        catalogue = DerivedCatalogue(self.products[region], size)
        return IndexBenchmark(region, catalogue, self.queries[region][:query_count])


def benchmark_index(samples: BenchmarkSamples, garment_count: int) -> dict[str, Any]:
    """Return the output of `street2shop bench index --json`. Its keys are a public interface."""
    measurements: dict[Region, list[QueryMeasurement]] = {}
    total_bytes, build_seconds, build_cpu_seconds = 0, 0.0, 0.0
    sizes = samples.get_region_sizes(garment_count)
    for region, size in sizes.items():
        benchmark = samples.create_benchmark(region, size)
        with TemporaryDirectory() as directory:
            path = Path(directory, "index")
            start_time, start_cpu_time = time.perf_counter(), time.process_time()
            with path.open("wb") as file:
                benchmark.build_default_index().write(file)
            build_seconds += time.perf_counter() - start_time
            build_cpu_seconds += time.process_time() - start_cpu_time
            total_bytes += path.stat().st_size
            measurements[region] = benchmark.run_queries(CompressedIndex.memory_map(path))
    return {
        "garments": garment_count,
        **summarize_measurements([measurement for region in sizes for measurement in measurements[region]]),
        "bytes_per_garment": round(total_bytes / garment_count, 1),
        "build_s": round(build_seconds, 1),
        "build_cpu_s": round(build_cpu_seconds, 1),
        "regions": {
            region: {"garments": size, **summarize_measurements(measurements[region])}
            for region, size in sizes.items()
        },
        "derived_from": samples.description,
        "difficulty_check": _compare_difficulty(samples) if samples.is_real else {},
    }


def summarize_measurements(measurements: Sequence[QueryMeasurement]) -> dict[str, float]:
    p50, p95 = np.percentile([measurement.total_ms for measurement in measurements], [50, 95])
    return {
        "queries": len(measurements),
        "recall": round(fmean(measurement.recall for measurement in measurements), 4),
        "recall_by_look": round(fmean(measurement.shortlist_recall for measurement in measurements), 4),
        "p50_ms": round(float(p50), 2),
        "p95_ms": round(float(p95), 2),
        "index_p50_ms": round(float(np.median([measurement.index_ms for measurement in measurements])), 2),
    }


def _compare_difficulty(samples: BenchmarkSamples) -> dict[Region, dict[str, Any]]:
    """Compare index recall on the real garments with recall on an equal number of derived garments.

    Exact rescoring is skipped: at this size it would give perfect recall on both.
    """
    comparison = {}
    for region, products in samples.products.items():
        if len(products) >= MIN_INDEX_SIZE:
            real_benchmark = IndexBenchmark(region, RealCatalogue(products), samples.queries[region])
            comparison[region] = {
                "garments": len(products),
                "real": _measure_index_recall(real_benchmark),
                "derived": _measure_index_recall(samples.create_benchmark(region, len(products))),
            }
    return comparison


def _measure_index_recall(benchmark: IndexBenchmark) -> dict[str, float]:
    index = benchmark.build_default_index()

    def compute_recall(scan_count: int) -> float:
        recalls = []
        for vector, exact_shortlist in zip(benchmark.query_vectors, benchmark.exact_shortlists, strict=True):
            ids, _ = index.search(index.projection.project_query(vector), TOP_K, scan_count=scan_count)
            recalls.append(np.isin(exact_shortlist[:TOP_K], ids).mean())
        return round(fmean(recalls), 3)

    return {
        "recall_of_codes_alone": compute_recall(DEFAULT_SCAN_COUNT),
        "recall_in_a_tenth_of_the_lists": compute_recall(len(benchmark.ids) // 10),
    }

"""Measure index methods on one benchmark at several search settings, and plot the results."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from benchmarks.index_methods.inverted import InvertedIndex
from benchmarks.index_methods.product_quantization import (
    DistanceEncodedPqIndex,
    LocallyOptimizedPqIndex,
    OpqIndex,
    PqIndex,
)
from benchmarks.index_methods.space import EuclideanSpace
from s2s_engine.evaluation.index_benchmark import IndexBenchmark, summarize_measurements
from s2s_engine.index.base import OVERSAMPLING_FACTOR, VectorIndex
from s2s_engine.index.compressed import CODE_BYTES, PROJECTED_DIM

SCAN_FRACTIONS = (0.02, 0.05, 0.1, 0.2, 0.4)
# Settings whose labels start with these are reported, but are not points on the recall curve.
NO_RESCORING_LABEL = "no rescoring"
PRODUCTION_LABEL = "production"


class SearchSetting(NamedTuple):
    label: str
    vector_index: VectorIndex  # valid only until the next setting is generated
    oversampling_factor: int


@dataclass(frozen=True)
class IndexMethod:
    name: str
    build_index: Callable[[], Any]
    generate_settings: Callable[[Any], Iterable[SearchSetting]]  # receives the built index
    get_cpu_seconds: Callable[[], float] = time.process_time

    def run_benchmark(self, benchmark: IndexBenchmark) -> dict[str, Any]:
        start_time, start_cpu_time = time.perf_counter(), self.get_cpu_seconds()
        index = self.build_index()
        build_seconds = time.perf_counter() - start_time
        build_cpu_seconds = self.get_cpu_seconds() - start_cpu_time
        summaries: dict[str, dict[str, float]] = {}
        for label, configured_index, oversampling_factor in self.generate_settings(index):
            if not summaries:
                benchmark.run_queries(configured_index, oversampling_factor)  # warms up the caches
            summaries[label] = summarize_measurements(
                benchmark.run_queries(configured_index, oversampling_factor)
            )
        return {
            "method": self.name,
            "garments": len(benchmark.ids),
            "build_s": round(build_seconds, 1),
            "build_cpu_s": round(build_cpu_seconds, 1),
            "bytes_per_garment": round(index.nbytes / len(benchmark.ids), 1),
            "settings": summaries,
        }


def sweep_oversampling(
    index: VectorIndex, factors: Sequence[int] = (1, 2, OVERSAMPLING_FACTOR)
) -> Iterator[SearchSetting]:
    return (SearchSetting(f"oversampling {factor}", index, factor) for factor in factors)


def sweep_scan_count(index: Any, garment_count: int) -> Iterator[SearchSetting]:
    for fraction in SCAN_FRACTIONS:
        index.scan_count = round(fraction * garment_count)
        yield SearchSetting(f"{fraction:.0%} scanned", index, OVERSAMPLING_FACTOR)
    index.scan_count = garment_count
    yield SearchSetting(NO_RESCORING_LABEL, index, 1)


def create_quantization_methods(benchmark: IndexBenchmark) -> list[IndexMethod]:
    """The methods share one space, whose few seconds of construction count towards the first build."""
    get_space = cache(lambda: EuclideanSpace(benchmark, PROJECTED_DIM, CODE_BYTES))
    sweep_scans = partial(sweep_scan_count, garment_count=len(benchmark.ids))
    bits = round(len(benchmark.ids).bit_length() / 2)
    return [
        IndexMethod("PQ", lambda: PqIndex(get_space()), sweep_oversampling),
        IndexMethod("OPQ", lambda: OpqIndex(get_space()), sweep_oversampling),
        IndexMethod("distance-encoded PQ", lambda: DistanceEncodedPqIndex(get_space()), sweep_oversampling),
        IndexMethod("locally optimised PQ", lambda: LocallyOptimizedPqIndex(get_space()), sweep_scans),
        IndexMethod("IVFADC", lambda: InvertedIndex(get_space(), 1, bits), sweep_scans),
        IndexMethod("IVFADC, h² + αr²", lambda: InvertedIndex(get_space(), 1, bits, bin_bits=2), sweep_scans),
        IndexMethod("multi-index", lambda: InvertedIndex(get_space(), 2, bits - 2), sweep_scans),
        IndexMethod(
            "multi-index, h² + αr²", lambda: InvertedIndex(get_space(), 2, bits - 2, bin_bits=1), sweep_scans
        ),
    ]


def plot_results(results: Sequence[dict[str, Any]], output_path: Path) -> None:
    figure = Figure(figsize=(13, 5.2), layout="constrained")
    figure.suptitle(f"{results[0]['garments']:,} garments derived from real ones, on one thread")
    recall_axes, memory_axes, build_axes = figure.subplots(1, 3, width_ratios=[2.4, 1, 1])
    names = [result["method"] for result in results]
    colours = ["black" if "default" in name else f"C{index % 10}" for index, name in enumerate(names)]
    for index, (result, colour) in enumerate(zip(results, colours, strict=True)):
        summaries = [
            summary
            for label, summary in result["settings"].items()
            if not label.startswith((NO_RESCORING_LABEL, PRODUCTION_LABEL))
        ]
        recall_axes.plot(
            [summary["p50_ms"] for summary in summaries],
            [summary["recall"] for summary in summaries],
            marker="os^"[index // 4 % 3],
            markersize=4,
            color=colour,
            label=result["method"],
        )
    recall_axes.set(xscale="log", xlabel="median ms, with re-ranking", ylabel="recall of the exact top 10")
    recall_axes.set_ylim(0.5, 1.01)
    recall_axes.xaxis.set_major_formatter("{x:g}")
    recall_axes.axhline(0.95, color="grey", linewidth=0.8, linestyle=":")
    recall_axes.legend(fontsize="small", loc="lower right")
    recall_axes.grid(alpha=0.3)
    for axes, key, label in (
        (memory_axes, "bytes_per_garment", "bytes per garment"),
        (build_axes, "build_cpu_s", "build CPU seconds"),
    ):
        bars = axes.barh(names, [result[key] for result in results], color=colours)
        axes.bar_label(bars, fmt="{:,.0f}", padding=2)
        axes.set(xlabel=label)
        axes.margins(x=0.25)
        axes.invert_yaxis()
    build_axes.set_yticks([])
    figure.savefig(output_path, dpi=90)

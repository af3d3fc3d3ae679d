import numpy as np
import pytest

from benchmarks.index_methods import comparison
from benchmarks.index_methods.distance_bins import DistanceBins
from tests.support.index_samples import make_benchmark_samples, use_short_codes


@pytest.mark.parametrize("seed", range(3))
def test_distance_bins_estimate_distances_better_than_centroids(seed, monkeypatch):
    """The method assumes high-dimensional points whose distances from their centroids vary widely."""
    use_short_codes(monkeypatch)
    rng = np.random.default_rng(seed)
    points = (rng.standard_normal((2000, 64)) * rng.uniform(0.5, 2, (2000, 1))).astype(np.float32)
    query, points = points[0], points[1:]
    bins = DistanceBins.fit(points, subspace_count=2, cluster_bits=3, bin_bits=2)
    squared_distances = np.square(points - query).sum(axis=1)

    def compute_error(alpha):
        centroids = bins.augment_centroids(alpha)[np.arange(2), bins.codes].reshape(len(points), -1)
        return np.std(np.square(centroids - bins.augment_query(query)).sum(axis=1) - squared_distances)

    alpha = bins.fit_alpha(points, points[:20] + 0.1, neighbour_count=10)
    assert 0 < alpha < 1
    assert compute_error(1) < compute_error(alpha) < compute_error(0)
    bin_sizes = np.bincount(bins.codes[:, 0], minlength=32).reshape(8, 4)
    assert np.ptp(bin_sizes, axis=1).max() <= 1


def test_every_quantization_method_reaches_high_recall(tmp_path, monkeypatch):
    use_short_codes(monkeypatch, comparison)
    monkeypatch.setattr(comparison, "SCAN_FRACTIONS", (0.1, 1))
    benchmark = make_benchmark_samples().create_benchmark("upper", 1000, query_count=4)
    methods = comparison.create_quantization_methods(benchmark)
    results = [method.run_benchmark(benchmark) for method in methods]
    for result in results:
        assert max(summary["recall"] for summary in result["settings"].values()) >= 0.9, result["method"]
    comparison.plot_results(results, tmp_path / "methods.png")
    assert (tmp_path / "methods.png").stat().st_size > 10_000

"""Low-dimensional random garments and short codes, which make index tests fast."""

from s2s_engine.evaluation.index_benchmark import BenchmarkSamples
from s2s_engine.evaluation.synthetic import generate_random_garments
from s2s_engine.index import compressed


def make_small_garments(count, seed, region="upper"):
    return generate_random_garments(region, count, seed, backbone_width=64, part_width=2)


def make_benchmark_samples():
    products, queries = make_small_garments(400, 0), make_small_garments(10, 1)
    return BenchmarkSamples({"upper": products}, {"upper": queries}, is_real=True, description="random")


def use_short_codes(monkeypatch, *other_modules):
    """`other_modules` are the modules that import the patched constants by name."""
    for module in compressed, *other_modules:
        monkeypatch.setattr(module, "CODE_BYTES", 16)
        monkeypatch.setattr(module, "PROJECTED_DIM", 64)
    monkeypatch.setattr(compressed, "KMEANS_ITERATIONS", 3)

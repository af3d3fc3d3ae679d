import faiss
import numpy as np
import psutil
import pytest

from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.index.compressed import CompressedIndex
from s2s_engine.index.projection import compute_balanced_order, fit_projection
from s2s_engine.ranking.query import QueryExample, QueryModifier, build_query
from tests.support.index_samples import make_benchmark_samples, make_small_garments, use_short_codes


@pytest.fixture(scope="module")
def benchmark():
    return make_benchmark_samples().create_benchmark("upper", 3000)


@pytest.fixture(scope="module")
def index_path(benchmark, tmp_path_factory):
    path = tmp_path_factory.mktemp("index") / "upper.index"
    with pytest.MonkeyPatch.context() as monkeypatch, path.open("wb") as file:
        use_short_codes(monkeypatch)
        benchmark.build_default_index().write(file)
    return path


def compute_mean_recall(measurements):
    return np.mean([measurement.recall for measurement in measurements])


def test_full_rank_projection_preserves_inner_product_differences(benchmark):
    _, vectors = benchmark.read_vectors(benchmark.ids[:500])
    dim = vectors.shape[1]
    projection = fit_projection("upper", vectors, dim).reorder_components(compute_balanced_order(dim, 1))
    query = np.random.default_rng(0).standard_normal(dim).astype(np.float32)
    inner_products = projection.project_garments(vectors) @ projection.project_query(query)
    assert np.allclose(inner_products, (vectors - vectors.mean(axis=0)) @ query, atol=0.01)


def test_component_order_balances_subspaces():
    subspaces = compute_balanced_order(24, 6).reshape(6, 4)
    assert sorted(subspaces.ravel()) == list(range(24))
    assert len(set(subspaces.sum(axis=1))) == 1


def test_recall_is_high_for_compressed_index_and_low_for_constant_index(benchmark, index_path):
    class ConstantIndex:
        def find_nearest(self, query_vector, count):
            return np.arange(count)

    assert compute_mean_recall(benchmark.run_queries(CompressedIndex.memory_map(index_path))) >= 0.98
    assert compute_mean_recall(benchmark.run_queries(ConstantIndex())) < 0.3
    _, vectors = benchmark.read_vectors(benchmark.ids)
    assert list(benchmark.exact_shortlists[0]) == list(np.argsort(-vectors @ benchmark.query_vectors[0])[:60])


def test_recall_is_high_for_colour_modifiers_absent_from_training_queries(benchmark, index_path):
    index = CompressedIndex.memory_map(index_path)
    _, vectors = benchmark.read_vectors(benchmark.ids)
    example = QueryExample(make_small_garments(1, 2)[0])
    for colour in ATTRIBUTES["colour"].values:
        query = build_query("upper", [example], None, QueryModifier({"colour": colour}))
        expected_ids = np.argsort(-vectors @ query.shortlist_vector)[:10]
        assert np.isin(expected_ids, index.find_nearest(query.shortlist_vector, 240)).mean() >= 0.9


def test_search_returns_only_allowed_ids(benchmark, index_path):
    index = CompressedIndex.memory_map(index_path)
    query = index.projection.project_query(benchmark.query_vectors[0])
    all_ids, _ = index.search(query, 3000)
    for allowed_ids in benchmark.ids[::100], benchmark.ids[:0]:
        assert list(index.search(query, 50, allowed_ids)[0]) == list(all_ids[np.isin(all_ids, allowed_ids)])


def test_removing_and_adding_garments_restores_results(benchmark, index_path):
    index, query_vector = CompressedIndex.read(index_path), benchmark.query_vectors[0]
    original_ids = index.find_nearest(query_vector, 20)
    index.remove(original_ids[:10].copy())
    assert list(index.find_nearest(query_vector, 10)) == list(original_ids[10:])
    index.add(original_ids[:10].copy(), benchmark.read_vectors)
    assert list(index.find_nearest(query_vector, 20)) == list(original_ids)
    assert sorted(index.get_ids()) == list(benchmark.ids)


def test_memory_mapped_index_does_not_copy_codes(index_path):
    index = CompressedIndex.memory_map(index_path)
    codes = index._faiss_index.invlists.get_codes(int(index._list_sizes.argmax()))
    address = faiss.rev_swig_ptr(codes, 1).ctypes.data
    mappings = psutil.Process().memory_maps(grouped=False)
    address_ranges = [mapping.addr.split("-") for mapping in mappings if mapping.path == str(index_path)]
    assert any(int(start, 16) <= address < int(end, 16) for start, end in address_ranges)
    assert index.nbytes == pytest.approx(index_path.stat().st_size, abs=1000)

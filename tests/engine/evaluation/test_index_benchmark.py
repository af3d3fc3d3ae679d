from dataclasses import replace

import numpy as np
import pytest

from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.evaluation.index_benchmark import benchmark_index
from s2s_engine.evaluation.synthetic import DerivedCatalogue
from s2s_engine.layout import FEATURE_SLICES
from tests.support.index_samples import make_benchmark_samples, make_small_garments, use_short_codes


def test_derived_garments_match_source_variance_without_duplicating_sources():
    sources = make_small_garments(400, 0)
    source_vectors = np.stack([garment.feature_vector for garment in sources])
    derived_vectors = DerivedCatalogue(sources, 400).get_feature_vectors(np.arange(400))
    for columns in FEATURE_SLICES.values():
        expected_variance = source_vectors[:, columns].var(axis=0).sum()
        assert derived_vectors[:, columns].var(axis=0).sum() == pytest.approx(expected_variance, rel=0.35)
    assert np.allclose(derived_vectors[:, ATTRIBUTES["colour"].columns].sum(axis=1), 1, atol=1e-4)
    columns = FEATURE_SLICES["backbone"]
    assert np.median((derived_vectors[:, columns] @ source_vectors[:, columns].T).max(axis=1)) < 0.85


def test_benchmark_splits_regions_proportionally_and_reports_difficulty(monkeypatch):
    use_short_codes(monkeypatch)
    upper_samples = make_benchmark_samples()
    samples = replace(
        upper_samples,
        products=upper_samples.products | {"lower": make_small_garments(200, 0, "lower")},
        queries=upper_samples.queries | {"lower": make_small_garments(5, 1, "lower")},
    )
    assert samples.get_region_sizes(601) == {"upper": 601}

    report = benchmark_index(samples, 1000)

    region_sizes = {region: summary["garments"] for region, summary in report["regions"].items()}
    assert region_sizes == {"upper": 667, "lower": 333}
    assert report["recall"] >= 0.98
    assert report["p50_ms"] > report["index_p50_ms"] > 0
    difficulty = report["difficulty_check"]["upper"]
    assert difficulty["real"].keys() == difficulty["derived"].keys()

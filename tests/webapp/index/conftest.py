import pytest
from django.db import transaction

from tests.webapp.index.catalogue import MIN_INDEXED_GARMENTS, SyntheticCatalogue, generate_features
from webapp.catalogue.models import Shop


@pytest.fixture(scope="module")
def module_catalogue(django_db_setup, django_db_blocker):
    """Created once per module, and rolled back afterwards."""
    with django_db_blocker.unblock(), transaction.atomic():
        catalogue = SyntheticCatalogue(Shop.objects.create(slug="large", name="Large"))
        catalogue.initial_ids = catalogue.add_garments(generate_features(MIN_INDEXED_GARMENTS + 100, seed=0))
        yield catalogue
        transaction.set_rollback(True)


@pytest.fixture
def catalogue(module_catalogue, db, monkeypatch, tmp_path):
    """A catalogue with no index yet, with index settings scaled down for speed."""
    monkeypatch.setenv("S2S_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("webapp.index.builder.MIN_INDEXED_GARMENTS", MIN_INDEXED_GARMENTS)
    monkeypatch.setattr("webapp.index.builder.MAX_UNINDEXED_GARMENTS", 20)
    monkeypatch.setattr("webapp.index.cache._caches", {})
    monkeypatch.setattr("s2s_engine.index.compressed.KMEANS_ITERATIONS", 1)
    monkeypatch.setattr("s2s_engine.index.compressed.CODE_BYTES", 24)
    return module_catalogue

"""Index files are updated and repaired without interrupting searches."""

from datetime import timedelta
from pathlib import Path
from typing import NamedTuple
from unittest.mock import Mock

import numpy as np
import pytest
from django.db.models import F

from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.version import EXTRACTOR_VERSION
from tests.webapp.index.catalogue import SyntheticCatalogue, build_query_vector, generate_features
from webapp.catalogue.feature_versions import get_or_create_active_feature_version, start_feature_version
from webapp.catalogue.models import FeatureVersion, Garment, Photo
from webapp.core import paths
from webapp.index import builder, cache, files
from webapp.index.builder import maintain_indexes
from webapp.index.cache import get_snapshot
from webapp.index.models import StoredIndex
from webapp.learning.registry import LiveModel
from webapp.reindexing.service import promote_completed_versions

QUERY_VECTOR = build_query_vector(generate_features(3, seed=1)[0])


class IndexPaths(NamedTuple):
    stored: Path
    local: Path


@pytest.fixture
def index_paths(catalogue, tmp_path):
    """Build and open an index, and return the paths of its file in shared storage and its local copy."""
    maintain_indexes()
    get_snapshot(catalogue.partition)
    (stored_path,) = (tmp_path / "media/indexes").iterdir()
    (local_path,) = paths.get_scratch_directory("indexes").iterdir()
    return IndexPaths(stored_path, local_path)


def wait_for_snapshot(partition):
    """Return the snapshot after any pending index has been opened in the background."""
    get_snapshot(partition)
    cache._executor.submit(lambda: None).result()
    return get_snapshot(partition)


def backdate_last_check():
    StoredIndex.objects.update(checked_at=F("checked_at") - timedelta(hours=1))


def corrupt_file(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"corrupt!" * 100)


def truncate_file(path):
    path.write_bytes(b"")


def assert_shortlist_is_exact(catalogue):
    assert catalogue.get_shortlist(QUERY_VECTOR) == catalogue.compute_exact_shortlist(QUERY_VECTOR)


def test_new_garments_are_appended_and_many_trigger_retraining(catalogue, index_paths):
    initial_index = StoredIndex.objects.get()
    catalogue.add_garments(generate_features(3, seed=1))
    backdate_last_check()
    maintain_indexes()
    assert StoredIndex.objects.get().digest == initial_index.digest

    Garment.objects.filter(pk__in=catalogue.initial_ids[:5]).delete()
    catalogue.add_garments(generate_features(20, seed=2))
    maintain_indexes()
    assert StoredIndex.objects.get().max_trained_garment_id == initial_index.max_trained_garment_id
    snapshot = wait_for_snapshot(catalogue.partition)
    assert sorted(snapshot.index.get_ids()) == list(catalogue.partition.get_ids())
    assert len(snapshot.recent_ids) == 0
    assert_shortlist_is_exact(catalogue)
    assert not any(path.exists() for path in index_paths)

    max_id = catalogue.add_garments(generate_features(260, seed=3))[-1]
    maintain_indexes()
    assert StoredIndex.objects.get().max_trained_garment_id == max_id


def test_deleted_garments_are_removed_and_small_partition_loses_its_index(catalogue, index_paths):
    for remaining_count, expected_counts in (400, [400]), (100, []):
        Garment.objects.filter(pk__in=catalogue.initial_ids[remaining_count:]).delete()
        backdate_last_check()
        maintain_indexes()
        assert list(StoredIndex.objects.values_list("garment_count", flat=True)) == expected_counts
        assert len(list(index_paths.stored.parent.iterdir())) == len(expected_counts)
        assert_shortlist_is_exact(catalogue)


@pytest.mark.parametrize("modify_file", [Path.unlink, Path.touch, corrupt_file, truncate_file])
def test_modified_local_copy_is_restored(catalogue, index_paths, modify_file):
    modify_file(index_paths.local)
    assert_shortlist_is_exact(catalogue)
    assert wait_for_snapshot(catalogue.partition) is not None
    assert index_paths.local.read_bytes() == index_paths.stored.read_bytes()


@pytest.mark.parametrize("modify_file", [Path.unlink, corrupt_file, truncate_file])
def test_index_without_valid_copy_is_rebuilt_while_searches_continue(catalogue, index_paths, modify_file):
    valid_content = index_paths.stored.read_bytes()
    for path in index_paths:
        modify_file(path)
    wait_for_snapshot(catalogue.partition)
    assert_shortlist_is_exact(catalogue)
    maintain_indexes()
    assert wait_for_snapshot(catalogue.partition) is not None
    assert [path.read_bytes() for path in index_paths] == [valid_content, valid_content]


def test_missing_stored_file_is_rebuilt_before_any_host_requests_it(index_paths):
    index_paths.stored.unlink()
    maintain_indexes()
    assert index_paths.stored.exists()


def test_second_host_downloads_index_and_storage_outage_does_not_invalidate_it(
    catalogue, index_paths, monkeypatch, tmp_path
):
    monkeypatch.setenv("S2S_HOME", str(tmp_path / "second host"))
    with monkeypatch.context() as outage_patch:
        outage_patch.setattr(cache, "_caches", {})
        outage_patch.setattr(files.storage, "open", Mock(side_effect=ConnectionError))
        assert get_snapshot(catalogue.partition) is None
        assert_shortlist_is_exact(catalogue)
    assert StoredIndex.objects.get().is_usable
    cache._caches.clear()
    assert get_snapshot(catalogue.partition) is not None
    assert (paths.get_scratch_directory("indexes") / index_paths.local.name).exists()


def test_reindex_is_promoted_only_after_its_index_is_built(catalogue, index_paths):
    shop_id = catalogue.shop.pk
    new_version_id = start_feature_version(shop_id, EXTRACTOR_VERSION).pk
    Photo.objects.update(feature_version_id=new_version_id)
    garments = list(Garment.objects.all())
    for garment in garments:
        garment.pk, garment.feature_version_id = None, new_version_id
    Garment.objects.bulk_create(garments)
    promote_completed_versions()
    assert get_or_create_active_feature_version(shop_id).id == catalogue.partition.feature_version_id

    maintain_indexes()
    promote_completed_versions()
    assert get_or_create_active_feature_version(shop_id).id == new_version_id
    assert get_snapshot(SyntheticCatalogue(catalogue.shop, new_version_id).partition) is not None

    FeatureVersion.objects.update(closed_at=F("closed_at") - timedelta(hours=1))
    maintain_indexes()
    assert not any(path.exists() for path in index_paths)


def test_failing_build_is_retried_with_backoff_and_eventually_unblocks_reindex(catalogue, monkeypatch):
    monkeypatch.setattr(builder, "_write_index", Mock(side_effect=RuntimeError))
    feature_version_id = catalogue.partition.feature_version_id
    for attempt in range(1, builder.MAX_ATTEMPTS + 2):
        assert not builder.has_current_indexes(feature_version_id)
        maintain_indexes()
        maintain_indexes()
        assert StoredIndex.objects.get().attempts == attempt
        backdate_last_check()
    assert builder.has_current_indexes(feature_version_id)
    assert_shortlist_is_exact(catalogue)


def test_index_is_retrained_when_the_adaptation_changes(catalogue, monkeypatch):
    maintain_indexes()
    unadapted_digest = StoredIndex.objects.get().digest
    dim = len(QUERY_VECTOR[FEATURE_SLICES["backbone"]])
    adaptation = Mock(regression=np.eye(dim, 8, dtype=np.float32), query_scale=20)
    adaptation.transform_features = lambda region, garments, is_shop_photo: garments
    monkeypatch.setattr(builder, "get_live_version", lambda *_: 5)
    monkeypatch.setattr(builder, "load_live_model", lambda *_: LiveModel(5, adaptation))

    maintain_indexes()

    stored_index = StoredIndex.objects.get()
    assert (stored_index.adaptation_version, stored_index.digest != unadapted_digest) == (5, True)

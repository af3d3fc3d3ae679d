"""Builds and updates an index for each large partition of each open feature version."""

import logging
from datetime import timedelta
from typing import cast

import numpy as np
from django.db.models import F, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from s2s_engine.types import REGIONS, IdArray, Region
from webapp.catalogue.feature_versions import FeatureVersionRef
from webapp.catalogue.models import FeatureVersion
from webapp.core.db import INDEX_BUILD_LOCK, try_advisory_lock
from webapp.index import files
from webapp.index.models import INDEX_FORMAT, StoredIndex
from webapp.index.partitions import IndexPartition, read_feature_vectors
from webapp.learning.registry import ADAPTATION_NAME, MODEL_REGISTRY, get_live_version, load_live_model

# Below this partition size, pgvector's exact scan is as fast as the index.
MIN_INDEXED_GARMENTS = 2000
# Garments newer than the file are scanned exactly. The file is rewritten when there are this many.
MAX_UNINDEXED_GARMENTS = 2000
MAX_DELETED_FRACTION = 0.1
MAX_UNTRAINED_FRACTION = 1 / 3
# Counting deleted garments requires reading all ids, so it is not done on every run.
DELETION_CHECK_INTERVAL = timedelta(minutes=10)
INITIAL_RETRY_DELAY = timedelta(seconds=10)
# A search that started before a version switch still uses the old version's index.
CLOSED_VERSION_INDEX_TTL = timedelta(seconds=20)
# After this many failed builds, a reindex stops waiting for its index.
MAX_ATTEMPTS = 3

logger = logging.getLogger(__name__)


def maintain_indexes() -> None:
    """Build, update and delete indexes as needed. Do nothing if another worker is already doing so."""
    with try_advisory_lock(INDEX_BUILD_LOCK) as acquired:
        if not acquired:
            return
        expired_indexes = StoredIndex.objects.filter(
            feature_version__closed_at__lt=Now() - CLOSED_VERSION_INDEX_TTL
        )
        deleted_count, _ = expired_indexes.delete()
        if deleted_count:
            _prune_files()
        open_versions = FeatureVersion.objects.filter(status__in=FeatureVersion.OPEN)
        for feature_version_id in open_versions.values_list("pk", flat=True):
            for region in REGIONS:
                try:
                    _maintain_index(IndexPartition(feature_version_id, region))
                except Exception:
                    logger.exception(
                        "Failed to build the %s index of feature version %s", region, feature_version_id
                    )


def has_current_indexes(feature_version_id: int) -> bool:
    """Return whether every index of the feature version is up to date or has exceeded MAX_ATTEMPTS."""
    for region in REGIONS:
        partition = IndexPartition(feature_version_id, region)
        if (stored_index := _filter_by_partition(partition).first()) is None:
            if partition.has_at_least(MIN_INDEXED_GARMENTS):
                return False
        elif _is_stale(stored_index) and stored_index.attempts <= MAX_ATTEMPTS:
            return False
    return True


def _maintain_index(partition: IndexPartition) -> None:
    if (stored_index := _filter_by_partition(partition).first()) is None:
        if not partition.has_at_least(MIN_INDEXED_GARMENTS):
            return
        stored_index = StoredIndex.objects.create(
            feature_version_id=partition.feature_version_id, region=partition.region
        )
    elapsed = timezone.now() - stored_index.checked_at
    if stored_index.attempts and elapsed < INITIAL_RETRY_DELAY * 2 ** min(stored_index.attempts - 1, 8):
        return
    if stored_index.digest and not files.is_stored(stored_index.digest, stored_index.size):
        stored_index.digest = ""
    if not _is_stale(stored_index) and elapsed < DELETION_CHECK_INTERVAL:
        return

    # The attempt is counted first, so that the backoff also applies to a build that kills its worker.
    _filter_by_partition(partition).update(attempts=F("attempts") + 1, checked_at=Now())
    garment_ids = partition.get_committed_ids()
    if len(garment_ids) < MIN_INDEXED_GARMENTS / 2:
        stored_index.delete()
    elif _is_stale(stored_index) or _has_too_many_deletions(stored_index, garment_ids):
        _write_index(stored_index, garment_ids)
    _filter_by_partition(partition).update(attempts=0)
    _prune_files()


def _is_stale(stored_index: StoredIndex) -> bool:
    return not _is_trained_for_live_queries(stored_index) or _get_partition(stored_index).has_at_least(
        MAX_UNINDEXED_GARMENTS, after_id=stored_index.max_garment_id
    )


def _is_trained_for_live_queries(stored_index: StoredIndex) -> bool:
    """The projection favours the directions that queries use, and the shop's adaptation changes those."""
    live_version = get_live_version(_get_feature_version(stored_index), MODEL_REGISTRY[ADAPTATION_NAME])
    return stored_index.is_usable and stored_index.adaptation_version == live_version


def _has_too_many_deletions(stored_index: StoredIndex, garment_ids: IdArray) -> bool:
    remaining_count = int((garment_ids <= stored_index.max_garment_id).sum())
    return remaining_count < (1 - MAX_DELETED_FRACTION) * stored_index.garment_count


def _write_index(stored_index: StoredIndex, garment_ids: IdArray) -> None:
    """Write a new file: an update of the current index if it is still well trained, else a new index."""
    from s2s_engine.index.compressed import CompressedIndex  # Only a worker that builds should load FAISS.

    partition, max_garment_id = _get_partition(stored_index), int(garment_ids[-1])
    index, max_trained_id = None, stored_index.max_trained_garment_id
    adaptation_version = stored_index.adaptation_version
    if (
        _is_trained_for_live_queries(stored_index)
        and (garment_ids > max_trained_id).mean() <= MAX_UNTRAINED_FRACTION
    ):
        try:
            index = CompressedIndex.read(files.get_local_copy(stored_index.digest))
        except files.CorruptIndexError as error:
            logger.warning("Rebuilding the %s: %s", stored_index, error)
    if index is None:
        adaptation = load_live_model(_get_feature_version(stored_index), MODEL_REGISTRY[ADAPTATION_NAME])
        index = CompressedIndex.build(partition.region, garment_ids, read_feature_vectors, adaptation.model)
        max_trained_id, adaptation_version = max_garment_id, adaptation.version
    else:
        indexed_ids = index.get_ids()
        index.remove(np.setdiff1d(indexed_ids, garment_ids, assume_unique=True))
        index.add(np.setdiff1d(garment_ids, indexed_ids, assume_unique=True), read_feature_vectors)
    digest, size = files.upload_index(index)
    _filter_by_partition(partition).update(
        format=INDEX_FORMAT,
        digest=digest,
        size=size,
        garment_count=len(index),
        max_garment_id=max_garment_id,
        max_trained_garment_id=max_trained_id,
        adaptation_version=adaptation_version,
    )


def _prune_files() -> None:
    used_digests = set(StoredIndex.objects.values_list("digest", flat=True))
    files.prune_stored_files(used_digests)
    files.prune_local_copies(used_digests)


def _get_feature_version(stored_index: StoredIndex) -> FeatureVersionRef:
    version = stored_index.feature_version
    return FeatureVersionRef(version.pk, version.shop_id, version.extractor_version)


def _get_partition(stored_index: StoredIndex) -> IndexPartition:
    return IndexPartition(stored_index.feature_version_id, cast("Region", stored_index.region))


def _filter_by_partition(partition: IndexPartition) -> QuerySet[StoredIndex]:
    return StoredIndex.objects.filter(
        feature_version_id=partition.feature_version_id, region=partition.region
    )

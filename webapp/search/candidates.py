"""Loads shortlisted garments for re-ranking, through a per-process LRU cache."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from cachetools import LRUCache

from s2s_engine.attributes import Prediction, name_attributes
from s2s_engine.ranking.models import RankingModels
from s2s_engine.types import Features, Region
from webapp.catalogue.feature_versions import FeatureVersionRef, get_or_create_active_feature_version
from webapp.catalogue.features import fetch_features
from webapp.core.db import fetch_rows
from webapp.learning.registry import get_ranking_models
from webapp.search.concurrency import map_concurrently

CACHE_SIZE_BYTES = 150_000_000
_MIN_CONCURRENT_READ_COUNT = 20

_PHOTO_IDS_SQL = "SELECT id, photo_id FROM catalogue_garment WHERE id = ANY(%s::bigint[])"


@dataclass(frozen=True)
class SearchContext:
    """A shop's feature version and live models, read once per search so that versions cannot be mixed."""

    feature_version: FeatureVersionRef
    ranking_models: RankingModels
    model_versions: dict[str, int]

    @classmethod
    def load(cls, shop_id: int) -> Self:
        feature_version = get_or_create_active_feature_version(shop_id)
        return cls(feature_version, *get_ranking_models(feature_version))


@dataclass(frozen=True)
class Candidate:
    """A catalogue garment whose features have been transformed by the shop's ranking models."""

    garment_id: int
    photo_id: int
    features: Features  # float32, because NumPy converts float16 slowly

    @cached_property
    def attributes(self) -> dict[str, Prediction]:
        return name_attributes(self.features.attributes)

    @property
    def nbytes(self) -> int:
        features, descriptors = self.features, self.features.descriptors
        arrays: list[np.ndarray | None] = [features.feature_vector, features.parts, features.embedding]
        arrays += [descriptors.pooled, descriptors.local] if descriptors else []
        return sum(array.nbytes for array in arrays if array is not None)


# Keyed by (shop id, garment id). Garments are immutable, so an entry is valid until the context changes.
type _CandidateCache = LRUCache[tuple[int, int], Candidate]
_candidate_cache: _CandidateCache = LRUCache(CACHE_SIZE_BYTES, getsizeof=lambda candidate: candidate.nbytes)
# The feature version id and model versions of each shop's cached entries.
_cached_versions: dict[int, tuple[int, dict[str, int]]] = {}
_cache_lock = threading.Lock()


def load_candidates(context: SearchContext, region: Region, garment_ids: Sequence[int]) -> list[Candidate]:
    """Return the candidates in the order of `garment_ids`. Deleted garments may be omitted."""
    shop_id = context.feature_version.shop_id
    with _lock_cache(context) as cache:
        candidates = {
            garment_id: candidate
            for garment_id in garment_ids
            if (candidate := cache.get((shop_id, garment_id)))
        }
    if missing_ids := [garment_id for garment_id in garment_ids if garment_id not in candidates]:
        # In a large catalogue most rows come from disk, where two concurrent reads take as long as one.
        is_concurrent = len(missing_ids) >= _MIN_CONCURRENT_READ_COUNT
        id_batches = [missing_ids[::2], missing_ids[1::2]] if is_concurrent else [missing_ids]
        batches = map_concurrently(partial(_fetch_candidates, context, region), id_batches)
        fetched = {candidate.garment_id: candidate for batch in batches for candidate in batch}
        candidates |= fetched
        with _lock_cache(context) as cache:
            cache.update(((shop_id, garment_id), candidate) for garment_id, candidate in fetched.items())
    return [candidates[garment_id] for garment_id in garment_ids if garment_id in candidates]


def _fetch_candidates(context: SearchContext, region: Region, garment_ids: list[int]) -> list[Candidate]:
    photo_ids = dict(fetch_rows(_PHOTO_IDS_SQL, [garment_ids]))
    stored_features = fetch_features(photo_ids)
    transformed_features = context.ranking_models.transform_products(region, list(stored_features.values()))
    return [
        Candidate(garment_id, photo_ids[garment_id], features)
        for garment_id, features in zip(stored_features, transformed_features, strict=True)
    ]


@contextmanager
def _lock_cache(context: SearchContext) -> Iterator[_CandidateCache]:
    """Lock the cache, and evict the shop's entries if they are for other feature or model versions."""
    shop_id = context.feature_version.shop_id
    versions = context.feature_version.id, context.model_versions
    with _cache_lock:
        if _cached_versions.get(shop_id) != versions:
            for key in [key for key in _candidate_cache if key[0] == shop_id]:
                del _candidate_cache[key]
            _cached_versions[shop_id] = versions
        yield _candidate_cache

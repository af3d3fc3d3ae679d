"""A dataset's catalogue in memory, ranked as on the server, for experiments with many searches."""

import csv
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from s2s_engine.extractor import Extractor
from s2s_engine.learning.pairs import NEGATIVE_COUNT, Pair
from s2s_engine.learning.transfer.model import Transfer
from s2s_engine.learning.transfer.training import train_transfer
from s2s_engine.photos import read_photo
from s2s_engine.ranking.models import RankingModels
from s2s_engine.ranking.query import SHORTLIST_SIZE, QueryExample
from s2s_engine.ranking.scoring import score_candidates
from s2s_engine.types import REGIONS, Features, FloatArray, Garment, ImageArray, Region
from webapp.core.paths import get_models_directory

RESULT_COUNT = 20


@dataclass(frozen=True)
class PhotoQuery:
    id: str
    region: Region
    features: Features | None  # None if no garment was detected
    match_index: int | None  # the product index of the exact match, if known


class InMemoryShop:
    """Products are indexed in the row order of catalogue.csv. Features are cached in `cache_directory`."""

    def __init__(self, dataset_directory: Path, cache_directory: Path) -> None:
        self._dataset_directory, self._cache_directory = dataset_directory, cache_directory
        garments = self._load_garments(
            "catalogue", lambda photo, _: _get_extractor().extract_product_garment(photo)
        )
        self.product_ids, self.garments = list(garments), list(garments.values())
        self._indices_by_region = {
            region: np.flatnonzero([bool(garment) and garment.region == region for garment in self.garments])
            for region in REGIONS
        }
        self.replace_features({})

    def replace_features(self, features_by_index: Mapping[int, Features]) -> None:
        for index, features in features_by_index.items():
            self.garments[index] = replace(self.garments[index], features=features)
        self._vectors_by_region = {
            region: np.array(
                [self.get_features(index).feature_vector for index in indices.tolist()], np.float32
            )
            for region, indices in self._indices_by_region.items()
        }

    def get_features(self, product_index: int) -> Features:
        return self.garments[product_index].features

    def load_queries(self, table_name: str) -> list[PhotoQuery]:
        garments = self._load_garments(
            table_name, lambda photo, row: next(iter(_get_extractor().street(photo, row["region"])), None)
        )
        indices = {product_id: index for index, product_id in enumerate(self.product_ids)}
        return [
            PhotoQuery(
                row["id"], row["region"], garment and garment.features, indices.get(row.get("match", ""))
            )
            for row, garment in zip(self._read_rows(table_name), garments.values(), strict=True)
        ]

    def train_transfer(self, auxiliary_directory: Path) -> Transfer | None:
        """Return None if validation rejects the model."""
        paths = {path.stem: path for path in sorted(auxiliary_directory.iterdir())}
        garments_by_photo = self._extract_with_cache(
            "auxiliary", paths, lambda photo, _: _get_extractor().extract_auxiliary_garments(photo)
        )
        garments = [garment for photo_garments in garments_by_photo.values() for garment in photo_garments]
        auxiliary = {
            region: [garment.features for garment in garments if garment.region == region]
            for region in REGIONS
        }
        products = {
            region: list(map(self.get_features, indices.tolist()))
            for region, indices in self._indices_by_region.items()
        }
        result = train_transfer(products, auxiliary, None, lambda progress: None)
        return result.model if result.is_accepted else None

    def search_products(self, photo_query: PhotoQuery, models: RankingModels) -> list[int]:
        """Return the indices of the top RESULT_COUNT products, best first."""
        region = photo_query.region
        if photo_query.features is None or not len(self._indices_by_region[region]):
            return []
        query = models.build_query(region, [QueryExample(photo_query.features)])
        shortlist = self._get_shortlist(region, query.shortlist_vector)
        scores = score_candidates(
            query, models.transform_products(region, list(map(self.get_features, shortlist)))
        ).scores
        return [shortlist[row] for row in np.argsort(-scores, kind="stable")[:RESULT_COUNT]]

    def get_negatives(self, pair: Pair) -> Sequence[Features]:
        query = RankingModels().build_query(pair.region, [QueryExample(pair.worn)])
        shortlist = self._get_shortlist(pair.region, query.shortlist_vector)
        negatives = [index for index in shortlist if index != pair.product_id][:NEGATIVE_COUNT]
        return list(map(self.get_features, negatives))

    def _get_shortlist(self, region: Region, query_vector: FloatArray) -> list[int]:
        rows = np.argsort(-(self._vectors_by_region[region] @ query_vector))[:SHORTLIST_SIZE]
        return self._indices_by_region[region][rows].tolist()

    def _read_rows(self, table_name: str) -> list[dict[str, Any]]:
        with (self._dataset_directory / f"{table_name}.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    def _load_garments(
        self, table_name: str, extract: Callable[[ImageArray, Any], Garment | None]
    ) -> dict[str, Any]:
        rows = {row["id"]: row for row in self._read_rows(table_name)}
        paths = {row_id: self._dataset_directory / row["image"] for row_id, row in rows.items()}
        cache_name = f"{self._dataset_directory.name}_{table_name}"
        return self._extract_with_cache(cache_name, paths, lambda photo, row_id: extract(photo, rows[row_id]))

    def _extract_with_cache(
        self, cache_name: str, paths: dict[str, Path], extract: Callable[[ImageArray, str], Any]
    ) -> dict[str, Any]:
        cache_path = self._cache_directory / f"{cache_name}.pkl"
        if not cache_path.exists():
            results = {
                row_id: extract(read_photo(path.read_bytes()), row_id)
                for row_id, path in tqdm(paths.items(), cache_name)
            }
            self._cache_directory.mkdir(parents=True, exist_ok=True)
            cache_path.write_bytes(pickle.dumps(results))
        return dict(pickle.loads(cache_path.read_bytes()))


@cache
def _get_extractor() -> Extractor:
    return Extractor(get_models_directory(), threads=2)

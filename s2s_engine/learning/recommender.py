"""Item-to-item recommendations ("Shoppers also liked") by matrix factorisation.

The item factors are the leading singular vectors of the shopper × product click matrix. Two products are
close if they were clicked by the same shoppers, or by shoppers with similar click histories.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy  # Subpackages load lazily, and only training needs one.
from numpy.typing import NDArray
from safetensors.numpy import load, save

from s2s_engine.learning.validation import get_holdout_shopper_mask
from s2s_engine.types import FloatArray, IdArray

RECOMMENDER_FORMAT = 1

MAX_FACTORS = 64
# With fewer click sources, a product's factors would be noise, or would reveal one person's history.
MIN_SOURCES_PER_PRODUCT = 3
MIN_PRODUCTS = 10
MIN_AFFINITY = 0.1
MAX_VALIDATION_SHOPPERS = 2000
MIN_VALIDATION_SHOPPERS = 10
VALIDATION_TOP_K = 10

# Field name -> array key in the serialised model. The keys are part of RECOMMENDER_FORMAT.
_ARRAY_KEYS = {"product_ids": "products", "factors": "factors", "popularity": "strengths"}

# Maps a product id to the recommended product ids, best first.
type RecommendFunction = Callable[[int], list[int]]


class Interactions(NamedTuple):
    """Parallel arrays with at most one row for each (shopper, product)."""

    shopper_ids: IdArray
    source_hashes: IdArray  # shared by shoppers who may be the same person
    product_ids: IdArray

    def select_rows(self, mask: NDArray[np.bool_]) -> Interactions:
        return Interactions(*(column[mask] for column in self))


@dataclass(frozen=True)
class ItemRecommender:
    product_ids: IdArray  # ascending
    factors: FloatArray  # (products, factors), unit rows
    popularity: FloatArray  # (products,): multiplied by an affinity, it estimates co-click frequency

    def get_related_products(self, product_id: int, limit: int) -> dict[int, float]:
        """Return {product id: affinity up to 1}, best first. Empty if `product_id` has too few clicks."""
        row = int(np.searchsorted(self.product_ids, product_id))
        if row == len(self.product_ids) or self.product_ids[row] != product_id:
            return {}
        affinities = self.factors @ self.factors[row]
        affinities[row] = 0
        candidate_rows = np.flatnonzero(affinities >= MIN_AFFINITY)
        scores = (affinities * self.popularity)[candidate_rows]
        top_rows = candidate_rows[np.argsort(-scores, kind="stable")[:limit]]
        return dict(
            zip(self.product_ids[top_rows].tolist(), affinities[top_rows].clip(max=1).tolist(), strict=True)
        )

    def recommend_products(self, product_id: int) -> list[int]:
        return list(self.get_related_products(product_id, VALIDATION_TOP_K))

    def to_bytes(self) -> bytes:
        return save({key: np.ascontiguousarray(getattr(self, field)) for field, key in _ARRAY_KEYS.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load(bytes(data))
        return cls(**{field: arrays[key] for field, key in _ARRAY_KEYS.items()})


def split_interactions(interactions: Interactions) -> tuple[Interactions, list[tuple[int, int]]]:
    """Return the training set, and (previous product, next product) for each holdout shopper.

    `interactions` must be ordered newest first.
    """
    is_holdout = get_holdout_shopper_mask(interactions.shopper_ids)
    holdout = interactions.select_rows(is_holdout)
    histories: dict[int, list[int]] = {}
    for shopper_id, product_id in zip(
        holdout.shopper_ids.tolist(), holdout.product_ids.tolist(), strict=True
    ):
        histories.setdefault(shopper_id, []).append(product_id)
    transitions = [(history[1], history[0]) for history in histories.values() if len(history) > 1]
    return interactions.select_rows(~is_holdout), transitions[:MAX_VALIDATION_SHOPPERS]


def fit_recommender(interactions: Interactions) -> ItemRecommender | None:
    """Return None if too few products have been clicked together."""
    interactions = interactions.select_rows(_count_occurrences(interactions.shopper_ids) > 1)
    # One entry for each distinct (product, click source).
    clicked_ids = np.unique(np.stack([interactions.product_ids, interactions.source_hashes]), axis=1)[0]
    eligible_ids = clicked_ids[_count_occurrences(clicked_ids) >= MIN_SOURCES_PER_PRODUCT]
    interactions = interactions.select_rows(np.isin(interactions.product_ids, eligible_ids))
    shopper_ids, rows = np.unique(interactions.shopper_ids, return_inverse=True)
    product_ids, columns = np.unique(interactions.product_ids, return_inverse=True)
    if min(len(shopper_ids), len(product_ids)) < MIN_PRODUCTS:
        return None
    # Without this normalisation, very active shoppers and best-sellers would dominate the factors.
    damping = np.sqrt(np.bincount(columns) + MIN_SOURCES_PER_PRODUCT)
    values = 1 / np.sqrt(_count_occurrences(rows)) / damping[columns]
    matrix = scipy.sparse.csr_array((values, (rows, columns)))
    factor_count = min(MAX_FACTORS, min(matrix.shape) // 3)
    _, singular_values, Vt = scipy.sparse.linalg.svds(matrix, factor_count, rng=0)
    # Squaring suppresses the weaker factors, which are mostly noise.
    factors = (Vt.T * singular_values**2).astype(np.float32)
    norms = np.linalg.norm(factors, axis=1)
    # The direction of a near-zero factor vector is only rounding error.
    is_valid = norms > 1e-4
    popularity = (norms * damping).astype(np.float32)
    unit_factors = factors[is_valid] / norms[is_valid, None]
    return ItemRecommender(product_ids[is_valid], unit_factors, popularity[is_valid])


def build_popularity_baseline(interactions: Interactions) -> RecommendFunction:
    product_ids, counts = np.unique(interactions.product_ids, return_counts=True)
    top_ids = product_ids[np.argsort(-counts, kind="stable")[: VALIDATION_TOP_K + 1]].tolist()
    return lambda product_id: [top_id for top_id in top_ids if top_id != product_id][:VALIDATION_TOP_K]


def add_fallback(recommend: RecommendFunction, fallback: RecommendFunction) -> RecommendFunction:
    return lambda product_id: recommend(product_id) or fallback(product_id)


def compute_hit_rate(recommend: RecommendFunction, transitions: list[tuple[int, int]]) -> float:
    """Return the fraction of transitions whose next product is recommended for the previous product."""
    return sum(next_id in recommend(previous_id) for previous_id, next_id in transitions) / len(transitions)


def _count_occurrences(ids: IdArray) -> IdArray:
    """Return, for each element of `ids`, the number of times that its value occurs."""
    _, inverse, counts = np.unique(ids, return_inverse=True, return_counts=True)
    return counts[inverse]

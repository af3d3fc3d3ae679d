"""Street-shop pairs, and the validation of ranking models on them by weighted mean reciprocal rank.

A pair is a worn garment and either its own product photo or the product that a shopper clicked for it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from s2s_engine.learning.validation import is_holdout_product
from s2s_engine.ranking.models import RankingModels
from s2s_engine.ranking.query import QueryExample
from s2s_engine.ranking.scoring import score_candidates
from s2s_engine.types import Features, FloatArray, Region

# A result is assumed to be examined with probability 1/√position. Larger weights mostly add noise.
MAX_PROPENSITY_WEIGHT = 3.0

# Training and holdout pairs of both regions together.
MAX_PAIRS = 4000
MAX_VALIDATION_PAIRS = 300
MIN_VALIDATION_CLICKS = 30
NEGATIVE_COUNT = 16
# Position bias makes clicks favour the ranking that they were logged under, even with propensity weights.
# With simulated noisy clicks, a better ranking scored up to this much lower.
POSITION_BIAS_MARGIN = 0.01
# As a fraction of the standard deviation of a query's scores. A near tie counts as half a rank, which
# reduces the variance on small validation sets.
_SOFT_RANK_TEMPERATURE = 0.1


@dataclass(frozen=True)
class Pair:
    region: Region
    worn: Features
    product: Features
    product_id: int
    position: int | None = None  # 1-based position of the clicked result; None for a catalogue pair

    @property
    def weight(self) -> float:
        """The clipped inverse of the probability that the shopper examined `position`."""
        return min((self.position or 1) ** 0.5, MAX_PROPENSITY_WEIGHT)


# Returns hard negatives: the other products that a search for the pair's worn garment would shortlist.
type NegativeSampler = Callable[[Pair], Sequence[Features]]


@dataclass(frozen=True)
class PairEvaluation:
    reciprocal_ranks: FloatArray  # (models, pairs)
    pair_weights: FloatArray  # (pairs,), sums to 1
    position_bias_margin: float

    def get_score(self, model_index: int) -> float:
        return float(self.reciprocal_ranks[model_index] @ self.pair_weights)

    def is_non_inferior(self, model_index: int, baseline_index: int) -> bool:
        """Allow a deficit of up to `position_bias_margin` plus one standard error of the difference."""
        differences = self.reciprocal_ranks[model_index] - self.reciprocal_ranks[baseline_index]
        mean_difference = differences @ self.pair_weights
        standard_error = np.linalg.norm(self.pair_weights * (differences - mean_difference))
        return bool(mean_difference + self.position_bias_margin + standard_error >= 0)


def select_validation_pairs(pairs: Iterable[Pair]) -> list[Pair]:
    """Return the first holdout pairs.

    Catalogue pairs are dropped if there are enough clicks, because studio photos are not street photos.
    """
    holdout_pairs = (pair for pair in pairs if is_holdout_product(pair.product_id))
    validation_pairs = list(islice(holdout_pairs, MAX_VALIDATION_PAIRS))
    click_pairs = [pair for pair in validation_pairs if pair.position]
    return click_pairs if len(click_pairs) >= MIN_VALIDATION_CLICKS else validation_pairs


def evaluate_on_pairs(
    model_sets: Sequence[RankingModels], pairs: Sequence[Pair], get_negatives: NegativeSampler
) -> PairEvaluation:
    reciprocal_ranks = [
        [_compute_reciprocal_rank(models, pair, negatives) for models in model_sets]
        for pair, negatives in zip(pairs, map(get_negatives, pairs), strict=True)
    ]
    weights = np.array([pair.weight for pair in pairs], np.float32)
    margin = POSITION_BIAS_MARGIN * _count_clicks(pairs) / len(pairs)
    return PairEvaluation(np.array(reciprocal_ranks, np.float32).T, weights / weights.sum(), margin)


def describe_validation_pairs(pairs: Sequence[Pair]) -> str:
    click_count = _count_clicks(pairs)
    counts = {"clicks": click_count, "products with a worn and a flat photo": len(pairs) - click_count}
    return " and ".join(f"{count} holdout {name}" for name, count in counts.items() if count)


def _count_clicks(pairs: Sequence[Pair]) -> int:
    return sum(pair.position is not None for pair in pairs)


def _compute_reciprocal_rank(models: RankingModels, pair: Pair, negatives: Sequence[Features]) -> float:
    query = models.build_query(pair.region, [QueryExample(pair.worn)])
    scores = score_candidates(
        query, models.transform_products(pair.region, [pair.product, *negatives])
    ).scores
    margins = (scores[1:] - scores[0]) / (_SOFT_RANK_TEMPERATURE * scores.std() + 1e-9)
    return float(1 / (1 + np.sum(1 + np.tanh(margins)) / 2))

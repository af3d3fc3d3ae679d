"""Train a shop's transfer model, and validate it on holdout pairs or holdout auxiliary photos."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count, filterfalse

import numpy as np

from s2s_engine.arrays import l2_normalize
from s2s_engine.layout import FEATURE_SLICES, PART_SLICES
from s2s_engine.learning.pairs import NegativeSampler, Pair, describe_validation_pairs, evaluate_on_pairs
from s2s_engine.learning.transfer.model import RegionTransfer, Transfer
from s2s_engine.learning.transfer.solver import LAMBDA_1, LAMBDA_2, Dictionary, solve_alm
from s2s_engine.learning.validation import InsufficientDataError, ValidationResult, is_holdout_photo
from s2s_engine.ranking.models import RankingModels
from s2s_engine.ranking.query import SHORTLIST_SIZE, QueryExample, build_query
from s2s_engine.ranking.scoring import compute_similarity
from s2s_engine.types import REGIONS, Features, FloatArray, Region

# For each region. Training time is proportional to the product of the two counts.
MAX_SHOP_GARMENTS = 12_000
MAX_AUXILIARY_GARMENTS = 4_000
MIN_GARMENTS = 20

MAX_VALIDATION_PHOTOS = 300
MIN_VALIDATION_PAIRS = 50
VALIDATION_TOP_K = 10
# With the paper's λ₂ of 0.01, an embedding is coded over about 100 products, which reproduce its street bias.
EMBEDDING_SPARSITY = 0.08
PART_SPARSITY = 0.03

# Large enough for efficient matrix products, and small enough for Z to fit in the CPU cache.
_SOLVER_BATCH_SIZE = 128
_SOLVER_TOLERANCE = 1e-3

type GarmentsByRegion = Mapping[Region, Sequence[Features]]


def train_transfer(
    shop: GarmentsByRegion,
    auxiliary: GarmentsByRegion,
    live_model: Transfer | None,
    on_progress: Callable[[float], None],
    validation_pairs: Sequence[Pair] = (),
    get_negatives: NegativeSampler = lambda pair: (),
) -> ValidationResult[Transfer]:
    """Validate on `validation_pairs` if there are enough, and otherwise on holdout auxiliary photos.

    `auxiliary` must not contain the worn garments of `validation_pairs`.
    """
    regions = [
        region
        for region in REGIONS
        if min(len(shop.get(region, ())), len(auxiliary.get(region, ()))) >= MIN_GARMENTS
    ]
    if not regions:
        raise InsufficientDataError(
            f"Training needs at least {MIN_GARMENTS} products and {MIN_GARMENTS} auxiliary photos "
            "of the same region (upper or lower body)."
        )
    step_count, step_numbers = sum(len(shop[region][0].parts) + 1 for region in regions), count(1)

    def report_step() -> None:
        on_progress(next(step_numbers) / step_count)

    region_transfers = {}
    for region in regions:
        training_photos = list(filterfalse(is_holdout_photo, auxiliary[region]))
        region_transfers[region] = fit_region_transfer(shop[region], training_photos, report_step)
    transfer = Transfer(region_transfers)

    validation_pairs = [pair for pair in validation_pairs if pair.region in regions]
    if len(validation_pairs) >= MIN_VALIDATION_PAIRS:
        model_sets = [RankingModels(transfer=transfer), RankingModels(transfer=live_model)]
        evaluation = evaluate_on_pairs(model_sets, validation_pairs, get_negatives)
        return ValidationResult(
            model=transfer,
            score=evaluation.get_score(0),
            baseline_score=evaluation.get_score(1),
            is_accepted=evaluation.is_non_inferior(0, 1),
            validation_set=describe_validation_pairs(validation_pairs),
        )
    holdout_photos = {
        region: list(filter(is_holdout_photo, auxiliary[region]))[:MAX_VALIDATION_PHOTOS]
        for region in regions
    }
    score = _compute_attribute_agreement(transfer, shop, holdout_photos)
    baseline_score = _compute_attribute_agreement(live_model, shop, holdout_photos)
    return ValidationResult(transfer, score, baseline_score, score >= baseline_score, "holdout photos")


def fit_region_transfer(
    shop: Sequence[Features], auxiliary: Sequence[Features], on_step: Callable[[], None] = lambda: None
) -> RegionTransfer:
    """Call `on_step` after fitting the embedding and after fitting each part."""
    X, Y = _stack_embeddings(shop), _stack_embeddings(auxiliary)
    shop_embeddings = reconstruct_auxiliary(X, Y, [], lambda_2=EMBEDDING_SPARSITY).astype(np.float16)
    on_step()
    parts, shop_parts = np.zeros((2, len(auxiliary), *auxiliary[0].parts.shape), np.float16)
    for part_index in range(parts.shape[1]):
        X_part, Y_part = (
            _stack_unit_rows([garment.parts[part_index] for garment in garments])
            for garments in (shop, auxiliary)
        )
        parts[:, part_index] = Y_part
        shop_parts[:, part_index] = reconstruct_auxiliary(
            X_part, Y_part, list(PART_SLICES.values()), lambda_2=PART_SPARSITY
        )
        on_step()
    return RegionTransfer(Y, shop_embeddings, parts, shop_parts)


def reconstruct_auxiliary(
    shop: FloatArray,
    auxiliary: FloatArray,
    groups: Sequence[slice],
    lambda_1: float = LAMBDA_1,
    lambda_2: float = LAMBDA_2,
    max_iterations: int = 20,
) -> FloatArray:
    """Return the paper's XZ: `auxiliary` (m, d) reconstructed from `shop` (n, d), in O(m n d) per iteration.

    Rows are unit vectors, or zeros where the part is not visible. A zero auxiliary row gives a zero row, and
    the whole result is zero if the part is visible in no product.

    Every product is an atom for every photo. Pre-selecting similar products ends far from the optimum,
    because the residual of the nearest products is mostly explained by dissimilar ones.
    """
    reconstruction = np.zeros(auxiliary.shape, np.float32)
    atoms = shop[shop.any(axis=1)].astype(np.float32, copy=False)
    if len(atoms):
        dictionary = Dictionary.from_atoms(atoms)
        visible_rows = np.flatnonzero(auxiliary.any(axis=1))
        for start in range(0, len(visible_rows), _SOLVER_BATCH_SIZE):
            rows = visible_rows[start : start + _SOLVER_BATCH_SIZE]
            batch = auxiliary[rows].astype(np.float32, copy=False)
            solution = solve_alm(
                dictionary, batch, groups, lambda_1, lambda_2, _SOLVER_TOLERANCE, max_iterations
            )
            reconstruction[rows] = solution.reconstruction
    return reconstruction


def _stack_unit_rows(rows: list[FloatArray]) -> FloatArray:
    return l2_normalize(np.stack(rows, dtype=np.float32))


def _stack_embeddings(garments: Sequence[Features]) -> FloatArray:
    return _stack_unit_rows([garment.feature_vector[FEATURE_SLICES["backbone"]] for garment in garments])


def _compute_attribute_agreement(
    transfer: Transfer | None, shop: GarmentsByRegion, holdout_photos: GarmentsByRegion
) -> float:
    """Return the mean attribute agreement, from 0 to 1, between each photo and its top-k products.

    Products are ranked by visual similarity only, because ranking by attributes would make this circular.
    """
    agreements = []
    for region, photos in holdout_photos.items():
        embeddings = _stack_embeddings(shop[region])
        for photo in photos:
            query = build_query(region, [QueryExample(photo)], transfer)
            query_embedding = query.target.feature_vector[FEATURE_SLICES["backbone"]]
            shortlist = np.argsort(-(embeddings @ query_embedding))[:SHORTLIST_SIZE]
            candidates = [shop[region][row] for row in shortlist]
            top_rows = np.argsort(-compute_similarity(query.target, candidates)[0])[:VALIDATION_TOP_K]
            mean_score = np.mean([candidates[row].attributes @ query.attribute_weights for row in top_rows])
            agreements.append(mean_score / query.max_attribute_score)
    return float(np.mean(agreements)) if agreements else 0.0

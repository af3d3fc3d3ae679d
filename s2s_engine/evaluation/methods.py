"""The retrieval methods to compare. Each returns scores (queries, products) for one region."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from s2s_engine.arrays import l2_normalize
from s2s_engine.evaluation.samples import Sample, normalize_feature_types
from s2s_engine.layout import FEATURE_SLICES, PART_SLICES
from s2s_engine.learning.transfer.model import Transfer
from s2s_engine.learning.transfer.solver import compute_sparse_codes
from s2s_engine.learning.transfer.training import fit_region_transfer, reconstruct_auxiliary
from s2s_engine.ranking.query import QueryExample, build_query
from s2s_engine.ranking.scoring import compute_similarity, score_candidates
from s2s_engine.types import FloatArray, Region

PAPER_NEIGHBOUR_COUNT = 64


@dataclass(frozen=True)
class RegionSamples:
    region: Region
    queries: Sequence[Sample]
    products: Sequence[Sample]
    auxiliary: Sequence[Sample]


@dataclass(frozen=True)
class RetrievalMethod:
    family: str
    variant: str
    compute_scores: Callable[[RegionSamples], FloatArray]

    @property
    def needs_auxiliary(self) -> bool:
        return self.variant == "parts + Z"


def compute_cosine_similarity(queries: FloatArray, products: FloatArray) -> FloatArray:
    query_rows, product_rows = (l2_normalize(array.reshape(len(array), -1)) for array in (queries, products))
    return query_rows @ product_rows.T


def stack_paper_parts(samples: Sequence[Sample]) -> FloatArray:
    """Return (n, parts, blocks, block dim)."""
    return normalize_feature_types(np.stack([sample.paper_part_features for sample in samples]))


def _score_paper_global(samples: RegionSamples) -> FloatArray:
    queries, products = (
        normalize_feature_types(np.stack([sample.paper_global_features for sample in subset]))
        for subset in (samples.queries, samples.products)
    )
    return compute_cosine_similarity(queries, products)


def _score_paper_parts(samples: RegionSamples) -> FloatArray:
    return compute_cosine_similarity(stack_paper_parts(samples.queries), stack_paper_parts(samples.products))


def _score_paper_transfer(samples: RegionSamples) -> FloatArray:
    """Use the paper's λ₁ and λ₂, and replace the query with y′ = XZα."""
    y, X, Y = (
        l2_normalize(parts.reshape(*parts.shape[:2], -1))
        for parts in map(stack_paper_parts, (samples.queries, samples.products, samples.auxiliary))
    )
    transferred = np.zeros_like(y)
    for part in range(y.shape[1]):
        XZ = reconstruct_auxiliary(X[:, part], Y[:, part], list(PART_SLICES.values())[:-1])
        neighbours = np.argsort(-(y[:, part] @ Y[:, part].T), axis=1)[:, :PAPER_NEIGHBOUR_COUNT]
        codes = compute_sparse_codes(y[:, part], Y[neighbours, part])
        transferred[:, part] = np.vecmat(codes, XZ[neighbours])
    return compute_cosine_similarity(l2_normalize(transferred), X)


def _score_with_engine(
    samples: RegionSamples, use_parts: bool = True, use_transfer: bool = False, is_visual_only: bool = False
) -> FloatArray:
    products = [sample.features for sample in samples.products]
    transfer = None
    if use_transfer:
        auxiliary = [sample.features for sample in samples.auxiliary]
        transfer = Transfer({samples.region: fit_region_transfer(products, auxiliary)})
    product_vectors = np.stack([product.feature_vector for product in products])
    scores = np.full((len(samples.queries), len(products)), -np.inf, np.float32)
    for row, sample in zip(scores, samples.queries, strict=True):
        features = sample.features if use_parts else replace(sample.features, parts=0 * sample.features.parts)
        query = build_query(samples.region, [QueryExample(features)], transfer)
        if is_visual_only:
            query.shortlist_vector[FEATURE_SLICES["attributes"]] = 0
        shortlist = np.argsort(-(product_vectors @ query.shortlist_vector))[: query.shortlist_size]
        candidates = [products[column] for column in shortlist]
        if is_visual_only:
            row[shortlist] = compute_similarity(query.target, candidates)[0]
        else:
            row[shortlist] = score_candidates(query, candidates).scores
    return scores


_score_visual_only = partial(_score_with_engine, is_visual_only=True)

# The family and variant names are values in the output of `street2shop evaluate --json`.
METHODS = (
    RetrievalMethod("paper", "whole", _score_paper_global),
    RetrievalMethod("paper", "parts", _score_paper_parts),
    RetrievalMethod("paper", "parts + Z", _score_paper_transfer),
    RetrievalMethod("by sight", "whole", partial(_score_visual_only, use_parts=False)),
    RetrievalMethod("by sight", "parts", _score_visual_only),
    RetrievalMethod("by sight", "parts + Z", partial(_score_visual_only, use_transfer=True)),
    RetrievalMethod("default", "parts", _score_with_engine),
    RetrievalMethod("default", "parts + Z", partial(_score_with_engine, use_transfer=True)),
)

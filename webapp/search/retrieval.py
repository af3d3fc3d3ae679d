"""Turns a ranking query into a page of matches: shortlist, re-rank, then look up the products."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.ranking.details import is_detail, score_detail_candidates
from s2s_engine.ranking.query import Query
from s2s_engine.ranking.scoring import CandidateScores, is_verified_match, is_weak_match, score_candidates
from s2s_engine.types import FloatArray, Region
from webapp.catalogue.filters import NO_FILTERS
from webapp.core.db import fetch_rows
from webapp.index.shortlist import get_shortlist
from webapp.search.candidates import Candidate, SearchContext, load_candidates
from webapp.search.departments import Departments, fetch_departments, get_age_group
from webapp.search.offers import MAX_PRODUCTS_PER_PHOTO, find_offers
from webapp.search.types import Match, Offer, SearchOptions

MAX_SHORTLIST_SIZE = 2000
# Garments with the required attributes come first in a shortlist. If none of its last _TAIL_SIZE garments
# has them, a longer shortlist would add no match.
_TAIL_SIZE = 20

# Finds each product's current garment, because a reindex, a tag or a correction replaces a photo's garment.
_CURRENT_GARMENTS_SQL = """
    SELECT shown.product_id, best.id
    FROM unnest(%s::bigint[], %s::bigint[], %s::bigint[]) AS shown (product_id, garment_id, photo_id),
    LATERAL (
        SELECT garment.id FROM catalogue_product_photos AS link, LATERAL (
            SELECT id FROM catalogue_garment
            WHERE photo_id = link.photo_id AND feature_version_id = %s AND region = %s OFFSET 0
        ) AS garment
        WHERE link.product_id = shown.product_id
        ORDER BY garment.id <> shown.garment_id, link.photo_id <> shown.photo_id, link.id LIMIT 1
    ) AS best
"""
_PRODUCT_PHOTOS_SQL = """
    SELECT DISTINCT other.photo_id FROM (
        SELECT product_id FROM catalogue_product_photos WHERE photo_id = %s LIMIT %s
    ) AS link JOIN catalogue_product_photos AS other USING (product_id)
"""


class MatchRecord(NamedTuple):
    """The values that the log stores for a match."""

    product_id: int
    score: float
    garment_id: int
    colourway_photo_id: int


class _RankedCandidate(NamedTuple):
    candidate_index: int
    score: float
    offers: list[Offer]
    departments: dict[int, str]  # by product id


def find_matches(
    context: SearchContext,
    query: Query,
    options: SearchOptions,
    excluded_product_ids: Collection[int] = (),
    departments: Departments = (),
) -> list[Match]:
    """Return up to `options.limit` matches, best first. No product and no image appears twice.

    Without `departments`, all matches are of the best match's age group.
    """
    if not options.limit:
        return []
    shortlist_size = max(query.shortlist_size, options.limit) + len(excluded_product_ids)
    batch_size = options.limit + len(excluded_product_ids)
    # Joining the products slows the scan. Without filters, the join is only made on a retry.
    filters = None if options.filters == NO_FILTERS else options.filters
    compute_scores = score_detail_candidates if is_detail(query.target) else score_candidates
    while True:
        garment_ids = get_shortlist(
            context.feature_version.id, query.region, query.shortlist_vector, shortlist_size, filters
        )
        candidates = load_candidates(context, query.region, garment_ids)
        eligible_candidates = _filter_by_attributes(options, query.region, candidates)
        scores = compute_scores(query, [candidate.features for candidate in eligible_candidates])
        # Only the first page of a photo search can start with the item itself.
        is_verifiable = bool(query.exact_match_weight) and not excluded_product_ids
        exact_index = _find_exact_match(eligible_candidates, scores.appearance) if is_verifiable else None
        ranked_candidates = _iter_ranked_candidates(
            eligible_candidates, scores, exact_index, options, batch_size
        )
        matches: list[Match] = []
        used_product_ids, used_images = set[int](), set[int | bytes]()
        for index, score, offers, offer_departments in ranked_candidates:
            candidate = eligible_candidates[index]
            if (image := _get_image_key(candidate)) in used_images:
                continue
            offers = [offer for offer in offers if offer.product_id not in used_product_ids]
            # An excluded product's image is not reused. Any other is assigned to a product in stock.
            excluded_offers = [offer for offer in offers if offer.product_id in excluded_product_ids]
            if departments and not options.filters.departments:
                offers = [offer for offer in offers if offer_departments.get(offer.product_id) in departments]
            offer = max(excluded_offers or offers, key=lambda offer: offer.in_stock, default=None)
            if offer is None:
                continue
            used_product_ids.add(offer.product_id)
            used_images.add(image)
            if excluded_offers:
                continue
            departments = departments or get_age_group(offer_departments.get(offer.product_id, ""))
            match = _build_match(query, candidate, offer, score, index == exact_index and not matches)
            matches.append(replace(match, appearance=float(scores.appearance[index])))
            if len(matches) == options.limit:
                return matches

        is_exhausted = len(garment_ids) < shortlist_size
        has_eligible_tail = bool(_filter_by_attributes(options, query.region, candidates[-_TAIL_SIZE:]))
        if is_exhausted or not has_eligible_tail or (filters and shortlist_size >= MAX_SHORTLIST_SIZE):
            return matches
        # The shortlist was filled by unavailable products, other departments or a few large galleries.
        if filters:
            shortlist_size = min(4 * shortlist_size, MAX_SHORTLIST_SIZE)
        filters = replace(options.filters, departments=departments)


def reload_matches(
    context: SearchContext,
    region: Region,
    options: SearchOptions,
    records: Sequence[MatchRecord],
    query: Query | None = None,
    exact_product_id: int | None = None,
) -> list[Match]:
    """Return the matches in `records` with current prices and stock, omitting unavailable products.

    Without `query`, no match is weak.
    """
    if not records:
        return []
    product_ids, _, garment_ids, photo_ids = map(list, zip(*records, strict=True))
    params = [product_ids, garment_ids, photo_ids, context.feature_version.id, region]
    garment_ids_by_product = dict(fetch_rows(_CURRENT_GARMENTS_SQL, params))
    candidates = {
        candidate.garment_id: candidate
        for candidate in load_candidates(context, region, list(garment_ids_by_product.values()))
    }
    photo_ranks = {record.colourway_photo_id: rank for rank, record in enumerate(records)}
    offers = find_offers(
        [candidate.photo_id for candidate in candidates.values()], photo_ranks, options.filters
    )
    return [
        _build_match(query, candidate, offer, record.score, is_exact=record.product_id == exact_product_id)
        for record in records
        if (candidate := candidates.get(garment_ids_by_product.get(record.product_id, 0)))
        for offer in offers[candidate.photo_id]
        if offer.product_id == record.product_id
    ]


def _filter_by_attributes(
    options: SearchOptions, region: Region, candidates: list[Candidate]
) -> list[Candidate]:
    for name, value in options.attributes.items():
        if region in ATTRIBUTES[name].regions:
            candidates = [
                candidate
                for candidate in candidates
                if name in candidate.attributes and candidate.attributes[name].value == value
            ]
    return candidates


def _get_image_key(candidate: Candidate) -> int | bytes:
    """Identify an image. One file has two Photo rows if only one of its products declares a region."""
    descriptors = candidate.features.descriptors
    return descriptors.pooled.tobytes() if descriptors else candidate.photo_id


def _find_exact_match(candidates: list[Candidate], appearance: FloatArray) -> int | None:
    """Return the index of the candidate that is verified as the item in the photo, if there is one."""
    if not candidates or not is_verified_match(float(appearance.max()), runner_up_appearance=0):
        return None
    best_index = int(appearance.argmax())
    # Other views of the same product cannot be the runner-up.
    rows = fetch_rows(_PRODUCT_PHOTOS_SQL, [candidates[best_index].photo_id, MAX_PRODUCTS_PER_PHOTO])
    own_photo_ids = {photo_id for (photo_id,) in rows}
    is_other_product = [candidate.photo_id not in own_photo_ids for candidate in candidates]
    runner_up_appearance = float(appearance.max(where=is_other_product, initial=0))
    return best_index if is_verified_match(float(appearance[best_index]), runner_up_appearance) else None


def _build_match(
    query: Query | None, candidate: Candidate, offer: Offer, score: float, is_exact: bool
) -> Match:
    is_weak = query is not None and not is_exact and is_weak_match(query, candidate.features, score)
    return Match(
        offer, score, candidate.attributes, candidate.garment_id, candidate.photo_id, is_weak, is_exact
    )


def _iter_ranked_candidates(
    candidates: list[Candidate],
    candidate_scores: CandidateScores,
    exact_index: int | None,
    options: SearchOptions,
    batch_size: int,
) -> Iterator[_RankedCandidate]:
    """Yield candidates by descending score. Products are fetched lazily, as one batch is usually enough."""
    scores = candidate_scores.scores.astype(float)
    if exact_index is not None:
        # A verified match comes first, even if its predicted attributes differ.
        scores[exact_index] = (1 + scores.max()) / 2
    order = np.argsort(-scores, kind="stable").tolist()
    photo_ranks = {candidates[index].photo_id: rank for rank, index in enumerate(order)}
    for start in range(0, len(order), batch_size):
        batch = order[start : start + batch_size]
        offers = find_offers([candidates[index].photo_id for index in batch], photo_ranks, options.filters)
        departments = fetch_departments([offer.product_id for offer in chain.from_iterable(offers.values())])
        for index in batch:
            yield _RankedCandidate(
                index, float(scores[index]), offers[candidates[index].photo_id], departments
            )

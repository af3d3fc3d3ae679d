"""Finds the garment that a shopper's bounding box selects among the garments of the whole photo."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from s2s_engine.types import Box, ImageArray, Region
from webapp.search.queries import GarmentQuery

if TYPE_CHECKING:
    from s2s_engine.extractor import Extractor

# A box selects a garment if it covers this fraction of the garment's box.
MIN_COVERAGE = 0.5
# A box is inside a garment if this fraction of it is.
MIN_CONTAINMENT = 0.8
# A box inside a garment marks a detail, such as a logo, if it covers at most this fraction of the garment.
MAX_DETAIL_COVERAGE = 0.25

# The queries for one garment: one for each region if its region is uncertain, the more likely one first.
type RegionAlternatives = list[GarmentQuery]


def select_covered_garment(
    garments: Sequence[RegionAlternatives], box: Box, region: Region | None
) -> RegionAlternatives:
    """Return the garment of `region` that `box` mostly covers and overlaps best, or [] if there is none."""
    covered_garments = [
        queries
        for alternatives in garments
        if (queries := [query for query in alternatives if region in (None, query.region)])
        and compute_overlap(queries[0].box, box) >= MIN_COVERAGE
    ]
    best = max(covered_garments, key=lambda queries: compute_iou(queries[0].box, box), default=[])
    return [replace(query, box=box) for query in best]


def extract_box_contents(
    extractor: Extractor,
    photo: ImageArray,
    garments: Sequence[RegionAlternatives],
    box: Box,
    region: Region | None,
) -> RegionAlternatives:
    """Analyse the crop at `box`, which covers none of `garments`. Return [] if it is off all clothing."""
    containers = [query for query, *_ in garments if compute_overlap(box, query.box) >= MIN_CONTAINMENT]
    container = min(containers, key=lambda query: compute_area(query.box), default=None)
    garment, region = None, region or (container.region if container else None)
    if not container or compute_overlap(container.box, box) > MAX_DETAIL_COVERAGE:
        garment = extractor.extract_garment_in_box(photo, box, region)
    # A larger crop of a garment that is not classified as clothing shows a print.
    if container and region and not garment:
        garment = extractor.extract_detail(photo, box, region)
    return [GarmentQuery.from_garment(garment)] if garment else []


def compute_area(box: Box) -> float:
    left, top, right, bottom = box
    return max(right - left, 0) * max(bottom - top, 0)


def compute_overlap(box: Box, other: Box) -> float:
    """Return the fraction of `box` that is inside `other`."""
    return _compute_intersection_area(box, other) / max(compute_area(box), 1e-12)


def compute_iou(box: Box, other: Box) -> float:
    intersection_area = _compute_intersection_area(box, other)
    return intersection_area / max(compute_area(box) + compute_area(other) - intersection_area, 1e-12)


def _compute_intersection_area(box: Box, other: Box) -> float:
    return compute_area(
        (max(box[0], other[0]), max(box[1], other[1]), min(box[2], other[2]), min(box[3], other[3]))
    )

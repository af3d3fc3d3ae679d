"""Locates the garment in a photo without a pose, from the spatially verified matches with its product."""

from dataclasses import replace
from typing import cast

from s2s_engine.ranking.spatial_verification import align_descriptors, has_reliable_pose
from s2s_engine.types import Box
from webapp.core.db import fetch_rows
from webapp.search.boxes import compute_overlap
from webapp.search.candidates import SearchContext, load_candidates
from webapp.search.types import GarmentResult

# The fraction of the voted box that must lie inside the segmented one, or the reverse.
MIN_OVERLAP = 0.5

_BOX_SQL = "SELECT box::real[] FROM catalogue_garment WHERE id = %s"


def localize_garment(context: SearchContext, result: GarmentResult) -> GarmentResult:
    """Replace the segmented box by the exact match's box, transformed into the query photo."""
    target = result.features and result.features.descriptors
    if not (target and result.matches and result.matches[0].is_exact) or has_reliable_pose(target):
        return result
    for candidate in load_candidates(context, result.region, [result.matches[0].garment_id]):
        source = candidate.features.descriptors
        if source and (alignment := align_descriptors(source, target)):
            for (product_box,) in fetch_rows(_BOX_SQL, [candidate.garment_id]):
                box = alignment.transform_box(cast("Box", tuple(product_box)))
                if max(compute_overlap(box, result.box), compute_overlap(result.box, box)) >= MIN_OVERLAP:
                    return replace(result, box=box)
    return result

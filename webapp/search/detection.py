"""Builds the queries for the garments in a shopper's photos."""

from collections.abc import Sequence
from dataclasses import replace

from s2s_engine.photos import read_photo
from s2s_engine.ranking.merging import merge_views
from s2s_engine.ranking.query import QueryExample
from s2s_engine.types import Box, ImageArray, Region
from webapp.catalogue.extractors import get_extractor
from webapp.search.boxes import RegionAlternatives, extract_box_contents, select_covered_garment
from webapp.search.candidates import SearchContext
from webapp.search.log import has_current_features
from webapp.search.models import Search
from webapp.search.queries import GarmentQuery, build_logged_photo_query


def build_photo_queries(
    context: SearchContext, photos: Sequence[ImageArray], region: Region | None, box: Box | None
) -> list[RegionAlternatives]:
    """Return the garments of the first photo, or only its first garment if there are other views of it."""
    extractor = get_extractor(context.feature_version.extractor_version)
    photo, *other_photos = photos
    garments = _detect_garments(context, photo, None if box else region)
    if box:
        selected = select_covered_garment(garments, box, region) or extract_box_contents(
            extractor, photo, garments, box, region
        )
        garments = [selected] if selected else []
    if not (garments and other_photos):
        return garments
    merged_queries = []
    for query in garments[0]:
        views = [query.examples[0].features]
        for other_photo in other_photos:
            views += [garment.features for garment in extractor.street(other_photo, query.region)[:1]]
        merged_queries.append(replace(query, examples=(QueryExample(merge_views(views)),)))
    return [merged_queries]


def build_box_queries(
    context: SearchContext, search: Search, jpeg: bytes, box: Box, region: Region | None
) -> list[RegionAlternatives]:
    """Return the garment at `box` in `jpeg`, the photo of `search`, from the logged features if possible."""
    if not (search.has_all_garments and has_current_features(search, context)):
        return build_photo_queries(context, [read_photo(jpeg)], region, box)
    garments = [[build_logged_photo_query(row)] for row in search.garments.order_by("garment_index")]
    extractor = get_extractor(context.feature_version.extractor_version)
    selected = select_covered_garment(garments, box, region) or extract_box_contents(
        extractor, read_photo(jpeg), garments, box, region
    )
    return [selected] if selected else []


def _detect_garments(
    context: SearchContext, photo: ImageArray, region: Region | None
) -> list[RegionAlternatives]:
    extractor = get_extractor(context.feature_version.extractor_version)
    garments: list[RegionAlternatives] = []
    expects_alternative = False
    for garment in extractor.street(photo, region, both_regions=region is None):
        query = GarmentQuery.from_garment(garment)
        if expects_alternative and garment.is_region_uncertain:
            garments[-1].append(query)
            expects_alternative = False
        else:
            garments.append([query])
            expects_alternative = garment.is_region_uncertain
    return garments

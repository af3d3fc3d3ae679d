"""Selects the photo that represents a match, because the photo that matched may show a hem or the back."""

from collections.abc import Sequence
from dataclasses import replace

from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.learning.tagger.constraints import get_similar_values
from s2s_engine.types import Region
from webapp.core.db import fetch_rows
from webapp.core.vectors import decode_halfvec
from webapp.search.candidates import SearchContext
from webapp.search.types import Match

# A photo may show the matched colour if its probability of that colour, or a similar one, is at least this.
MIN_COLOUR_PROBABILITY = 0.15

# Returns the colour variant's photo if there is one, and otherwise the photos that precede the matched one.
_VIEWS_SQL = """
    SELECT shown.product_id, view.photo_id, digest, attributes
    FROM unnest(%s::bigint[], %s::bigint[], %s::bigint[]) AS shown (product_id, photo_id, colourway_photo_id),
    LATERAL (
        SELECT link.id, link.photo_id, attributes FROM (
            SELECT id, photo_id, min(id) FILTER (WHERE photo_id = shown.photo_id) OVER () AS matched_id
            FROM catalogue_product_photos WHERE product_id = shown.product_id ORDER BY id OFFSET 0
        ) AS link, LATERAL (
            SELECT attributes FROM catalogue_garment
            WHERE photo_id = link.photo_id AND feature_version_id = %s AND region = %s LIMIT 1
        ) AS garment
        WHERE link.photo_id = colourway_photo_id OR (colourway_photo_id = 0 AND link.id < matched_id)
        ORDER BY link.id LIMIT %s
    ) AS view,
    LATERAL (SELECT digest FROM catalogue_photo WHERE id = view.photo_id LIMIT 1) AS photo
    ORDER BY view.id
"""


def select_front_views(context: SearchContext, region: Region, matches: Sequence[Match]) -> list[Match]:
    """Give each match its colour variant's photo, or else its product's first photo in the matched colour.

    A photo that another of `matches` shows is not used again.
    """
    used_photo_ids = {match.photo_id for match in matches}
    digests: dict[int, str] = {}  # by product id
    pending_matches = {
        match.offer.product_id: match for match in matches if match.photo_id != match.offer.colourway_photo_id
    }
    # The first photo is usually suitable, so the rest of a gallery is read only if it is not.
    for max_view_count in 1, None:
        if not pending_matches:
            break
        keys = [
            (key, match.photo_id, match.offer.colourway_photo_id) for key, match in pending_matches.items()
        ]
        params = [*map(list, zip(*keys, strict=True)), context.feature_version.id, region, max_view_count]
        views = fetch_rows(_VIEWS_SQL, params)
        for product_id, photo_id, digest, attributes in views:
            is_available = product_id not in digests and photo_id not in used_photo_ids
            if is_available and _has_matched_colour(pending_matches[product_id], attributes):
                used_photo_ids.add(photo_id)
                digests[product_id] = digest
        pending_matches = {key: pending_matches[key] for key, *_ in views if key not in digests}
    return [
        replace(match, offer=match.offer._replace(photo_digest=digest))
        if (digest := digests.get(match.offer.product_id))
        else match
        for match in matches
    ]


def _has_matched_colour(match: Match, encoded_attributes: bytes) -> bool:
    if match.offer.colourway_photo_id or "colour" not in match.attributes:
        return True
    attribute, colours = ATTRIBUTES["colour"], get_similar_values("colour", match.attributes["colour"].value)
    probabilities = decode_halfvec(encoded_attributes)[attribute.columns]
    is_similar = [value in colours for value in attribute.values]
    return bool(probabilities[is_similar].sum() >= MIN_COLOUR_PROBABILITY)

"""Search results in the shape of the API's responses."""

from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from webapp.api.pagination import encode_cursor
from webapp.search.types import AttributeComparison, GarmentResult, Match, SearchResult

MATCH_CURSOR_NAMESPACE = "matches"


class AnnotatedMatch(NamedTuple):
    match: Match
    comparisons: dict[str, AttributeComparison]  # by attribute name


@dataclass(frozen=True)
class GarmentPage:
    """A garment with one page of its matches."""

    garment: GarmentResult
    next_cursor: str | None = None

    @property
    def matches(self) -> list[AnnotatedMatch]:
        return [
            AnnotatedMatch(
                match, {comparison.name: comparison for comparison in self.garment.compare_attributes(match)}
            )
            for match in self.garment.matches
        ]


class SearchPage(NamedTuple):
    """A search with the first page of each garment's matches."""

    search_id: UUID
    garments: list[GarmentPage]
    click_based_count: int = 0  # only for recommendations


def build_garment_page(
    search_id: UUID, garment: GarmentResult, garment_index: int, next_offset: int
) -> GarmentPage:
    if not garment.has_more:
        return GarmentPage(garment)
    position = [str(search_id), garment_index, next_offset]
    return GarmentPage(garment, encode_cursor(MATCH_CURSOR_NAMESPACE, position))


def build_search_page(result: SearchResult, click_based_count: int = 0) -> SearchPage:
    garments = [
        build_garment_page(result.search_id, garment, garment_index, result.options.limit)
        for garment_index, garment in enumerate(result.garments)
    ]
    return SearchPage(result.search_id, garments, click_based_count)

"""The query for one garment of a search, built from extracted features or from the search log."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

from s2s_engine.attributes import name_attributes
from s2s_engine.ranking.merging import merge_views
from s2s_engine.ranking.query import NO_MODIFIER, InvalidPartError, Query, QueryExample
from s2s_engine.text.queries import build_query_modifier
from s2s_engine.types import Box, Features, Garment, Region
from webapp.catalogue.extractors import get_extractor
from webapp.catalogue.features import get_features
from webapp.core.errors import RequestError
from webapp.search.candidates import SearchContext
from webapp.search.departments import get_department_priorities
from webapp.search.log import get_logged_garment, get_refinable_search
from webapp.search.models import Search, SearchedGarment, Source
from webapp.search.retrieval import find_matches
from webapp.search.types import (
    MAX_MATCHES,
    GarmentReference,
    GarmentResult,
    Match,
    SearchClient,
    SearchOptions,
)

FULL_IMAGE_BOX: Box = (0, 0, 1, 1)


@dataclass(frozen=True)
class GarmentQuery:
    region: Region
    box: Box = FULL_IMAGE_BOX
    examples: tuple[QueryExample, ...] = ()  # empty for a text-only query
    references: tuple[GarmentReference, ...] = ()
    example_product_id: int | None = None

    @classmethod
    def from_garment(cls, garment: Garment) -> Self:
        return cls(garment.region, garment.box, (QueryExample(garment.features),))

    @property
    def features(self) -> Features | None:
        return self.examples[0].features if self.examples else None

    def execute(
        self, context: SearchContext, options: SearchOptions, shown_product_ids: Sequence[int] = ()
    ) -> GarmentResult:
        """Return the page of matches that follows `shown_product_ids`."""
        query = self.build_ranking_query(context, options)
        remaining_count = MAX_MATCHES - len(shown_product_ids)
        limit = min(options.limit, remaining_count)
        excluded_product_ids = set(shown_product_ids)
        if self.example_product_id:
            excluded_product_ids.add(self.example_product_id)
        matches: list[Match] = []
        # One extra match shows whether there is another page.
        lookahead_limit = limit + 1 if limit else 0
        for departments in get_department_priorities(options, self.example_product_id, shown_product_ids):
            lookahead_options = replace(options, limit=lookahead_limit - len(matches))
            matches += find_matches(context, query, lookahead_options, excluded_product_ids, departments)
            excluded_product_ids.update(match.offer.product_id for match in matches)
        if not (matches or excluded_product_ids or options.filters.departments) and departments:
            # The text names an age group that the shop does not stock, or was misread: "girl power tee".
            matches = find_matches(context, query, lookahead_options)
        return self.build_result(query, matches[:limit], has_more=limit < min(len(matches), remaining_count))

    def build_ranking_query(self, context: SearchContext, options: SearchOptions) -> Query:
        modifier = NO_MODIFIER
        if options.text or options.attributes or not self.examples:
            embed_text = get_extractor(context.feature_version.extractor_version).embed_text
            modifier = build_query_modifier(
                options.text, options.attributes, embed_text, is_text_only=not self.examples
            )
        is_shop_photo = self.example_product_id is not None
        try:
            return context.ranking_models.build_query(self.region, self.examples, modifier, is_shop_photo)
        except InvalidPartError as error:
            raise RequestError(400, "bad_parts", str(error)) from error

    def build_result(self, query: Query, matches: list[Match], has_more: bool) -> GarmentResult:
        attributes = name_attributes(query.target.attributes)
        return GarmentResult(
            self.region, self.box, self.features, attributes, matches, has_more, self.references
        )


def build_query_from_references(
    client: SearchClient, context: SearchContext, references: Sequence[GarmentReference]
) -> tuple[GarmentQuery, Search]:
    """Return a query built from logged features, and the search of the first reference."""
    searches = [get_refinable_search(client, reference.search_id, context) for reference in references]
    garments = [
        get_logged_garment(search, reference.garment_index)
        for search, reference in zip(searches, references, strict=True)
    ]
    if any(garment.region != garments[0].region for garment in garments):
        regions = [garment.region for garment in garments]
        raise RequestError(400, "mixed_regions", f"All examples must have the same region, not {regions}.")
    is_text_only = any(search.source == Source.TEXT for search in searches)
    if is_text_only and (len(references) > 1 or references[0].parts):
        message = "A text search has no parts and cannot be combined with other examples."
        raise RequestError(400, "bad_parts", message)
    examples = () if is_text_only else _build_examples(garments, references)
    return _build_garment_query(searches[0], garments[0], examples, tuple(references)), searches[0]


def rebuild_logged_query(
    client: SearchClient, context: SearchContext, search: Search, garment: SearchedGarment
) -> GarmentQuery:
    """Return the query that produced the matches of a logged garment."""
    references = tuple(map(GarmentReference.from_json, garment.examples))
    if len(references) > 1:
        return build_query_from_references(client, context, references)[0]
    if search.source == Source.TEXT:
        return _build_garment_query(search, garment, (), references)
    example = QueryExample(get_features(garment), references[0].parts if references else ())
    return _build_garment_query(search, garment, (example,), references)


def build_logged_photo_query(garment: SearchedGarment) -> GarmentQuery:
    """Return a plain query for a garment that an earlier search detected."""
    examples = (QueryExample(get_features(garment)),)
    return _build_garment_query(garment.search, garment, examples, references=())


def _build_examples(
    garments: Sequence[SearchedGarment], references: Sequence[GarmentReference]
) -> tuple[QueryExample, ...]:
    """Build the examples. A later one without parts is another view of the first, and is merged into it."""
    first, *others = (
        QueryExample(get_features(garment), reference.parts)
        for garment, reference in zip(garments, references, strict=True)
    )
    if views := [example.features for example in others if not example.parts]:
        first = replace(first, features=merge_views([first.features, *views]))
    return first, *(example for example in others if example.parts)


def _build_garment_query(
    search: Search,
    garment: SearchedGarment,
    examples: tuple[QueryExample, ...],
    references: tuple[GarmentReference, ...],
) -> GarmentQuery:
    box = cast("Box", tuple(garment.box.tolist()))
    return GarmentQuery(cast("Region", garment.region), box, examples, references, search.example_product_id)

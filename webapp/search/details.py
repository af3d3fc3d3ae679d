"""The query for a logo or print that a shopper's box has selected."""

from dataclasses import replace
from typing import override

from s2s_engine.ranking.details import convert_to_detail_query, is_detail
from s2s_engine.ranking.models import RankingModels
from s2s_engine.ranking.query import Query
from webapp.search.candidates import SearchContext
from webapp.search.queries import GarmentQuery
from webapp.search.types import SearchOptions


class DetailQuery(GarmentQuery):
    @override
    def build_ranking_query(self, context: SearchContext, options: SearchOptions) -> Query:
        # The shop's models were trained on entire garments, and would predict attributes for a logo.
        query = super().build_ranking_query(replace(context, ranking_models=RankingModels()), options)
        return convert_to_detail_query(query)


def specialize_query(query: GarmentQuery) -> GarmentQuery:
    """Return a DetailQuery if the example of `query` is a detail, and otherwise `query` itself."""
    return DetailQuery(**vars(query)) if is_detail(query.features) else query

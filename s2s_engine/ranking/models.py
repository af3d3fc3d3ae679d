"""Apply a shop's learned models at query time. Stored features are never modified."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from s2s_engine.ranking.query import (
    NO_MODIFIER,
    DomainTransfer,
    EmbeddingModel,
    Query,
    QueryExample,
    QueryModifier,
    build_query,
)
from s2s_engine.types import Features, FloatArray, Region


class AttributePredictor(Protocol):
    def predict_attributes(
        self, region: Region, garments: Sequence[Features], is_shop_photo: bool
    ) -> FloatArray:
        """Return refined attribute probabilities (n, attribute values) for raw features."""


class Metric(Protocol):
    def transform_features(
        self, region: Region, garments: Sequence[Features], is_shop_photo: bool
    ) -> list[Features]:
        """Map `garments` into the re-ranking space, preserving the scale of similarity."""


@dataclass(frozen=True)
class RankingModels:
    """The learned models of a search."""

    tagger: AttributePredictor | None = None
    transfer: DomainTransfer | None = None
    metrics: tuple[Metric, ...] = ()
    adaptation: EmbeddingModel | None = None

    def build_query(
        self,
        region: Region,
        examples: Sequence[QueryExample],
        modifier: QueryModifier = NO_MODIFIER,
        is_shop_photo: bool = False,
    ) -> Query:
        """Build a query with the models applied. Product photos (`is_shop_photo`) skip the transfer."""
        if not examples:
            return build_query(region, [], None, modifier)
        tagged_features = self.apply_tagger(region, [example.features for example in examples], is_shop_photo)
        examples = [
            replace(example, features=features)
            for example, features in zip(examples, tagged_features, strict=True)
        ]
        query = build_query(region, examples, self.transfer, modifier, self.adaptation, is_shop_photo)
        return replace(query, target=self._apply_metrics(region, [query.target], is_shop_photo)[0])

    def transform_products(self, region: Region, garments: Sequence[Features]) -> list[Features]:
        """Return the features for `score_candidates` to compare with a query from `build_query`."""
        features = self.apply_tagger(region, garments, is_shop_photo=True)
        if self.adaptation:
            features = self.adaptation.transform_features(region, features, is_shop_photo=True)
        return self._apply_metrics(region, features, is_shop_photo=True)

    def apply_tagger(
        self, region: Region, garments: Sequence[Features], is_shop_photo: bool
    ) -> list[Features]:
        garments = [garment.to_float32() for garment in garments]
        if not (self.tagger and garments):
            return garments
        probabilities = self.tagger.predict_attributes(region, garments, is_shop_photo)
        return [
            replace(garment, attributes=row) for garment, row in zip(garments, probabilities, strict=True)
        ]

    def _apply_metrics(self, region: Region, garments: list[Features], is_shop_photo: bool) -> list[Features]:
        if garments:
            for metric in self.metrics:
                garments = metric.transform_features(region, garments, is_shop_photo)
        return garments

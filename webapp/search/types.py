"""The inputs and results of a search, shared by the storefront and the API."""

from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple, Self
from uuid import UUID

from s2s_engine.attributes import Prediction
from s2s_engine.parsing.parts import PART_GROUPS
from s2s_engine.types import Box, Features, Region
from webapp.catalogue.filters import NO_FILTERS, Filters
from webapp.search.models import Channel, Source

MAX_EXAMPLES = 4
MAX_PHOTOS = 4
MAX_MATCHES = 300  # per garment, over all pages
DEFAULT_LIMIT = 12
MAX_LIMIT = 100
MAX_TEXT_LENGTH = 200


@dataclass(frozen=True)
class SearchClient:
    """The API key or browser that makes a search."""

    shop_id: int
    channel: Channel
    visitor: str = ""
    network_hash: str = ""  # keyed hash of a browser's IP network


@dataclass(frozen=True)
class SearchOptions:
    """All parameters of a search other than its example garments."""

    limit: int = DEFAULT_LIMIT
    filters: Filters = NO_FILTERS
    # The required value of each attribute. Attributes that do not apply to a garment's region are ignored.
    attributes: dict[str, str] = field(default_factory=dict)
    text: str = ""

    def to_json(self) -> dict[str, Any]:
        """Serialise for `Search.options`. The keys are also read by SQL and appear in the log export."""
        return {
            "limit": self.limit,
            "filters": _serialize_filters(self.filters),
            "attributes": self.attributes,
            "words": self.text,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(
            limit=data["limit"],
            filters=_deserialize_filters(data["filters"]),
            attributes=data["attributes"],
            text=data["words"],
        )


def _serialize_filters(filters: Filters) -> dict[str, Any]:
    """Return the filters that are set, under their stored keys."""
    data = {
        "brands": filters.brands,
        "departments": filters.departments,
        "sizes": filters.sizes,
        "min_price": None if filters.min_price is None else str(filters.min_price),
        "max_price": None if filters.max_price is None else str(filters.max_price),
        "in_stock": filters.in_stock,
    }
    return {key: value for key, value in data.items() if value}


def _deserialize_filters(data: dict[str, Any]) -> Filters:
    return Filters(
        brands=tuple(data.get("brands", ())),
        departments=tuple(data.get("departments", ())),
        sizes=tuple(data.get("sizes", ())),
        min_price=Decimal(data["min_price"]) if "min_price" in data else None,
        max_price=Decimal(data["max_price"]) if "max_price" in data else None,
        in_stock=data.get("in_stock", False),
    )


@dataclass(frozen=True)
class GarmentReference:
    """A garment of an earlier search, and the parts of it to emphasise."""

    search_id: UUID
    garment_index: int = 0
    parts: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """Serialise for `SearchedGarment.examples`."""
        return {"search_id": str(self.search_id), "garment": self.garment_index, "parts": list(self.parts)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(UUID(data["search_id"]), data["garment"], tuple(data["parts"]))


class Offer(NamedTuple):
    """A product with the price and stock of its matched colour variant."""

    product_id: int
    external_id: str
    title: str
    brand: str
    currency: str
    photo_digest: str  # of the photo to show
    price: Decimal | None  # the sale price during a sale
    regular_price: Decimal | None  # None unless the product is on sale
    in_stock: bool
    url: str
    colour: str
    sizes: list[str]  # only sizes in stock
    colourway_photo_id: int  # the variant photo that determined the colour, or 0


@dataclass(frozen=True)
class Match:
    offer: Offer
    score: float
    attributes: dict[str, Prediction]
    garment_id: int
    photo_id: int  # of the photo that matched
    is_weak: bool
    is_exact: bool = False  # verified as the item in the photo; only the first match can be
    appearance: float = 0  # comparable across regions, unlike `score`; 0 for a reloaded match


class AttributeComparison(NamedTuple):
    """One attribute of a matched product, compared with the query's."""

    name: str
    value: str
    is_match: bool | None  # None if the query has no confident value for the attribute


@dataclass(frozen=True)
class GarmentResult:
    """One query garment and a page of its matches."""

    region: Region
    box: Box  # the full image for a text or product query
    features: Features | None  # None for a text-only query
    attributes: dict[str, Prediction]  # after the query's text and required attributes are applied
    matches: list[Match]
    has_more: bool = False
    references: tuple[GarmentReference, ...] = ()  # the inputs of a refinement or a part query

    @cached_property
    def visible_parts(self) -> list[str]:
        """The names of the parts that a part query can emphasise."""
        if self.features is None:
            return []
        part_features = self.features.parts
        return [name for name, rows in PART_GROUPS[self.region].items() if part_features[list(rows)].any()]

    def compare_attributes(self, match: Match) -> list[AttributeComparison]:
        comparisons = []
        for name, prediction in match.attributes.items():
            is_match = prediction.value == self.attributes[name].value if name in self.attributes else None
            comparisons.append(AttributeComparison(name, prediction.value, is_match))
        return comparisons


@dataclass(frozen=True)
class SearchResult:
    search_id: UUID
    garments: list[GarmentResult]
    options: SearchOptions
    source: Source
    root_search_id: UUID  # the first search in the refinement chain, which has the photo and all garments
    example_product_id: int | None = None
    has_all_garments: bool = False  # True for a search of one whole photo, with no box or region

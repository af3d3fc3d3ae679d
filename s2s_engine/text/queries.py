"""Converts a shopper's text to the regions to search and to a query modifier."""

from collections.abc import Callable, Mapping

from s2s_engine.attributes import ATTRIBUTES
from s2s_engine.ranking.query import QueryModifier
from s2s_engine.text.phrases import get_requested_values, parse_mentions
from s2s_engine.text.product_titles import infer_product_region
from s2s_engine.types import REGIONS, FloatArray, Region

# Embeds text in the backbone columns of the feature vector. Empty text gives a zero vector.
type TextEmbedder = Callable[[str], FloatArray]


def infer_query_regions(text: str, required: Mapping[str, str]) -> list[Region]:
    """Return the regions for a text-only query: both if it is ambiguous, and none if it is not clothing."""
    requested = get_requested_values(text) | dict(required)
    if kind_regions := [region for region in REGIONS if f"{region}_kind" in requested]:
        return kind_regions
    if label := infer_product_region(text, ""):
        return [region for region in REGIONS if region == label]
    compatible = [
        region for region in REGIONS if all(region in ATTRIBUTES[name].regions for name in requested)
    ]
    return compatible or list(REGIONS)


def build_query_modifier(
    text: str, required: Mapping[str, str], embed_text: TextEmbedder, is_text_only: bool
) -> QueryModifier:
    """`required` has explicitly selected attribute values. `is_text_only` means that there is no example."""
    mentions = parse_mentions(text)
    # The text encoder ignores negation: "not black" is close to "black". With an example, text such as
    # "in green" is better served by the attribute alone.
    needs_embedding = mentions.has_unmatched_words or (
        is_text_only and bool(mentions.requested) and not mentions.excluded
    )
    embedding = embed_text(text if needs_embedding else "")
    return QueryModifier(mentions.requested | dict(required), mentions.excluded, embedding)

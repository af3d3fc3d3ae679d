"""Writes and reads the log of searches and clicks."""

import hashlib
from collections.abc import Sequence
from typing import Any
from uuid import UUID

import numpy as np
from django.utils import timezone

from s2s_engine.attributes import Prediction
from s2s_engine.types import Features
from webapp.catalogue.features import get_feature_columns
from webapp.catalogue.models import Product
from webapp.core.db import async_commit_transaction
from webapp.core.errors import RequestError
from webapp.search.candidates import SearchContext
from webapp.search.models import Channel, Click, Search, SearchedGarment, Source
from webapp.search.types import GarmentResult, Match, SearchClient, SearchOptions, SearchResult

# The placeholder for absent features: a single zero each, because a pgvector value cannot be empty.
EMPTY_FEATURES = Features(*np.zeros((3, 1), np.float32))

_MAX_LABEL_LENGTH = 60


@async_commit_transaction()
def log_search(client: SearchClient, result: SearchResult, context: SearchContext) -> None:
    search = Search.objects.create(
        id=result.search_id,
        shop_id=client.shop_id,
        channel=client.channel,
        visitor=client.visitor,
        source=result.source,
        root_search_id=result.root_search_id,
        example_product_id=result.example_product_id,
        options=result.options.to_json(),
        has_all_garments=result.has_all_garments,
        extractor_version=context.feature_version.extractor_version,
        model_versions=context.model_versions,
    )
    SearchedGarment.objects.bulk_create(
        SearchedGarment(
            search=search,
            garment_index=garment_index,
            region=garment.region,
            box=garment.box,
            examples=[reference.to_json() for reference in garment.references],
            exact_product_id=next(
                (match.offer.product_id for match in garment.matches if match.is_exact), None
            ),
            has_more=garment.has_more,
            label=_build_demand_label(garment, result.options),
            is_unmet=_is_demand_unmet(garment, result.options),
            **_get_match_columns(garment.matches),
            **get_feature_columns(garment.features or EMPTY_FEATURES),
        )
        for garment_index, garment in enumerate(result.garments)
    )


def append_logged_matches(garment: SearchedGarment, matches: Sequence[Match], has_more: bool) -> None:
    columns = _get_match_columns(matches)
    for name, values in columns.items():
        getattr(garment, name).extend(values)
    garment.has_more = has_more
    garment.save(update_fields=[*columns, "has_more"])


def replace_logged_matches(result: SearchResult) -> None:
    """Overwrite the logged matches of a search. Call this only before they have been shown."""
    for garment_index, garment in enumerate(result.garments):
        SearchedGarment.objects.filter(search_id=result.search_id, garment_index=garment_index).update(
            has_more=garment.has_more, **_get_match_columns(garment.matches)
        )


def log_click(
    client: SearchClient, search_id: UUID, external_id: str, garment_index: int | None = None
) -> bool:
    """Log a click on a product, and return False if it was already logged.

    If `garment_index` is None, the click is attributed to the first garment that showed the product.
    """
    search = get_client_search(client, search_id)
    garments = search.garments.order_by("garment_index")
    if garment_index is not None:
        garments = garments.filter(garment_index=garment_index)
    product = Product.objects.filter(shop_id=client.shop_id, external_id=external_id).first()
    rows = garments.values_list("pk", "shown_product_ids", "examples", "attributes")
    for garment_id, product_ids, examples, attributes in rows:
        if product and product.pk in product_ids:
            defaults = {
                "shop_id": client.shop_id,
                "product_external_id": external_id,
                "position": product_ids.index(product.pk) + 1,
                "shopper_hash": _hash_values(search.channel, search.visitor or search.root_search_id),
                "source_hash": _compute_source_hash(client, search),
                # A logo has no attributes. Its clicks are not pairs of photos of one garment.
                "is_unmodified_photo_query": bool(attributes.any())
                and _is_unmodified_photo_query(search, examples),
            }
            _, is_created = Click.objects.get_or_create(defaults, garment_id=garment_id, product=product)
            return is_created
    raise RequestError(400, "not_shown", f"Search {search_id} did not show product {external_id!r}.")


def get_client_search(client: SearchClient, search_id: UUID) -> Search:
    """Return a search that `client` may access: any API search of a key's shop, or a browser's own."""
    searches = Search.objects.filter(shop_id=client.shop_id, channel=client.channel)
    if client.channel == Channel.PAGE:
        searches = searches.filter(visitor=client.visitor)
    search = searches.filter(pk=search_id).first()
    if search is None:
        raise RequestError(404, "unknown_search", f"Search {search_id} does not exist. Send the photo again.")
    return search


def get_refinable_search(client: SearchClient, search_id: UUID, context: SearchContext) -> Search:
    """Return the client's search, provided that its features are still comparable with the catalogue's."""
    search = get_client_search(client, search_id)
    if not has_current_features(search, context):
        message = f"The features of search {search_id} are out of date. Send the photo again."
        raise RequestError(409, "outdated_search", message)
    return search


def has_current_features(search: Search, context: SearchContext) -> bool:
    return search.has_features and search.extractor_version == context.feature_version.extractor_version


def get_logged_garment(search: Search, garment_index: int, for_update: bool = False) -> SearchedGarment:
    garments = search.garments.select_for_update(no_key=True) if for_update else search.garments
    garment = garments.filter(garment_index=garment_index).first()
    if garment is None:
        message = f"Search {search.pk} has no garment with index {garment_index}."
        raise RequestError(400, "unknown_garment", message)
    return garment


def _get_match_columns(matches: Sequence[Match]) -> dict[str, list[Any]]:
    return {
        "shown_product_ids": [match.offer.product_id for match in matches],
        "scores": [match.score for match in matches],
        "shown_garment_ids": [match.garment_id for match in matches],
        "shown_colourway_photo_ids": [match.offer.colourway_photo_id for match in matches],
    }


def _compute_source_hash(client: SearchClient, search: Search) -> int:
    """Identify a click's source, whose influence on training is capped.

    Neither deleting a cookie nor omitting the API's visitor id must evade that cap.
    """
    now = timezone.now()
    if client.network_hash:
        return _hash_values("network", client.network_hash, now.date())
    if search.visitor:
        return _hash_values(search.channel, search.visitor)
    return _hash_values("nameless", now.date(), now.hour)


def _hash_values(*values: object) -> int:
    """Return a signed 64-bit hash. It is stored, so the `repr` of `values` must stay stable."""
    return int.from_bytes(hashlib.blake2b(repr(values).encode(), digest_size=8).digest(), signed=True)


def _is_unmodified_photo_query(search: Search, examples: list[dict[str, Any]]) -> bool:
    options = SearchOptions.from_json(search.options)
    is_modified = options.text or options.attributes or any(example["parts"] for example in examples)
    return search.source == Source.PHOTO and not is_modified


def _build_demand_label(garment: GarmentResult, options: SearchOptions) -> str:
    """Return a label such as "navy striped shirt", or the text query itself if it names no garment type."""
    colour, pattern, garment_type = _get_label_values(garment.attributes, garment.region)
    if not garment_type and garment.features is None:
        return " ".join(options.text.casefold().split())[:_MAX_LABEL_LENGTH]
    garment_type = garment_type or ("top" if garment.region == "upper" else "bottoms")
    return " ".join(filter(None, [colour, "" if pattern == "plain" else pattern, garment_type]))


def _is_demand_unmet(garment: GarmentResult, options: SearchOptions) -> bool:
    """Return whether every match is weak or differs from the query in colour, pattern or type."""
    query_values = _get_label_values(garment.attributes, garment.region)
    for match in garment.matches:
        value_pairs = zip(query_values, _get_label_values(match.attributes, garment.region), strict=True)
        has_conflict = any(expected and actual and expected != actual for expected, actual in value_pairs)
        if not match.is_weak and not has_conflict:
            return False
    return options.limit > 0


def _get_label_values(attributes: dict[str, Prediction], region: str) -> list[str]:
    """Return the colour, pattern and garment type, with "" for any that is unknown."""
    names = "colour", "pattern", f"{region}_kind"
    return [attributes[name].value if name in attributes else "" for name in names]

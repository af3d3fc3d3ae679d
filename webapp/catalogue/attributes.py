"""Constrains garments' attribute probabilities by their products' tags and by corrections."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import batched
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.learning.tagger.constraints import (
    AttributeConstraints,
    apply_attribute_constraints,
    merge_constraints,
    parse_constraints,
)
from s2s_engine.text.product_titles import find_garment_noun
from s2s_engine.types import Region
from webapp.catalogue.models import FeatureVersion, Garment, Photo
from webapp.core.db import fetch_rows

# A photo shared by this many products is a placeholder image, which their tags do not describe.
_PLACEHOLDER_PRODUCT_COUNT = 30
_REFRESH_BATCH_SIZE = 200

# A photo's colours are those of the variants that refer to it, or else those of the offered variants.
_PRODUCT_TEXTS_SQL = f"""
    SELECT photo, external_id, title, tags, category, (
        SELECT coalesce(
            array_agg(DISTINCT colour) FILTER (WHERE photo_id = photo),
            array_agg(DISTINCT colour) FILTER (WHERE NOT withdrawn),
            '{{}}'
        ) FROM catalogue_variant WHERE product_id = product.id
    )
    FROM unnest(%s::bigint[]) AS photo, LATERAL (
        SELECT product_id FROM catalogue_product_photos WHERE photo_id = photo
        LIMIT {_PLACEHOLDER_PRODUCT_COUNT}
    ) AS link, LATERAL (SELECT * FROM catalogue_product WHERE id = link.product_id LIMIT 1) AS product
    ORDER BY external_id
"""

type ProbabilityArray = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class ProductText:
    """The text fields of a product that describe one of its photos."""

    external_id: str
    title: str
    tags: list[str]
    category: str
    colours: list[str]


def get_product_texts(photo_ids: Collection[int]) -> defaultdict[int, list[ProductText]]:
    """Return the texts of each photo's products, by photo ID. Placeholder images have none."""
    texts_by_photo = defaultdict(list)
    for photo_id, *fields in fetch_rows(_PRODUCT_TEXTS_SQL, [list(photo_ids)]):
        texts_by_photo[photo_id].append(ProductText(*fields))
    return defaultdict(
        list,
        {
            photo_id: texts
            for photo_id, texts in texts_by_photo.items()
            if len(texts) < _PLACEHOLDER_PRODUCT_COUNT
        },
    )


def build_constraints(
    texts: list[ProductText], corrected_attributes: Mapping[str, str]
) -> AttributeConstraints:
    """Return the allowed values of each constrained attribute. `corrected_attributes` overrides `texts`."""
    text_constraints = merge_constraints(map(_parse_product_text, texts)) if texts else {}
    return text_constraints | {name: frozenset([value]) for name, value in corrected_attributes.items()}


def get_zero_shot_probabilities(
    attributes: ProbabilityArray, stored_probabilities: bytes | memoryview
) -> ProbabilityArray:
    """Return the extractor's float16 output, given a garment's `attributes` and `zero_shot_probabilities`."""
    if stored_probabilities:
        return np.frombuffer(stored_probabilities, np.float16)
    return np.asarray(attributes, np.float16)


def constrain_garment(garment: Garment, texts: list[ProductText]) -> Garment:
    """Apply the constraints in place to a garment that is about to be inserted as a new row."""
    zero_shot = get_zero_shot_probabilities(garment.attributes, garment.zero_shot_probabilities)
    constrained = _constrain_probabilities(garment.region, zero_shot, texts, garment.corrected_attributes)
    feature_vector = np.array(garment.feature_vector)
    feature_vector[FEATURE_SLICES["attributes"]] = constrained
    garment.feature_vector, garment.attributes = feature_vector, constrained
    garment.zero_shot_probabilities = b"" if np.array_equal(constrained, zero_shot) else zero_shot.tobytes()
    return garment


def refresh_garment_attributes(photo_ids: Collection[int]) -> None:
    """Reapply the constraints, without analysing the photos again.

    Call this in the transaction that changed the products' texts.
    """
    # With this lock, a concurrent complete_claim either commits first, or waits and reads the new texts.
    photos = Photo.objects.filter(pk__in=photo_ids).order_by("pk")
    list(photos.select_for_update(no_key=True).values_list("pk"))
    rows = list(
        Garment.objects.filter(
            photo_id__in=photo_ids, feature_version__status__in=FeatureVersion.OPEN
        ).values_list(
            "pk", "photo_id", "region", "attributes", "zero_shot_probabilities", "corrected_attributes"
        )
    )
    texts_by_photo = get_product_texts({photo_id for _, photo_id, *_ in rows})
    outdated_ids = []
    for garment_id, photo_id, region, attributes, stored_probabilities, corrected_attributes in rows:
        zero_shot = get_zero_shot_probabilities(attributes, stored_probabilities)
        expected = _constrain_probabilities(region, zero_shot, texts_by_photo[photo_id], corrected_attributes)
        if not np.array_equal(attributes, expected):
            outdated_ids.append(garment_id)

    # Rows are replaced instead of updated, because garments are cached and indexed by ID.
    for batch_ids in batched(outdated_ids, _REFRESH_BATCH_SIZE, strict=False):
        replacements = [
            constrain_garment(garment, texts_by_photo[garment.photo_id])
            for garment in Garment.objects.filter(pk__in=batch_ids)
        ]
        for garment in replacements:
            garment.pk = None
        Garment.objects.filter(pk__in=batch_ids).delete()
        Garment.objects.bulk_create(replacements)


def _parse_product_text(text: ProductText) -> AttributeConstraints:
    """The title's garment type narrows the category's, or replaces it on a conflict. Tags override both."""
    types = parse_constraints(category=text.category)
    for name, values in parse_constraints(category=find_garment_noun(text.title)).items():
        types[name] = types.get(name, values) & values or values
    return types | parse_constraints(text.tags, colours=text.colours)


def _constrain_probabilities(
    region: str,
    probabilities: ProbabilityArray,
    texts: list[ProductText],
    corrected_attributes: Mapping[str, str],
) -> ProbabilityArray:
    constraints = build_constraints(texts, corrected_attributes)
    constrained = apply_attribute_constraints(
        cast("Region", region), probabilities.astype(np.float32), constraints
    )
    return constrained.astype(np.float16)

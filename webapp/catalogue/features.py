"""Converts between the engine's `Features` and database rows."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from s2s_engine.parsing.parts import PART_NAMES
from s2s_engine.types import Descriptors, Features, Region
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.catalogue.models import Garment, GarmentFeatureFields, Role
from webapp.core.db import fetch_rows
from webapp.core.vectors import decode_halfvec

_FEATURES_SQL = """
    SELECT id, region, descriptors, feature_vector, attributes, parts FROM catalogue_garment
    WHERE id = ANY(%s::bigint[])
"""


def get_active_garments(shop_id: int, role: Role) -> QuerySet[Garment]:
    """Return the garments of the active feature version. During a reindex, a photo has others too."""
    feature_version = get_or_create_active_feature_version(shop_id)
    return Garment.objects.filter(feature_version_id=feature_version.id, role=role.value)


def get_feature_columns(features: Features) -> dict[str, Any]:
    """Return `features` as keyword arguments for a model with `GarmentFeatureFields`."""
    return {
        "feature_vector": features.feature_vector,
        "attributes": features.attributes,
        "parts": features.parts,
        "descriptors": features.descriptors.to_bytes() if features.descriptors else b"",
    }


def get_features(row: GarmentFeatureFields) -> Features:
    return _build_features(row.region, row.descriptors, row.feature_vector, row.attributes, row.parts)


def fetch_features(garment_ids: Iterable[int]) -> dict[int, Features]:
    """Return float16 features by garment ID. Deleted garments are omitted."""
    return {
        garment_id: _build_features(region, descriptors, *map(decode_halfvec, vectors))
        for garment_id, region, descriptors, *vectors in fetch_rows(_FEATURES_SQL, [list(garment_ids)])
    }


def _build_features(
    region: str, descriptors: bytes | memoryview, *vectors: NDArray[np.floating[Any]]
) -> Features:
    feature_vector, attributes, parts = cast("tuple[NDArray[np.float32], ...]", vectors)
    part_count = len(PART_NAMES[cast("Region", region)])
    return Features(
        feature_vector,
        attributes,
        parts.reshape(part_count, -1),
        Descriptors.from_bytes(bytes(descriptors)) if descriptors else None,
    )

"""Finds the shop's photos with a detected pose that are most similar to a photo without one."""

from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.ranking.exemplar_transfer import Exemplar
from s2s_engine.ranking.spatial_verification import has_reliable_pose
from s2s_engine.types import Descriptors, Features
from webapp.catalogue.models import Role
from webapp.core.db import fetch_rows
from webapp.core.vectors import decode_halfvec, to_halfvec

MAX_EXEMPLARS = 24
# Only this many of each role's latest garments are compared, so the cost does not grow with the shop.
MAX_SCANNED_COUNT = 500

_NEAREST_GARMENTS_SQL = """
    SELECT descriptors, part_corners FROM unnest(%s::text[]) AS roles (name), LATERAL (
        SELECT * FROM catalogue_garment
        WHERE feature_version_id = %s AND role = roles.name AND region = 'upper' ORDER BY id DESC LIMIT %s
    ) AS garment, CAST(box AS real[]) AS edges
    WHERE is_worn AND descriptors > '' AND (edges[3] - edges[1]) * (edges[4] - edges[2]) < %s
    ORDER BY feature_vector <#> %s::halfvec LIMIT %s
"""


def find_exemplars(feature_version_id: int, features: Features) -> list[Exemplar]:
    """Return up to MAX_EXEMPLARS upper garments, nearest first."""
    # A lazy import, so that importing this module does not load the inference runtimes.
    from s2s_engine.description.descriptors import CLOSE_UP_AREAS

    query_vector = features.feature_vector.copy()
    query_vector[: FEATURE_SLICES["backbone"].start] = 0
    scan_params = [Role.values, feature_version_id, MAX_SCANNED_COUNT, CLOSE_UP_AREAS[1]]
    # The pose is recorded only inside `descriptors`, so more rows are read than are needed.
    rows = fetch_rows(_NEAREST_GARMENTS_SQL, [*scan_params, to_halfvec(query_vector), 4 * MAX_EXEMPLARS])
    exemplars = (
        Exemplar(Descriptors.from_bytes(data), decode_halfvec(corners).astype("float32").reshape(-1, 4, 2))
        for data, corners in rows
    )
    return [exemplar for exemplar in exemplars if has_reliable_pose(exemplar.descriptors)][:MAX_EXEMPLARS]

"""Cheap strings that change whenever a model's training data does.

They are stored in `TrainingRun.fingerprint`, so changing their format retrains every model once.
"""

from django.db.models import Count, Max, Min, QuerySet

from webapp.catalogue.feature_versions import FeatureVersionRef
from webapp.catalogue.models import Garment, Role
from webapp.search.models import Click


def compute_garment_fingerprint(garments: QuerySet[Garment]) -> str:
    # Garment rows are immutable and their ids increase, so any insert or delete changes one of these values.
    return "{count} up to {max_id}".format_map(garments.aggregate(count=Count("*"), max_id=Max("pk")))


def compute_role_fingerprint(feature_version: FeatureVersionRef, role: Role) -> str:
    garments = Garment.objects.filter(feature_version_id=feature_version.id, role=role.value)
    return compute_garment_fingerprint(garments)


def compute_click_fingerprint(shop_id: int) -> str:
    id_range = Click.objects.filter(shop_id=shop_id).aggregate(min_id=Min("pk"), max_id=Max("pk"))
    return "clicks {min_id} to {max_id}".format_map(id_range)

"""The model type of the street-to-shop transfer."""

import math
from functools import partial
from itertools import batched

from django.utils import timezone

from s2s_engine.learning.transfer.model import TRANSFER_FORMAT, Transfer
from s2s_engine.learning.transfer.training import MAX_AUXILIARY_GARMENTS, MAX_SHOP_GARMENTS, train_transfer
from s2s_engine.learning.validation import ValidationResult, is_holdout_product
from s2s_engine.types import REGIONS, Features, Region
from webapp.catalogue.feature_versions import FeatureVersionRef
from webapp.catalogue.features import fetch_features
from webapp.catalogue.models import Garment, Role
from webapp.learning.registry import ModelType, ProgressCallback
from webapp.search.models import Click, LogPolicy
from webapp.training.datasets import find_hard_negatives, find_pairs, load_pairs, load_validation_pairs
from webapp.training.fingerprints import compute_role_fingerprint

_FETCH_BATCH_SIZE = 500


def _compute_fingerprint(feature_version: FeatureVersionRef) -> str:
    components = [compute_role_fingerprint(feature_version, role) for role in Role]
    if LogPolicy.get_for_shop(feature_version.shop_id).clicks_join_auxiliary:
        # Training is too slow to follow every click, so this changes daily and with each 20% of growth.
        click_count = Click.objects.filter(shop_id=feature_version.shop_id).count()
        components.append(f"clicks of size {math.log(click_count + 1, 1.2):.0f} on {timezone.now().date()}")
    return ", ".join(components)


def _train_model(
    feature_version: FeatureVersionRef, live_model: Transfer | None, on_progress: ProgressCallback
) -> ValidationResult[Transfer]:
    auxiliary = _sample_garments(feature_version, Role.AUXILIARY, MAX_AUXILIARY_GARMENTS)
    catalogue = _sample_garments(feature_version, Role.CATALOGUE, MAX_SHOP_GARMENTS)
    pair_ids = find_pairs(feature_version)
    if LogPolicy.get_for_shop(feature_version.shop_id).clicks_join_auxiliary:
        click_pair_ids = [ids for ids in pair_ids if ids.position and not is_holdout_product(ids.product_id)]
        for pair in load_pairs(click_pair_ids):
            if len(auxiliary[pair.region]) < MAX_AUXILIARY_GARMENTS:
                auxiliary[pair.region].append(pair.worn)
    validation_pairs = load_validation_pairs(pair_ids)
    get_negatives = partial(find_hard_negatives, feature_version)
    return train_transfer(catalogue, auxiliary, live_model, on_progress, validation_pairs, get_negatives)


def _sample_garments(
    feature_version: FeatureVersionRef, role: Role, max_count: int
) -> dict[Region, list[Features]]:
    """Ordering by photo digest gives a pseudo-random sample that a few new photos barely change."""
    garment_ids = (
        Garment.objects.filter(feature_version_id=feature_version.id, role=role.value)
        .order_by("photo__digest", "pk")
        .values_list("pk", flat=True)
    )
    sample: dict[Region, list[Features]] = {region: [] for region in REGIONS}
    for region in REGIONS:
        for batch in batched(garment_ids.filter(region=region)[:max_count], _FETCH_BATCH_SIZE, strict=False):
            features = fetch_features(list(batch))
            sample[region] += [features[garment_id] for garment_id in batch if garment_id in features]
    return sample


TRANSFER = ModelType[Transfer](
    name="transfer",
    description="Learns from the auxiliary photos how to map street photos to your product photos.",
    format=str(TRANSFER_FORMAT),
    compute_fingerprint=_compute_fingerprint,
    train=_train_model,
    load=Transfer.from_bytes,
    slot="transfer",
)

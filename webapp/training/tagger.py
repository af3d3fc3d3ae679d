"""The model types that are trained on a shop's own tags: the tagger and the pseudo-class metric."""

from collections.abc import Iterator

import numpy as np
from django.db.models import QuerySet

from s2s_engine.learning.tagger.constraints import split_category_path
from s2s_engine.learning.tagger.dataset import LabelledCatalogue, LabelledGarment
from s2s_engine.learning.tagger.model import TAGGER_FORMAT, Tagger
from s2s_engine.learning.tagger.pseudo_classes import (
    PSEUDO_CLASSES_FORMAT,
    PseudoClassMetric,
    train_pseudo_class_metric,
)
from s2s_engine.learning.validation import ValidationResult
from s2s_engine.types import REGIONS, Features, Region
from webapp.catalogue.attributes import (
    ProductText,
    build_constraints,
    get_product_texts,
    get_zero_shot_probabilities,
)
from webapp.catalogue.feature_versions import FeatureVersionRef
from webapp.catalogue.models import Correction, Garment, Photo, Role
from webapp.core.db import fetch_rows
from webapp.learning.registry import ModelType, ProgressCallback
from webapp.training.fingerprints import compute_garment_fingerprint, compute_role_fingerprint

# Sample sizes for each region.
MAX_CORRECTED_GARMENTS = 1000
MAX_CONSTRAINED_GARMENTS = 3000
MAX_RANDOM_GARMENTS = 1500

_EMPTY_PARTS = np.zeros((0, 0), np.float32)

_TAG_CHECKSUM_SQL = """
    SELECT sum(hash_array(tags)::bigint + hashtext(category)) FROM catalogue_product WHERE shop_id = %s
"""


def _get_constrained_garments(feature_version: FeatureVersionRef) -> QuerySet[Garment]:
    return Garment.objects.filter(feature_version_id=feature_version.id, zero_shot_probabilities__gt=b"")


def _sample_labelled_catalogue(feature_version: FeatureVersionRef) -> LabelledCatalogue:
    return {
        region: list(_load_labelled_garments(_sample_garment_ids(feature_version, region)))
        for region in REGIONS
    }


def _sample_garment_ids(feature_version: FeatureVersionRef, region: Region) -> list[int]:
    """Ordering by photo digest gives a pseudo-random sample that a few new photos barely change."""
    shop_id = feature_version.shop_id
    corrections = Correction.objects.filter(shop_id=shop_id).exclude(attributes={})
    corrected_photos = Photo.objects.filter(shop_id=shop_id, digest__in=corrections.values("photo_digest"))
    constrained_garments = _get_constrained_garments(feature_version)
    all_garments = Garment.objects.filter(feature_version_id=feature_version.id, role=Role.CATALOGUE)
    garment_ids: list[int] = []
    for garments, max_count in (
        (constrained_garments.filter(photo__in=corrected_photos), MAX_CORRECTED_GARMENTS),
        (constrained_garments, MAX_CONSTRAINED_GARMENTS),
        (all_garments, MAX_RANDOM_GARMENTS),
    ):
        region_garments = garments.filter(region=region, photo__shop_id=shop_id)
        garment_ids += region_garments.order_by("photo__digest").values_list("pk", flat=True)[:max_count]
    return list(dict.fromkeys(garment_ids))


def _load_labelled_garments(garment_ids: list[int]) -> Iterator[LabelledGarment]:
    garments = Garment.objects.only(
        "photo_id", "feature_vector", "attributes", "zero_shot_probabilities", "corrected_attributes"
    ).in_bulk(garment_ids)
    texts_by_photo = get_product_texts([garment.photo_id for garment in garments.values()])
    for garment in filter(None, map(garments.get, garment_ids)):
        if texts := texts_by_photo[garment.photo_id]:
            zero_shot = get_zero_shot_probabilities(garment.attributes, garment.zero_shot_probabilities)
            feature_vector = garment.feature_vector.astype(np.float32)
            yield LabelledGarment(
                features=Features(feature_vector, zero_shot.astype(np.float32), _EMPTY_PARTS),
                external_id=texts[0].external_id,
                constraints=build_constraints(texts, garment.corrected_attributes),
                tags=_collect_tags(texts[0]),
                corrected_attributes=frozenset(garment.corrected_attributes),
            )


def _collect_tags(text: ProductText) -> frozenset[str]:
    """Return the product's tags, its category path, and its colour if it has only one."""
    colour_tags = [f"colour: {colour}" for colour in text.colours if colour and len(text.colours) == 1]
    tags = [*text.tags, *split_category_path(text.category), *colour_tags]
    return frozenset(tag.strip().casefold() for tag in tags) - {""}


def _compute_tagger_fingerprint(feature_version: FeatureVersionRef) -> str:
    # A garment whose constraints change is replaced by a new row with a higher id.
    return compute_garment_fingerprint(_get_constrained_garments(feature_version))


def _train_tagger(
    feature_version: FeatureVersionRef, live_model: Tagger | None, on_progress: ProgressCallback
) -> ValidationResult[Tagger]:
    # Imported lazily, so that only a training worker loads scipy.optimize.
    from s2s_engine.learning.tagger.training import train_tagger

    return train_tagger(_sample_labelled_catalogue(feature_version), live_model, on_progress)


def _compute_pseudo_class_fingerprint(feature_version: FeatureVersionRef) -> str:
    ((checksum,),) = fetch_rows(_TAG_CHECKSUM_SQL, [feature_version.shop_id])
    # Fingerprints are stored, so changing this text would retrain the model in every shop.
    return f"{compute_role_fingerprint(feature_version, Role.CATALOGUE)}, words {checksum}"


def _train_pseudo_classes(
    feature_version: FeatureVersionRef, live_model: PseudoClassMetric | None, on_progress: ProgressCallback
) -> ValidationResult[PseudoClassMetric]:
    return train_pseudo_class_metric(_sample_labelled_catalogue(feature_version), live_model)


TAGGER = ModelType[Tagger](
    name="tagger",
    description="Learns from your tags and corrections to predict the attributes of other photos.",
    format=str(TAGGER_FORMAT),
    compute_fingerprint=_compute_tagger_fingerprint,
    train=_train_tagger,
    load=Tagger.from_bytes,
    slot="tagger",
)

PSEUDO_CLASSES = ModelType[PseudoClassMetric](
    name="pseudo-classes",
    description="Clusters products by their tags, and learns which visual differences matter in your shop.",
    format=str(PSEUDO_CLASSES_FORMAT),
    compute_fingerprint=_compute_pseudo_class_fingerprint,
    train=_train_pseudo_classes,
    load=PseudoClassMetric.from_bytes,
    slot="metric",
)

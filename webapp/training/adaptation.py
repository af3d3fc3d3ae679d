"""The model type of a shop's domain adaptation, and the synthetic queries that it is trained on."""

import math
from collections.abc import Iterator, Sequence
from itertools import batched, islice, product
from typing import NamedTuple, cast

import numpy as np

from s2s_engine.learning.adaptation.model import ADAPTATION_FORMAT, Adaptation, SyntheticQueries
from s2s_engine.learning.adaptation.training import QueryPairs, Samples, train_adaptation
from s2s_engine.learning.validation import (
    HOLDOUT_MODULUS,
    InsufficientDataError,
    ValidationResult,
    is_holdout_product,
)
from s2s_engine.types import Box, Features, GarmentOverrides, Region
from webapp.catalogue.analysis import read_original_image
from webapp.catalogue.extractors import get_extractor
from webapp.catalogue.feature_versions import FeatureVersionRef
from webapp.catalogue.features import fetch_features
from webapp.catalogue.models import FeatureVersion, Garment, Photo, Role
from webapp.learning.registry import ADAPTATION_NAME, ModelType, ProgressCallback, TrainingSchedule
from webapp.search.models import Click
from webapp.training.datasets import find_pairs, load_pairs

MIN_PRODUCT_PHOTOS = 20
# These limits bound the time and memory of a run for any shop. Synthetic queries take most of the time.
MAX_PRODUCT_PHOTOS = 3000
MAX_AUXILIARY_GARMENTS = 2000
MAX_SYNTHETIC_QUERIES = 750
MAX_COPIES_PER_PHOTO = 3
# The model is retrained when the number of photos or clicks has changed by about this factor.
RETRAINING_GROWTH = 1.1

_FETCH_BATCH_SIZE = 250


class _SampledGarment(NamedTuple):
    photo_id: int
    region: Region
    box: Box
    features: Features


def _compute_fingerprint(feature_version: FeatureVersionRef) -> str:
    garments = Garment.objects.filter(feature_version_id=feature_version.id)
    counts = [garments.filter(role=role.value).count() for role in Role]
    counts.append(Click.objects.filter(shop_id=feature_version.shop_id).count())
    sizes = [round(math.log(count + 1, RETRAINING_GROWTH)) for count in counts]
    return f"revision {FeatureVersion.objects.get(pk=feature_version.id).revision}, sizes {sizes}"


def _train_model(
    feature_version: FeatureVersionRef, live_model: Adaptation | None, on_progress: ProgressCallback
) -> ValidationResult[Adaptation]:
    catalogue = list(_sample_garments(feature_version, Role.CATALOGUE, MAX_PRODUCT_PHOTOS))
    if len(catalogue) < MIN_PRODUCT_PHOTOS:
        raise InsufficientDataError(
            f"Training needs {MIN_PRODUCT_PHOTOS} product photos with current features. "
            f"There are {len(catalogue)}."
        )
    synthetic_queries, product_rows = _get_synthetic_queries(
        feature_version, catalogue, live_model, on_progress
    )
    products = [(garment.region, garment.features) for garment in catalogue]

    click_ids = [ids for ids in find_pairs(feature_version) if ids.position]
    rows_by_vector = {features.feature_vector.tobytes(): row for row, (_, features) in enumerate(products)}
    click_queries, click_rows, is_holdout_click = [], [], []
    for pair in load_pairs(click_ids):
        if pair.worn.descriptors and pair.product.descriptors:
            row = rows_by_vector.setdefault(pair.product.feature_vector.tobytes(), len(products))
            if row == len(products):
                products.append((pair.region, pair.product.keep_pooled_descriptors()))
            click_queries.append((pair.region, pair.worn.keep_pooled_descriptors()))
            click_rows.append(row)
            is_holdout_click.append(is_holdout_product(pair.product_id))

    product_samples = Samples.from_features(products)
    synthetic_samples = Samples(
        product_samples.region_indices[product_rows],
        synthetic_queries.pooled.astype(np.float32),
        synthetic_queries.baseline_embeddings.astype(np.float32),
    )
    is_holdout_copy = synthetic_queries.keys[:, 0] % HOLDOUT_MODULUS == 0
    if is_holdout_copy.all() or not is_holdout_copy.any():
        raise InsufficientDataError("There are too few product photos to set some aside for validation.")
    auxiliary = _sample_garments(feature_version, Role.AUXILIARY, MAX_AUXILIARY_GARMENTS)
    return train_adaptation(
        product_samples,
        Samples.from_features([(garment.region, garment.features) for garment in auxiliary]),
        QueryPairs(synthetic_samples, np.array(product_rows), is_holdout_copy),
        QueryPairs(
            Samples.from_features(click_queries), np.array(click_rows, int), np.array(is_holdout_click, bool)
        ),
        synthetic_queries,
        live_model,
    )


def _sample_garments(
    feature_version: FeatureVersionRef, role: Role, max_count: int
) -> Iterator[_SampledGarment]:
    """Yield garments that have descriptors. Ordering by photo digest gives a stable pseudo-random sample."""
    rows = (
        Garment.objects.filter(feature_version_id=feature_version.id, role=role.value)
        .order_by("photo__digest", "pk")
        .values_list("pk", "photo_id", "region", "box")
    )
    for batch in batched(rows[:max_count], _FETCH_BATCH_SIZE, strict=False):
        features_by_id = fetch_features(row[0] for row in batch)
        for garment_id, photo_id, region, box in batch:
            if (features := features_by_id.get(garment_id)) and features.descriptors:
                yield _SampledGarment(
                    photo_id,
                    cast("Region", region),
                    cast("Box", tuple(box.tolist())),
                    features.keep_pooled_descriptors(),
                )


def _get_synthetic_queries(
    feature_version: FeatureVersionRef,
    catalogue: Sequence[_SampledGarment],
    live_model: Adaptation | None,
    on_progress: ProgressCallback,
) -> tuple[SyntheticQueries, list[int]]:
    """Return the queries, and the row in `catalogue` of each. Those of `live_model` are reused."""
    stored = {}
    if live_model:
        previous = live_model.synthetic_queries
        arrays = zip(previous.pooled, previous.baseline_embeddings, strict=True)
        stored = dict(zip(map(tuple, previous.keys.tolist()), arrays, strict=True))
    copies = list(islice(product(range(MAX_COPIES_PER_PHOTO), range(len(catalogue))), MAX_SYNTHETIC_QUERIES))
    keys, queries, product_rows = [], [], []
    for index, (copy_index, row) in enumerate(copies):
        key = catalogue[row].photo_id, copy_index
        if query := stored.get(key) or _extract_synthetic_query(feature_version, catalogue[row], copy_index):
            keys.append(key)
            queries.append(query)
            product_rows.append(row)
        on_progress(0.9 * index / len(copies))
    if not queries:
        raise InsufficientDataError("None of the sampled product photos could be read.")
    pooled, baseline_embeddings = (np.array(arrays, np.float16) for arrays in zip(*queries, strict=True))
    return SyntheticQueries(np.array(keys, np.int64), pooled, baseline_embeddings), product_rows


def _extract_synthetic_query(
    feature_version: FeatureVersionRef, garment: _SampledGarment, copy_index: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the pooled descriptors and baseline embedding of a degraded copy, if the photo exists."""
    # A lazy import, so that commands that only list the model types do not load OpenCV.
    from s2s_engine.learning.adaptation.degradation import degrade_photo

    try:
        photo = Photo.objects.get(pk=garment.photo_id)
        image = read_original_image(photo)
    except Photo.DoesNotExist, FileNotFoundError:
        return None
    degraded = degrade_photo(image, garment.box, np.random.default_rng([int(photo.digest, 16), copy_index]))
    extractor = get_extractor(feature_version.extractor_version)
    copy = extractor.extract_garment_with_overrides(
        degraded, GarmentOverrides(garment.region, is_clothing=True)
    )
    if copy is None:
        return None
    samples = Samples.from_features([(copy.region, copy.features)])
    return samples.pooled[0], samples.baseline_embeddings[0]


ADAPTATION = ModelType[Adaptation](
    name=ADAPTATION_NAME,
    description="Learns what tells your products apart, from degraded copies of their photos, "
    "the auxiliary photos and shoppers' clicks.",
    format=str(ADAPTATION_FORMAT),
    compute_fingerprint=_compute_fingerprint,
    train=_train_model,
    load=Adaptation.from_bytes,
    slot="adaptation",
    schedule=TrainingSchedule.AFTER_IMPORT,
)

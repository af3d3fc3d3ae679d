"""Cluster products by their tags into pseudo-classes, and learn a discriminant metric for those classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from safetensors.numpy import load, save

from s2s_engine.arrays import l2_normalize
from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.learning.tagger.dataset import LabelledCatalogue, LabelledGarment, split_catalogue
from s2s_engine.learning.validation import InsufficientDataError, ValidationResult
from s2s_engine.types import REGIONS, Features, FloatArray, Region

PSEUDO_CLASSES_FORMAT = 1

MIN_PRODUCTS = 40
MAX_TAGS = 1000
MIN_TAG_FREQUENCY = 3
PRODUCTS_PER_CLASS = 12
KMEANS_ITERATIONS = 10
# Added to the within-class scatter, as a multiple of the mean scatter.
SHRINKAGE = 10.0
# A higher weight retrieves more products of the same class, but ranks the exact match lower among them.
DISCRIMINANT_WEIGHT = 0.2
VALIDATION_TOP_K = 10


@dataclass(frozen=True)
class PseudoClassMetric:
    """Only queries are transformed, so that product embeddings stay aligned with text embeddings."""

    matrices: dict[Region, FloatArray]  # (embedding dim, embedding dim)

    def transform_features(
        self, region: Region, garments: Sequence[Features], is_shop_photo: bool
    ) -> list[Features]:
        if is_shop_photo:
            return list(garments)
        vectors = np.stack([garment.feature_vector for garment in garments])
        columns = FEATURE_SLICES["backbone"]
        vectors[:, columns] = self.transform_embeddings(region, vectors[:, columns])
        return [
            replace(garment, feature_vector=vector) for garment, vector in zip(garments, vectors, strict=True)
        ]

    def transform_embeddings(self, region: Region, embeddings: FloatArray) -> FloatArray:
        if region not in self.matrices:
            return embeddings
        norms = np.linalg.norm(embeddings, axis=1, keepdims=True)
        return np.asarray(l2_normalize(embeddings @ self.matrices[region]) * norms)

    def to_bytes(self) -> bytes:
        return save(
            {region: matrix.astype(np.float16, order="C") for region, matrix in self.matrices.items()}
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = load(bytes(data))
        return cls({region: arrays[region].astype(np.float32) for region in REGIONS if region in arrays})


def train_pseudo_class_metric(
    catalogue: LabelledCatalogue, live_model: PseudoClassMetric | None
) -> ValidationResult[PseudoClassMetric]:
    """The score is the mean tag similarity between a holdout product and its visual nearest neighbours."""
    tagged = {region: _select_informatively_tagged(garments) for region, garments in catalogue.items()}
    training_set, holdout_set = split_catalogue(tagged, MIN_PRODUCTS)
    if not training_set:
        raise InsufficientDataError(
            f"Training needs at least {MIN_PRODUCTS} tops or {MIN_PRODUCTS} bottoms with tags or categories "
            "that distinguish them."
        )
    matrices = {
        region: _fit_discriminant(_stack_embeddings(garments), _cluster_tags(_build_tag_vectors(garments)))
        for region, garments in training_set.items()
    }
    metric = PseudoClassMetric(matrices)
    score = _score_metric(metric, training_set, holdout_set)
    baseline_score = _score_metric(live_model or PseudoClassMetric({}), training_set, holdout_set)
    return ValidationResult(metric, score, baseline_score, score > baseline_score, "holdout products")


def _build_tag_vectors(garments: Sequence[LabelledGarment]) -> FloatArray:
    """Return (n, tags): unit TF-IDF rows, or zeros for a garment with no informative tag."""
    tag_counts = Counter(tag for garment in garments for tag in sorted(garment.tags))
    frequencies = {
        tag: count
        for tag, count in tag_counts.most_common(MAX_TAGS)
        if MIN_TAG_FREQUENCY <= count < len(garments)
    }
    columns = {tag: column for column, tag in enumerate(frequencies)}
    vectors = np.zeros((len(garments), len(frequencies)), np.float32)
    for row, garment in enumerate(garments):
        vectors[row, [columns[tag] for tag in garment.tags if tag in columns]] = 1
    idf = np.log([len(garments) / count for count in frequencies.values()], dtype=np.float32)
    return l2_normalize(vectors * idf)


def _cluster_tags(tag_vectors: FloatArray) -> FloatArray:
    """Return one-hot cluster assignments (n, classes), by spherical k-means."""
    unique_vectors = np.stack(list({row.tobytes(): row for row in tag_vectors}.values()))
    class_count = max(2, len(tag_vectors) // PRODUCTS_PER_CLASS)
    centroids = np.random.default_rng(0).permutation(unique_vectors)[:class_count]
    for _ in range(KMEANS_ITERATIONS):
        assignments = np.eye(len(centroids), dtype=np.float32)[(tag_vectors @ centroids.T).argmax(axis=1)]
        centroids = l2_normalize(assignments.T @ tag_vectors)
    return np.asarray(assignments[:, assignments.any(axis=0)])


def _fit_discriminant(embeddings: FloatArray, assignments: FloatArray) -> FloatArray:
    """Return (1 − s)·I + s·W⁻¹BW⁻¹, where W and B are the within-class and between-class scatter.

    s is DISCRIMINANT_WEIGHT. The second term is scaled to preserve the mean norm.
    """
    class_means = assignments @ (assignments.T @ embeddings / assignments.sum(axis=0)[:, None])
    W, B = (
        deviations.T @ deviations
        for deviations in (embeddings - class_means, class_means - embeddings.mean(axis=0))
    )
    identity = np.eye(len(W), dtype=np.float32)
    inverse = np.linalg.inv(W / (np.trace(W + B) / len(W) + 1e-12) + SHRINKAGE * identity)
    M = inverse @ B @ inverse
    M /= np.linalg.norm(embeddings @ M, axis=1).mean() + 1e-6
    return np.asarray((1 - DISCRIMINANT_WEIGHT) * identity + DISCRIMINANT_WEIGHT * M, np.float32)


def _select_informatively_tagged(garments: Sequence[LabelledGarment]) -> list[LabelledGarment]:
    """Return one garment for each product, because a product's other photos have the same tags."""
    tagged = list({garment.external_id: garment for garment in garments if garment.tags}.values())
    return [garment for garment, row in zip(tagged, _build_tag_vectors(tagged), strict=True) if row.any()]


def _stack_embeddings(garments: Sequence[LabelledGarment]) -> FloatArray:
    columns = FEATURE_SLICES["backbone"]
    return np.stack([garment.features.feature_vector[columns] for garment in garments], dtype=np.float32)


def _score_metric(
    metric: PseudoClassMetric, training_set: LabelledCatalogue, holdout_set: LabelledCatalogue
) -> float:
    scores = []
    for region, queries in holdout_set.items():
        gallery = training_set[region]
        query_tags, gallery_tags = np.split(_build_tag_vectors([*queries, *gallery]), [len(queries)])
        query_embeddings = metric.transform_embeddings(region, _stack_embeddings(queries))
        similarity = query_embeddings @ _stack_embeddings(gallery).T
        neighbours = np.argsort(-similarity, axis=1)[:, :VALIDATION_TOP_K]
        scores += np.take_along_axis(query_tags @ gallery_tags.T, neighbours, axis=1).mean(axis=1).tolist()
    return float(np.mean(scores))

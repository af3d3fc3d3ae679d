"""Run the experiments of the paper's section 7 on an evaluation dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from s2s_engine.description.block_features import BLOCK_FEATURE_SLICES
from s2s_engine.evaluation.dataset import LabelledPhoto
from s2s_engine.evaluation.methods import METHODS, RegionSamples, compute_cosine_similarity, stack_paper_parts
from s2s_engine.evaluation.metrics import compute_label_agreement, compute_precision_at_k, compute_recall_at_k
from s2s_engine.evaluation.samples import Sample
from s2s_engine.learning.transfer.training import MIN_GARMENTS
from s2s_engine.parsing.parts import PART_NAMES
from s2s_engine.types import REGIONS, FloatArray, Region

# In the shop-to-shop scenario, every n-th product is a query against the others.
SHOP_QUERY_STRIDE = 5
ATTRIBUTE_PRECISION_K = 10

# A photo's labels and its extracted garment, or None if no garment was detected.
type LabelledSample = tuple[LabelledPhoto, Sample | None]
# Feature type or part name -> attribute name -> Precision@10.
type AblationTable = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Curve:
    scenario: str  # "street to shop" or "shop to shop"
    region: Region
    family: str
    variant: str
    metric: str  # "precision" or "recall"
    values: FloatArray  # for k = 1, 2, ...
    by_attribute: dict[str, float]  # Precision@10


@dataclass
class EvaluationResults:
    curves: list[Curve] = field(default_factory=list)
    # Street-to-shop retrieval with only one of the paper's feature types, or only one part.
    features: dict[Region, AblationTable] = field(default_factory=dict)
    parts: dict[Region, AblationTable] = field(default_factory=dict)


class RetrievalTask:
    """One region's queries against a catalogue. An undetected or misclassified garment counts as a miss."""

    def __init__(
        self,
        region: Region,
        queries: Sequence[LabelledSample],
        products: Sequence[LabelledSample],
        auxiliary: Sequence[Sample],
    ) -> None:
        queries = [(photo, sample) for photo, sample in queries if photo.region == region]
        query_samples, product_samples = _select_detected(queries, region), _select_detected(products, region)
        self.samples = RegionSamples(
            region,
            list(query_samples.values()),
            list(product_samples.values()),
            [sample for sample in auxiliary if sample.region == region],
        )
        self.is_empty = not (query_samples and product_samples)
        self._detected_cells = np.ix_(list(query_samples), list(product_samples))
        query_photos, product_photos = [photo for photo, _ in queries], [photo for photo, _ in products]
        self._is_match = np.array(
            [[query.match_id == product.id for product in product_photos] for query in query_photos]
        )
        self._label_agreement = {} if self.is_empty else compute_label_agreement(query_photos, product_photos)

    def expand_scores(self, detected_scores: FloatArray) -> FloatArray:
        """Return (all queries, all products), with -inf wherever a garment was not detected."""
        scores = np.full(self._is_match.shape, -np.inf, np.float32)
        scores[self._detected_cells] = detected_scores
        return scores

    def compute_metrics(self, scores: FloatArray) -> dict[str, FloatArray]:
        """Omit a metric if the dataset has no labels for it."""
        relevance = np.sum(list(self._label_agreement.values()), axis=0)
        metrics = {
            "precision": compute_precision_at_k(scores, relevance),
            "recall": compute_recall_at_k(scores, self._is_match),
        }
        return {name: values for name, values in metrics.items() if np.isfinite(values).all()}

    def compute_attribute_precision(self, scores: FloatArray) -> dict[str, float]:
        return {
            name: float(compute_precision_at_k(scores, agreement)[ATTRIBUTE_PRECISION_K - 1])
            for name, agreement in self._label_agreement.items()
            if agreement.any()
        }


def run_experiments(
    queries: Sequence[LabelledSample], products: Sequence[LabelledSample], auxiliary: Sequence[Sample]
) -> EvaluationResults:
    results = EvaluationResults()
    shop_queries = products[::SHOP_QUERY_STRIDE]
    shop_gallery = [product for index, product in enumerate(products) if index % SHOP_QUERY_STRIDE]
    for region in REGIONS:
        street_task = RetrievalTask(region, queries, products, auxiliary)
        shop_task = RetrievalTask(region, shop_queries, shop_gallery, [])
        results.curves += _compare_methods("street to shop", street_task)
        results.curves += _compare_methods("shop to shop", shop_task)
        if not street_task.is_empty:
            feature_selections = {name: np.s_[..., columns] for name, columns in BLOCK_FEATURE_SLICES.items()}
            part_selections = {name: np.s_[:, index] for index, name in enumerate(PART_NAMES[region])}
            results.features[region] = _run_ablation(street_task, feature_selections)
            results.parts[region] = _run_ablation(street_task, part_selections)
    return results


def _select_detected(labelled_samples: Sequence[LabelledSample], region: Region) -> dict[int, Sample]:
    """Return the samples that were detected in `region`, by their index in `labelled_samples`."""
    return {
        index: sample
        for index, (_, sample) in enumerate(labelled_samples)
        if sample and sample.region == region
    }


def _compare_methods(scenario: str, task: RetrievalTask) -> list[Curve]:
    if task.is_empty:
        return []
    curves = []
    for method in METHODS:
        if method.needs_auxiliary and len(task.samples.auxiliary) < MIN_GARMENTS:
            continue
        scores = task.expand_scores(method.compute_scores(task.samples))
        by_attribute = task.compute_attribute_precision(scores)
        curves += [
            Curve(scenario, task.samples.region, method.family, method.variant, metric, values, by_attribute)
            for metric, values in task.compute_metrics(scores).items()
        ]
    return curves


def _run_ablation(task: RetrievalTask, selections: dict[str, tuple]) -> AblationTable:
    """Retrieve with one selection (a NumPy index) of the paper's part features at a time."""
    queries, products = stack_paper_parts(task.samples.queries), stack_paper_parts(task.samples.products)
    table = {}
    for name, selection in selections.items():
        scores = task.expand_scores(compute_cosine_similarity(queries[selection], products[selection]))
        if attribute_precision := task.compute_attribute_precision(scores):
            table[name] = attribute_precision
    return table

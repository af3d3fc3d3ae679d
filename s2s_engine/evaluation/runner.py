"""Extract the garments of an evaluation dataset, run the experiments, and report the results."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from tqdm import tqdm

from s2s_engine.evaluation.dataset import DatasetError, EvaluationDataset, LabelledPhoto
from s2s_engine.evaluation.experiments import EvaluationResults, LabelledSample, run_experiments
from s2s_engine.evaluation.samples import Sample, extract_sample
from s2s_engine.extractor import Extractor
from s2s_engine.photos import PhotoError, read_photo
from s2s_engine.text.product_titles import infer_product_region
from s2s_engine.types import Garment, ImageArray

# Called with an extractor, a photo and the photo's index in its list.
type ExtractFunction = Callable[[Extractor, ImageArray, int], Sequence[Garment | None]]


@dataclass(frozen=True)
class EvaluationReport:
    results: EvaluationResults
    # The fraction of products assigned to the correct region, from the photo alone.
    region_accuracy: float
    # The same with the merchant's category, or None if the dataset has no categories.
    region_accuracy_with_category: float | None

    def to_json_dict(self) -> dict[str, Any]:
        """Return the output of `street2shop evaluate --json`. Its keys are a public interface."""
        curves = [
            {
                "scenario": curve.scenario,
                "region": curve.region,
                "family": curve.family,
                "variant": curve.variant,
                "metric": curve.metric,
                "values": curve.values.tolist(),
                "by_attribute": curve.by_attribute,
            }
            for curve in self.results.curves
        ]
        return {
            "findings": {"curves": curves, "features": self.results.features, "parts": self.results.parts},
            "region_by_photo": self.region_accuracy,
            "region_with_words": self.region_accuracy_with_category,
        }


def evaluate_dataset(
    dataset: EvaluationDataset, auxiliary_paths: Sequence[Path], create_extractor: Callable[[], Extractor]
) -> EvaluationReport:
    """`create_extractor` must return a single-threaded extractor. It is called once for each CPU core."""
    thread_state = threading.local()

    def initialize_thread() -> None:
        thread_state.extractor = create_extractor()

    with ThreadPoolExecutor(os.cpu_count(), initializer=initialize_thread) as pool:

        def extract_all(title: str, paths: Sequence[Path], extract: ExtractFunction) -> list[list[Sample]]:
            def extract_photo(index: int) -> list[Sample]:
                photo = _load_photo(paths[index])
                garments = extract(thread_state.extractor, photo, index)
                return [extract_sample(photo, garment) for garment in garments if garment]

            samples_by_photo = pool.map(extract_photo, range(len(paths)))
            return list(tqdm(samples_by_photo, title, len(paths), unit=" photos", disable=None))

        def extract_labelled(
            title: str, photos: list[LabelledPhoto], extract: ExtractFunction
        ) -> list[LabelledSample]:
            samples_by_photo = extract_all(title, [photo.path for photo in photos], extract)
            return [
                (photo, samples[0] if samples else None)
                for photo, samples in zip(photos, samples_by_photo, strict=True)
            ]

        products = extract_labelled(
            "Products",
            dataset.products,
            lambda extractor, photo, _: [extractor.extract_product_garment(photo)],
        )
        queries = extract_labelled(
            "Queries",
            dataset.queries,
            lambda extractor, photo, index: extractor.street(photo, dataset.queries[index].region),
        )
        auxiliary_by_photo = extract_all(
            "Auxiliary",
            auxiliary_paths,
            lambda extractor, photo, _: extractor.extract_auxiliary_garments(photo),
        )

    auxiliary = [sample for samples in auxiliary_by_photo for sample in samples]
    results = run_experiments(queries, products, auxiliary) if queries else EvaluationResults()
    return EvaluationReport(results, *_compute_region_accuracy(products))


def _compute_region_accuracy(products: Sequence[LabelledSample]) -> tuple[float, float | None]:
    """Return the accuracy from photos alone, and with categories if there are any."""
    accuracy = mean(sample is not None and sample.region == photo.region for photo, sample in products)
    if not any(photo.category for photo, _ in products):
        return accuracy, None
    # The category decides the region, but not whether the photo shows a garment at all.
    return accuracy, mean(
        sample is not None and (infer_product_region("", photo.category) or sample.region) == photo.region
        for photo, sample in products
    )


def _load_photo(path: Path) -> ImageArray:
    try:
        return read_photo(path.read_bytes())
    except PhotoError as error:
        raise DatasetError(f"{path}: {error}") from error

"""Time transfer training and query coding, on synthetic features with a realistic correlation structure.

python -m benchmarks.relearning [--products N] [--auxiliary N]
"""

import json
import resource
import time
from statistics import median
from typing import Any

import click
import numpy as np
from threadpoolctl import threadpool_limits

from s2s_engine.arrays import l2_normalize
from s2s_engine.description.garments import PART_COMPONENT_COUNT
from s2s_engine.description.statistics import BUILT_IN_STATISTICS_PATH, FeatureStatistics
from s2s_engine.layout import FEATURE_SLICES, PART_SLICES
from s2s_engine.learning.transfer.training import MAX_AUXILIARY_GARMENTS, MAX_SHOP_GARMENTS, train_transfer
from s2s_engine.parsing.parts import PART_NAMES
from s2s_engine.types import REGIONS, Features, Region

LATENT_FACTOR_COUNT = 40


def generate_features(region: Region, count: int, seed: int) -> list[Features]:
    """Return noisy samples of a low-rank model whose basis is the same for every `seed`."""
    source_count, _, component_count = FeatureStatistics.load(BUILT_IN_STATISTICS_PATH).token_axes.shape
    shapes = [
        (FEATURE_SLICES["backbone"].start + source_count * component_count,),
        (len(PART_NAMES[region]), PART_SLICES["backbone"].start + PART_COMPONENT_COUNT),
    ]
    basis_rng, sample_rng = np.random.default_rng(0), np.random.default_rng(seed)
    bases = [basis_rng.standard_normal((*shape, LATENT_FACTOR_COUNT), np.float32) for shape in shapes]
    garments = []
    for _ in range(count):
        factors = sample_rng.standard_normal(LATENT_FACTOR_COUNT, np.float32) + 1
        feature_vector, parts = (
            l2_normalize(basis @ factors + 3 * sample_rng.standard_normal(basis.shape[:-1], np.float32))
            for basis in bases
        )
        arrays: list[Any] = [feature_vector, np.abs(feature_vector[FEATURE_SLICES["attributes"]]), parts]
        garments.append(Features(*(array.astype(np.float16) for array in arrays)))  # the stored precision
    return garments


@click.command(help=__doc__)
@click.option("--products", "product_count", default=6293, show_default=True, help="Products per region.")
@click.option(
    "--auxiliary", "auxiliary_count", default=3321, show_default=True, help="Auxiliary garments per region."
)
def main(product_count: int, auxiliary_count: int) -> None:
    # A worker subsamples to the same limits.
    product_count = min(product_count, MAX_SHOP_GARMENTS)
    auxiliary_count = min(auxiliary_count, MAX_AUXILIARY_GARMENTS)
    products = {region: generate_features(region, product_count, seed=1) for region in REGIONS}
    auxiliary = {region: generate_features(region, auxiliary_count, seed=2) for region in REGIONS}
    # Workers and web processes also use one BLAS thread.
    with threadpool_limits(1):
        start_time = time.perf_counter()
        transfer = train_transfer(products, auxiliary, None, lambda progress: None).model
        serialized_model = transfer.to_bytes()
        training_seconds = time.perf_counter() - start_time

        coding_seconds = []
        for outfit in zip(*(generate_features(region, 100, seed=3) for region in REGIONS), strict=True):
            start_time = time.perf_counter()
            for region, features in zip(REGIONS, outfit, strict=True):
                transfer.map_to_shop_domain(region, features.to_float32())
            coding_seconds.append(time.perf_counter() - start_time)
    metrics = {
        "training_s": round(training_seconds),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        "model_mb": len(serialized_model) // 2**20,
        "coding_30_parts_ms": round(1000 * median(coding_seconds), 1),
    }
    click.echo(json.dumps(metrics))


if __name__ == "__main__":
    main()

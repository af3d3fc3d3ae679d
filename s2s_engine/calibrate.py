"""Regenerate calibration.npz and statistics.npz, which are distributed with the engine.

    python -m s2s_engine.calibrate MODELS_DIRECTORY PHOTO_DIRECTORIES...

No labels are needed. Together, the directories should contain street photos, worn products and flat lays.
"""

import os
import random
from pathlib import Path

import click
import numpy as np
from tqdm import tqdm

from s2s_engine.backbone.calibration import calibrate_vision_encoder, save_calibration
from s2s_engine.description.garments import compute_backbone_vectors
from s2s_engine.description.statistics import BUILT_IN_STATISTICS_PATH, FeatureStatistics
from s2s_engine.extractor import Extractor
from s2s_engine.installation import install_models, load_vision_checkpoint
from s2s_engine.parsing.outfit import Outfit
from s2s_engine.photos import read_photo
from s2s_engine.types import REGIONS

STATISTICS_PHOTOS_PER_DIRECTORY = 400
CALIBRATION_PHOTOS_PER_DIRECTORY = 12
COMPONENT_COUNT = 320
# Added to each variance, in units of the mean variance. Full whitening would amplify low-variance noise.
WHITENING_REGULARIZATION = 4


def compute_statistics(outfits: list[Outfit]) -> FeatureStatistics:
    samples = [
        (outfit, segment)
        for outfit in outfits
        if outfit.is_clothing
        for segment in outfit.get_visible_segments()
    ]
    groups = np.array([2 * outfit.photo_type + REGIONS.index(segment.region) for outfit, segment in samples])

    vectors = np.stack([compute_backbone_vectors(outfit, segment) for outfit, segment in samples])
    means = np.stack([vectors[groups == group].mean(axis=0) for group in range(6)])
    # Subtracting the global mean keeps the variance between photo types, so whitening attenuates it too.
    centred = (vectors - vectors.mean(axis=0)).swapaxes(0, 1)
    _, singular_values, axes = np.linalg.svd(centred, full_matrices=False)
    variances = singular_values**2 / np.mean(singular_values**2, axis=1, keepdims=True)
    whitened_axes = axes / np.sqrt(variances + WHITENING_REGULARIZATION)[..., None]
    return FeatureStatistics(
        means.reshape(3, 2, *vectors.shape[1:]), whitened_axes[:, :COMPONENT_COUNT].swapaxes(1, 2)
    )


@click.command(help=__doc__)
@click.option("--threads", default=os.cpu_count() or 1)
@click.argument("models_directory", type=click.Path(path_type=Path))
@click.argument("photo_directories", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(models_directory: Path, photo_directories: tuple[Path, ...], threads: int) -> None:
    def sample_outfits(photos_per_directory: int) -> list[Outfit]:
        # On the second call this rebuilds the encoder with the new calibration.
        install_models(models_directory)
        extractor = Extractor(models_directory, threads)
        sampled_paths = []
        for directory in photo_directories:
            paths = sorted(directory.rglob("*.jpg"))
            sampled_paths += random.Random(0).sample(paths, min(photos_per_directory, len(paths)))
        return [extractor.parse_outfits(read_photo(path.read_bytes()), 1)[0] for path in tqdm(sampled_paths)]

    images = [outfit.subject.frame.image for outfit in sample_outfits(CALIBRATION_PHOTOS_PER_DIRECTORY)]
    save_calibration(calibrate_vision_encoder(load_vision_checkpoint(), images, threads))
    compute_statistics(sample_outfits(STATISTICS_PHOTOS_PER_DIRECTORY)).save(BUILT_IN_STATISTICS_PATH)


if __name__ == "__main__":
    main()

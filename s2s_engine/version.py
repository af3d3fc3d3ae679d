"""The feature extractor's version. Features of different versions are never compared."""

import hashlib
from pathlib import Path

# Identifies the feature space. Features and learned models of different spaces are incompatible.
EXTRACTOR_VERSION = "siglip2-base-1"
# Increment this when a release adds or improves features within that space. Each shop is then reindexed, and
# searches use its previous features until the reindex finishes.
FEATURE_REVISION = 2

ENCODER_FILE = "encoder.onnx"
POOLING_FILE = "pooling.onnx"
VOCABULARY_FILE = "vocabulary.npy"
STATISTICS_FILE = "statistics.npz"
BACKBONE_FILES = (ENCODER_FILE, POOLING_FILE, VOCABULARY_FILE, STATISTICS_FILE)


def get_extractor_version(backbone: Path | None) -> str:
    """Return the version for a directory of `BACKBONE_FILES`, or for the built-in backbone if None."""
    if backbone is None:
        return EXTRACTOR_VERSION
    digest = hashlib.sha256()
    for name in BACKBONE_FILES:
        with (backbone / name).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"{EXTRACTOR_VERSION}+{digest.hexdigest()[:12]}"

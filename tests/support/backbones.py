"""A custom backbone whose feature dimension differs from that of the built-in backbone."""

import numpy as np

from s2s_engine.description.statistics import BUILT_IN_STATISTICS_PATH
from s2s_engine.version import BACKBONE_FILES, STATISTICS_FILE


def create_narrow_backbone(directory, models_directory):
    directory.mkdir()
    for name in set(BACKBONE_FILES) - {STATISTICS_FILE}:
        (directory / name).symlink_to(models_directory / name)
    with np.load(BUILT_IN_STATISTICS_PATH) as arrays:
        np.savez(
            directory / STATISTICS_FILE, means=arrays["means"], token_axes=arrays["token_axes"][..., :96]
        )
    return directory

"""This process's cache of extractors, and the backbones that they load.

A custom backbone is stored in shared storage under its extractor version, and each host copies it on
first use. A process has several extractors only while its shops use different backbones.
"""

import os
import shutil
import threading
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from cachetools import TTLCache
from django.core.files import File
from django.db import transaction
from filelock import FileLock

from s2s_engine.version import BACKBONE_FILES, EXTRACTOR_VERSION, get_extractor_version
from webapp.core import paths
from webapp.core.config import get_usable_cpu_count
from webapp.hosts.models import Backbone
from webapp.storage.base import storage

if TYPE_CHECKING:
    from s2s_engine.extractor import Extractor

_MAX_LOADED_EXTRACTORS = 4
_IDLE_TIMEOUT_SECONDS = 600
_MAX_HALFVEC_DIMENSIONS = 16_000

_lock = threading.Lock()
_extractors: dict[str, Extractor] = {}
_recently_used: TTLCache[str, bool] = TTLCache(_MAX_LOADED_EXTRACTORS, _IDLE_TIMEOUT_SECONDS)


def get_extractor(version: str = EXTRACTOR_VERSION, threads: int | None = None) -> Extractor:
    """Return the cached extractor for `version`. The first call loads it, and must come after any fork.

    `threads` defaults to `get_search_thread_count()`.
    """
    with _lock:
        _recently_used[version] = True
        for idle_version in _extractors.keys() - _recently_used.keys():
            del _extractors[idle_version]
        if version not in _extractors:
            # A lazy import, so that commands that only queue work do not load the inference runtimes.
            from s2s_engine.extractor import Extractor

            _extractors[version] = Extractor(
                paths.get_models_directory(),
                threads or get_search_thread_count(),
                get_backbone_directory(version),
            )
        return _extractors[version]


def get_search_thread_count() -> int:
    return int(os.environ.get("S2S_SEARCH_THREADS") or get_usable_cpu_count())


def get_backbone_directory(version: str) -> Path | None:
    """Return this host's copy of a backbone, downloading it if necessary. None for the built-in backbone."""
    if version == EXTRACTOR_VERSION:
        return None
    directory = _get_cache_directory() / version
    temporary_directory = _get_cache_directory() / "partial"
    with FileLock(paths.get_private_directory("run") / "backbones.lock"):
        if not directory.exists():
            temporary_directory.mkdir(exist_ok=True)
            for file_name in BACKBONE_FILES:
                with (
                    storage.open(f"{_get_storage_prefix(version)}/{file_name}") as source,
                    (temporary_directory / file_name).open("wb") as destination,
                ):
                    shutil.copyfileobj(source, destination)
            temporary_directory.rename(directory)
    return directory


def get_selected_version() -> str:
    """Return the extractor version for new feature versions."""
    selected_versions = Backbone.objects.filter(is_selected=True).values_list("version", flat=True)
    return selected_versions.first() or EXTRACTOR_VERSION


@transaction.atomic
def select_backbone(source_directory: Path | None) -> None:
    """Select the backbone in `source_directory`, or the built-in one if it is None.

    The files are copied to storage, so the operator can change or delete `source_directory` afterwards.
    """
    Backbone.objects.update(is_selected=False)
    if source_directory is None:
        return
    version = get_extractor_version(source_directory)
    _, is_created = Backbone.objects.update_or_create(version=version, defaults={"is_selected": True})
    if is_created:
        _validate_backbone(source_directory)
        for file_name in BACKBONE_FILES:
            with (source_directory / file_name).open("rb") as file:
                storage.save(f"{_get_storage_prefix(version)}/{file_name}", File(file))


@transaction.atomic
def delete_unused_backbones(versions_in_use: Collection[str]) -> None:
    unused_backbones = Backbone.objects.filter(is_selected=False).exclude(version__in=versions_in_use)
    for backbone in unused_backbones.select_for_update():
        storage.delete_prefix(_get_storage_prefix(backbone.version))
        shutil.rmtree(_get_cache_directory() / backbone.version, ignore_errors=True)
        backbone.delete()


def _validate_backbone(directory: Path) -> None:
    """Run the backbone on a blank image, which raises if its files are corrupt or inconsistent."""
    # Lazy imports, as in get_extractor.
    import numpy as np

    from s2s_engine.extractor import Extractor, GarmentOverrides

    extractor = Extractor(paths.get_models_directory(), 1, directory)
    blank_image = np.zeros((256, 192, 3), np.uint8)
    overrides = GarmentOverrides(region="upper", is_clothing=True)
    garment = extractor.extract_garment_with_overrides(blank_image, overrides)
    if garment and (dimensions := len(garment.features.feature_vector)) > _MAX_HALFVEC_DIMENSIONS:
        raise ValueError(
            f"The feature vector has {dimensions:,} dimensions, but a halfvec holds at most "
            f"{_MAX_HALFVEC_DIMENSIONS:,}. Keep fewer principal components in the backbone's statistics."
        )


def _get_storage_prefix(version: str) -> str:
    return f"backbones/{version}"


def _get_cache_directory() -> Path:
    return paths.get_scratch_directory("backbones")

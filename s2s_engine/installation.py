"""Downloads, verifies and builds the model files that `Extractor` loads."""

import functools
import hashlib
import io
import os
import subprocess
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from huggingface_hub import hf_hub_download
from numpy.typing import ArrayLike
from tqdm import tqdm

from s2s_engine.backbone import BUILD_VERSION, checkpoint
from s2s_engine.backbone.calibration import CALIBRATION_PATH, load_calibration
from s2s_engine.backbone.prompts import list_prompts
from s2s_engine.backbone.text import (
    TEXT_ENCODER_FILE,
    TOKEN_EMBEDDINGS_FILE,
    TextEncoder,
    TextTokenizer,
    build_text_model,
    load_token_embeddings,
)
from s2s_engine.backbone.vision import build_encoder_model, build_pooling_model
from s2s_engine.people import faces, pose
from s2s_engine.version import ENCODER_FILE, POOLING_FILE, VOCABULARY_FILE

# Google publishes BlazePose and BlazeFace inside this package. It is unpacked, never installed.
MEDIAPIPE_REQUIREMENT = "mediapipe==0.10.21"
MEDIAPIPE_SHA256 = {
    pose.SEGMENTATION_FILE: "9ee168ec7c8f2a16c56fe8e1cfbc514974cbbb7e434051b455635f1bd1462f5c",
    pose.DETECTOR_FILE: "9ba9dd3d42efaaba86b4ff0122b06f29c4122e756b329d89dca1e297fd8f866c",
    pose.LANDMARKS_FILE: "e9a5c5cb17f736fafd4c2ec1da3b3d331d6edbe8a0d32395855aeb2cdfd64b9f",
    faces.DETECTOR_FILE: "2c3728e6da56f21e21a320433396fb06d40d9088f2247c05e5635a688d45dfe1",
}
# Every n-th prompt is used to calibrate the int8 text encoder.
CALIBRATION_PROMPT_STRIDE = 30


class InstallationError(RuntimeError):
    """A model file could not be downloaded, or its checksum is wrong."""


def install_models(models_directory: Path) -> None:
    """Download or build every model file that is missing, corrupt or out of date."""
    models_directory.mkdir(parents=True, exist_ok=True)
    with FileLock(models_directory / "lock"):
        _install_mediapipe_models(models_directory)
        cache_key = f"{BUILD_VERSION} {checkpoint.REVISION} {_compute_sha256(CALIBRATION_PATH)}"
        _build_if_stale(
            models_directory / ENCODER_FILE,
            cache_key,
            lambda: build_encoder_model(load_vision_checkpoint(), load_calibration()),
        )
        _build_if_stale(
            models_directory / POOLING_FILE, cache_key, lambda: build_pooling_model(load_vision_checkpoint())
        )
        _install_text_models(models_directory, cache_key)


def load_vision_checkpoint() -> checkpoint.Checkpoint:
    return checkpoint.Checkpoint(_download_checkpoint_file(checkpoint.WEIGHTS_FILE), "vision_model")


def _load_text_checkpoint() -> checkpoint.Checkpoint:
    return checkpoint.Checkpoint(_download_checkpoint_file(checkpoint.WEIGHTS_FILE), "text_model")


def _compute_sha256(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _build_if_stale(path: Path, cache_key: str, build: Callable[[], bytes]) -> None:
    """Write `build()` to `path`, unless its marker file has the digests of `cache_key` and of its content."""
    marker_path, key_digest = path.with_suffix(".built"), hashlib.sha256(cache_key.encode()).hexdigest()
    if marker_path.is_file() and marker_path.read_text() == f"{key_digest} {_compute_sha256(path)}":
        return
    print(f"Preparing {path.name}", file=sys.stderr)
    # Replace atomically, because another process may be reading the old file.
    temporary_path = path.with_suffix(".tmp")
    temporary_path.write_bytes(build())
    temporary_path.replace(path)
    marker_path.write_text(f"{key_digest} {_compute_sha256(path)}")


@functools.cache
def _download_checkpoint_file(name: str) -> Path:
    try:
        path = Path(hf_hub_download(checkpoint.REPOSITORY, name, revision=checkpoint.REVISION))
    except Exception as error:  # The HTTP and Xet clients have unrelated exception types.
        raise InstallationError(
            f"Could not download {checkpoint.REPOSITORY} from Hugging Face: {error}"
        ) from error
    if (digest := _compute_sha256(path)) != checkpoint.SHA256[name]:
        raise InstallationError(
            f"{path.resolve()} has SHA-256 {digest}, expected {checkpoint.SHA256[name]}. Delete it and retry."
        )
    return path


def _install_text_models(directory: Path, cache_key: str) -> None:
    prompts, threads = list_prompts(), os.cpu_count() or 1

    def build_text_encoder() -> bytes:
        calibration_prompts = prompts[::CALIBRATION_PROMPT_STRIDE]
        return build_text_model(
            _load_text_checkpoint(), TextTokenizer(directory), calibration_prompts, threads
        )

    def build_prompt_embeddings() -> bytes:
        embeddings = map(TextEncoder(directory, threads).embed_text, prompts)
        return _serialize_array(list(tqdm(embeddings, "Embedding prompts", len(prompts), unit=" prompts")))

    _build_if_stale(
        directory / checkpoint.TOKENIZER_FILE,
        checkpoint.REVISION,
        lambda: _download_checkpoint_file(checkpoint.TOKENIZER_FILE).read_bytes(),
    )
    _build_if_stale(
        directory / TOKEN_EMBEDDINGS_FILE,
        checkpoint.REVISION,
        lambda: _serialize_array(load_token_embeddings(_load_text_checkpoint())),
    )
    _build_if_stale(directory / TEXT_ENCODER_FILE, cache_key, build_text_encoder)
    _build_if_stale(directory / VOCABULARY_FILE, cache_key + repr(prompts), build_prompt_embeddings)


def _serialize_array(array: ArrayLike) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def _install_mediapipe_models(directory: Path) -> None:
    def list_invalid_files() -> list[str]:
        return [
            name for name, digest in MEDIAPIPE_SHA256.items() if _compute_sha256(directory / name) != digest
        ]

    if not list_invalid_files():
        return
    with tempfile.TemporaryDirectory() as download_directory:
        # All wheels contain the same model files. Pinning one makes the download work on any host.
        platform = ["--only-binary=:all:", "--python-version=3.11", "--platform=manylinux_2_28_x86_64"]
        command = [sys.executable, "-m", "pip", "download", "--no-deps", *platform, "-d", download_directory]
        subprocess.run([*command, MEDIAPIPE_REQUIREMENT], stdout=sys.stderr, check=False)
        for wheel in Path(download_directory).glob("*.whl"):
            with suppress(zipfile.BadZipFile, zlib.error), zipfile.ZipFile(wheel) as archive:
                for member in archive.namelist():
                    if Path(member).name in MEDIAPIPE_SHA256:
                        (directory / Path(member).name).write_bytes(archive.read(member))
    if names := list_invalid_files():
        raise InstallationError(
            f"Could not get {' and '.join(names)} from {MEDIAPIPE_REQUIREMENT}. Copy them to {directory}."
        )

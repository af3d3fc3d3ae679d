import http.client
from pathlib import Path

import pytest

from s2s_engine import installation
from s2s_engine.installation import InstallationError


def test_interrupted_checkpoint_download_raises_installation_error(monkeypatch):
    def fail_download(*_, **__):
        raise http.client.IncompleteRead(b"")

    monkeypatch.setattr(installation, "hf_hub_download", fail_download)
    installation._download_checkpoint_file.cache_clear()
    with pytest.raises(InstallationError, match=r"Could not download .* from Hugging Face"):
        installation.load_vision_checkpoint()


def test_corrupt_wheel_raises_installation_error(monkeypatch, tmp_path):
    def write_corrupt_wheel(command, **_):
        Path(command[command.index("-d") + 1], "mediapipe.whl").write_bytes(b"<html>")

    monkeypatch.setattr(installation.subprocess, "run", write_corrupt_wheel)
    with pytest.raises(InstallationError, match="from mediapipe"):
        installation.install_models(tmp_path)

"""The `street2shop` script, on a machine that has only another Python version."""

import ast
import os
import shutil
import sys
import types
from pathlib import Path

import pytest

from tests.support.wheel import PROJECT_ROOT
from webapp.core.paths import get_cache_directory

SOURCE = (PROJECT_ROOT / "street2shop").read_text()
REAL_PYTHON = Path(sys.executable).resolve()


@pytest.fixture
def launcher(tmp_path, monkeypatch):
    """The script as a module, in a copy of the project's root. Its pip commands are only recorded."""
    for name in "street2shop", ".python-version", "pyproject.toml", "constraints.txt":
        shutil.copy(PROJECT_ROOT / name, tmp_path)
    monkeypatch.setenv("S2S_CACHE", str(tmp_path / "cache"))
    module = types.ModuleType("launcher")
    module.__file__ = str(tmp_path / "street2shop")
    exec(SOURCE, vars(module))
    module.pip_commands, original_run_or_exit = [], module.run_or_exit

    def run_without_pip(command, *messages):
        if "pip" in command:
            module.pip_commands.append(command)
        elif "venv" in command:
            original_run_or_exit([*command, "--without-pip"], *messages)
        else:
            # Unlike the empty bootstrap environment, the tests' own has py-rattler.
            original_run_or_exit([module.test_python, *command[1:]], *messages)

    module.run_or_exit, module.test_python = run_without_pip, sys.executable
    return module


def write_python_315_stub(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("#!/bin/sh\necho 3.15\n")
    path.chmod(0o755)


@pytest.fixture
def only_python_315(launcher, tmp_path, monkeypatch):
    write_python_315_stub(tmp_path / "bin" / "python3")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bin" / "python3"))


def test_launcher_parses_on_python_39():
    ast.parse(SOURCE, feature_version=(3, 9))


def test_missing_python_is_installed_once_and_foreign_venv_is_rebuilt(launcher, only_python_315, monkeypatch):
    installed_packages = []

    def install_stub_package(package, prefix):
        installed_packages.append(package)
        (prefix / "bin").mkdir(parents=True)
        (prefix / "bin" / "python3.14").symlink_to(REAL_PYTHON)

    monkeypatch.setattr(launcher, "install_conda_package", install_stub_package)
    launcher.ensure_venv(extra=None)
    launcher.VENV_PYTHON.unlink()
    write_python_315_stub(launcher.VENV_PYTHON)
    launcher.ensure_venv(extra=None)
    assert launcher.is_required_python(launcher.VENV_PYTHON)
    assert installed_packages == ["python 3.14.* *_cp314"]
    assert len(launcher.pip_commands) == 2


def test_python_on_path_is_preferred_to_download(launcher, only_python_315, tmp_path):
    assert launcher.find_python() is None
    (tmp_path / "bin" / "python3.14").symlink_to(REAL_PYTHON)
    assert launcher.find_python() == tmp_path / "bin" / "python3.14"


def test_pip_runs_only_when_dependencies_change(launcher, tmp_path):
    for extra in None, None, "test", None, "test":
        launcher.ensure_venv(extra)
    (tmp_path / "constraints.txt").write_text("")
    launcher.ensure_venv(extra=None)
    assert [command[-1] for command in launcher.pip_commands] == [".", ".[test]", "."]


def test_unreachable_conda_channel_is_reported(launcher, closed_port, monkeypatch, capfd):
    monkeypatch.setenv("S2S_CONDA_CHANNEL", f"http://127.0.0.1:{closed_port}/mirror")
    with pytest.raises(SystemExit, match=r"Installing Python 3\.14 failed.*S2S_CONDA_CHANNEL"):
        launcher.install_python()
    assert f"127.0.0.1:{closed_port}" in capfd.readouterr().err
    assert not list(launcher.get_cache_directory().glob("*/finished"))


@pytest.mark.parametrize("user_id", [0, 1000])
@pytest.mark.parametrize("variable", ["", "~/custom"])
def test_cache_directory_matches_application(launcher, monkeypatch, user_id, variable):
    monkeypatch.setenv("S2S_CACHE", variable)
    monkeypatch.setattr(os, "geteuid", lambda: user_id)
    assert launcher.get_cache_directory() == get_cache_directory()

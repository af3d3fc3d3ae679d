"""Builds the project's wheel and installs it in a separate virtual environment."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

PROJECT_ROOT = Path(__file__).parents[2]


def install_wheel(directory):
    """Return the path of the installed `street2shop` command, which cannot import from the source tree."""
    _run_pip("wheel", "--no-build-isolation", "--wheel-dir", directory, PROJECT_ROOT)
    venv_directory = directory / "venv"
    venv.create(venv_directory, symlinks=True)
    _run_pip("--python", venv_directory / "bin" / "python", "install", *directory.glob("*.whl"))
    # Reuse this environment's dependencies. Nested .pth files are not processed, so this excludes the
    # editable installation of the project.
    (site_packages,) = venv_directory.glob("lib/*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return venv_directory / "bin" / "street2shop"


def _run_pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps"], check=True)

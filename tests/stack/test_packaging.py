import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.wheel import PROJECT_ROOT

PACKAGES = {"s2s_engine", "webapp", "workers"}
DEPENDENCIES_WITHOUT_IMPORTS = {"drf-spectacular", "gunicorn", "pip", "whitenoise"}


def iter_imported_modules():
    for path in (path for package in PACKAGES for path in (PROJECT_ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                yield node.module


def test_declared_dependencies_match_imports():
    modules = (
        {name.partition(".")[0] for name in iter_imported_modules()} - sys.stdlib_module_names - PACKAGES
    )
    distributions = packages_distributions()
    expected = {
        canonicalize_name(distributions[module][0]) for module in modules
    } | DEPENDENCIES_WITHOUT_IMPORTS
    project = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())["project"]
    assert {canonicalize_name(Requirement(line).name) for line in project["dependencies"]} == expected

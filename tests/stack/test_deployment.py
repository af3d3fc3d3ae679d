"""Validates deploy/ without a Docker engine, using the checks built into Compose, Caddy and Django."""

import json
import re
import shutil
import subprocess
import sys

import click
import pytest

from tests.support.wheel import PROJECT_ROOT
from webapp.cli import main
from webapp.core.paths import get_cache_directory
from webapp.stack.installation import install_packages

COMPLETE_ENV = "S2S_HOST=localhost\nDATABASE_PASSWORD=a\nREDIS_PASSWORD=b\nSTORE_PASSWORD=c\n"


@pytest.fixture(scope="module")
def bin_directory():
    prefix = get_cache_directory() / "deployment-checks"
    install_packages(prefix, ["caddy >=2.8", "docker-compose >=2"])
    return prefix / "bin"


@pytest.fixture
def run_compose_config(bin_directory, tmp_path):
    directory = shutil.copytree(PROJECT_ROOT / "deploy", tmp_path / "deploy")

    def run_compose_config(extra_env):
        (directory / ".env").write_text((directory / "example.env").read_text() + extra_env)
        command = [bin_directory / "docker-compose", "config", "--format=json"]
        return subprocess.run(command, cwd=directory, env={"HOME": tmp_path}, capture_output=True, text=True)

    return run_compose_config


@pytest.fixture
def services(run_compose_config):
    return json.loads(run_compose_config(COMPLETE_ENV).stdout)["services"]


def test_compose_requires_passwords(run_compose_config):
    assert "_PASSWORD is missing a value" in run_compose_config("S2S_HOST=localhost\n").stderr


def test_only_proxy_publishes_ports_and_host_commands_parse(services):
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]
    for name in "web-1", "worker":
        command, *options = services[name]["command"]
        context = main.get_command(click.Context(main), command).make_context(command, options)
        assert context.params["listen_address"] == "0.0.0.0"


def test_web_host_settings_pass_django_deployment_check(services, new_stack, create_database):
    command = [sys.executable, PROJECT_ROOT / "manage.py", "check", "--deploy", "--fail-level=WARNING"]
    # Django's model checks connect to the database, and Compose's hostname resolves only in its network.
    overrides = services["web-1"]["environment"] | {"DATABASE_URL": create_database()}
    environment = new_stack.build_environment(**overrides)
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "no issues (2 silenced)" in result.stdout, result.stderr


def test_caddyfile_is_valid(services, bin_directory, tmp_path):
    command = [bin_directory / "caddy", "validate", "--config", PROJECT_ROOT / "deploy" / "Caddyfile"]
    environment = {"HOME": tmp_path, **services["proxy"]["environment"]}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "Valid configuration" in result.stdout, result.stderr


def test_image_uses_pinned_python_version():
    image_versions = re.findall(r"FROM python:([\d.]+)", (PROJECT_ROOT / "deploy" / "Dockerfile").read_text())
    assert set(image_versions) == {(PROJECT_ROOT / ".python-version").read_text().strip()}

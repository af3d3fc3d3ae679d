"""Errors that `street2shop` must report before it starts any service."""

import socket
import subprocess
import sys
from contextlib import closing

import click
import pytest

from webapp.cli import COMMANDS, main
from webapp.stack.network import ReservedPort
from webapp.stack.services import build_web_server_spec


def test_port_in_use_is_reported(new_stack):
    with socket.create_server(("127.0.0.1", 0)) as other_server:
        port = other_server.getsockname()[1]
        message = new_stack.run_expecting_error("up", "--port", port)
    assert f"Port {port} is in use. Choose another with --port." in message


@pytest.mark.parametrize("command", [("up", "--port=0"), ("status",)])
def test_home_path_that_is_regular_file_is_reported(new_stack, command):
    new_stack.home.write_text("notes")
    assert f"Cannot use {new_stack.home} as S2S_HOME" in new_stack.run_expecting_error(*command)
    assert new_stack.home.read_text() == "notes"


def test_missing_import_path_is_rejected_before_startup(new_stack):
    assert "'nowhere' does not exist" in new_stack.run_expecting_error("up", "--import", "nowhere")
    assert not new_stack.home.exists()


def test_command_without_running_stack_suggests_up(new_stack):
    assert "Start it with `street2shop up`" in new_stack.run_expecting_error("status")


def test_help_imports_no_heavy_library():
    script = (
        "import sys; from webapp.cli import main; main(['-h'], standalone_mode=False); print(*sys.modules)"
    )
    tokens = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert {"up", "import", "status", "click"} <= tokens
    assert not {"django", "celery", "numpy"} & tokens


def test_every_registered_command_loads():
    context = click.Context(main)
    assert all(isinstance(main.get_command(context, name), click.Command) for name in COMMANDS)


def test_first_start_reports_unreachable_conda_channel(new_stack, tmp_path, closed_port):
    message = new_stack.run_expecting_error(
        "up",
        "--port=0",
        S2S_CACHE=str(tmp_path / "cache"),
        S2S_CONDA_CHANNEL=f"http://127.0.0.1:{closed_port}/mirror",
    )
    assert "The servers could not be installed" in message
    assert "Connection refused" in message


def test_listen_address_is_added_to_allowed_hosts(monkeypatch, isolated_home):
    monkeypatch.setenv("S2S_HOSTS", "shop.example")
    with closing(ReservedPort("127.0.0.2", 0)) as port:
        assert build_web_server_spec(port, 1).environment["S2S_HOSTS"] == "shop.example,127.0.0.2"

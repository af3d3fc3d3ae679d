"""The embedded Redis-compatible server. Persistence is disabled, because PostgreSQL records pending work."""

from pathlib import Path

from webapp.stack.installation import get_server_executable
from webapp.stack.processes import ProcessSpec
from webapp.stack.supervisor import Supervisor


def get_url(socket_directory: Path) -> str:
    return f"unix://{_get_socket_path(socket_directory)}"


def start_server(supervisor: Supervisor, socket_directory: Path) -> None:
    socket_path = _get_socket_path(socket_directory)
    socket_path.parent.mkdir(mode=0o700)
    spec = ProcessSpec(
        "valkey",
        [
            get_server_executable("valkey-server"),
            *("--port", "0"),
            *("--unixsocket", socket_path),
            *("--save", ""),
            *("--set-proc-title", "no"),  # Setting the title overwrites MARKER_VARIABLE in the environment.
        ],
        environment={"LC_ALL": "C"},
        working_directory=socket_path.parent,
    )
    (service,) = supervisor.start_services(spec)
    supervisor.wait_until_ready(service, socket_path.exists)


def _get_socket_path(socket_directory: Path) -> Path:
    return socket_directory / "valkey" / "socket"

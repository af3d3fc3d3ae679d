"""`street2shop up`, which runs the whole stack, and `web` and `worker`, which each run one role."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from webapp.core.config import get_usable_cpu_count
from webapp.core.paths import get_private_directory
from webapp.demo.directories import get_catalogue_directory, get_download_directory
from webapp.stack import steps
from webapp.stack.processes import ProcessSpec, build_module_command
from webapp.stack.services import HostConfig
from webapp.stack.startup import run_stack
from webapp.stack.supervisor import StopRequested, Supervisor

MAX_DEFAULT_WORKERS = 2  # Each takes about 500 MB, and the stack should stay well under 2.5 GB.

_PORT_RANGE = click.IntRange(0, 65535)
_port_option = click.option(
    "--port", type=_PORT_RANGE, default=8000, show_default=True, help="0 selects any free port."
)
_listen_option = click.option(
    "--listen",
    "listen_address",
    metavar="ADDRESS",
    default="127.0.0.1",
    show_default=True,
    help="The IP address to listen on.",
)
_metrics_port_option = click.option(
    "--metrics-port", type=_PORT_RANGE, help="Serve Prometheus metrics on this port."
)


@click.command("up")
@_port_option
@click.option(
    "--import",
    "import_path",
    type=click.Path(exists=True, path_type=Path),
    help="A directory or feed to import once the stack is up.",
)
@click.option("--demo", is_flag=True, help="Fill the shop with drawn garments, and CC0 photos if reachable.")
@click.option(
    "--workers",
    "worker_count",
    type=click.IntRange(min=1),
    default=min(get_usable_cpu_count(), MAX_DEFAULT_WORKERS),
    help=f"The number of photos indexed concurrently.  [default: one per core, up to {MAX_DEFAULT_WORKERS}]",
)
@_listen_option
@_metrics_port_option
def up_command(
    port: int,
    import_path: Path | None,
    demo: bool,
    worker_count: int,
    listen_address: str,
    metrics_port: int | None,
) -> None:
    """Run PostgreSQL, Redis, the workers and the web server until Ctrl-C or SIGTERM.

    Data is stored in S2S_HOME. DATABASE_URL, REDIS_URL and S3_URL each select an external service.
    """
    with _run_host(HostConfig(1, worker_count, listen_address, port, metrics_port)) as (supervisor, url):
        click.echo(
            f"Street2Shop is ready at {url}/\n"
            f"  Add photos: {url}/manage/ or `street2shop import PATH`\n"
            f"  Logs: {get_private_directory('logs')}\n"
            "  Ctrl-C stops it."
        )
        if demo:
            _import_demo(supervisor)
        if import_path:
            _run_import(supervisor, import_path)
        if demo or import_path:
            click.echo(f"Street2Shop is still running at {url}/")


@click.command("web")
@_port_option
@click.option(
    "--processes",
    "process_count",
    type=click.IntRange(min=1),
    default=max(1, get_usable_cpu_count() // 2),
    help="Each process loads the models and gets an equal share of the cores.  [default: one per two cores]",
)
@_listen_option
@_metrics_port_option
def web_command(port: int, process_count: int, listen_address: str, metrics_port: int | None) -> None:
    """Run a web host. It requires the DATABASE_URL, REDIS_URL and S3_URL that all hosts share."""
    with _run_host(HostConfig(process_count, 0, listen_address, port, metrics_port)) as (_, url):
        click.echo(f"The web host is ready at {url}/")


@click.command("worker")
@click.option(
    "--workers",
    "worker_count",
    type=click.IntRange(min=1),
    default=get_usable_cpu_count(),
    help="The number of photos indexed concurrently.  [default: one per core]",
)
@_listen_option
@_metrics_port_option
def worker_command(worker_count: int, listen_address: str, metrics_port: int | None) -> None:
    """Run a worker host. It requires the DATABASE_URL, REDIS_URL and S3_URL that all hosts share."""
    with _run_host(HostConfig(0, worker_count, listen_address, 0, metrics_port)):
        click.echo("The worker host is ready.")


@contextmanager
def _run_host(config: HostConfig) -> Iterator[tuple[Supervisor, str]]:
    """Start the host's services, yield the supervisor and the base URL, and then block until stopped."""
    try:
        with run_stack(config) as (supervisor, url):
            yield supervisor, url
            supervisor.run_until_stopped()
    except StopRequested:
        click.echo("Street2Shop has stopped.")


def _import_demo(supervisor: Supervisor) -> None:
    for step, directory in (
        (steps.prepare_demo_catalogue, get_catalogue_directory()),
        (steps.prepare_demo_photos, get_download_directory()),
    ):
        if supervisor.run_process(steps.build_step_spec(step)) == 0:
            _run_import(supervisor, directory)


def _run_import(supervisor: Supervisor, path: Path) -> None:
    # The exit status is ignored: the command prints its own errors, and must not take the site down.
    command = build_module_command("webapp.cli", "import", "--yes", path.absolute())
    supervisor.run_process(ProcessSpec("import", command))

"""The stack's startup sequence."""

import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import click

from webapp.core import config, paths
from webapp.core.files import delete_abandoned_files, delete_unless_in_use
from webapp.stack import external, postgresql, services, steps, valkey
from webapp.stack.data_directory import finish_replacement, lock_home_directory
from webapp.stack.errors import StackError
from webapp.stack.installation import are_servers_installed
from webapp.stack.network import ReservedPort, create_socket_directory
from webapp.stack.processes import fork_into_new_session, get_stop_signals, kill_orphans
from webapp.stack.services import HostConfig
from webapp.stack.supervisor import Supervisor

SHARED_SERVICE_VARIABLES = ("DATABASE_URL", "REDIS_URL", "S3_URL")


@contextmanager
def run_stack(host: HostConfig) -> Iterator[tuple[Supervisor, str]]:
    """Start `host`'s processes. Once they are ready, yield the supervisor and the site URL ("" if none)."""
    missing_variables = [name for name in SHARED_SERVICE_VARIABLES if not os.environ.get(name)]
    if missing_variables and not host.is_standalone:
        raise StackError(
            f"Set {' and '.join(missing_variables)} as on the other hosts, or run `street2shop up`."
        )
    supervisor = Supervisor(log_to_files=host.is_standalone)
    for signal_number in get_stop_signals():
        signal.signal(signal_number, supervisor.request_stop)
    fork_into_new_session()

    with ExitStack() as cleanup:
        cleanup.enter_context(claim_home_directory())
        port = None
        if host.web_processes:
            port = cleanup.enter_context(closing(ReservedPort(host.listen_address, host.port)))
        socket_directory = cleanup.enter_context(create_socket_directory())
        cleanup.enter_context(supervisor)
        click.echo(f"Starting Street2Shop in {paths.get_home_directory()}")

        _start_or_check_servers(supervisor, socket_directory)
        _run_step(supervisor, steps.prepare_models)
        _run_step(supervisor, steps.prepare_database)
        site_url = port.url if port else ""
        config.save_service_urls(
            config.ServiceUrls(
                site_url, config.get_database_url(), config.get_redis_url(), config.get_s3_url()
            )
        )
        if host.metrics_port is not None:
            _start_exporter(supervisor, host.listen_address, host.metrics_port)

        worker_specs = services.build_worker_specs(host.photo_workers) if host.photo_workers else []
        if port:
            port.listen()
            web_spec = services.build_web_server_spec(port, host.web_processes)
            web_service, *_ = supervisor.start_services(web_spec, *worker_specs)
            supervisor.wait_until_ready(web_service, lambda: port.is_serving("/healthz"))
        else:
            supervisor.start_services(*worker_specs)
        yield supervisor, site_url


@contextmanager
def run_database(data_directory: Path) -> Iterator[str]:
    """Yield DATABASE_URL if set, else the URL of an embedded server that runs on `data_directory`.

    Call this inside `claim_home_directory`.
    """
    with create_socket_directory() as socket_directory, Supervisor() as supervisor:
        ensure_servers_installed(supervisor)
        if external_url := os.environ.get("DATABASE_URL"):
            external.check_database(external_url)
        else:
            postgresql.start_server(supervisor, socket_directory, data_directory)
        yield external_url or postgresql.get_url(socket_directory)


def ensure_servers_installed(supervisor: Supervisor) -> None:
    if not are_servers_installed():
        _run_step(supervisor, steps.prepare_servers)


@contextmanager
def claim_home_directory() -> Iterator[None]:
    """Lock S2S_HOME, and clean up the processes and files that a killed stack left there."""
    home_directory = paths.get_home_directory()
    # Child processes have other working directories, so they need absolute paths.
    os.environ.update(S2S_HOME=str(home_directory), S2S_CACHE=str(paths.get_cache_directory()))
    try:
        run_directory = paths.get_private_directory("run")
    except OSError as error:
        raise StackError(f"Cannot use {home_directory} as S2S_HOME: {error}") from error
    if (owner_id := run_directory.stat().st_uid) != os.geteuid():
        raise StackError(
            f"{home_directory} is owned by the user with id {owner_id}. "
            "Start Street2Shop as that user, or set S2S_HOME to another directory."
        )
    with lock_home_directory():
        config.delete_service_urls()
        kill_orphans()
        finish_replacement()
        for directory in home_directory.glob("scratch/*"):
            delete_unless_in_use(directory)
        for directory in run_directory, home_directory / "media":
            delete_abandoned_files(directory)
        try:
            yield
        finally:
            config.delete_service_urls()
            kill_orphans()


def _start_or_check_servers(supervisor: Supervisor, socket_directory: Path) -> None:
    """Check DATABASE_URL and REDIS_URL. If one is unset, start an embedded server and set it."""
    database_url, redis_url = os.environ.get("DATABASE_URL"), os.environ.get("REDIS_URL")
    if database_url:
        external.check_database(database_url)
    if redis_url:
        external.check_redis()
    if not database_url:
        ensure_servers_installed(supervisor)
        postgresql.start_server(supervisor, socket_directory)
        os.environ["DATABASE_URL"] = postgresql.get_url(socket_directory)
    if not redis_url:
        ensure_servers_installed(supervisor)
        valkey.start_server(supervisor, socket_directory)
        os.environ["REDIS_URL"] = valkey.get_url(socket_directory)


def _start_exporter(supervisor: Supervisor, listen_address: str, port_number: int) -> None:
    """Start the metrics exporter. Processes that start afterwards write their metrics to files."""
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(paths.get_scratch_directory("metrics"))
    port = ReservedPort(listen_address, port_number, "--metrics-port")
    port.close()
    (exporter,) = supervisor.start_services(services.build_exporter_spec(port))
    supervisor.wait_until_ready(exporter, lambda: port.is_serving("/favicon.ico"))  # runs no collector
    click.echo(f"Metrics are at {port.url}/metrics")


def _run_step(supervisor: Supervisor, step: click.Command) -> None:
    exit_code = supervisor.run_process(steps.build_step_spec(step))
    if exit_code < 0:
        raise StackError(
            f"The startup step '{step.name}' was killed by signal {-exit_code}. Check the available memory."
        )
    if exit_code > 0:
        raise click.exceptions.Exit(exit_code)  # The step has already printed its error.

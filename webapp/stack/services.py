"""Process specifications for the web server, the Celery workers, Celery beat and the metrics exporter."""

import os
from dataclasses import dataclass, replace

from webapp.core.broker import JOB_CONCURRENCY, JOB_QUEUE, PHOTO_QUEUE
from webapp.core.config import get_env_list, get_usable_cpu_count
from webapp.core.paths import get_private_directory
from webapp.stack.network import ReservedPort
from webapp.stack.processes import ProcessSpec, build_module_command

# A job worker's child that only runs sweeps stays below this peak. Any other is replaced, or all children
# would eventually hold SciPy, FAISS and training data. Photo workers have no limit: they keep their models.
_MAX_JOB_CHILD_MEMORY_KB = 125_000

# Idle BLAS threads busy-wait, and would take CPU time from ONNX Runtime's threads.
SINGLE_THREADED_BLAS_ENV = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


@dataclass(frozen=True)
class HostConfig:
    """The processes that one host runs, and its ports."""

    web_processes: int
    photo_workers: int
    listen_address: str
    port: int
    metrics_port: int | None

    @property
    def is_standalone(self) -> bool:
        return bool(self.web_processes and self.photo_workers)


def build_web_server_spec(port: ReservedPort, process_count: int) -> ProcessSpec:
    spec = _build_python_spec(
        "web",
        "gunicorn",
        "--config=python:webapp.stack.gunicorn_settings",
        f"--bind=fd://{port.socket.fileno()}",
        f"--workers={process_count}",
    )
    environment = {
        "S2S_SEARCH_THREADS": str(max(1, get_usable_cpu_count() // process_count)),
        **spec.environment,
        "S2S_HOSTS": ",".join([*get_env_list("S2S_HOSTS"), port.url_host]),
    }
    return replace(spec, environment=environment, pass_fds=(port.socket.fileno(),))


def build_worker_specs(photo_concurrency: int) -> list[ProcessSpec]:
    return [
        _build_worker_spec(PHOTO_QUEUE, f"--concurrency={photo_concurrency}"),
        _build_worker_spec(
            JOB_QUEUE,
            f"--concurrency={JOB_CONCURRENCY}",
            f"--max-memory-per-child={_MAX_JOB_CHILD_MEMORY_KB}",
        ),
        _build_celery_spec("beat", "beat"),
    ]


def build_exporter_spec(port: ReservedPort) -> ProcessSpec:
    return _build_python_spec("metrics", "webapp.monitoring.exporter", port.listen_address, str(port.number))


def _build_worker_spec(queue: str, *options: str) -> ProcessSpec:
    no_cluster_events = "--without-gossip", "--without-mingle", "--without-heartbeat"
    return _build_celery_spec(f"worker-{queue}", "worker", "--queues", queue, *options, *no_cluster_events)


def _build_celery_spec(name: str, *arguments: str) -> ProcessSpec:
    # Django's system checks already ran with the migrations. Here they would import every view needlessly.
    spec = _build_python_spec(name, "celery", "--app=workers.app", "--skip-checks", "--quiet", *arguments)
    return replace(spec, is_low_priority=True)  # Searches take precedence.


def _build_python_spec(name: str, module: str, *arguments: str) -> ProcessSpec:
    return ProcessSpec(
        name,
        build_module_command(module, *arguments),
        environment={**os.environ, **SINGLE_THREADED_BLAS_ENV, "PYTHONUNBUFFERED": "1", "S2S_PROGRAM": name},
        # Celery and gunicorn import modules from their working directory, so it must be a private one.
        working_directory=get_private_directory("run"),
    )

import itertools
import os
import signal
import sys
import time

import psutil
import pytest

from tests.support.stack import filter_running_processes, wait_until
from webapp.core.files import TEMPORARY_SUFFIX, lock_directory, open_atomic
from webapp.core.paths import get_cache_directory, get_private_directory, get_scratch_directory
from webapp.stack.errors import StackError
from webapp.stack.processes import ProcessLog, ProcessSpec, find_marked_processes, kill_orphans, spawn_process
from webapp.stack.startup import claim_home_directory
from webapp.stack.supervisor import StopRequested, Supervisor

pytestmark = pytest.mark.usefixtures("isolated_home")


def make_shell_spec(name, script, **options):
    return ProcessSpec(name, ["sh", "-c", script], working_directory=get_private_directory("run"), **options)


def read_lines(filename):
    path = get_private_directory("run") / filename
    return path.read_text().split() if path.exists() else []


def test_crashing_service_restarts_with_exponential_backoff(monkeypatch, capsys):
    monkeypatch.setattr("webapp.stack.supervisor.INITIAL_BACKOFF_SECONDS", 0.1)
    monkeypatch.setattr("webapp.stack.supervisor.MAX_BACKOFF_SECONDS", 0.4)
    monkeypatch.setattr("webapp.stack.supervisor.MAX_START_ATTEMPTS", 100)
    with Supervisor() as supervisor:
        (service,) = supervisor.start_services(make_shell_spec("flaky", "exit 3"))
        start_time = time.monotonic()
        supervisor.wait_until_ready(service, lambda: service.failure_count == 5)
    assert time.monotonic() - start_time > 0.1 + 0.2 + 0.4 + 0.4
    messages = [line.split(" s. ")[0] for line in capsys.readouterr().err.splitlines()]
    assert messages == [
        f"flaky exited with status 3; starting it again in {backoff}" for backoff in (0.1, 0.2, 0.4, 0.4, 0.4)
    ]


def test_start_failure_includes_log_tail():
    with Supervisor() as supervisor, pytest.raises(StackError, match=r"(?s)broken did not start.*100% full"):
        spec = make_shell_spec("broken", "echo the disk is 100% full >&2; exit 1")
        (service,) = supervisor.start_services(spec)
        supervisor.wait_until_ready(service, lambda: False)


def test_services_stop_in_reverse_start_order():
    def make_graceful_spec(name, stop_delay):
        on_stop = f"sleep {stop_delay}; echo {name} >> stopped; exit"
        return make_shell_spec(name, f"trap '{on_stop}' TERM; echo {name} >> started; sleep 60 & wait")

    with Supervisor() as supervisor:
        supervisor.start_services(make_graceful_spec("database", 0))
        (web_service,) = supervisor.start_services(make_graceful_spec("web", 0.3))
        supervisor.wait_until_ready(web_service, lambda: len(read_lines("started")) == 2)
    assert read_lines("stopped") == ["web", "database"]


def test_service_ignoring_sigterm_is_killed_with_children():
    spec = make_shell_spec("unresponsive", "trap '' TERM; sleep 60 & echo $! > child; wait", stop_timeout=0.2)
    with Supervisor() as supervisor:
        (service,) = supervisor.start_services(spec)
        supervisor.wait_until_ready(service, lambda: bool(read_lines("child")))
        child = psutil.Process(int(read_lines("child")[0]))
    assert service.process.returncode == -signal.SIGKILL
    wait_until(lambda: not filter_running_processes([child]), timeout=5)


def test_stop_request_terminates_running_process():
    supervisor = Supervisor()
    supervisor.request_stop()
    with pytest.raises(StopRequested):
        supervisor.run_process(ProcessSpec("download", ["sleep", "60"]))
    assert find_marked_processes() == []


def test_log_rotation_keeps_newest_output_within_size_limit(monkeypatch):
    monkeypatch.setattr("webapp.stack.processes.MAX_LOG_BYTES", 50_000)
    script = "import os; os.write(1, b'x' * 60_000 + b'\\xff'); [print(i) for i in range(50_000)]"
    log = ProcessLog("verbose")
    assert Supervisor().run_process(ProcessSpec("verbose", [sys.executable, "-c", script]), log) == 0
    wait_until(lambda: log.format_tail().endswith("49999"))
    log_paths = list(get_private_directory("logs").iterdir())
    assert len(log_paths) == 2
    assert all(path.stat().st_size <= 50_000 for path in log_paths)
    numbers = [int(line) for line in log.path.read_text().split()]
    assert all(current == previous + 1 for previous, current in itertools.pairwise(numbers))


def test_kill_orphans_affects_only_current_home_directory(monkeypatch, tmp_path):
    spawn_process(make_shell_spec("parent", "sleep 60 & echo $! > child"), None).wait()
    orphan = psutil.Process(int(read_lines("child")[0]))
    with monkeypatch.context() as patch:
        patch.setenv("S2S_HOME", str(tmp_path / "other-home"))
        kill_orphans()
    assert filter_running_processes([orphan])
    kill_orphans()
    wait_until(lambda: not filter_running_processes([orphan]), timeout=5)


def test_child_gets_priority_environment_and_default_signals():
    script = "echo $(nice) $GREETING $(cat) > child; kill -PIPE $$"
    environment = {"GREETING": "hello", "PATH": os.defpath}
    process = spawn_process(
        make_shell_spec("child", script, is_low_priority=True, environment=environment), None
    )
    assert (process.wait(), read_lines("child")) == (-signal.SIGPIPE, ["19", "hello"])


def test_spawning_runs_no_python_code_between_fork_and_exec():
    fork_calls = []
    os.register_at_fork(before=lambda: fork_calls.append(True))  # subprocess calls this only for preexec_fn.
    assert spawn_process(make_shell_spec("child", "true"), None).wait() == 0
    assert not fork_calls


def test_missing_executable_is_reported():
    with pytest.raises(StackError, match=r"absent could not be started: No such file.*/no/such/program"):
        spawn_process(ProcessSpec("absent", ["/no/such/program"]), ProcessLog("absent"))


def test_start_deletes_abandoned_temporary_files_only(monkeypatch):
    monkeypatch.setenv("S2S_CACHE", str(get_cache_directory()))
    directory = get_private_directory("media") / "1"
    directory.mkdir()
    (directory / f"killed{TEMPORARY_SUFFIX}").write_bytes(b"partial")
    with open_atomic(directory / "photo") as file, claim_home_directory():
        file.write(b"in progress")
    assert [path.name for path in directory.iterdir()] == ["photo"]


def test_start_deletes_scratch_directories_unless_in_use(monkeypatch):
    monkeypatch.setenv("S2S_CACHE", str(get_cache_directory()))
    used_directory, unused_directory = map(get_scratch_directory, ["imports", "metrics"])
    with lock_directory(used_directory), claim_home_directory():
        assert (used_directory.exists(), unused_directory.exists()) == (True, False)

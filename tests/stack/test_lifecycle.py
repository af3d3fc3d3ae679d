"""One stack, installed from the wheel: first start, process crashes, a new backbone, backup and restore.

Starting a stack is expensive, so each stage is a fixture that builds on the previous one, and the tests must
run in file order.
"""

import json
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import threading
import urllib.error
import zipfile
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.support.backbones import create_narrow_backbone
from tests.support.http_server import StubHttpServer
from tests.support.stack import (
    Stack,
    filter_running_processes,
    read_directory_files,
    wait_until,
    write_sample_photos,
)
from tests.support.synthetic_images import make_garment_jpeg
from tests.support.wheel import PROJECT_ROOT, install_wheel
from webapp.demo.catalogue import load_products
from webapp.demo.directories import get_download_directory
from webapp.demo.samples import SAMPLES
from webapp.stack import valkey

PROCESS_NAMES = ["postgres", "valkey-server", "gunicorn", "photos", "jobs", "beat"]
INSERT_MODEL_SQL = """
    WITH run AS (
        INSERT INTO learning_trainingrun
            (shop_id, model_type, status, requested_at, progress, message, format, fingerprint)
        VALUES (1, 'echo', 'live', now(), 1, '', '1', '') RETURNING id
    ) INSERT INTO learning_storedmodel SELECT id, %s FROM run
"""
LITERT_BANNER = "INFO: Created TensorFlow Lite XNNPACK delegate for CPU."
MODEL_BYTES = bytes(range(256))


def make_demo_archive():
    with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
        archive.writestr(
            "clothing-dataset-small-master/train/dress/6aa750ad.jpg", make_garment_jpeg("dress", "blue")
        )
    return buffer.getvalue()


@pytest.fixture(scope="module")
def wheel_stack(tmp_path_factory):
    directory = tmp_path_factory.mktemp("lifecycle")
    directory.chmod(0o700)
    # The name needs quoting in URLs and shells, and exceeds the length limit of Unix socket paths.
    home_name = "my shop's données, 100% " + "long" * 30
    with Stack(directory, home_name, [install_wheel(directory)], PYTHONPATH="") as stack:
        stack.home.mkdir(mode=0o755)
        write_sample_photos(directory / "shop photos")
        (directory / "query.jpg").write_bytes(make_garment_jpeg("shirt", "red", "striped"))
        with StubHttpServer() as server, pytest.MonkeyPatch.context() as patch:
            demo_url = server.add_route("/master.zip", make_demo_archive())
            patch.setenv("S2S_DEMO_URL", demo_url)
            options = "--demo", "--import", "shop photos", "--workers=1", "--metrics-port=0"
            stack.start(*options, S2S_DEMO_URL=demo_url)
            stack.wait_for_output(r"Street2Shop [a-z ]+ running at", timeout=600)
            shutil.rmtree(get_download_directory())
            get_download_directory().with_suffix(".lock").unlink()
        stack.api_key = stack.run("key", "create", "tests").stdout.strip()
        yield stack


def get_search_results(stack, original_stack=None):
    """Search `stack` with the query photo and API key of `original_stack`, by default the same stack."""
    original_stack = original_stack or stack
    result = stack.search_by_photo(original_stack.directory / "query.jpg", original_stack.api_key)
    matches = result["garments"][0]["matches"]
    return [(match["product"]["id"], match["score"], match["attributes"]) for match in matches]


def assert_search_works(stack):
    assert stack.get_top_match(stack.directory / "shop photos" / "top-red.jpg", stack.api_key) == "top-red"


def get_socket_paths(stack):
    servers = filter(None, map(stack.find_child_process, ["postgres", "valkey-server"]))
    connections = (connection for server in servers for connection in server.net_connections("unix"))
    return {Path(connection.laddr) for connection in connections if connection.laddr}


def test_first_start_imports_demo_and_directory_and_prints_password(wheel_stack):
    assert f"Password: {wheel_stack.administrator[1]}" in wheel_stack.output
    assert "Demo photos: 100%" in wheel_stack.output
    status = wheel_stack.get_status()
    products = load_products().values()
    assert len(products) >= 120
    assert status["products"] == len(products) + 3
    assert status["photos_indexed"] == sum(len(product.fabrics) for product in products) + 3
    assert status["photos_failed"] == 0
    assert_search_works(wheel_stack)


@pytest.mark.parametrize("name", SAMPLES)
def test_demo_sample_finds_its_products(wheel_stack, tmp_path, name):
    assert f'name="sample" value="{name}"' in wheel_stack.get("/").decode()
    (tmp_path / "sample.jpg").write_bytes(wheel_stack.get(f"/samples/{name}.jpg"))
    garments = wheel_stack.search_by_photo(tmp_path / "sample.jpg", wheel_stack.api_key)["garments"]
    top_match_ids = {garment["matches"][0]["product"]["id"] for garment in garments}
    assert top_match_ids == set(SAMPLES[name].product_ids)


def test_wheel_contains_templates_and_static_files(wheel_stack):
    assert wheel_stack.find_child_process("gunicorn").cmdline()[0].startswith(str(wheel_stack.directory))
    asset_paths = re.findall(r'"(/static/[^"]+)"', wheel_stack.get("/").decode())
    assert asset_paths
    assert all(map(wheel_stack.get, asset_paths))


def test_only_site_and_metrics_listen_and_only_on_loopback(wheel_stack):
    listening_urls = {
        f"http://{connection.laddr.ip}:{connection.laddr.port}"
        for process in wheel_stack.get_descendants()
        for connection in process.net_connections("inet")
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening_urls == {wheel_stack.url, wheel_stack.metrics_url}
    with pytest.raises(urllib.error.HTTPError, match="404"):
        wheel_stack.get("/metrics")


@pytest.mark.parametrize(("length", "expected_status"), [(4094, b"200"), (4095, b"414")])
def test_request_line_is_limited_to_4094_bytes(wheel_stack, length, expected_status):
    line = b"GET /healthz?%b HTTP/1.1"
    line %= b"a" * (length - len(line % b""))
    assert wheel_stack.send_raw_request(line + b"\r\nHost: 127.0.0.1\r\n\r\n").split()[1] == expected_status


def test_data_and_socket_directories_have_mode_700(wheel_stack):
    socket_paths = get_socket_paths(wheel_stack)
    assert len(socket_paths) == 2
    for directory in [*wheel_stack.home.iterdir(), *(path.parent for path in socket_paths)]:
        assert stat.S_IMODE(directory.stat().st_mode) == 0o700, directory


def test_logs_are_json_without_secrets_or_client_input(wheel_stack):
    with pytest.raises(urllib.error.HTTPError, match="404"):
        wheel_stack.get("/alice?visitor=alice")
    assert wheel_stack.send_raw_request(b"GET /alice HTTP/alice\r\n\r\n").startswith(b"HTTP/1.1 400")
    log_directory = wheel_stack.home / "logs"
    wait_until(lambda: "Invalid request" in (log_directory / "web.log").read_text())
    sensitive_values = wheel_stack.administrator[1], wheel_stack.api_key, "alice"
    for log_path in log_directory.iterdir():
        assert not [value for value in sensitive_values if value in log_path.read_text()]
    programs = "web", "worker-photos", "worker-jobs"
    lines = [line for name in programs for line in (log_directory / f"{name}.log").read_text().splitlines()]
    entries = [json.loads(line) for line in lines if line != LITERT_BANNER]
    assert {entry["program"] for entry in entries} == set(programs)
    assert ("/api/v1/search", 200) in {(entry.get("route"), entry.get("status")) for entry in entries}


def test_workers_run_at_idle_priority_in_separate_session(wheel_stack):
    gunicorn = wheel_stack.find_child_process("gunicorn")
    for worker in map(wheel_stack.find_child_process, ["photos", "jobs"]):
        assert worker.nice() > gunicorn.nice()
        assert os.sched_getscheduler(worker.pid) == os.SCHED_IDLE
        assert os.getsid(worker.pid) == os.getsid(gunicorn.pid) != os.getsid(0)
    assert gunicorn.environ()["OPENBLAS_NUM_THREADS"] == "1"


def test_second_up_reports_url_of_running_stack(wheel_stack):
    assert f"already running at {wheel_stack.url}" in wheel_stack.run_expecting_error("up", "--port=0")
    assert_search_works(wheel_stack)


def test_reset_password_replaces_password(wheel_stack):
    username, old_password = wheel_stack.administrator
    new_password = re.search(r"Password: (\S+)", wheel_stack.run("reset-password").stdout)[1]
    script = (
        "from django.contrib.auth import authenticate\n"
        f"passwords = {(old_password, new_password)!r}\n"
        f"print([bool(authenticate(username={username!r}, password=password)) for password in passwords])"
    )
    command = [sys.executable, PROJECT_ROOT / "manage.py", "shell", "--no-imports", "-c", script]
    output = subprocess.check_output(command, env=wheel_stack.build_environment(), text=True)
    assert output.strip() == "[False, True]"
    assert f": {username}." in wheel_stack.run_expecting_error("reset-password", "unknown-user")


def test_killed_services_restart_and_metrics_accumulate(wheel_stack):
    search_counter = 'street2shop_requests_total{method="POST",route="/api/v1/search",status="200"}'
    assert_search_works(wheel_stack)
    metrics_before = wheel_stack.get_metrics()
    services = [wheel_stack.find_child_process(name) for name in PROCESS_NAMES]
    old_processes = [process for service in services for process in (service, *service.children())]
    for service in services:
        service.kill()
    wait_until(
        lambda: (
            not filter_running_processes(old_processes)
            and all(map(wheel_stack.find_child_process, PROCESS_NAMES))
            and wheel_stack.is_healthy()
        )
    )
    assert "postgresql was killed by signal 9; starting it again" in wheel_stack.output
    assert_search_works(wheel_stack)
    photo_directory = write_sample_photos(wheel_stack.directory / "more", "green")
    assert "Photos: 2 indexed" in wheel_stack.run("import", photo_directory).stdout
    metrics = wheel_stack.get_metrics()
    assert metrics[search_counter] == metrics_before[search_counter] + 1
    assert (metrics["street2shop_database_up"], metrics["street2shop_redis_up"]) == (1, 1)
    assert metrics["street2shop_photos_waiting"] == 0
    assert metrics['street2shop_task_seconds_count{state="SUCCESS",task="sweep"}'] > 0
    assert len(list((wheel_stack.home / "scratch" / "metrics").glob("histogram_worker-photos-*"))) == 1


@pytest.fixture(scope="module")
def restarted_stack(wheel_stack, servers, models_directory):
    """The stack after SIGKILL of only `up`, restarted with a custom backbone and an external Redis."""
    wheel_stack.old_processes = wheel_stack.get_descendants()
    wheel_stack.old_socket_paths = get_socket_paths(wheel_stack)
    wheel_stack.initial_results = get_search_results(wheel_stack)
    has_restarted, feed = threading.Event(), b"id,image,brand\ntop-red,,Acme"
    wheel_stack.settings["S2S_FETCH_PRIVATE_NETWORKS"] = "127.0.0.1/32"
    with StubHttpServer() as server, ThreadPoolExecutor(1) as executor:
        url = server.add_route("/feed.csv", lambda _: has_restarted.wait(300) and feed)
        wheel_stack.interrupted_import = executor.submit(wheel_stack.run, "import", url)
        try:
            wait_until(lambda: server.requested_paths)
            wheel_stack.stop(signal.SIGKILL)
            return wheel_stack.start(
                *("--port", wheel_stack.url.rpartition(":")[2], "--workers=1"),
                S2S_BACKBONE=str(
                    create_narrow_backbone(wheel_stack.directory / "backbone", models_directory)
                ),
                REDIS_URL=f"{valkey.get_url(servers)}?db=5",
            )
        finally:
            has_restarted.set()


def test_import_command_returns_after_restart(restarted_stack):
    result = restarted_stack.interrupted_import.result()
    assert (result.returncode, "1 changed" in result.stdout) == (0, True), result.stderr


def test_restart_after_sigkill_preserves_data_and_kills_orphans(restarted_stack):
    assert filter_running_processes(restarted_stack.old_processes) == []
    assert not [path for path in restarted_stack.old_socket_paths if path.parents[1].exists()]
    assert "Password" not in restarted_stack.output
    assert get_search_results(restarted_stack) == restarted_stack.initial_results


def test_reindex_through_external_redis_activates_new_backbone(restarted_stack):
    assert restarted_stack.find_child_process("valkey-server") is None
    assert "street2shop reindex --shop main" in restarted_stack.output
    assert re.search(r"Photos: \d+ reindexed, 0 failed", restarted_stack.run("reindex").stdout)
    assert get_search_results(restarted_stack) != restarted_stack.initial_results
    assert_search_works(restarted_stack)


@pytest.fixture(scope="module")
def backed_up_stack(restarted_stack):
    with psycopg.connect(restarted_stack.database_url) as connection:
        connection.execute(INSERT_MODEL_SQL, [MODEL_BYTES])
        connection.execute("INSERT INTO search_queryphoto VALUES (gen_random_uuid(), 'a shopper')")
    restarted_stack.results_at_backup = get_search_results(restarted_stack)
    restarted_stack.backup_path = restarted_stack.directory / "backup.zip"
    assert "Shops: 1. Products:" in restarted_stack.run("backup", restarted_stack.backup_path).stdout
    return restarted_stack


def test_backup_has_mode_600_and_neither_it_nor_running_stack_is_overwritten(backed_up_stack):
    backup_path = backed_up_stack.backup_path
    assert stat.S_IMODE(backup_path.stat().st_mode) == 0o600
    assert "exists" in backed_up_stack.run_expecting_error("backup", backup_path)
    assert "already running" in backed_up_stack.run_expecting_error("restore", backup_path, "--replace")


def assert_stops_cleanly(stack, signal_number):
    processes, socket_paths = stack.get_descendants(), get_socket_paths(stack)
    assert stack.stop(signal_number) == 0
    assert filter_running_processes(processes) == []
    assert not [path for path in socket_paths if path.parents[1].exists()]
    assert (stack.home / "logs" / "postgresql.log").read_text().endswith("database system is shut down\n")
    assert "is not running" in stack.run_expecting_error("status")


def test_sigterm_stops_all_processes(backed_up_stack):
    assert_stops_cleanly(backed_up_stack, signal.SIGTERM)


def test_restore_reproduces_shop_without_query_photos_and_sigint_stops_it(backed_up_stack, new_stack):
    result = new_stack.run("restore", backed_up_stack.backup_path)
    assert result.returncode == 0, result.stderr
    # After a power failure, the old server's PID can belong to any process.
    (new_stack.home / "database" / "postmaster.pid").write_text(f"{os.getpid()}\n")
    new_stack.start("--workers=1")
    assert get_search_results(new_stack, backed_up_stack) == backed_up_stack.results_at_backup
    restored_files = read_directory_files(new_stack.home / "media")
    assert restored_files == read_directory_files(backed_up_stack.home / "media") != {}
    assert (
        len({(stack.home / "run" / "secret-key").read_text() for stack in (backed_up_stack, new_stack)}) == 1
    )
    with psycopg.connect(new_stack.database_url) as connection:
        assert connection.execute("SELECT content FROM learning_storedmodel").fetchall() == [(MODEL_BYTES,)]
        assert connection.execute("SELECT jpeg FROM search_queryphoto").fetchall() == []
    assert "Password" not in new_stack.output
    assert {stat.S_IMODE(directory.stat().st_mode) for directory in new_stack.home.iterdir()} == {0o700}
    assert_stops_cleanly(new_stack, signal.SIGINT)

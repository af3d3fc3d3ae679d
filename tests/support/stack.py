"""Runs `street2shop up` in a subprocess, and observes it through its command line, output and HTTP API."""

import json
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress

import psutil

from tests.support.synthetic_images import make_garment_jpeg

COMMAND = (sys.executable, "-m", "webapp.cli")
MULTIPART_TEMPLATE = (
    b'--PHOTO\r\nContent-Disposition: form-data; name="image"; filename="photo"\r\n\r\n%b\r\n--PHOTO--\r\n'
)
# Environment variables that subprocesses do not inherit.
EXCLUDED_VARIABLES = {
    *("DATABASE_URL", "REDIS_URL", "S3_URL", "DJANGO_SETTINGS_MODULE", "ORT_DISABLE_TELEMETRY"),
    "PYTHONDONTWRITEBYTECODE",  # Hundreds of processes would each recompile the project.
}


def wait_until(condition, timeout=60):
    """Poll `condition` for up to `timeout` seconds, and return its first truthy result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition was not met within the timeout of {timeout} s"
        time.sleep(0.1)
    return result


def filter_running_processes(processes):
    running = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                running.append(process)
    return running


def write_sample_photos(directory, colour="red"):
    """Create an importable directory with two products: top-COLOUR and trousers-COLOUR."""
    directory.mkdir()
    (directory / f"top-{colour}.jpg").write_bytes(make_garment_jpeg("t-shirt", colour))
    (directory / f"trousers-{colour}.jpg").write_bytes(make_garment_jpeg("trousers", colour))
    return directory


def read_directory_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


class Stack:
    """One S2S_HOME, in which the stack can be started repeatedly. `settings` are environment variables."""

    def __init__(self, directory, home="home", command=COMMAND, role="up", **settings):
        self.directory = directory
        self.home = directory / home
        self.command = command
        self.role = role
        # Copy the environment, because tests may change it while this stack is in use.
        inherited = {name: value for name, value in os.environ.items() if name not in EXCLUDED_VARIABLES}
        self.settings = inherited | settings
        self.process = self.administrator = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process and self.process.poll() is None:
            self.stop()

    def start(self, *arguments, **environment):
        """Block until the stack is ready. Set `url` and, on the first start, `administrator`."""
        port_options = [] if self.role == "worker" else ["--port=0"]
        with (self.directory / "up.txt").open("w") as output:
            self.process = subprocess.Popen(
                [*self.command, self.role, *port_options, *map(str, arguments)],
                env=self.build_environment(**environment),
                cwd=self.directory,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        self.url = self.wait_for_output(r"is ready(?: at (\S+)/|\.)", timeout=900)[1]
        if credentials := re.search(r"Administrator: (\S+)\s+Password: (\S+)", self.output):
            self.administrator = credentials.groups()
        return self

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        return self.process.wait(60)

    def kill_all_processes(self):
        """Simulate a power failure with SIGKILL, and return the number of processes."""
        processes = [psutil.Process(self.process.pid), *self.get_descendants()]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        return len(processes)

    def run(self, *arguments, timeout=300, **environment):
        """Run a `street2shop` command with this stack's S2S_HOME and settings."""
        return subprocess.run(
            [*self.command, *map(str, arguments)],
            env=self.build_environment(**environment),
            cwd=self.directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def run_expecting_error(self, *arguments, **environment):
        """Assert that a command fails without a traceback, and return its stderr."""
        result = self.run(*arguments, **environment)
        assert result.returncode != 0, result.stdout
        assert "Traceback" not in result.stderr, result.stderr
        return result.stderr

    def get_status(self):
        return json.loads(self.run("status", "--json").stdout)

    def is_healthy(self):
        with suppress(OSError), urllib.request.urlopen(f"{self.url}/healthz", timeout=5):
            return True
        return False

    def get(self, path):
        with urllib.request.urlopen(self.url + path, timeout=60) as response:
            return response.read()

    def send_raw_request(self, request):
        with socket.create_connection(("127.0.0.1", int(self.url.rpartition(":")[2])), 60) as connection:
            connection.sendall(request)
            return connection.recv(1000)

    @property
    def metrics_url(self):
        return re.search(r"Metrics are at (\S+)/metrics", self.output)[1]

    def get_metrics(self):
        with urllib.request.urlopen(f"{self.metrics_url}/metrics", timeout=60) as response:
            samples = [line.rpartition(" ") for line in response.read().decode().splitlines()]
        return {name: float(value) for name, _, value in samples if not name.startswith("#")}

    def get_top_match(self, photo, key):
        """Return the ID of the product that the API ranks first for the photo at the path `photo`."""
        return self.search_by_photo(photo, key)["garments"][0]["matches"][0]["product"]["id"]

    def search_by_photo(self, photo, key):
        body = MULTIPART_TEMPLATE % photo.read_bytes()
        return self._post_search(body, "multipart/form-data; boundary=PHOTO", key)

    def search_by_text(self, text, key):
        return self._post_search(json.dumps({"words": text}).encode(), "application/json", key)

    def _post_search(self, body, content_type, key):
        headers = {"Authorization": f"Bearer {key}", "Content-Type": content_type}
        request = urllib.request.Request(f"{self.url}/api/v1/search", body, headers)
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)

    @property
    def service_urls(self):
        return json.loads((self.home / "run" / "addresses.json").read_text())

    @property
    def database_url(self):
        return self.service_urls["database_url"]

    @property
    def output(self):
        return (self.directory / "up.txt").read_text(errors="replace")

    def wait_for_output(self, pattern, timeout=120):
        def search_output():
            assert self.process.poll() is None, self.output
            return re.search(pattern, self.output)

        return wait_until(search_output, timeout)

    def get_descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def find_child_process(self, name):
        """Return the supervised process with an argument whose basename is `name`, or None if it is down."""
        (supervisor,) = psutil.Process(self.process.pid).children()
        for process in supervisor.children():
            with suppress(psutil.NoSuchProcess):
                if any(argument.split("/")[-1] == name for argument in process.cmdline()):
                    return process
        return None

    def build_environment(self, **overrides):
        return {**self.settings, "S2S_HOME": str(self.home), **overrides}


class StackShop:
    """A new shop in a running stack, which isolates tests that share the stack."""

    def __init__(self, stack):
        self.stack = stack
        self.slug = f"shop-{secrets.token_hex(4)}"
        self.administrator = f"admin-{self.slug}"
        result = stack.run("shop", "create", self.slug, "--administrator", self.administrator)
        self.password = re.search(r"Password: (\S+)", result.stdout)[1]
        self.url = f"{stack.url}/shops/{self.slug}/"

    def run(self, *arguments):
        result = self.stack.run(*arguments, "--shop", self.slug)
        assert result.returncode == 0, result.stderr
        return result

    def run_expecting_error(self, *arguments):
        return self.stack.run_expecting_error(*arguments, "--shop", self.slug)

    def get_status(self):
        return json.loads(self.run("status", "--json").stdout)

"""A real S3 server on the loopback interface: SeaweedFS from conda-forge."""

import json
import secrets
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.stack import wait_until
from webapp.core.paths import get_cache_directory
from webapp.stack.installation import install_packages

ACCESS_KEY, SECRET_KEY, BUCKET = "tests", "hunter2/with+marks", "photos"
PORT_OPTIONS = [
    f"{service}.port{suffix}" for service in ("master", "volume", "filer", "s3") for suffix in ("", ".grpc")
]


def find_free_ports(count):
    with ExitStack() as exit_stack:
        sockets = [exit_stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


class S3Server:
    def __init__(self, directory):
        self.directory = directory
        self.ports = dict(zip(PORT_OPTIONS, find_free_ports(len(PORT_OPTIONS)), strict=True))
        self.endpoint = f"127.0.0.1:{self.ports['s3.port']}"

    def __enter__(self):
        prefix = get_cache_directory() / "seaweedfs"
        install_packages(prefix, ["seaweedfs >=4"])
        credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        identity = {"name": ACCESS_KEY, "credentials": credentials, "actions": ["Admin"]}
        (self.directory / "users.json").write_text(json.dumps({"identities": [identity]}))
        options = {
            **self.ports,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "dir": ".",
            "master.volumeSizeLimitMB": 500,
            "volume.max": 30,
            "s3": "true",
            "s3.config": "users.json",
            "s3.port.iceberg": 0,
            **{f"{service}.localSocket": f"{service}.socket" for service in ("filer", "s3")},
        }
        command = [
            prefix / "bin" / "weed",
            "server",
            *(f"-{name}={value}" for name, value in options.items()),
        ]
        with (self.directory / "log.txt").open("w") as log:
            self.process = subprocess.Popen(command, cwd=self.directory, env={}, stdout=log, stderr=log)
        client = boto3.Session(ACCESS_KEY, SECRET_KEY).client(
            "s3",
            "us-east-1",
            endpoint_url=f"http://{self.endpoint}",
            config=Config(retries={"max_attempts": 0}),
        )

        def try_create_bucket():
            with suppress(BotoCoreError, ClientError):
                return client.create_bucket(Bucket=BUCKET)

        try:
            wait_until(try_create_bucket)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        # SeaweedFS has no option for the location of its gRPC sockets.
        for name, port in self.ports.items():
            Path(f"/tmp/seaweedfs-{name.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)

    def create_url(self):
        """Return an S3_URL with a new, empty key prefix."""
        return f"http://{ACCESS_KEY}:{SECRET_KEY}@{self.endpoint}/{BUCKET}/{secrets.token_hex(4)}"

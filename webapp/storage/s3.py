"""Storage in an S3-compatible bucket. All threads share one client, and a read takes one request."""

import errno
import hashlib
import os
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import SpooledTemporaryFile
from typing import Any
from urllib.parse import unquote

import boto3
import botocore.session
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from django.core.files import File

from webapp.core.errors import StorageRejectedError, StorageUnavailableError
from webapp.storage.base import SharedStorage

# Secret keys often contain a slash, which urlsplit would treat as the end of the host.
_URL_PATTERN = re.compile(
    r"(?P<scheme>https?)://(?:(?P<key>[^:]+):(?P<secret>.+)@)?(?P<host>(?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?)"
    r"/(?P<bucket>[\w.-]+)(?P<prefix>(?:/[\w.-]+)*)/?(?:\?region=(?P<region>[\w-]+))?"
)
_AWS_HOST_PATTERN = re.compile(r"s3(?:\.(?P<region>[a-z]{2}(?:-[a-z]+)+-\d+))?\.amazonaws\.com")
# These apply unless an AWS_* variable or the AWS config file sets them.
_DEFAULT_SETTINGS = {
    "retry_mode": "standard",
    # Several S3-compatible servers reject the checksums that boto3 adds by default.
    "request_checksum_calculation": "when_required",
    "response_checksum_validation": "when_required",
}
_CLIENT_CONFIG = Config(connect_timeout=5, read_timeout=30, max_pool_connections=32)
_TRANSIENT_STATUSES = (408, 409, 429)
_TRANSIENT_CODES = ("BadDigest", "ExpiredToken", "IncompleteBody", "RequestTimeout", "SlowDown")
_TRANSFER_CONFIG = TransferConfig(use_threads=False, multipart_threshold=64 << 20)
_MAX_IN_MEMORY_BYTES = 50_000_000


class S3Storage(SharedStorage):
    def __init__(self, url: str) -> None:
        if not (match := _URL_PATTERN.fullmatch(url)):
            raise ValueError("S3_URL must have the form https://KEY:SECRET@HOST/BUCKET?region=REGION.")
        # Without credentials, boto3 would query the EC2 instance metadata service, even outside AWS.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        self._bucket, self._key_prefix = match["bucket"], f"{match['prefix']}/"[1:]
        self._client = _create_client(match)

    def _open(self, name: str, mode: str = "rb") -> File[bytes]:
        file = SpooledTemporaryFile(_MAX_IN_MEMORY_BYTES)  # noqa: SIM115
        with _translate_errors(name):
            file.writelines(self._client.get_object(**self._locate_object(name))["Body"].iter_chunks(1 << 20))
        file.seek(0)
        return File(file, name)

    def _save(self, name: str, content: File[Any]) -> str:
        content.seek(0)
        with _translate_errors(name):
            self._client.upload_fileobj(content, **self._locate_object(name), Config=_TRANSFER_CONFIG)
        return name

    def size(self, name: str) -> int:
        with _translate_errors(name):
            return int(self._client.head_object(**self._locate_object(name))["ContentLength"])

    def exists(self, name: str) -> bool:
        with suppress(FileNotFoundError):
            return self.size(name) >= 0
        return False

    def list_files(self, prefix: str) -> Iterator[str]:
        key_prefix = self._key_prefix + (prefix and f"{prefix.rstrip('/')}/")
        pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=key_prefix)
        with _translate_errors(prefix):
            keys = (entry["Key"] for page in pages for entry in page.get("Contents", []))
            # A key that ends in a slash is a directory placeholder, created in a provider's web console.
            yield from (key.removeprefix(self._key_prefix) for key in keys if not key.endswith("/"))

    def move_file(self, name: str, new_name: str) -> None:
        if self.exists(name):  # Servers return different errors for a missing copy source.
            with _translate_errors(name):
                self._client.copy_object(
                    CopySource=self._locate_object(name), **self._locate_object(new_name)
                )
            self.delete_immediately(name)

    def delete_immediately(self, name: str) -> None:
        with suppress(FileNotFoundError), _translate_errors(name):
            self._client.delete_object(**self._locate_object(name))

    def _locate_object(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._key_prefix + name}


def _create_client(url: re.Match[str]) -> Any:
    session = botocore.session.get_session()
    for name, value in _DEFAULT_SETTINGS.items():
        if f"AWS_{name.upper()}" not in os.environ and name not in session.get_scoped_config():
            session.set_config_variable(name, value)
    # With an explicit endpoint, boto3 defaults to path-style requests. For AWS it finds the endpoint itself.
    aws_host = _AWS_HOST_PATTERN.fullmatch(url["host"])
    region = url["region"] or (aws_host and aws_host["region"]) or session.get_config_variable("region")
    session.set_config_variable("ignore_configured_endpoint_urls", True)
    client = boto3.Session(botocore_session=session).client(
        "s3",
        endpoint_url=None if aws_host else f"{url['scheme']}://{url['host']}",
        aws_access_key_id=url["key"] and unquote(url["key"]),
        aws_secret_access_key=url["secret"] and unquote(url["secret"]),
        region_name=region or "us-east-1",
        config=_CLIENT_CONFIG,
    )
    if client.meta.config.request_checksum_calculation == "when_required":
        for operation in "PutObject", "UploadPart":
            client.meta.events.register(f"before-call.s3.{operation}", _add_content_md5)
    return client


def _add_content_md5(params: dict[str, Any], **_: object) -> None:
    """A bucket with Object Lock requires a checksum, and this is the one that all servers accept."""
    body, digest = params["body"], hashlib.md5(usedforsecurity=False)
    position = body.tell()
    while chunk := body.read(1 << 20):
        digest.update(chunk)
    body.seek(position)
    params["headers"]["Content-MD5"] = b64encode(digest.digest()).decode()


@contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    """Raise FileNotFoundError, StorageRejectedError if a retry cannot help, or StorageUnavailableError."""
    try:
        yield
    except NoCredentialsError as error:
        raise StorageRejectedError("NoCredentials") from error
    except (BotoCoreError, ClientError) as error:
        if isinstance(error, ClientError):
            code, status = (
                error.response["Error"].get("Code", ""),
                error.response["ResponseMetadata"]["HTTPStatusCode"],
            )
            if code in ("404", "NoSuchKey"):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name) from error
            if 300 <= status < 500 and status not in _TRANSIENT_STATUSES and code not in _TRANSIENT_CODES:
                # The response to a HEAD request has no body, and so no error code.
                raise StorageRejectedError(
                    error.response["Error"]["Message"] if code.isdecimal() else code
                ) from error
        raise StorageUnavailableError(errno.EIO, "The photo storage is unavailable", str(error)) from error

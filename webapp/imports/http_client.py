"""The HTTP client for all photo and feed downloads, with timeouts, size limits and SSRF protection."""

import http.client
import io
import math
import re
import ssl
import string
import time
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import IO, NamedTuple, Self
from urllib.parse import SplitResult, quote, unquote, unquote_to_bytes, urljoin, urlsplit

import idna
import urllib3
from django.utils.http import parse_http_date_safe
from urllib3 import BaseHTTPResponse

from s2s_engine.photos import MAX_PHOTO_BYTES
from webapp.imports.errors import FailureReason, FetchError, PhotoUnavailableError
from webapp.imports.http_connections import HostUnreachableError, create_pool_manager

USER_AGENT = "Mozilla/5.0 (compatible; Street2Shop catalogue import)"
# Timeouts and delays are in seconds.
PHOTO_TIMEOUT = 30.0
MAX_REDIRECTS = 5
MAX_ATTEMPTS = 4
INITIAL_RETRY_DELAY = 0.5
MAX_RETRY_DELAY = 60.0
# Without a circuit breaker, every photo on an unreachable host would wait for its own timeout,
# and a large feed would take days to fail.
CIRCUIT_BREAKER_THRESHOLD = 16
CIRCUIT_BREAKER_COOLDOWN = 60.0
MAX_VALIDATOR_LENGTH = 255

_DEFAULT_PORTS = {"http": 80, "https": 443}
_REDIRECT_STATUSES = (301, 302, 303, 307, 308)
# These describe the host, so they delay all requests to it.
_BUSY_STATUSES = (429, 502, 503, 504)
# These may be specific to one URL. Cloudflare returns 520 to 524 when the origin server fails.
_TRANSIENT_STATUSES = (408, 500, 520, 521, 522, 523, 524)
_CHUNK_BYTES = 256_000


@dataclass(frozen=True)
class Validators:
    """The ETag and Last-Modified headers of an earlier response, for a conditional request."""

    etag: str = ""
    last_modified: str = ""

    def __bool__(self) -> bool:
        return bool(self.etag or self.last_modified)


@dataclass(frozen=True)
class FetchResult:
    url: str  # after redirects
    validators: Validators
    is_modified: bool  # False for HTTP 304, which has no body


class _Url(NamedTuple):
    parts: SplitResult
    host: str  # IDNA-encoded
    port: int

    @classmethod
    def parse(cls, url: str) -> Self:
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme in _DEFAULT_PORTS and parts.hostname and parts.port != 0:
                host = unquote(parts.hostname)
                # The standard library's codec is IDNA 2003, which maps "straße" to another host, "strasse".
                encoded_host = host.encode("idna") if host.isascii() else idna.encode(host, uts46=True)
                return cls(parts, encoded_host.decode(), parts.port or _DEFAULT_PORTS[parts.scheme])
        raise FetchError(FailureReason.INVALID_URL)

    @property
    def target(self) -> str:
        """The path and query. A literal % is escaped here, or urllib3 would escape valid escapes too."""
        target = (self.parts.path or "/") + (f"?{self.parts.query}" if self.parts.query else "")
        return re.sub(r"%(?![0-9a-fA-F]{2})", "%25", target)

    def resolve_redirect(self, location: str) -> Self:
        """Keep the credentials within one origin and on an upgrade to HTTPS, and drop them otherwise."""
        try:
            # http.client decodes headers as Latin-1, whatever their bytes are.
            escaped_location = quote(location.strip(), safe=string.punctuation, encoding="latin-1")
            url = self.parse(urljoin(self.parts.geturl(), escaped_location))
        except ValueError:
            raise FetchError(FailureReason.INVALID_URL) from None
        endpoints = (self.parts.scheme, self.port), (url.parts.scheme, url.port)
        is_trusted = endpoints[0] == endpoints[1] or endpoints == (("http", 80), ("https", 443))
        if self.parts.username and not url.parts.username and url.host == self.host and is_trusted:
            netloc = f"{self.parts.netloc.rpartition('@')[0]}@{url.parts.netloc}"
            return url._replace(parts=url.parts._replace(netloc=netloc))
        return url


class HttpClient:
    """Keeps connections, retry delays and a circuit breaker per host. The threads of an import share one."""

    def __init__(self, total_timeout: float = math.inf) -> None:
        """`total_timeout` bounds all requests, retries and delays together, for synchronous callers."""
        self._deadline = time.monotonic() + total_timeout
        self._pools = create_pool_manager()
        self._retry_at: dict[str, float] = {}
        self._failure_counts: Counter[str] = Counter()
        self._transient_error_counts: Counter[str] = Counter()
        self._last_failure_at: dict[str, float] = {}

    def fetch_photo(self, url: str) -> bytes:
        return self.fetch_photo_if_modified(url)[0] or b""

    def fetch_photo_if_modified(
        self, url: str, validators: Validators | None = None
    ) -> tuple[bytes | None, Validators]:
        """Return the content, or None if it still matches `validators`, and the validators to store."""
        buffer = io.BytesIO()
        try:
            result = self.download(url, buffer, MAX_PHOTO_BYTES, PHOTO_TIMEOUT, validators)
        except FetchError as error:
            raise PhotoUnavailableError(error.reason, **error.params) from error
        content = buffer.getvalue()
        if content[:1000].removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<"):
            raise PhotoUnavailableError(FailureReason.HTML_RESPONSE)
        return content if result.is_modified else None, result.validators

    def download(
        self, url: str, file: IO[bytes], max_bytes: int, timeout: float, validators: Validators | None = None
    ) -> FetchResult:
        """Write the decoded body to `file`, unless it still matches `validators`.

        `timeout` bounds each request up to its last byte.
        """
        current_url = first_url = _Url.parse(url)
        validators = validators or Validators()
        redirect_count = attempt_count = 0
        while True:
            # A redirect may lead to another file each time, whose Last-Modified is not comparable.
            is_same_file = current_url.target == first_url.target
            sent_validators = validators if is_same_file else Validators(validators.etag)
            with self._open_response(current_url, timeout, sent_validators) as response:
                if response.status == 200:
                    _write_body(response, file, max_bytes)
                    self._record_success(current_url.host)
                    new_validators = _read_validators(response, is_same_file)
                    return FetchResult(current_url.parts.geturl(), new_validators, is_modified=True)
                _discard_body(response)
            if response.status == 304 and sent_validators:
                self._record_success(current_url.host)
                return FetchResult(current_url.parts.geturl(), validators, is_modified=False)
            if response.status in _REDIRECT_STATUSES and (location := response.headers.get("Location")):
                redirect_count += 1
                if redirect_count > MAX_REDIRECTS:
                    raise FetchError(FailureReason.TOO_MANY_REDIRECTS, max_redirects=MAX_REDIRECTS)
                current_url = current_url.resolve_redirect(location)
            else:
                attempt_count += 1
                self._prepare_retry(current_url.host, response, attempt_count)

    @contextmanager
    def _open_response(self, url: _Url, timeout: float, validators: Validators) -> Iterator[BaseHTTPResponse]:
        self._wait_for_host(url.host)
        if (remaining_time := self._deadline - time.monotonic()) <= 0:
            raise FetchError(FailureReason.TOTAL_TIMEOUT)
        try:
            with _translate_errors():
                response = self._send_request(url, float(min(timeout, remaining_time)), validators)
                try:
                    yield response
                finally:
                    response.close()  # A fully read response has already returned its connection.
                    response.release_conn()
        except HostUnreachableError:
            self._record_failure(url.host)
            raise

    def _send_request(self, url: _Url, timeout: float, validators: Validators) -> BaseHTTPResponse:
        tls_options = {"ssl_context": _get_ssl_context()} if url.parts.scheme == "https" else None
        pool = self._pools.connection_from_host(url.host, url.port, url.parts.scheme, tls_options)
        deadline = time.monotonic() + timeout

        def send_once() -> BaseHTTPResponse:
            return pool.urlopen(
                "GET",
                url.target,
                headers=_build_headers(url.parts, validators),
                timeout=urllib3.Timeout(total=max(deadline - time.monotonic(), 0.001)),
                retries=False,
                redirect=False,
                preload_content=False,
            )

        # A server may close an idle connection just as it is reused.
        with suppress(urllib3.exceptions.ProtocolError):
            return send_once()
        return send_once()

    def _prepare_retry(self, host: str, response: BaseHTTPResponse, attempt_count: int) -> None:
        """Apply the retry delay for an error response, or raise FetchError if it is not to be retried."""
        delay = _get_retry_delay(response, attempt_count)
        max_delay = min(MAX_RETRY_DELAY, self._deadline - time.monotonic())
        can_retry = attempt_count < MAX_ATTEMPTS and delay <= max_delay
        if response.status in _BUSY_STATUSES:
            if not can_retry:
                self._record_failure(host)
                raise FetchError(FailureReason.HOST_BUSY, status=response.status)
            self._retry_at[host] = time.monotonic() + delay
            return
        if response.status in _TRANSIENT_STATUSES:
            # After many consecutive failures, the host's URLs are still requested, but only once each.
            if can_retry and self._transient_error_counts[host] < CIRCUIT_BREAKER_THRESHOLD:
                time.sleep(delay)
                return
            self._transient_error_counts[host] += 1
        phrase = http.client.responses.get(response.status, "")
        raise FetchError(FailureReason.HTTP_ERROR, status=f"{response.status} {phrase}".strip())

    def _record_success(self, host: str) -> None:
        self._failure_counts[host] = self._transient_error_counts[host] = 0

    def _record_failure(self, host: str) -> None:
        self._last_failure_at[host] = time.monotonic()
        self._failure_counts[host] += 1

    def _wait_for_host(self, host: str) -> None:
        """Sleep for the host's retry delay. Raise FetchError if its circuit breaker is open."""
        now = time.monotonic()
        if (
            self._failure_counts[host] >= CIRCUIT_BREAKER_THRESHOLD
            and now < self._last_failure_at[host] + CIRCUIT_BREAKER_COOLDOWN
        ):
            raise FetchError(FailureReason.CIRCUIT_OPEN, host=host)
        time.sleep(max(0, min(self._retry_at.get(host, 0), self._deadline) - now))


def _build_headers(url: SplitResult, validators: Validators) -> dict[str, str]:
    headers = {"User-Agent": USER_AGENT, "Accept": "*/*"}
    if url.username:
        credentials = unquote_to_bytes(f"{url.username}:{url.password or ''}")
        headers["Authorization"] = f"Basic {b64encode(credentials).decode()}"
    if validators.etag:
        headers["If-None-Match"] = validators.etag
    elif validators.last_modified:
        headers["If-Modified-Since"] = validators.last_modified
    return headers


def _read_validators(response: BaseHTTPResponse, include_date: bool) -> Validators:
    def read_header(name: str) -> str:
        value = response.headers.get(name, "")
        return value if len(value) <= MAX_VALIDATOR_LENGTH and value.isascii() and value.isprintable() else ""

    modified_at, sent_at = (parse_http_date_safe(read_header(name)) for name in ("Last-Modified", "Date"))
    # A file that was modified in the second of the response can change again without a new date.
    is_date_reliable = include_date and modified_at is not None and modified_at < (sent_at or time.time() - 1)
    return Validators(read_header("ETag"), read_header("Last-Modified") if is_date_reliable else "")


def _get_retry_delay(response: BaseHTTPResponse, attempt_count: int) -> float:
    header = response.headers.get("Retry-After", "").strip()
    if header.isdecimal():
        return float(header)
    if timestamp := parse_http_date_safe(header):
        return max(0, timestamp - time.time())
    return INITIAL_RETRY_DELAY * 2.0 ** (attempt_count - 1)


def _write_body(response: BaseHTTPResponse, file: IO[bytes], max_bytes: int) -> None:
    """`max_bytes` applies after Content-Encoding is decoded, one bounded chunk at a time."""
    size_error = FetchError(FailureReason.DOWNLOAD_TOO_LARGE, megabytes=max_bytes // 10**6)
    if (response.length_remaining or 0) > max_bytes:
        raise size_error
    received_bytes = 0
    while chunk := response.read(_CHUNK_BYTES):
        received_bytes += len(chunk)
        if received_bytes > max_bytes:
            raise size_error
        file.write(chunk)


def _discard_body(response: BaseHTTPResponse) -> None:
    """Read a short body, so that its connection can be reused."""
    if response.length_remaining is not None and response.length_remaining <= _CHUNK_BYTES:
        with suppress(urllib3.exceptions.HTTPError):
            response.read(decode_content=False)


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Translate urllib3's errors only: an OSError, such as a full disk, is not a network failure."""
    try:
        yield
    except urllib3.exceptions.TimeoutError as error:
        raise HostUnreachableError(FailureReason.TIMEOUT) from error
    except (urllib3.exceptions.LocationValueError, UnicodeError) as error:
        raise FetchError(FailureReason.INVALID_URL) from error
    except urllib3.exceptions.HTTPError as error:
        if error.args and isinstance(cause := error.args[0], ssl.SSLCertVerificationError):
            detail = getattr(cause, "verify_message", cause)
            raise FetchError(FailureReason.UNTRUSTED_CERTIFICATE, detail=detail) from error
        raise FetchError(FailureReason.INVALID_RESPONSE) from error


@cache
def _get_ssl_context() -> ssl.SSLContext:
    return ssl.create_default_context()

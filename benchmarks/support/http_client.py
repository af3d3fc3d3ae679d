"""A minimal HTTP client, which takes little CPU time away from the server under test."""

import http.client
import json
import time
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np

from tests.support.stack import MULTIPART_TEMPLATE

MULTIPART_HEADERS = {"Content-Type": "multipart/form-data; boundary=PHOTO"}


class Response(NamedTuple):
    status_code: int
    elapsed_seconds: float
    retry_after: str | None
    content: bytes

    def json(self) -> Any:
        if self.status_code >= 300:
            raise RuntimeError(f"HTTP {self.status_code}: {self.content[:300]!r}")
        return json.loads(self.content)


class ApiClient:
    """Sends all requests over one persistent connection."""

    def __init__(self, base_url: str, api_key: str) -> None:
        self._connection = http.client.HTTPConnection(urlsplit(base_url).netloc, timeout=120)
        self._headers = {"Authorization": f"Bearer {api_key}"}

    def send_request(
        self, path: str, body: bytes | None = None, headers: dict[str, str] | None = None
    ) -> Response:
        """Send a POST request if there is a `body`, and a GET request otherwise."""
        start_time = time.perf_counter()
        self._connection.request(
            "GET" if body is None else "POST", path, body, self._headers | (headers or {})
        )
        response = self._connection.getresponse()
        content = response.read()
        elapsed_seconds = time.perf_counter() - start_time
        return Response(response.status, elapsed_seconds, response.getheader("Retry-After"), content)

    def search_by_photo(self, photo: bytes) -> Response:
        return self.send_request("/api/v1/search", MULTIPART_TEMPLATE % photo, MULTIPART_HEADERS)

    def post_json(self, endpoint: str, /, **fields: Any) -> Response:
        body = json.dumps(fields).encode()
        return self.send_request(f"/api/v1/{endpoint}", body, {"Content-Type": "application/json"})


def format_latencies(responses: list[Response]) -> str:
    latencies_ms = [1000 * response.elapsed_seconds for response in responses]
    if not latencies_ms:
        return "no requests"
    if len(latencies_ms) == 1:
        return f"{latencies_ms[0]:,.0f} ms"
    median, p95, maximum = np.percentile(latencies_ms, [50, 95, 100])
    return f"{len(responses):,} requests, median {median:,.0f} ms, p95 {p95:,.0f} ms, max {maximum:,.0f} ms"

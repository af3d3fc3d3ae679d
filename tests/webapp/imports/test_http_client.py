"""The HTTP client against a stub server. Private IP addresses come only from a stubbed resolver."""

import gzip
import io
import shutil
import ssl
import subprocess
import time
import tracemalloc

import pytest
from django.utils.http import http_date

from tests.support.factories import SAMPLE_PHOTOS
from tests.support.feeds import run_import
from tests.support.http_server import StubHttpServer
from webapp.imports import http_client, http_connections
from webapp.imports.errors import PhotoUnavailableError
from webapp.imports.http_client import HttpClient, Validators

PRIVATE_IPS = [
    *("10.1.2.3", "172.16.0.9", "192.168.1.1", "127.0.0.2", "169.254.7.7", "100.64.0.1", "0.0.0.0"),
    *("224.0.0.1", "::1", "::", "fe80::1", "fc00::1", "fec0::1", "::ffff:10.1.2.3", "2002:a01:203::"),
    "64:ff9b::a01:203",
]


def make_slow_handler(prefix):
    def handle_request(request):
        request.wfile.write(prefix)
        for _ in range(500):
            request.wfile.write(b"x")
            time.sleep(0.02)

    return handle_request


@pytest.fixture
def dns_records(monkeypatch):
    records = {"127.0.0.1": ["127.0.0.1"]}
    monkeypatch.setattr(http_connections, "resolve_host", records.__getitem__)
    return records


def test_failed_download_fails_only_its_row(shop, extractor, http_server, tmp_path, monkeypatch):
    monkeypatch.setattr(http_client, "PHOTO_TIMEOUT", 1.5)
    failing_routes = {
        "html": (b"\n<!doctype html><p>Log in", "HTML page"),
        "missing": ((404, {}), "HTTP 404 Not Found"),
        "loop": ((302, {"Location": "/loop"}), "redirects more than 5 times"),
        "file-redirect": ((302, {"Location": "file:///photo.jpg"}), "not a valid http or https URL"),
        "slow-body": (make_slow_handler(b"HTTP/1.0 200 OK\r\n\r\n"), "timed out"),
        "slow-headers": (make_slow_handler(b"HTTP/1.0 200 OK\r\nServer: "), "timed out"),
        "truncated": ((200, {"Content-Length": 9999}, b"\xff\xd8"), "truncated"),
        "huge": ((200, {"Content-Length": 10**9}), "exceeds the limit of 40 MB"),
        "busy": ((429, {"Retry-After": "86400"}), "rate limiting"),
        "text": (b"no photo here", "not a JPEG"),
    }
    rows = [
        f"{name},{http_server.add_route(f'/{name}', response)}"
        for name, (response, _) in failing_routes.items()
    ]
    http_server.add_route("/Gr%C3%B6%C3%9Fe%2038.jpg", SAMPLE_PHOTOS["u1"])
    (tmp_path / "feed.csv").write_text(
        "\n".join(["id,image", *rows, f"valid,{http_server.url}/Größe 38.jpg"])
    )
    job = run_import(shop, tmp_path / "feed.csv")
    assert (job.status, job.photos_indexed, job.photos_failed) == ("done", 1, len(failing_routes))
    for line, (row, (name, (_, message))) in enumerate(
        zip(job.failed_rows.all(), failing_routes.items(), strict=True), 2
    ):
        assert (row.line, row.external_id, row.photo_name) == (line, name, f"{http_server.url}/{name}")
        assert message in row.error_message


def test_request_has_user_agent(http_server):
    def handle_request(request):
        return b"photo" if "Street2Shop" in request.headers.get("User-Agent", "") else (403, {})

    assert HttpClient().fetch_photo(http_server.add_route("/a", handle_request)) == b"photo"


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_header_is_respected(http_server, as_date):
    available_at = int(time.time()) + 2

    def handle_request(request):
        retry_after = http_date(available_at) if as_date else "2"
        return b"photo" if time.time() >= available_at else (429, {"Retry-After": retry_after})

    assert HttpClient().fetch_photo(http_server.add_route("/a", handle_request)) == b"photo"
    assert len(http_server.requested_paths) == 2


@pytest.mark.parametrize("ip_address", PRIVATE_IPS)
def test_private_ip_is_rejected_before_connecting(dns_records, connection_attempts, ip_address):
    dns_records["photos.example"] = [ip_address]
    with pytest.raises(PhotoUnavailableError, match="private network"):
        HttpClient().fetch_photo("http://photos.example/a.jpg")
    assert connection_attempts == []


def test_host_is_rejected_if_any_ip_is_private(http_server, dns_records, connection_attempts):
    dns_records["photos.example"] = ["127.0.0.1", "10.1.2.3"]
    with pytest.raises(PhotoUnavailableError, match="private network"):
        HttpClient().fetch_photo(f"http://photos.example:{http_server.port}/a.jpg")
    assert connection_attempts == []


def test_redirect_to_private_ip_is_rejected_before_connecting(http_server, dns_records, connection_attempts):
    dns_records["internal.example"] = ["169.254.7.7"]
    with pytest.raises(PhotoUnavailableError, match="private network"):
        HttpClient().fetch_photo(http_server.add_route("/a", (302, {"Location": "http://internal.example/"})))
    assert connection_attempts == [("127.0.0.1", http_server.port)]


def test_loopback_is_rejected_unless_allowed_in_settings(http_server, settings):
    settings.FETCH_PRIVATE_NETWORKS = []
    with pytest.raises(PhotoUnavailableError, match="private network"):
        HttpClient().fetch_photo(http_server.add_route("/a", b"photo"))
    assert http_server.requested_paths == []


def test_client_connects_to_validated_ip_and_opens_circuit_after_failures(dns_records, monkeypatch):
    attempts = []

    def refuse_connection(socket_address, timeout):
        attempts.append(socket_address)
        raise ConnectionRefusedError

    dns_records["photos.example"] = ["93.184.215.14"]
    monkeypatch.setattr(http_connections.socket, "create_connection", refuse_connection)
    client = HttpClient()
    for _ in range(http_client.CIRCUIT_BREAKER_THRESHOLD):
        with pytest.raises(PhotoUnavailableError, match=r"connection to photos\.example failed"):
            client.fetch_photo("https://photos.example/a.jpg")
    with pytest.raises(PhotoUnavailableError, match="failed repeatedly"):
        client.fetch_photo("https://photos.example/a.jpg")
    assert attempts == [("93.184.215.14", 443)] * http_client.CIRCUIT_BREAKER_THRESHOLD


def test_size_limit_applies_without_content_length(http_server, monkeypatch):
    monkeypatch.setattr(http_client, "MAX_PHOTO_BYTES", 1000)
    url = http_server.add_route(
        "/a", lambda request: request.wfile.writelines([b"HTTP/1.0 200 OK\r\n\r\n", bytes(5000)])
    )
    with pytest.raises(PhotoUnavailableError, match="exceeds the limit"):
        HttpClient().fetch_photo(url)


def test_credentials_are_not_forwarded_across_hosts(http_server, dns_records):
    dns_records["other.example"] = ["127.0.0.1"]
    http_server.add_route("/echo", lambda request: request.headers.get("Authorization", "none").encode())
    http_server.add_route("/redirect", (302, {"Location": f"http://other.example:{http_server.port}/echo"}))
    authenticated_url = http_server.url.replace("//", "//feed:open%20up@")
    assert HttpClient().fetch_photo(f"{authenticated_url}/echo") == b"Basic ZmVlZDpvcGVuIHVw"
    assert HttpClient().fetch_photo(f"{authenticated_url}/redirect") == b"none"


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is required to create a certificate")
def test_https_verifies_certificate_and_host_name(http_server, dns_records, tmp_path, monkeypatch):
    key_path, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=a -addext subjectAltName=DNS:photos.example"
    )
    subprocess.run(
        [*command.split(), "-keyout", key_path, "-out", certificate], check=True, capture_output=True
    )
    ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ssl_context.load_cert_chain(certificate, key_path)
    dns_records.update({"photos.example": ["127.0.0.1"], "other.example": ["127.0.0.1"]})
    with StubHttpServer(ssl_context) as https_server:
        https_server.add_route("/a", b"photo")
        with pytest.raises(PhotoUnavailableError, match="not trusted"):
            HttpClient().fetch_photo(f"https://photos.example:{https_server.port}/a")
        monkeypatch.setattr(
            http_client, "_get_ssl_context", lambda: ssl.create_default_context(cafile=certificate)
        )
        assert HttpClient().fetch_photo(f"https://photos.example:{https_server.port}/a") == b"photo"
        with pytest.raises(PhotoUnavailableError, match="not trusted"):
            HttpClient().fetch_photo(f"https://other.example:{https_server.port}/a")


@pytest.fixture
def keep_alive_server(http_server):
    with StubHttpServer(keep_alive=True) as server:
        yield server


def test_connection_is_reused_after_every_kind_of_response(keep_alive_server, connection_attempts):
    client, url = HttpClient(), keep_alive_server.add_route("/a", b"photo")
    assert (
        client.fetch_photo(keep_alive_server.add_route("/b", (302, {"Location": "/a"}, b"moved"))) == b"photo"
    )
    with pytest.raises(PhotoUnavailableError, match="404"):
        client.fetch_photo(f"{url}/missing")
    unchanged_url = keep_alive_server.add_route("/c", (304, {}))
    assert client.fetch_photo_if_modified(unchanged_url, Validators('"1"'))[0] is None
    assert client.fetch_photo(url) == b"photo"
    assert len(connection_attempts) == 1


def test_dns_change_does_not_redirect_pool_to_private_ip(keep_alive_server, dns_records, connection_attempts):
    keep_alive_server.add_route("/a", b"photo")
    keep_alive_server.add_route("/close", (200, {"Connection": "close"}, b"photo"))
    client, base_url = HttpClient(), f"http://photos.example:{keep_alive_server.port}"
    dns_records["photos.example"] = ["127.0.0.1"]
    client.fetch_photo(f"{base_url}/a")
    dns_records["photos.example"] = ["10.1.2.3"]
    assert client.fetch_photo(f"{base_url}/close") == b"photo"
    with pytest.raises(PhotoUnavailableError, match="private network"):
        client.fetch_photo(f"{base_url}/a")
    assert connection_attempts == [("127.0.0.1", keep_alive_server.port)]


def test_request_is_resent_if_server_closes_reused_connection(keep_alive_server):
    def handle_request(request):
        request.close_connection = len(keep_alive_server.requested_paths) == 2
        return None if request.close_connection else b"photo"

    client, url = HttpClient(), keep_alive_server.add_route("/a", handle_request)
    assert [client.fetch_photo(url), client.fetch_photo(url)] == [b"photo", b"photo"]


def test_first_byte_may_take_longer_than_connect_timeout(http_server, monkeypatch):
    monkeypatch.setattr(http_connections, "CONNECT_TIMEOUT", 0.1)
    url = http_server.add_route("/feed", lambda request: time.sleep(0.3) or b"id,image")
    HttpClient().download(url, file := io.BytesIO(), 100, timeout=60)
    assert file.getvalue() == b"id,image"


def test_absolute_redirect_keeps_credentials_only_within_origin(http_server, keep_alive_server):
    authenticated_url = http_server.url.replace("//", "//feed:secret@")
    for server, expected in (http_server, b"Basic ZmVlZDpzZWNyZXQ="), (keep_alive_server, b"none"):
        url = server.add_route("/echo", lambda request: request.headers.get("Authorization", "none").encode())
        http_server.add_route("/redirect", (302, {"Location": url}))
        assert HttpClient().fetch_photo(f"{authenticated_url}/redirect") == expected


@pytest.mark.parametrize(("encoding", "path"), [("utf-8", "/gr%C3%BCn%20a"), ("latin-1", "/gr%FCn%20a")])
def test_redirect_preserves_bytes_of_raw_location(http_server, encoding, path):
    final_url = http_server.add_route(path, b"photo")
    url = http_server.add_route("/a", (302, {"Location": "/grün a".encode(encoding).decode("latin-1")}))
    assert HttpClient().download(url, io.BytesIO(), 100, 10).url == final_url


@pytest.mark.parametrize(("path", "expected"), [("/100% a%20b", "/100%25%20a%20b"), ("//a:b/c", "//a:b/c")])
def test_path_is_escaped_once(http_server, path, expected):
    http_server.add_route("/" + expected.lstrip("/"), lambda request: request.requestline.split()[1].encode())
    assert HttpClient().fetch_photo(http_server.url + path) == expected.encode()


def test_host_name_is_encoded_with_idna_2008(http_server, dns_records):
    dns_records["xn--strae-oqa.example"] = ["127.0.0.1"]
    http_server.add_route("/a", lambda request: request.headers["Host"].encode())
    host_header = HttpClient().fetch_photo(f"http://Straße.example:{http_server.port}/a")
    assert host_header.decode() == f"xn--strae-oqa.example:{http_server.port}"


def test_content_encoding_is_decoded_within_size_limit(http_server, monkeypatch):
    monkeypatch.setattr(http_client, "MAX_PHOTO_BYTES", 10**6)
    headers = {"Content-Encoding": "gzip"}
    url = http_server.add_route("/a", (200, headers, gzip.compress(b"photo")))
    assert HttpClient().fetch_photo(url) == b"photo"
    http_server.add_route("/a", (200, headers, gzip.compress(bytes(30 * 10**6))))
    tracemalloc.start()
    try:
        with pytest.raises(PhotoUnavailableError, match="exceeds the limit"):
            HttpClient().fetch_photo(url)
        assert tracemalloc.get_traced_memory()[1] < 5 * 10**6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("status", [500, 522])
def test_server_error_is_retried(http_server, monkeypatch, status):
    monkeypatch.setattr(http_client, "INITIAL_RETRY_DELAY", 0)
    responses = iter([(status, {}), b"photo"])
    assert HttpClient().fetch_photo(http_server.add_route("/a", lambda request: next(responses))) == b"photo"


def test_persistent_server_errors_stop_retries_but_not_other_urls(http_server, monkeypatch):
    monkeypatch.setattr(http_client, "INITIAL_RETRY_DELAY", 0)
    monkeypatch.setattr(http_client, "CIRCUIT_BREAKER_THRESHOLD", 1)
    client, url = HttpClient(), http_server.add_route("/broken", (500, {}))
    for _ in range(2):
        with pytest.raises(PhotoUnavailableError, match="HTTP 500 Internal Server Error"):
            client.fetch_photo(url)
    assert len(http_server.requested_paths) == http_client.MAX_ATTEMPTS + 1
    assert client.fetch_photo(http_server.add_route("/a", b"photo")) == b"photo"


@pytest.mark.parametrize(
    ("header", "condition", "values"),
    [
        ("ETag", "If-None-Match", ['W/"1"', 'W/"2"']),
        ("Last-Modified", "If-Modified-Since", [http_date(1000), http_date(2000)]),
    ],
)
def test_conditional_request_downloads_only_modified_content(http_server, header, condition, values):
    def handle_request(request):
        return (304, {}) if request.headers[condition] == values[0] else (200, {header: values[0]}, b"photo")

    client, url = HttpClient(), http_server.add_route("/a", handle_request)
    _, validators = client.fetch_photo_if_modified(url)
    assert client.fetch_photo_if_modified(url, validators) == (None, validators)
    values.reverse()
    content, new_validators = client.fetch_photo_if_modified(url, validators)
    assert (content, new_validators.etag or new_validators.last_modified) == (b"photo", values[0])


def test_unreliable_validators_are_not_returned(http_server):
    http_server.add_route("/old", (200, {"Last-Modified": http_date(1000)}, b"photo"))
    for response in (
        (302, {"Location": "/old"}),
        (200, {"Last-Modified": http_date(time.time() + 60)}, b"photo"),
        (200, {"ETag": "x" * 256}, b"photo"),
    ):
        assert HttpClient().fetch_photo_if_modified(http_server.add_route("/a", response))[1] == Validators()


def test_not_modified_response_to_unconditional_request_is_an_error(http_server):
    with pytest.raises(PhotoUnavailableError, match="HTTP 304"):
        HttpClient().fetch_photo(http_server.add_route("/a", (304, {})))


def test_relative_photos_of_redirected_feed_use_its_final_url(shop, extractor, http_server):
    http_server.add_route("/v2/feed.csv", b"id,image\np1,a.jpg")
    photo_without_end_marker = gzip.compress(SAMPLE_PHOTOS["u1"].removesuffix(b"\xff\xd9"))
    http_server.add_route("/v2/a.jpg", (200, {"Content-Encoding": "gzip"}, photo_without_end_marker))
    job = run_import(shop, http_server.add_route("/feed.csv", (302, {"Location": "/v2/feed.csv"})))
    assert (job.status, job.photos_indexed, job.photos_failed) == ("done", 1, 0)

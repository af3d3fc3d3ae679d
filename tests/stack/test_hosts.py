"""Two web hosts and two worker hosts, which share only PostgreSQL, Redis and a real S3 server."""

import re
import urllib.request
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.cookiejar import CookieJar
from io import BytesIO
from types import SimpleNamespace

import psycopg
import pytest
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from drills.scenario import generate_photos
from tests.support.backbones import create_narrow_backbone
from tests.support.stack import Stack, wait_until, write_sample_photos
from webapp.stack import valkey
from webapp.storage.s3 import S3Storage

PHOTO_COUNT = 16
PRODUCT_STATUS_SQL = """
    SELECT external_id, status, count(garment.id) FROM catalogue_product AS product
    JOIN catalogue_product_photos AS link ON link.product_id = product.id
    JOIN catalogue_photo AS photo ON photo.id = link.photo_id
    LEFT JOIN catalogue_garment AS garment ON garment.photo_id = photo.id
    GROUP BY external_id, status ORDER BY external_id
"""
GARMENT_COLUMNS_SQL = """
    SELECT column_name FROM information_schema.columns
    WHERE table_name = 'catalogue_garment' AND column_name != 'id'
"""


class AdminSession:
    """Cookies are not scoped by port, so one session reaches both web hosts, as behind a load balancer."""

    def __init__(self, host, username, password):
        self.cookies = CookieJar()
        self.opener = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(self.cookies))
        login_path = self.opener.open(f"{host.url}/manage/").url.removeprefix(host.url)
        self.post(host, login_path, username=username, password=password)

    def post(self, host, path, **fields):
        token = next(cookie.value for cookie in self.cookies if cookie.name == "csrftoken")
        headers = {"Content-Type": MULTIPART_CONTENT, "X-CSRFToken": token, "X-Requested-With": "fetch"}
        request = urllib.request.Request(host.url + path, encode_multipart(BOUNDARY, fields), headers)
        return self.opener.open(request).read().decode()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, servers, create_database, s3_server, models_directory):
    """Four hosts that start concurrently on an empty database. Only the web hosts get S2S_BACKBONE."""
    shared_environment = {
        "DATABASE_URL": create_database(),
        "REDIS_URL": f"{valkey.get_url(servers)}?db=6",
        "S3_URL": s3_server.create_url(),
    }
    directory = tmp_path_factory.mktemp("cluster")
    backbone = str(create_narrow_backbone(directory / "backbone", models_directory))
    with (
        ExitStack() as cleanup,
        psycopg.connect(shared_environment["DATABASE_URL"], autocommit=True) as connection,
    ):

        def start_host(role):
            host = cleanup.enter_context(
                Stack(tmp_path_factory.mktemp(role), role=role, **shared_environment)
            )
            if role == "web":
                return host.start("--processes=1", S2S_BACKBONE=backbone)
            return host.start("--workers=1")

        with ThreadPoolExecutor(4) as executor:
            hosts = list(executor.map(start_host, ["web", "web", "worker", "worker"]))
        yield SimpleNamespace(
            hosts=hosts,
            web_hosts=hosts[:2],
            worker_hosts=hosts[2:],
            environment=shared_environment,
            photos=generate_photos(directory / "photos", PHOTO_COUNT),
            api_key=hosts[3].run("key", "create", "partner").stdout.strip(),
            fetch_rows=lambda sql: connection.execute(sql).fetchall(),
        )


def test_exactly_one_host_creates_first_administrator(cluster):
    assert sum("Password:" in host.output for host in cluster.hosts) == 1


def test_upload_across_web_hosts_survives_loss_of_web_and_worker_host(cluster):
    with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
        for photo in cluster.photos:
            archive.write(photo, photo.name)
    content, midpoint = buffer.getvalue(), buffer.tell() // 2
    (failing_web, surviving_web), failing_worker = cluster.web_hosts, cluster.worker_hosts[0]
    credentials = next(filter(None, (host.administrator for host in cluster.hosts)))
    session = AdminSession(failing_web, *credentials)
    job_path = session.post(surviving_web, "/manage/main/import/", name="shop.zip")
    chunks = (failing_web, 0, content[:midpoint]), (surviving_web, midpoint, content[midpoint:])
    for host, offset, chunk in chunks:
        session.post(host, f"{job_path}pieces", name="shop.zip", offset=offset, piece=BytesIO(chunk))
    session.post(failing_web, f"{job_path}pieces")
    wait_until(lambda: cluster.fetch_rows("SELECT 1 FROM imports_importjob WHERE preview IS NOT NULL"))
    session.post(surviving_web, job_path, action="start")

    def are_both_workers_busy():
        statuses = [status for (status,) in cluster.fetch_rows("SELECT status FROM catalogue_photo")]
        return statuses.count("working") == 2 and statuses.count("indexed") >= 2

    wait_until(are_both_workers_busy, timeout=300)
    assert failing_web.search_by_photo(cluster.photos[0], cluster.api_key)["garments"]
    assert cluster.fetch_rows("SELECT 1 FROM catalogue_photo WHERE status = 'pending'")
    for host in failing_worker, failing_web:
        host.kill_all_processes()
    assert surviving_web.search_by_photo(cluster.photos[0], cluster.api_key)["garments"]

    wait_until(lambda: cluster.fetch_rows("SELECT status FROM imports_importjob") == [("done",)], timeout=300)
    assert cluster.fetch_rows(PRODUCT_STATUS_SQL) == [(photo.stem, "indexed", 1) for photo in cluster.photos]
    result = surviving_web.search_by_photo(cluster.photos[-1], cluster.api_key)
    top_product = result["garments"][0]["matches"][0]["product"]
    assert top_product["id"] == cluster.photos[-1].stem
    assert surviving_web.get(top_product["image_url"].removeprefix(surviving_web.url)).startswith(b"\xff\xd8")
    extractor_versions = cluster.fetch_rows("SELECT extractor_version FROM catalogue_featureversion")
    assert extractor_versions == cluster.fetch_rows("SELECT version FROM hosts_backbone")
    assert not [path for host in cluster.hosts for path in host.home.glob("media/*")]


def test_web_host_imports_local_directory(cluster):
    host = cluster.web_hosts[1]
    directory = write_sample_photos(host.directory / "local", "green")
    assert "Photos: 2 indexed" in host.run("import", directory).stdout


def test_host_with_mismatched_storage_fails_to_start(cluster, s3_server, new_stack):
    error = new_stack.run_expecting_error(
        "worker", **cluster.environment | {"S3_URL": s3_server.create_url()}
    )
    assert "does not contain this database's photos" in error
    assert "hunter2" not in error
    assert "does not contain" in new_stack.run_expecting_error(
        "status", **cluster.environment | {"S3_URL": ""}
    )
    assert "Set DATABASE_URL and REDIS_URL and S3_URL" in new_stack.run_expecting_error("web")


def test_backup_from_any_host_restores_into_empty_database_and_bucket(
    cluster, create_database, s3_server, new_stack
):
    backup_path, source_s3_url = new_stack.directory / "backup.zip", cluster.environment["S3_URL"]
    product_summary = re.search(r"Products: \d+", cluster.worker_hosts[1].run("backup", backup_path).stdout)[
        0
    ]
    target = {"DATABASE_URL": create_database(), "S3_URL": s3_server.create_url()}
    error = new_stack.run_expecting_error("restore", backup_path, **target | {"S3_URL": source_s3_url})
    assert "is not empty" in error
    assert product_summary in new_stack.run("restore", backup_path, **target).stdout
    with psycopg.connect(target["DATABASE_URL"]) as connection:
        assert connection.execute(PRODUCT_STATUS_SQL).fetchall() == cluster.fetch_rows(PRODUCT_STATUS_SQL)
    source_sizes, target_sizes = (
        {name: storage.size(name) for name in storage.list_files("")}
        for storage in map(S3Storage, [source_s3_url, target["S3_URL"]])
    )
    assert target_sizes == source_sizes != {}
    assert "contains tables" in new_stack.run_expecting_error("restore", backup_path, **target)


def test_web_host_memory_maps_index_built_by_worker(cluster):
    columns = ", ".join(name for (name,) in cluster.fetch_rows(GARMENT_COLUMNS_SQL))
    cluster.fetch_rows(
        f"INSERT INTO catalogue_garment ({columns}) SELECT {columns} FROM catalogue_garment, "
        "generate_series(1, 2000) WHERE id = (SELECT min(id) FROM catalogue_garment WHERE region = 'upper') "
        "RETURNING 1"
    )
    digest_sql = "SELECT digest FROM index_storedindex WHERE digest != ''"
    ((digest,),) = wait_until(lambda: cluster.fetch_rows(digest_sql), timeout=300)
    host = cluster.web_hosts[1]
    local_copy = host.home / "scratch" / "indexes" / f"{digest}.index"

    def has_downloaded_index():
        result = host.search_by_text("a red t-shirt", cluster.api_key)
        return result["garments"][0]["matches"] and local_copy.exists()

    wait_until(has_downloaded_index)
    gunicorn_worker = host.find_child_process("gunicorn").children()[0]
    assert str(local_copy) in {mapping.path for mapping in gunicorn_worker.memory_maps()}

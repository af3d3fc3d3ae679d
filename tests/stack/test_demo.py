import functools
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from webapp.core.paths import get_cache_directory
from webapp.demo import download
from webapp.demo.directories import get_download_directory
from webapp.demo.download import DemoError, fetch_demo_photos
from webapp.stack.steps import prepare_demo_photos

ROOT = "clothing-dataset-small-master"


@pytest.fixture
def archive_path(tmp_path, monkeypatch):
    """The file that a loopback HTTP server serves at S2S_DEMO_URL."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("S2S_DEMO_URL", f"http://127.0.0.1:{server.server_port}/master.zip")
        yield tmp_path / "master.zip"
        server.shutdown()


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("S2S_CACHE", str(tmp_path / "cache"))


def write_archive(path, entries):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


def test_dataset_is_downloaded_once(archive_path):
    write_archive(archive_path, {f"{ROOT}/test/dress/a.jpg": "photo"})
    fetch_demo_photos()
    archive_path.unlink()
    fetch_demo_photos()
    assert (get_download_directory() / "dress" / "Dress_1.jpg").read_text() == "photo"


def test_failed_download_prints_one_line(archive_path):
    result = CliRunner().invoke(prepare_demo_photos)
    (line,) = result.stdout.splitlines()
    assert result.exit_code == 1
    assert line.endswith("so it has only its drawn garments: HTTP Error 404: File not found")


def test_only_dataset_photos_are_extracted(archive_path, tmp_path):
    ignored_names = [
        f"{tmp_path}/e.jpg",
        "../../b.jpg",
        f"{ROOT}/train/../c.jpg",
        f"{ROOT}/train/dress/../../../d.jpg",
        f"{ROOT}/run.sh",
    ]
    write_archive(archive_path, dict.fromkeys([f"{ROOT}/train/dress/a.jpg", *ignored_names], "photo"))
    fetch_demo_photos()
    extracted_paths = [*tmp_path.rglob("*.jpg"), *tmp_path.rglob("*.sh")]
    assert extracted_paths == [get_download_directory() / "dress" / "Dress_1.jpg"]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"<html>Sign in to the Wi-Fi</html>", "is not a complete ZIP archive"),
        (bytes(1_000_001), "is larger than 1 MB"),
        ({f"{ROOT}/train/dress/a.jpg": bytes(1_000_001)}, "more than 3 photos or 1 MB"),
        ({f"{ROOT}/train/dress/{index}.jpg": "" for index in range(4)}, "more than 3 photos or 1 MB"),
        ({f"{ROOT}/README.md": "Moved"}, "contains no photos"),
    ],
    ids=["html_page", "download_too_large", "extracted_too_large", "too_many_photos", "no_photos"],
)
def test_invalid_archive_is_rejected_and_leaves_no_files(
    archive_path, monkeypatch, content, expected_message
):
    monkeypatch.setattr(download, "MAX_BYTES", 1_000_000)
    monkeypatch.setattr(download, "MAX_PHOTOS", 3)
    if isinstance(content, bytes):
        archive_path.write_bytes(content)
    else:
        write_archive(archive_path, content)
    with pytest.raises(DemoError, match=expected_message):
        fetch_demo_photos()
    assert [path for path in get_cache_directory().iterdir() if path.suffix != ".lock"] == []

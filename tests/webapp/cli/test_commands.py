"""The commands, against a running stack with real workers, Redis and web server."""

import pytest

from tests.support.factories import LANDSCAPE_JPEG, SAMPLE_PHOTOS
from tests.support.stack import StackShop


@pytest.fixture
def stack_shop(stack):
    return StackShop(stack)


def test_import_waits_for_indexing_and_reports_failures(stack_shop, stack, tmp_path):
    files = {
        "a.jpg": SAMPLE_PHOTOS["u1"],
        "b.jpg": SAMPLE_PHOTOS["u4"],
        "view.jpg": LANDSCAPE_JPEG,
        "cut.jpg": SAMPLE_PHOTOS["u2"][:999],
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    rows = ["a,a.jpg,", "b,b.jpg,", "b,cut.jpg,", "v,view.jpg,", "g,gone.jpg,", "j,a.jpg,javascript:alert(1)"]
    feed_path = tmp_path / "feed.csv"
    feed_path.write_text("\n".join(["id,image,url", *rows]))

    result = stack_shop.run("import", feed_path)
    assert "Photos: 2 indexed, 1 not clothing, 2 failed." in result.stdout
    for expected_output in (
        "5/5",
        "cut.jpg: The photo is cut short",
        "gone.jpg: The file does not exist",
        'Line 7: "javascript:alert(1)" is not an http',
    ):
        assert expected_output in result.stderr
    expected_counts = {"products": 4, "photos_indexed": 3, "photos_pending": 0, "photos_failed": 2}
    assert stack_shop.get_status().items() >= expected_counts.items()
    api_key = stack_shop.run("key", "create", "partner").stdout.removesuffix("\n")
    assert stack.get_top_match(tmp_path / "b.jpg", api_key) == "b"

    assert "0 new, 0 changed, 4 unchanged" in stack_shop.run("import", feed_path).stdout
    stack_shop.run("key", "revoke", "partner")
    with pytest.raises(OSError, match="401"):
        stack.get_top_match(tmp_path / "b.jpg", api_key)


def test_import_fails_without_usable_photos(stack_shop, tmp_path):
    assert "no photos" in stack_shop.run_expecting_error("import", tmp_path)
    (tmp_path / "a.jpg").write_text("not a photo")
    assert "No photo could be imported" in stack_shop.run_expecting_error("import", tmp_path, "--auxiliary")


def test_import_suggests_column_option_for_unmapped_columns(stack_shop, tmp_path):
    feed_path = tmp_path / "feed.csv"
    feed_path.write_text("Artikel;Bild\n7;red.jpg\n")
    assert "--column" in stack_shop.run_expecting_error("import", feed_path)


def test_relearn_reports_insufficient_auxiliary_photos(stack_shop):
    output = stack_shop.run("relearn").stdout
    assert "was not retrained" in output
    assert "auxiliary" in output
    assert "nothing to roll back" in stack_shop.run_expecting_error("relearn", "--roll-back")


def test_relearn_rejects_unknown_model_and_lists_valid_names(stack):
    assert "likeness, recommendation" in stack.run_expecting_error("relearn", "--model", "clicks")


def test_export_log_creates_file_and_never_overwrites(stack, tmp_path):
    path = tmp_path / "searches.csv"
    assert stack.run("export-log", path, "--days", 7).returncode == 0
    assert path.read_text("utf-8-sig").startswith('"search_id","time"')
    path.write_text("existing content")
    assert "File exists" in stack.run_expecting_error("export-log", path)
    assert path.read_text() == "existing content"


@pytest.mark.parametrize(("byte_count", "status_code"), [(45_000_000, 413), (5_000_000, 401)])
def test_client_receives_error_response_while_still_uploading(stack, tmp_path, byte_count, status_code):
    (tmp_path / "large.jpg").write_bytes(bytes(byte_count))
    with pytest.raises(OSError, match=f"HTTP Error {status_code}"):
        stack.get_top_match(tmp_path / "large.jpg", "no such key")


def test_unknown_or_duplicate_shop_slug_is_rejected(stack):
    assert "The shops are: main" in stack.run_expecting_error("status", "--shop", "none")
    assert "already exists" in stack.run_expecting_error("shop", "create", "main", "--administrator", "admin")

import pytest

from tests.support.factories import SAMPLE_PHOTOS
from tests.support.feeds import get_failure_messages, make_zip, read_source, run_import
from webapp.imports.errors import SourceError


@pytest.fixture
def import_zip(shop, extractor, tmp_path):
    def import_zip(content):
        (tmp_path / "nested" / "directory").mkdir(parents=True, exist_ok=True)
        (tmp_path / "nested" / "directory" / "shop.zip").write_bytes(content)
        return run_import(shop, tmp_path / "nested" / "directory" / "shop.zip")

    return import_zip


def test_zip_member_paths_are_normalised_and_never_extracted(shop, import_zip, tmp_path):
    files = {
        "women/tops/red.JPG": SAMPLE_PHOTOS["u1"],
        "../../up.jpg": SAMPLE_PHOTOS["u2"],
        f"{tmp_path}/absolute.jpg": SAMPLE_PHOTOS["u3"],
        "windows\\green.jpg": SAMPLE_PHOTOS["u4"],
        "__MACOSX/women/tops/._red.JPG": b"metadata",
        ".DS_Store": b"metadata",
        "women/": b"",
    }
    job = import_zip(make_zip(files))
    assert (job.photos_indexed + job.photos_not_clothing, get_failure_messages(job)) == (4, [])
    expected = {"women/tops/red", "up", f"{tmp_path}/absolute"[1:], "windows/green"}
    assert set(shop.products.values_list("external_id", flat=True)) == expected
    files_outside_media = [
        path for path in tmp_path.rglob("*") if path.is_file() and "media" not in path.parts
    ]
    assert [path.name for path in files_outside_media] == ["shop.zip"]


def test_zip_bomb_is_rejected(shop, import_zip):
    job = import_zip(make_zip({f"{index}.jpg": bytes(30_000_000) for index in range(3)}))
    assert (job.status, shop.photos.count()) == ("failed", 0)
    assert "would expand" in job.failure


def test_corrupt_member_fails_without_affecting_others(import_zip):
    content = bytearray(make_zip({"a.jpg": SAMPLE_PHOTOS["u1"], "b.jpg": SAMPLE_PHOTOS["u2"]}))
    content[500:520] = bytes(20)
    job = import_zip(content)
    assert (job.photos_indexed, get_failure_messages(job)) == (1, ["a.jpg: The ZIP member is corrupt."])


def test_feed_in_zip_can_reference_only_its_members(shop, import_zip, tmp_path):
    (tmp_path / "private.jpg").write_bytes(SAMPLE_PHOTOS["u3"])
    rows = ["a,photos\\A.jpg", f"b,{tmp_path}/private.jpg", "c,../../private.jpg", "d,other/a.jpg"]
    job = import_zip(
        make_zip({"x/feed.csv": "\n".join(["id,image", *rows]), "x/photos/a.jpg": SAMPLE_PHOTOS["u1"]})
    )
    assert job.photos_indexed == 1
    assert [(row.external_id, "not uploaded" in row.error_message) for row in job.failed_rows.all()] == [
        ("b", True),
        ("c", True),
        ("d", True),
    ]


def test_table_without_photo_column_is_skipped_and_photos_are_imported(import_zip):
    job = import_zip(
        make_zip({"a.jpg": SAMPLE_PHOTOS["u1"], "invoice.csv": "day,sum\nMonday,5", "clip.mov": "x"})
    )
    assert job.photos_indexed == 1
    assert get_failure_messages(job) == ["invoice.csv: The file was skipped because it references no photos."]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no photos and no feed"),
        ({"a.csv": "", "b.csv": ""}, "could be the feed"),
        ({"mimetype": ""}, "xlsx"),
    ],
)
def test_unusable_zip_raises_source_error(tmp_path, files, message):
    (tmp_path / "a.zip").write_bytes(make_zip(files))
    with pytest.raises(SourceError, match=message):
        read_source(tmp_path / "a.zip")

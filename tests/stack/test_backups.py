"""An invalid backup, or a restore into a home directory that has data, changes nothing."""

import zipfile
from pathlib import Path

import pytest

from tests.support.stack import read_directory_files
from webapp.backups.archive import DUMP_ENTRY, MANIFEST_ENTRY
from webapp.backups.backup import create_backup
from webapp.core import paths
from webapp.stack.data_directory import finish_replacement, replace_data


@pytest.fixture
def backup_path(django_database_url, tmp_path):
    create_backup(django_database_url, tmp_path / "valid-backup")
    return tmp_path / "valid-backup"


def write_existing_photo(stack):
    (stack.home / "media").mkdir(parents=True)
    (stack.home / "media" / "photo").write_text("existing")


def test_restore_requires_replace_option_and_preserves_previous_data(backup_path, new_stack):
    write_existing_photo(new_stack)
    assert "already contains data" in new_stack.run_expecting_error("restore", backup_path)
    assert read_directory_files(new_stack.home / "media") == {Path("photo"): b"existing"}

    output = new_stack.run("restore", backup_path, "--replace").stdout
    (previous_data_directory,) = new_stack.home.glob("replaced-*")
    assert str(previous_data_directory) in output
    assert (previous_data_directory / "media" / "photo").read_text() == "existing"
    # Without a running stack, `backup` starts the database itself.
    assert "Shops: 1." in new_stack.run("backup").stdout


@pytest.mark.parametrize(
    ("defect", "expected_message"),
    [
        ("truncated_archive", "truncated"),
        ("flipped_bit", "corrupt"),
        ("missing_manifest", "not a complete backup"),
        ("unexpected_entry", "corrupt"),
        ("truncated_dump", "pg_restore"),
    ],
)
def test_restore_of_invalid_archive_changes_nothing(backup_path, new_stack, defect, expected_message):
    invalid_path = new_stack.directory / "invalid.zip"
    with zipfile.ZipFile(backup_path) as source, zipfile.ZipFile(invalid_path, "w") as copy:
        dump = source.read(DUMP_ENTRY)
        copy.writestr(DUMP_ENTRY, dump[: len(dump) * 9 // 10] if defect == "truncated_dump" else dump)
        copy.writestr(
            "other" if defect == "missing_manifest" else MANIFEST_ENTRY, source.read(MANIFEST_ENTRY)
        )
        copy.writestr("madia/photo" if defect == "unexpected_entry" else "media/photo", "new")
    content = bytearray(invalid_path.read_bytes())
    content[1000] ^= defect == "flipped_bit"
    invalid_path.write_bytes(content[:-100] if defect == "truncated_archive" else content)
    write_existing_photo(new_stack)
    assert expected_message in new_stack.run_expecting_error("restore", invalid_path, "--replace")
    assert {path.name for path in new_stack.home.iterdir()} <= {"media", "run", "logs"}
    assert read_directory_files(new_stack.home / "media") == {Path("photo"): b"existing"}


def test_backup_fails_without_database(new_stack):
    assert "no database" in new_stack.run_expecting_error("backup")
    assert not list(new_stack.directory.glob("*.zip*"))


@pytest.mark.parametrize("rename_count", range(1, 6))
def test_interrupted_data_replacement_is_completed(isolated_home, monkeypatch, rename_count):
    home_directory, staging_directory = paths.get_home_directory(), paths.get_private_directory("restoring")
    for directory, text in (home_directory, "old"), (staging_directory, "new"):
        for name in "database", "media":
            (directory / name).mkdir()
            (directory / name / "file").write_text(text)
    original_rename, allowed_renames = Path.rename, iter(range(rename_count))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr("os.sync", lambda: None)
        patch.setattr(Path, "rename", lambda *args: (next(allowed_renames), original_rename(*args)))
        replace_data(staging_directory)
    finish_replacement()
    (previous_data_directory,) = home_directory.glob("replaced-*")
    for directory, text in (home_directory, "new"), (previous_data_directory, "old"):
        assert [(directory / name / "file").read_text() for name in ("database", "media")] == [text, text]

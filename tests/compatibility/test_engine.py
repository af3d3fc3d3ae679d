"""The engine reads an index file of a4b1e4b, and runs the Python example in that commit's docs."""

import shutil

import numpy as np
import pytest

from s2s_engine.index.compressed import CompressedIndex
from tests.compatibility.comparison import FIXTURE_DIRECTORY, PHOTO_DIRECTORY, load_fixture


@pytest.mark.parametrize("open_index", [CompressedIndex.read, CompressedIndex.memory_map])
def test_index_file_returns_recorded_neighbours(open_index):
    index = open_index(FIXTURE_DIRECTORY / "garments.index")
    with np.load(FIXTURE_DIRECTORY / "index_neighbours.npz") as recorded:
        expected_rows = list(zip(recorded["queries"], recorded["ids"], recorded["scores"], strict=True))

    assert sorted(index.get_ids()) == list(range(300))
    for query, expected_ids, expected_scores in expected_rows:
        _, scores = index.search(index.projection.project_query(query), len(expected_ids))
        np.testing.assert_array_equal(index.find_nearest(query, len(expected_ids)), expected_ids)
        np.testing.assert_allclose(scores, expected_scores, atol=1e-4)


def test_documented_python_example_runs_unchanged(tmp_path, models_directory, monkeypatch, capsys):
    (tmp_path / "models").symlink_to(models_directory)
    shutil.copy(PHOTO_DIRECTORY / "red-t-shirt.jpg", tmp_path / "street.jpg")
    monkeypatch.chdir(tmp_path)

    exec(load_fixture("documented_examples.json")["python_script"], {})

    (line,) = capsys.readouterr().out.splitlines()
    assert line.startswith("upper (")
    assert "'red'" in line
    assert "'t-shirt'" in line

"""The evaluation pipeline, run through `street2shop evaluate`."""

import json
from itertools import product

import pytest
from click.testing import CliRunner

from tests.support.synthetic_images import COLOURS, GARMENT_SHAPES, make_garment_jpeg
from webapp.cli.evaluate import evaluate_command


@pytest.fixture
def dataset_directory(tmp_path):
    directory = tmp_path / "dataset"
    directory.mkdir()

    def write_labelled_photos(file_name, garments, seed):
        lines = ["id,image,region,category,colour,match"]
        for category, colour in garments:
            photo_id, region = f"{category}{colour}{seed}", GARMENT_SHAPES[category].region
            (directory / f"{photo_id}.jpg").write_bytes(make_garment_jpeg(category, colour, seed=seed))
            match_id = f"{category}{colour}0" if seed else ""
            lines.append(f"{photo_id},{photo_id}.jpg,{region},{category},{colour},{match_id}")
        (directory / file_name).write_text("\n".join(lines))

    write_labelled_photos("catalogue_labels.csv", product(["t-shirt", "dress"], ["red", "blue", "green"]), 0)
    write_labelled_photos("queries.csv", [("t-shirt", "red"), ("dress", "green")], 1)
    return directory


def test_evaluate_reports_all_methods_and_saves_plots(dataset_directory, tmp_path, models_directory):
    auxiliary_directory, plot_directory = tmp_path / "auxiliary", tmp_path / "plots"
    auxiliary_directory.mkdir()
    for category, colour in product(["t-shirt", "dress"], list(COLOURS)[:11]):
        photo = make_garment_jpeg(category, colour, seed=2)
        (auxiliary_directory / f"{category}{colour}.jpg").write_bytes(photo)

    arguments = [str(dataset_directory), "--json", "--plots", str(plot_directory)]
    report = json.loads(CliRunner().invoke(evaluate_command, arguments).stdout)

    curves = {
        (curve["scenario"], curve["family"], curve["variant"], curve["metric"]): curve
        for curve in report["findings"]["curves"]
    }
    assert report["region_by_photo"] == 1
    assert curves["street to shop", "default", "parts + Z", "recall"]["values"][0] == 1
    paper_curve = curves["street to shop", "paper", "parts + Z", "precision"]
    assert paper_curve["by_attribute"].keys() == {"category", "colour"}
    assert ("shop to shop", "paper", "whole", "precision") in curves
    assert len(report["findings"]["parts"]["upper"]) == 20
    assert {path.name for path in plot_directory.iterdir()} == {"methods.png", "features.png", "parts.png"}


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_message"),
    [
        ("upper", "middle", "not upper or lower"),
        ("1.jpg", "9.jpg", "is missing"),
        (",", ";", "needs the comma"),
    ],
)
def test_evaluate_rejects_invalid_dataset(dataset_directory, old_text, new_text, expected_message):
    queries_path = dataset_directory / "queries.csv"
    queries_path.write_text(queries_path.read_text().replace(old_text, new_text))
    result = CliRunner().invoke(evaluate_command, [str(dataset_directory)])

    assert result.exit_code == 1
    assert "queries.csv" in result.output and expected_message in result.output

"""`street2shop evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from webapp.core.paths import get_models_directory

if TYPE_CHECKING:
    from s2s_engine.evaluation.runner import EvaluationReport

_EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
_TABLE_K_VALUES = (1, 10, 20)


@click.command("evaluate")
@click.argument("dataset_directory", metavar="PACK", type=_EXISTING_DIRECTORY)
@click.option(
    "--auxiliary",
    "auxiliary_directory",
    type=_EXISTING_DIRECTORY,
    help="Street photos to train the transfer matrix Z on.  [default: auxiliary/ next to PACK]",
)
@click.option(
    "--plots",
    "plot_directory",
    type=click.Path(path_type=Path),
    default="evaluation",
    show_default=True,
    help="The output directory for plots.",
)
@click.option("--json", "as_json", is_flag=True, help="Print all metrics as JSON instead of a table.")
def evaluate_command(
    dataset_directory: Path, auxiliary_directory: Path | None, plot_directory: Path, as_json: bool
) -> None:
    """Measure search quality on a labelled dataset, compared with the paper's method. No stack is needed.

    PACK is a directory with catalogue_labels.csv and queries.csv, as described in docs/method.md.
    """
    from threadpoolctl import threadpool_limits

    from s2s_engine.evaluation.dataset import DatasetError, read_dataset
    from s2s_engine.evaluation.plots import save_plots
    from s2s_engine.evaluation.runner import evaluate_dataset
    from s2s_engine.extractor import Extractor
    from s2s_engine.installation import InstallationError, install_models

    auxiliary_directory = auxiliary_directory or dataset_directory.resolve().parent / "auxiliary"
    auxiliary_photos = sorted(auxiliary_directory.rglob("[!.]*.[jJ][pP]*[gG]"))
    try:
        dataset = read_dataset(dataset_directory)
        install_models(get_models_directory())
        # Each core already runs its own extractor.
        with threadpool_limits(1):
            report = evaluate_dataset(
                dataset,
                auxiliary_photos if dataset.queries else [],
                lambda: Extractor(get_models_directory(), threads=1),
            )
    except (DatasetError, InstallationError, OSError) as error:
        raise click.ClickException(str(error)) from error
    if as_json:
        click.echo(json.dumps(report.to_json_dict()))
    else:
        _print_table(report)
    if dataset.queries and not auxiliary_photos:
        click.echo(f"No JPEG photos in {auxiliary_directory}, so nothing was measured with Z.", err=True)
    for path in save_plots(report.results, plot_directory):
        click.echo(f"Plotted {path}", err=True)


def _print_table(report: EvaluationReport) -> None:
    click.echo(f"Region accuracy of products, from the photo alone: {report.region_accuracy:.3f}")
    if report.region_accuracy_with_category is not None:
        click.echo(f"With the merchant's category: {report.region_accuracy_with_category:.3f}")
    previous_title = ""
    for curve in report.results.curves:
        title = f"{curve.scenario}, {curve.region}: {curve.metric}"
        if title != previous_title:
            previous_title = title
            headers = [*(f"@{k}" for k in _TABLE_K_VALUES), *curve.by_attribute]
            click.echo(f"\n{title:<34}" + "".join(f"{header:>10}" for header in headers))
        label = f"{curve.family}: {curve.variant}"
        values = [*(curve.values[k - 1] for k in _TABLE_K_VALUES), *curve.by_attribute.values()]
        click.echo(f"  {label:<32}" + "".join(f"{value:>10.3f}" for value in values))

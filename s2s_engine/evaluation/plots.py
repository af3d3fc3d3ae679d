"""Plot evaluation results in the form of the paper's figures 7 to 9."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from s2s_engine.evaluation.experiments import AblationTable, Curve, EvaluationResults

_FAMILY_COLOURS = {"paper": "tab:orange", "by sight": "tab:green", "default": "tab:blue"}
_VARIANT_LINE_STYLES = {"whole": ":", "parts": "--", "parts + Z": "-"}


def save_plots(results: EvaluationResults, output_directory: Path) -> list[Path]:
    figures = {"methods.png": _plot_curves(results.curves)} if results.curves else {}
    for name, tables_by_region in (("features", results.features), ("parts", results.parts)):
        if tables := {region: table for region, table in tables_by_region.items() if table}:
            figure = figures[f"{name}.png"] = Figure(figsize=(5.5 * len(tables), 6), layout="constrained")
            subplots = figure.subplots(1, len(tables), squeeze=False)[0]
            for axes, (region, table) in zip(subplots, tables.items(), strict=True):
                _plot_heatmap(axes, f"Precision@10 of the paper's {name}, {region} body", table)

    for file_name, figure in figures.items():
        output_directory.mkdir(parents=True, exist_ok=True)
        figure.savefig(output_directory / file_name, dpi=90)
    return [output_directory / file_name for file_name in figures]


def _plot_curves(curves: list[Curve]) -> Figure:
    panels = list(dict.fromkeys((curve.region, curve.scenario, curve.metric) for curve in curves))
    figure = Figure(figsize=(max(4 * len(panels), 7), 4.6), layout="constrained")
    subplots = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (region, scenario, metric) in zip(subplots, panels, strict=True):
        for curve in curves:
            if (curve.region, curve.scenario, curve.metric) == (region, scenario, metric):
                axes.plot(
                    np.arange(len(curve.values)) + 1,
                    curve.values,
                    _VARIANT_LINE_STYLES[curve.variant],
                    color=_FAMILY_COLOURS[curve.family],
                    label=f"{curve.family}: {curve.variant}",
                )
        axes.set(title=f"{scenario}, {region} body", xlabel="k", ylabel=f"{metric}@k")
        axes.grid(alpha=0.3)
    figure.legend(*subplots[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _plot_heatmap(axes: Axes, title: str, table: AblationTable) -> None:
    attribute_names = list(next(iter(table.values())))
    values = np.array([list(row.values()) for row in table.values()])
    # Colours are normalised for each attribute, because attributes differ in difficulty.
    normalized = (values - values.min(axis=0)) / (np.ptp(values, axis=0) + 1e-9)
    axes.imshow(normalized, cmap="Blues", vmax=1.6, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        axes.text(column, row, f"{value:.2f}", ha="center", va="center")
    axes.set_xticks(range(len(attribute_names)), attribute_names)
    axes.set_yticks(range(len(table)), list(table))
    axes.set_title(title, fontsize="medium")

"""Computes the geometry of the stacked bar chart that a template renders as SVG.

A plotting library would add to every web process's memory, and its images would not be responsive.
"""

import math
from dataclasses import dataclass
from datetime import date

_MAX_X_TICKS = 5
_MAX_Y_INTERVALS = 4


@dataclass(frozen=True)
class Bar:
    """Coordinates are percentages of the chart's size, from its top left corner."""

    source: str
    count: int
    day: date
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class BarChart:
    bars: list[Bar]
    y_ticks: list[tuple[int, float]]  # (count, y)
    x_ticks: list[tuple[date, float]]  # (day, x of the bar's centre)


def build_stacked_bar_chart(dates: list[date], counts_by_source: dict[str, list[int]]) -> BarChart:
    """Each list in `counts_by_source` has one count per element of `dates`."""
    daily_counts = list(zip(*counts_by_source.values(), strict=True))
    max_total = max(*map(sum, daily_counts), 1)
    y_step = _round_up_tick_step(max_total / _MAX_Y_INTERVALS)
    y_max = y_step * math.ceil(max_total / y_step)
    day_width = 100 / len(dates)
    bars = []
    for index, (day, counts) in enumerate(zip(dates, daily_counts, strict=True)):
        y = 100.0
        for source, count in zip(counts_by_source, counts, strict=True):
            height = 100 * count / y_max
            y -= height
            if count:
                bars.append(Bar(source, count, day, (index + 0.1) * day_width, y, 0.8 * day_width, height))
    x_step = math.ceil(len(dates) / _MAX_X_TICKS)
    x_tick_indices = range(len(dates) - 1 - x_step // 2, -1, -x_step)
    return BarChart(
        bars,
        y_ticks=[(count, 100 - 100 * count / y_max) for count in range(0, y_max + 1, y_step)],
        x_ticks=[(dates[index], (index + 0.5) * day_width) for index in x_tick_indices],
    )


def _round_up_tick_step(min_step: float) -> int:
    """Return the smallest integer of the form 1, 2 or 5 times a power of ten that is at least `min_step`."""
    magnitude = 10 ** max(math.floor(math.log10(min_step)), 0)
    return next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= min_step)

import pytest

from webapp.dashboard.charts import build_stacked_bar_chart
from webapp.insights.reports import ReportPeriod


@pytest.mark.parametrize("daily_count", [0, 1, 3, 7, 99, 101, 1_234_567])
def test_bars_fit_y_axis(daily_count):
    chart = build_stacked_bar_chart(ReportPeriod(0, 7).dates, {"a": [daily_count] * 7, "b": [0] * 6 + [1]})
    y_max, y = chart.y_ticks[-1]
    assert (y, chart.bars[-1].y) == (0, pytest.approx(100 - 100 * (daily_count + 1) / y_max))
    assert daily_count + 1 <= y_max
    assert len(chart.y_ticks) <= 5

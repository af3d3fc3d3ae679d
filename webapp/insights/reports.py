"""The statistics on the insights page, computed from the hourly aggregates."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from django.db.models import Min, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.utils import timezone

from webapp.insights.models import HourlyDemandCount, HourlySearchCount
from webapp.search.models import Source

MAX_VERSION_ROWS = 10
MAX_DEMAND_ROWS = 12


@dataclass(frozen=True)
class ReportPeriod:
    """One shop's last `days` days, including today."""

    shop_id: int
    days: int

    @property
    def dates(self) -> list[date]:
        today = timezone.now().date()
        return [today - timedelta(days=days_ago) for days_ago in reversed(range(self.days))]

    def get_rows(self, model: type[HourlySearchCount | HourlyDemandCount]) -> QuerySet:
        start_time = datetime.combine(self.dates[0], time(), timezone.now().tzinfo)
        return model.objects.filter(shop_id=self.shop_id, hour__gte=start_time)


@dataclass(frozen=True)
class SearchRate:
    """How many searches in a named group had an event: a click, or unmet demand."""

    name: str
    search_count: int
    event_count: int

    @property
    def percent(self) -> float:
        return 100 * self.event_count / max(self.search_count, 1)


def count_searches_by_day(period: ReportPeriod) -> dict[str, list[int]]:
    """Return the search count for each of `period.dates`, by source."""
    rows = period.get_rows(HourlySearchCount).values_list("source", TruncDate("hour"))
    counts = {(source, day): count for source, day, count in rows.annotate(Sum("search_count"))}
    dates = period.dates
    return {source: [counts.get((source, day), 0) for day in dates] for source in Source.values}


def get_click_through_rate(period: ReportPeriod) -> SearchRate:
    totals = _get_explicit_search_rows(period).aggregate(
        total=Sum("search_count", default=0), clicked=Sum("clicked_count", default=0)
    )
    return SearchRate("", totals["total"], totals["clicked"])


def get_click_through_by_version(period: ReportPeriod) -> list[SearchRate]:
    """Return the rates of the newest and the most used sets of model versions, oldest first."""

    def get_chronological_key(row: dict) -> tuple[datetime, list[int]]:
        return row["first_hour"], sorted(row["model_versions"].values(), reverse=True)

    totals = (
        _get_explicit_search_rows(period)
        .values("model_versions")
        .annotate(total=Sum("search_count"), clicked=Sum("clicked_count"), first_hour=Min("hour"))
    )
    rows = sorted(totals, key=get_chronological_key)
    most_used_rows = sorted(rows[:-1], key=lambda row: -row["total"])[: MAX_VERSION_ROWS - 1]
    return [
        SearchRate(_format_versions(row["model_versions"]), row["total"], row["clicked"])
        for row in sorted(most_used_rows + rows[-1:], key=get_chronological_key)
    ]


def get_unmet_demand_rate(period: ReportPeriod) -> SearchRate:
    totals = period.get_rows(HourlyDemandCount).aggregate(
        total=Sum("search_count", default=0), unmet=Sum("unmet_count", default=0)
    )
    return SearchRate("", totals["total"], totals["unmet"])


def get_top_demand(period: ReportPeriod) -> list[SearchRate]:
    """Return the labels with the most searches."""
    rows = _sum_demand_by_label(period).order_by("-total", "label")
    return [SearchRate(*row) for row in rows[:MAX_DEMAND_ROWS]]


def get_top_unmet_demand(period: ReportPeriod) -> list[SearchRate]:
    """Return the labels with the most searches that had unmet demand."""
    rows = _sum_demand_by_label(period).filter(unmet__gt=0).order_by("-unmet", "label")
    return [SearchRate(*row) for row in rows[:MAX_DEMAND_ROWS]]


def _get_explicit_search_rows(period: ReportPeriod) -> QuerySet:
    """Exclude product searches, which are shown automatically and would dominate the click-through rate."""
    return period.get_rows(HourlySearchCount).exclude(source=Source.PRODUCT)


def _sum_demand_by_label(period: ReportPeriod) -> QuerySet:
    rows = period.get_rows(HourlyDemandCount).values_list("label")
    return rows.annotate(total=Sum("search_count"), unmet=Sum("unmet_count"))


def _format_versions(model_versions: dict[str, int]) -> str:
    return ", ".join(f"{name} {version}" for name, version in sorted(model_versions.items())) or "no models"

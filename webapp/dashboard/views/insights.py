"""Search statistics, and the search log's retention policy and export."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from webapp.accounts.decorators import require_form_methods, shop_administrator_required
from webapp.catalogue.models import Shop
from webapp.core.csv_export import stream_csv_download
from webapp.dashboard.charts import build_stacked_bar_chart
from webapp.dashboard.forms import LogPolicyForm
from webapp.insights import reports
from webapp.insights.aggregation import aggregate_recent_searches
from webapp.insights.export import EXPORT_COLUMNS, iter_log_rows
from webapp.insights.retention import FEATURE_RETENTION_PERIOD
from webapp.search.models import LogPolicy

PERIOD_DAYS_CHOICES = (7, 30, 90)
DEFAULT_PERIOD_DAYS = 30


@shop_administrator_required
@require_safe
def show_insights(request: HttpRequest, shop: Shop) -> HttpResponse:
    aggregate_recent_searches(shop.pk)
    period = reports.ReportPeriod(shop.pk, _parse_period_days(request) or DEFAULT_PERIOD_DAYS)
    counts_by_source = reports.count_searches_by_day(period)
    context = {
        "shop": shop,
        "periods": PERIOD_DAYS_CHOICES,
        "days": period.days,
        "totals": {source: sum(daily_counts) for source, daily_counts in counts_by_source.items()},
        "chart": build_stacked_bar_chart(period.dates, counts_by_source),
        "click_through_rate": reports.get_click_through_rate(period),
        "unmet_demand_rate": reports.get_unmet_demand_rate(period),
        "click_through_by_version": reports.get_click_through_by_version(period),
        "top_demand": reports.get_top_demand(period),
        "top_unmet_demand": reports.get_top_unmet_demand(period),
    }
    return render(request, "dashboard/insights/summary.html", context)


@shop_administrator_required
@require_form_methods
def edit_log_policy(request: HttpRequest, shop: Shop) -> HttpResponse:
    form = LogPolicyForm(request.POST or None, instance=LogPolicy.get_for_shop(shop.pk))
    if form.is_valid():
        form.save()
        messages.success(request, "Saved.")
        return redirect("log", shop.slug)
    context = {
        "shop": shop,
        "form": form,
        "periods": PERIOD_DAYS_CHOICES,
        "feature_retention_days": FEATURE_RETENTION_PERIOD.days,
    }
    return render(request, "dashboard/insights/search_log.html", context)


@shop_administrator_required
@require_safe
def export_search_log(request: HttpRequest, shop: Shop) -> StreamingHttpResponse:
    rows = iter_log_rows(shop.pk, _parse_period_days(request))
    return stream_csv_download(f"{shop.slug}-searches.csv", EXPORT_COLUMNS, rows)


def _parse_period_days(request: HttpRequest) -> int | None:
    """Return the `days` query parameter, or None unless it is one of PERIOD_DAYS_CHOICES."""
    return next((days for days in PERIOD_DAYS_CHOICES if str(days) == request.GET.get("days")), None)

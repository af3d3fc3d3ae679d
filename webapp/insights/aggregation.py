"""Aggregates the search log by hour."""

from datetime import datetime, timedelta

from django.db import connection, transaction
from django.db.models import Max, Min

from webapp.core.db import AGGREGATION_LOCK_BASE, try_advisory_lock
from webapp.insights.models import HourlyDemandCount, HourlySearchCount
from webapp.search.models import Search

# Reports may miss a click that arrives later than this after its search. Training still uses it.
MAX_CLICK_DELAY = timedelta(hours=1)
MAX_LABELS_PER_HOUR = 100

# A photo that is added to an existing search is logged with a limit of 0, and does not count as a search.
_COUNTED_CONDITION = "shop_id = %s AND created_at >= %s AND options->>'limit' IS DISTINCT FROM '0'"
# The storefront logs a new root search whenever a filter of a text search changes.
_FILTERED_TEXT_SEARCH_CONDITION = (
    "channel = 'page' AND source = 'words' AND (options->'filters' <> '{}' OR options->'attributes' <> '{}')"
)

# The correlated subqueries force index lookups, so the cost depends only on the hours being aggregated.
_INSERT_SEARCH_COUNTS_SQL = f"""
    INSERT INTO insights_hourlysearchcount
        (shop_id, hour, source, model_versions, search_count, clicked_count)
    SELECT shop_id, date_trunc('hour', created_at), source, model_versions, count(*), count((
        SELECT 1 FROM search_searchedgarment AS garment JOIN search_click ON garment_id = garment.id
        WHERE search_id = search.id LIMIT 1
    ))
    FROM search_search AS search WHERE {_COUNTED_CONDITION}
    GROUP BY 1, 2, 3, 4
"""
# Refinements are excluded because they repeat one demand, and product searches because they express none.
_INSERT_DEMAND_COUNTS_SQL = f"""
    INSERT INTO insights_hourlydemandcount (shop_id, hour, label, search_count, unmet_count)
    SELECT shop_id, hour, label, search_count, unmet_count FROM (
        SELECT *, row_number() OVER (
            PARTITION BY hour ORDER BY search_count + unmet_count DESC, label
        ) AS rank
        FROM (
            SELECT shop_id, date_trunc('hour', created_at) AS hour, label,
                count(*) AS search_count, count(*) FILTER (WHERE is_unmet) AS unmet_count
            FROM search_search AS search, LATERAL (
                SELECT label, bool_and(is_unmet) AS is_unmet FROM search_searchedgarment
                WHERE search_id = search.id AND label <> '' GROUP BY label
            ) AS garment
            WHERE {_COUNTED_CONDITION} AND root_search_id = search.id AND source <> 'product'
                AND ({_FILTERED_TEXT_SEARCH_CONDITION}) IS NOT TRUE
            GROUP BY 1, 2, 3
        ) AS counts
    ) AS ranked
    WHERE rank <= {MAX_LABELS_PER_HOUR}
"""


def aggregate_recent_searches(shop_id: int) -> None:
    """Recompute the aggregates that may have changed. Do nothing if another process is already doing so."""
    with try_advisory_lock(AGGREGATION_LOCK_BASE + shop_id) as acquired:
        if not acquired or (start_time := _get_start_time(shop_id)) is None:
            return
        with transaction.atomic(), connection.cursor() as cursor:
            for model, insert_sql in (
                (HourlySearchCount, _INSERT_SEARCH_COUNTS_SQL),
                (HourlyDemandCount, _INSERT_DEMAND_COUNTS_SQL),
            ):
                model.objects.filter(shop_id=shop_id, hour__gte=start_time).delete()
                cursor.execute(insert_sql, [shop_id, start_time])


def _get_start_time(shop_id: int) -> datetime | None:
    """Return the time from which aggregates must be recomputed, or None if the shop has no searches."""
    if last_hour := HourlySearchCount.objects.filter(shop_id=shop_id).aggregate(Max("hour"))["hour__max"]:
        return last_hour - MAX_CLICK_DELAY
    return Search.objects.filter(shop_id=shop_id).aggregate(Min("created_at"))["created_at__min"]

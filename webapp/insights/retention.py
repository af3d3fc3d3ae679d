"""Deletes expired searches, and the features of older searches."""

import time
from collections.abc import Callable
from datetime import timedelta
from uuid import UUID

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from webapp.catalogue.features import get_feature_columns
from webapp.catalogue.models import Shop
from webapp.insights.aggregation import aggregate_recent_searches
from webapp.insights.models import HourlyDemandCount, HourlySearchCount
from webapp.search.log import EMPTY_FEATURES
from webapp.search.models import LogPolicy, Search, SearchedGarment
from webapp.training.datasets import get_pair_clicks

# Features are 90% of a search's size. A search can be reloaded and refined only while it has them.
FEATURE_RETENTION_PERIOD = timedelta(days=7)
# Per shop and cleanup step. The remaining rows are processed by the next run.
TIME_BUDGET_SECONDS = 20
_BATCH_SIZE = 2000

# Django's cascading delete would load every row first.
_DELETE_SEARCHES_SQL = """
    WITH garments AS (DELETE FROM search_searchedgarment WHERE search_id = ANY(%(ids)s) RETURNING id),
    clicks AS (DELETE FROM search_click WHERE garment_id IN (SELECT id FROM garments))
    DELETE FROM search_search WHERE id = ANY(%(ids)s)
"""


def maintain_logs() -> None:
    """Aggregate and prune the search log of every shop. Celery beat runs this periodically."""
    for shop_id in Shop.objects.values_list("pk", flat=True):
        aggregate_recent_searches(shop_id)
        _delete_expired_searches(shop_id)
        _clear_expired_features(shop_id)


def _delete_expired_searches(shop_id: int) -> None:
    cutoff = timezone.now() - timedelta(days=LogPolicy.get_for_shop(shop_id).retention_days)
    _process_in_batches(Search.objects.filter(shop_id=shop_id, created_at__lt=cutoff), _delete_searches)
    for model in HourlySearchCount, HourlyDemandCount:
        model.objects.filter(shop_id=shop_id, hour__lt=cutoff - timedelta(hours=1)).delete()


def _clear_expired_features(shop_id: int) -> None:
    """Clear expired features, except for the bounded number that the pair metric is trained on."""
    expired_searches = Search.objects.filter(
        shop_id=shop_id, has_features=True, created_at__lt=timezone.now() - FEATURE_RETENTION_PERIOD
    )
    if not expired_searches.exists():
        return
    training_garment_ids = [click.garment_id for click in get_pair_clicks(shop_id)]
    training_search_ids = SearchedGarment.objects.filter(pk__in=training_garment_ids).values("search_id")
    _process_in_batches(expired_searches.exclude(pk__in=training_search_ids), _clear_features)


def _delete_searches(search_ids: list[UUID]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(_DELETE_SEARCHES_SQL, {"ids": search_ids})


@transaction.atomic
def _clear_features(search_ids: list[UUID]) -> None:
    Search.objects.filter(pk__in=search_ids).update(has_features=False)
    SearchedGarment.objects.filter(search_id__in=search_ids).update(**get_feature_columns(EMPTY_FEATURES))


def _process_in_batches(searches: QuerySet[Search], process_batch: Callable[[list[UUID]], None]) -> None:
    """Process `searches`, oldest first. `process_batch` must remove its searches from that queryset."""
    deadline = time.monotonic() + TIME_BUDGET_SECONDS
    search_ids = searches.order_by("created_at").values_list("pk", flat=True)
    while time.monotonic() < deadline and (batch := list(search_ids[:_BATCH_SIZE])):
        process_batch(batch)

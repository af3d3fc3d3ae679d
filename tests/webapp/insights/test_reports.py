import re

from django.db.models import Sum

from tests.support.factories import SAMPLE_PHOTOS, make_upload
from tests.support.search_helpers import make_search_client
from tests.support.storefront_client import StorefrontClient
from tests.webapp.insights.helpers import INSIGHTS_URL, create_logged_search
from webapp.insights import reports
from webapp.insights.aggregation import aggregate_recent_searches
from webapp.insights.models import HourlyDemandCount
from webapp.insights.reports import ReportPeriod, SearchRate
from webapp.insights.retention import maintain_logs
from webapp.search.log import log_click
from webapp.search.services import refine_search, search_by_product
from webapp.search.types import GarmentReference, SearchOptions


def test_reports_count_searches_clicks_and_unmet_demand(shop, other_shop, search_client, shop_admin_client):
    assert "No searches in this period" in shop_admin_client.get(INSIGHTS_URL).text
    create_logged_search(search_client, days_ago=10, click_count=1)
    create_logged_search(search_client, days_ago=2, click_count=2)
    create_logged_search(search_client, days_ago=2)
    dress_result = create_logged_search(
        search_client, model_versions={"likeness": 7}, colour="red", pattern="striped", upper_kind="dress"
    )
    create_logged_search(make_search_client(other_shop))
    search_by_product(search_client, "1", SearchOptions())
    # This click arrives after its hour has been aggregated once.
    shop_admin_client.get(INSIGHTS_URL)
    log_click(search_client, dress_result.search_id, "1")
    html = shop_admin_client.get(INSIGHTS_URL, {"days": 7}).text

    week = ReportPeriod(shop.pk, 7)
    assert reports.count_searches_by_day(week) == {
        "photo": [0, 0, 0, 0, 2, 0, 1],
        "words": [0] * 7,
        "product": [0] * 6 + [1],
    }
    assert reports.get_click_through_by_version(week) == [
        SearchRate("no models", 2, 1),
        SearchRate("likeness 7", 1, 1),
    ]
    assert reports.get_top_unmet_demand(week) == [SearchRate("red striped dress", 1, 1)]
    assert re.search(r"Unmet demand.*red striped dress", html, re.DOTALL)
    assert "<strong>67%</strong> led to a click" in html

    refine_search(search_client, [GarmentReference(dress_result.search_id)], SearchOptions())
    maintain_logs()
    assert reports.get_top_demand(ReportPeriod(shop.pk, 30)) == [
        SearchRate("navy shirt", 3, 0),
        SearchRate("red striped dress", 1, 1),
    ]


def test_filter_change_and_added_photo_do_not_count_as_new_demand(indexed_shop):
    storefront = StorefrontClient()
    storefront.get_results(words="red shirt")
    storefront.get_results(words="red shirt", size="XXL")
    page = storefront.search(SAMPLE_PHOTOS["u3"])
    storefront.post(page.get_form_action("add-photo"), image=make_upload(SAMPLE_PHOTOS["u1"]))
    aggregate_recent_searches(indexed_shop.pk)
    assert HourlyDemandCount.objects.aggregate(total=Sum("search_count"))["total"] == 2

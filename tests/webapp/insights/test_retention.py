import pytest

from tests.support.search_helpers import get_result_ids, make_search_client
from tests.webapp.insights.helpers import INSIGHTS_URL, create_logged_search, download_export_rows
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.cli.samples import _get_street_garments
from webapp.core.errors import RequestError
from webapp.insights.models import HourlyDemandCount, HourlySearchCount
from webapp.insights.retention import maintain_logs
from webapp.search.models import Click, LogPolicy, Search, SearchedGarment
from webapp.search.services import reload_search


def test_searches_older_than_retention_period_are_deleted(other_shop, search_client, shop_admin_client):
    create_logged_search(search_client, days_ago=31, click_count=1)
    retained_ids = {
        create_logged_search(search_client, days_ago=29, click_count=1).search_id,
        create_logged_search(make_search_client(other_shop), days_ago=31).search_id,
    }
    maintain_logs()
    assert Search.objects.count() == 3

    for days in "0", "", "soon", "99999":
        assert "errorlist" in shop_admin_client.post(f"{INSIGHTS_URL}log", {"retention_days": days}).text
    assert not LogPolicy.objects.exists()

    shop_admin_client.post(f"{INSIGHTS_URL}log", {"retention_days": 30})
    maintain_logs()
    assert set(Search.objects.values_list("pk", flat=True)) == retained_ids
    models = SearchedGarment, Click, HourlySearchCount, HourlyDemandCount
    assert [model.objects.count() for model in models] == [2, 1, 2, 2]


def test_old_features_are_cleared_unless_used_for_training(shop, search_client, shop_admin_client):
    old_unclicked = create_logged_search(search_client, days_ago=8)
    old_clicked = create_logged_search(search_client, days_ago=8, click_count=1)
    recent = create_logged_search(search_client, days_ago=6)
    maintain_logs()
    assert SearchedGarment.objects.get(search_id=old_unclicked.search_id).parts.size == 1
    with pytest.raises(RequestError, match="out of date"):
        reload_search(search_client, old_unclicked.search_id)
    assert _get_street_garments(get_or_create_active_feature_version(shop.pk), "upper")
    for result in old_clicked, recent:
        assert get_result_ids(reload_search(search_client, result.search_id)) == get_result_ids(result)
    assert len(download_export_rows(shop_admin_client)) == 3

import json

from tests.support.search_helpers import get_result_ids, make_search_client
from tests.webapp.insights.helpers import INSIGHTS_URL, create_logged_search, download_export_rows
from webapp.insights import export
from webapp.search.models import Search, SearchedGarment
from webapp.search.services import search_by_text
from webapp.search.types import SearchOptions


def test_text_query_is_escaped_in_dashboard_and_export(indexed_shop, shop_admin_client):
    search_by_text(make_search_client(indexed_shop), SearchOptions(text="=1+1 <b>Zebedee"), "upper")
    assert "=1+1 &lt;b&gt;zebedee" in shop_admin_client.get(INSIGHTS_URL).text
    assert download_export_rows(shop_admin_client)[0]["words"] == "'=1+1 <b>Zebedee"


def test_export_lists_each_search_once_across_batches(
    shop, other_shop, search_client, shop_admin_client, monkeypatch
):
    monkeypatch.setattr(export, "_SEARCH_BATCH_SIZE", 2)
    old_result = create_logged_search(search_client, 8, click_count=2, model_versions={"transfer": 3})
    recent_ids = [create_logged_search(search_client).search_id for _ in range(4)]
    Search.objects.filter(pk__in=recent_ids).update(created_at=Search.objects.latest("created_at").created_at)
    SearchedGarment.objects.filter(search_id=recent_ids[0]).delete()
    create_logged_search(make_search_client(other_shop))
    match_ids = get_result_ids(old_result)
    shop.products.filter(external_id=match_ids[3]).delete()

    old_row, *recent_rows = download_export_rows(shop_admin_client)
    assert sorted(row["search_id"] for row in recent_rows) == sorted(map(str, recent_ids))
    assert (old_row["visitor"], old_row["looked_for"]) == ("'=me", "navy shirt")
    assert json.loads(old_row["shown"]) == [*match_ids[:3], None]
    assert json.loads(old_row["clicked"]) == match_ids[:2]
    assert json.loads(old_row["clicked_places"]) == [1, 2]
    assert json.loads(old_row["model_versions"]) == {"transfer": 3}
    assert len(download_export_rows(shop_admin_client, days=7)) == 4

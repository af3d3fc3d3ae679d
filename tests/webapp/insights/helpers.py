import csv
import io
from datetime import timedelta

from django.db.models import F

from tests.support.search_helpers import get_result_ids, search_by_features
from tests.support.synthetic_features import make_features
from webapp.search.log import log_click
from webapp.search.models import Search

INSIGHTS_URL = "/manage/main/insights/"


def create_logged_search(client, days_ago=0, click_count=0, model_versions=None, **attributes):
    result = search_by_features(client, make_features(1, **{"upper_kind": "shirt"} | attributes))
    for external_id in get_result_ids(result)[:click_count]:
        log_click(client, result.search_id, external_id)
    Search.objects.filter(pk=result.search_id).update(
        created_at=F("created_at") - timedelta(days=days_ago), model_versions=model_versions or {}
    )
    return result


def download_export_rows(admin_client, **parameters):
    content = admin_client.get(f"{INSIGHTS_URL}searches.csv", parameters).getvalue().decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(content)))

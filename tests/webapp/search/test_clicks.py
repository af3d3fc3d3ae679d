"""Clicks outlive their products."""

import json

from django.db import connection

from tests.support.search_helpers import create_products, make_search_client, search_by_features
from tests.support.synthetic_features import make_features
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.catalogue.products import delete_products
from webapp.insights.export import EXPORT_COLUMNS, iter_log_rows
from webapp.search import log
from webapp.training import datasets


def test_clicks_before_and_during_a_deletion_stay_in_the_log(shop, monkeypatch):
    create_products(shop, range(3))
    client = make_search_client(shop, "shopper")
    search_id = search_by_features(client, make_features(0)).search_id
    assert log.log_click(client, search_id, "0")

    def delete_after_product_lookup(*args):
        delete_products(shop, shop.products.filter(external_id__in=["0", "1"]))
        return 0

    monkeypatch.setattr(log, "_compute_source_hash", delete_after_product_lookup)
    assert log.log_click(client, search_id, "1")
    connection.check_constraints()

    (row,) = iter_log_rows(shop.pk, 1)
    assert json.loads(row[EXPORT_COLUMNS.index("clicked")]) == ["0", "1"]
    assert len(datasets.get_training_clicks(shop.pk)) == 2
    assert datasets.find_pairs(get_or_create_active_feature_version(shop.pk)) == []

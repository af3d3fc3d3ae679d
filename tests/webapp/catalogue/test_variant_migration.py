"""Migrating to variant-only values keeps the offers that shoppers saw in a4b1e4b."""

from decimal import Decimal

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from webapp.catalogue.filters import NO_FILTERS, Filters
from webapp.catalogue.models import Photo, Product, Variant
from webapp.search.offers import find_offers

PRODUCT_URL, VARIANT_URL = "https://shop.example/product", "https://shop.example/variant"
# External id -> product values, variant values, and the offer's price, regular price, stock and URL.
CASES = {
    "simple": ({"price": 20, "sale_price": 15, "in_stock": False}, [], (15, 20, False, PRODUCT_URL)),
    "no price": ({}, [], (None, None, True, PRODUCT_URL)),
    "sale price only": ({"sale_price": 15}, [], (15, None, True, PRODUCT_URL)),
    "higher sale price": ({"price": 20, "sale_price": 25}, [], (20, None, True, PRODUCT_URL)),
    "inherited": ({"price": 20, "sale_price": 15}, [{"size": "X-Large"}], (15, 20, True, PRODUCT_URL)),
    "own sale price": ({"price": 20, "sale_price": 15}, [{"sale_price": 18}], (18, 20, True, PRODUCT_URL)),
    "own price": ({"price": 20, "sale_price": 15}, [{"price": 30}], (30, None, True, PRODUCT_URL)),
    "own stock and link": (
        {"price": 20, "in_stock": False},
        [{"price": 10, "in_stock": False}, {"price": 30, "url": VARIANT_URL}],
        (30, None, True, VARIANT_URL),
    ),
}
OVERRIDES = {"title": "Old", "price": "10.00", "url": ""}


@pytest.fixture
def photo_ids(shop):
    """Migrate CASES in a schema that shadows the product tables until the test's transaction rolls back."""
    loader = MigrationLoader(connection)
    migration = loader.get_migration_by_prefix("catalogue", "0003")
    state = loader.project_state(migration.dependencies)
    old_product_model, old_variant_model = (
        state.apps.get_model("catalogue", name) for name in ("Product", "Variant")
    )
    with connection.schema_editor() as editor:
        editor.execute("CREATE SCHEMA released; SET LOCAL search_path = released, public")
        editor.create_model(old_product_model)
        editor.create_model(old_variant_model)
    photo_ids = {}
    for external_id, (values, variants, _) in CASES.items():
        product = old_product_model.objects.create(
            shop_id=shop.pk,
            external_id=external_id,
            url=PRODUCT_URL,
            overridden_source_values=OVERRIDES,
            **values,
        )
        photo = Photo.objects.create(shop=shop, digest=external_id, status_changed_at=timezone.now())
        old_product_model.photos.through.objects.create(product=product, photo_id=photo.pk)
        photo_ids[external_id] = photo.pk
        for position, variant_values in enumerate(variants):
            old_variant_model.objects.create(product=product, position=position, **variant_values)
    with connection.schema_editor() as editor:
        editor.execute("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED")
        migration.apply(state, editor)
    return photo_ids


def test_migration_keeps_offers_and_manual_edits(photo_ids):
    offers = find_offers(list(photo_ids.values()), {}, NO_FILTERS)
    assert {
        offer.external_id: (offer.price, offer.regular_price, offer.in_stock, offer.url)
        for (offer,) in offers.values()
    } == {external_id: expected for external_id, (_, _, expected) in CASES.items()}
    filters = Filters(sizes=("XL",), max_price=Decimal(15))
    assert list(find_offers(list(photo_ids.values()), {}, filters)) == [photo_ids["inherited"]]

    overrides = dict(Variant.objects.values_list("product__external_id", "overridden_source_values"))
    assert overrides["simple"] == overrides["inherited"] == {"price": "10.00", "url": ""}
    assert (overrides["own price"], overrides["own stock and link"]) == ({"url": ""}, {})
    assert list(Product.objects.values_list("overridden_source_values", flat=True).distinct()) == [
        {"title": "Old"}
    ]

"""Moves price, sale price, stock and link from products to variants, keeping what shoppers see."""

from typing import Any

from django.db import migrations, models
from django.db.models import Q

from webapp.catalogue.sizes import normalize_size

# Deferred foreign key checks would block the ALTER TABLE statements that follow in this transaction.
_CHECK_CONSTRAINTS_SQL = "SET CONSTRAINTS ALL IMMEDIATE"
# A variant without a price or link showed its product's. Manual edits of those values move with them.
_INHERIT_VALUES_SQL = """
    UPDATE catalogue_variant AS variant SET
        price = coalesce(variant.price, product.price),
        sale_price = CASE
            WHEN variant.price IS NULL THEN coalesce(nullif(variant.sale_price, 0), product.sale_price)
            ELSE variant.sale_price
        END,
        url = coalesce(nullif(variant.url, ''), product.url),
        overridden_source_values = (
            SELECT coalesce(jsonb_object_agg(key, value), '{}')
            FROM jsonb_each(product.overridden_source_values)
            WHERE key = 'url' AND variant.url = ''
                OR key = 'price' AND variant.price IS NULL
                OR key = 'sale_price' AND variant.price IS NULL AND variant.sale_price IS NULL
        )
    FROM catalogue_product AS product
    WHERE product.id = variant.product_id AND (variant.price IS NULL OR variant.url = '')
"""
_CREATE_DEFAULT_VARIANTS_SQL = """
    INSERT INTO catalogue_variant (
        product_id, position, external_id, colour, size, price, sale_price, in_stock, url,
        overridden_source_values
    )
    SELECT id, 0, '', '', '', price, sale_price, in_stock, url, (
        SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(product.overridden_source_values)
        WHERE key IN ('price', 'sale_price', 'in_stock', 'url')
    )
    FROM catalogue_product AS product
    WHERE NOT EXISTS (SELECT FROM catalogue_variant WHERE product_id = product.id)
    ORDER BY id
"""
# Shoppers saw the lower of the two prices.
_CLEAR_HIGHER_SALE_PRICES_SQL = "UPDATE catalogue_variant SET sale_price = NULL WHERE sale_price > price"
_CLEAR_PRODUCT_OVERRIDES_SQL = """
    UPDATE catalogue_product
    SET overridden_source_values = overridden_source_values - '{price,sale_price,in_stock,url}'::text[]
    WHERE overridden_source_values <> '{}'
"""
_SET_SIZE_KEYS_SQL = """
    UPDATE catalogue_variant AS variant SET size_key = sizes.size_key
    FROM unnest(%s::text[], %s::text[]) AS sizes (size, size_key) WHERE variant.size = sizes.size
"""


def set_size_keys(apps: Any, schema_editor: Any) -> None:
    with schema_editor.connection.cursor() as cursor:
        cursor.execute("SELECT DISTINCT size FROM catalogue_variant WHERE size <> ''")
        sizes = [size for (size,) in cursor.fetchall()]
        cursor.execute(_SET_SIZE_KEYS_SQL, [sizes, [normalize_size(size) for size in sizes]])


class Migration(migrations.Migration):
    dependencies = [("catalogue", "0002_standard_names")]

    operations = [
        migrations.RemoveIndex("product", "product_price"),
        migrations.RemoveIndex("variant", "variant_price"),
        migrations.RemoveIndex("variant", "variant_size"),
        *(
            migrations.AlterField(
                "variant", name, models.DecimalField(max_digits=14, decimal_places=4, null=True, blank=True)
            )
            for name in ("price", "sale_price")
        ),
        migrations.AddField(
            "variant", "barcode", models.CharField(max_length=64, blank=True, db_default="", default="")
        ),
        migrations.AddField("variant", "size_key", models.TextField(blank=True, db_default="", default="")),
        migrations.AddField("variant", "sale_starts_at", models.DateTimeField(null=True, blank=True)),
        migrations.AddField("variant", "sale_ends_at", models.DateTimeField(null=True, blank=True)),
        migrations.AddField("variant", "withdrawn", models.BooleanField(db_default=False, default=False)),
        migrations.AddField(
            "variant", "overridden_source_values", models.JSONField(db_default={}, default=dict, blank=True)
        ),
        migrations.RunSQL(
            [
                _CHECK_CONSTRAINTS_SQL,
                _INHERIT_VALUES_SQL,
                _CREATE_DEFAULT_VARIANTS_SQL,
                _CLEAR_HIGHER_SALE_PRICES_SQL,
                _CLEAR_PRODUCT_OVERRIDES_SQL,
            ]
        ),
        migrations.RunPython(set_size_keys),
        *(migrations.RemoveField("product", name) for name in ("price", "sale_price", "in_stock", "url")),
        migrations.AddIndex("variant", models.Index(fields=["external_id"], name="variant_external_id")),
        migrations.AddIndex("variant", models.Index(fields=["barcode"], name="variant_barcode")),
        migrations.AddIndex(
            "variant",
            models.Index(
                fields=["size_key", "product"],
                condition=Q(in_stock=True, withdrawn=False),
                name="variant_size",
            ),
        ),
        migrations.AddIndex("variant", models.Index(fields=["price"], name="variant_price")),
        migrations.AddIndex(
            "variant",
            models.Index(
                fields=["sale_price"], condition=Q(sale_price__isnull=False), name="variant_sale_price"
            ),
        ),
        # The first filtered searches need statistics on the new columns.
        migrations.RunSQL("ANALYZE catalogue_variant"),
    ]

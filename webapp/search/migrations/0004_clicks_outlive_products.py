from django.db import migrations, models

_COPY_EXTERNAL_IDS_SQL = """
    UPDATE search_click SET product_external_id = product.external_id
    FROM catalogue_product AS product WHERE product.id = product_id
"""


class Migration(migrations.Migration):
    dependencies = [("search", "0003_descriptors"), ("catalogue", "0002_standard_names")]

    operations = [
        migrations.AlterField(
            "click",
            "product",
            models.ForeignKey(
                "catalogue.product",
                models.DO_NOTHING,
                related_name="clicks",
                db_constraint=False,
                db_index=False,
            ),
        ),
        migrations.AddField(
            "click",
            "product_external_id",
            models.TextField(db_default="", help_text="Names the product after its deletion."),
        ),
        migrations.RunSQL(_COPY_EXTERNAL_IDS_SQL, migrations.RunSQL.noop),
    ]

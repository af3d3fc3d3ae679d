from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("search", "0002_standard_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="searchedgarment",
            name="descriptors",
            field=models.BinaryField(
                db_default=b"", default=b"", help_text="Empty before feature revision 2."
            ),
        ),
        migrations.AddField(
            model_name="searchedgarment",
            name="exact_product_id",
            field=models.BigIntegerField(help_text="The match that was verified, if any.", null=True),
        ),
        # Descriptors do not compress, so PostgreSQL should not try.
        migrations.RunSQL(
            "ALTER TABLE search_searchedgarment ALTER descriptors SET STORAGE EXTERNAL",
            migrations.RunSQL.noop,
        ),
    ]

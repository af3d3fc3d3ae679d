from django.db import migrations, models

import webapp.catalogue.models.feature_versions


class Migration(migrations.Migration):
    dependencies = [
        ("catalogue", "0003_variant_values"),
    ]

    operations = [
        migrations.AddField(
            model_name="featureversion",
            name="revision",
            field=models.PositiveSmallIntegerField(
                db_default=1, default=webapp.catalogue.models.feature_versions.get_feature_revision
            ),
        ),
        migrations.AddField(
            model_name="garment",
            name="descriptors",
            field=models.BinaryField(
                db_default=b"", default=b"", help_text="Empty before feature revision 2."
            ),
        ),
        # Descriptors do not compress, so PostgreSQL should not try.
        migrations.RunSQL(
            "ALTER TABLE catalogue_garment ALTER descriptors SET STORAGE EXTERNAL", migrations.RunSQL.noop
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("search", "0004_clicks_outlive_products"),
    ]

    operations = [
        migrations.AddField(
            model_name="search",
            name="has_all_garments",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="It searched one whole photo, with no box or region.",
            ),
        ),
    ]

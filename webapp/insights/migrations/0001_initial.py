import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalogue", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="DemandTally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("hour", models.DateTimeField()),
                ("searches", models.PositiveIntegerField()),
                ("label", models.TextField()),
                (
                    "lacking",
                    models.PositiveIntegerField(help_text="The searches that found no such garment."),
                ),
                (
                    "shop",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalogue.shop",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["shop", "hour"], name="demand_tally_hours")],
            },
        ),
        migrations.CreateModel(
            name="SearchTally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("hour", models.DateTimeField()),
                ("searches", models.PositiveIntegerField()),
                ("source", models.TextField()),
                ("model_versions", models.JSONField()),
                ("clicked", models.PositiveIntegerField(help_text="The searches that led to a click.")),
                (
                    "shop",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalogue.shop",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["shop", "hour"], name="search_tally_hours")],
            },
        ),
    ]

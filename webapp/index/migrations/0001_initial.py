import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalogue", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="StoredIndex",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("region", models.TextField()),
                ("format", models.TextField(blank=True)),
                (
                    "digest",
                    models.TextField(
                        blank=True, help_text="Names the file. Empty while there is no sound one."
                    ),
                ),
                ("size", models.BigIntegerField(default=0)),
                ("garments", models.BigIntegerField(default=0)),
                (
                    "newest_garment",
                    models.BigIntegerField(default=0, help_text="The file lacks no garment up to this id."),
                ),
                (
                    "trained_up_to",
                    models.BigIntegerField(default=0, help_text="The newest garment when it was trained."),
                ),
                (
                    "checked_at",
                    models.DateTimeField(auto_now_add=True, help_text="When a worker last took it up."),
                ),
                (
                    "attempts",
                    models.PositiveIntegerField(default=0, help_text="Since the last that succeeded."),
                ),
                (
                    "edition",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="indexes",
                        to="catalogue.edition",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("edition", "region"), name="one_index_per_region")
                ],
            },
        ),
    ]

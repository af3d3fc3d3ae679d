import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalogue", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("ending", models.CharField(help_text="To tell keys of one name apart.", max_length=4)),
                (
                    "scope",
                    models.TextField(
                        choices=[("search", "search"), ("write", "search and change the catalogue")]
                    ),
                ),
                ("per_minute", models.PositiveIntegerField(default=20000)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "shop",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="api_keys",
                        to="catalogue.shop",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("idempotency_key", models.TextField()),
                ("request_digest", models.CharField(max_length=64)),
                ("answer", models.TextField(help_text="JSON, as text so that its order is kept.")),
                ("created_at", models.DateTimeField(auto_now_add=True, db_index=True)),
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
                "constraints": [
                    models.UniqueConstraint(fields=("shop", "idempotency_key"), name="one_receipt")
                ],
            },
        ),
    ]

import datetime

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalogue", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Feed",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("address", models.TextField()),
                ("name", models.TextField(help_text="The address without its secrets.")),
                ("every", models.DurationField(default=datetime.timedelta(days=1))),
                ("answers", models.JSONField(default=dict)),
                ("due_at", models.DateTimeField()),
                (
                    "shop",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="feeds", to="catalogue.shop"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ImportJob",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.TextField(
                        choices=[("catalogue", "Catalogue"), ("auxiliary", "Auxiliary")], default="catalogue"
                    ),
                ),
                ("name", models.TextField()),
                ("location", models.TextField(blank=True)),
                ("answers", models.JSONField(default=dict)),
                ("preview", models.JSONField(null=True)),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("draft", "Not confirmed"),
                            ("previewing", "Being read"),
                            ("waiting", "Waiting"),
                            ("reading", "Importing"),
                            ("indexing", "Analysing photos"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="draft",
                    ),
                ),
                (
                    "failure",
                    models.TextField(blank=True, help_text="Why it failed as a whole, or what it waits for."),
                ),
                (
                    "shrank",
                    models.BooleanField(
                        default=False, help_text="It failed because its feed may be cut short."
                    ),
                ),
                (
                    "attempts",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="Starts since it last got further."
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("position", models.PositiveIntegerField(default=0)),
                ("source_digest", models.TextField(blank=True)),
                ("products_new", models.PositiveIntegerField(default=0)),
                ("products_changed", models.PositiveIntegerField(default=0)),
                ("products_unchanged", models.PositiveIntegerField(default=0)),
                ("products_withdrawn", models.PositiveIntegerField(default=0)),
                ("photos_listed", models.PositiveIntegerField(default=0)),
                (
                    "photos_known",
                    models.PositiveIntegerField(default=0, help_text="Those that needed no analysis."),
                ),
                ("photos_indexed", models.PositiveIntegerField(default=0)),
                ("photos_not_clothing", models.PositiveIntegerField(default=0)),
                ("photos_failed", models.PositiveIntegerField(default=0)),
                (
                    "feed",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="imports",
                        to="imports.feed",
                    ),
                ),
                (
                    "shop",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="imports",
                        to="catalogue.shop",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FailedRow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "line",
                    models.PositiveIntegerField(
                        help_text="In the file, where the source has lines.", null=True
                    ),
                ),
                ("code", models.TextField(blank=True, help_text="The product's id, where it is known.")),
                (
                    "photo",
                    models.TextField(
                        blank=True, help_text="The photo's name or address, if that is what failed."
                    ),
                ),
                ("cause", models.TextField()),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="failed_rows",
                        to="imports.importjob",
                    ),
                ),
            ],
            options={
                "ordering": ("line", "pk"),
            },
        ),
        migrations.CreateModel(
            name="AwaitedPhoto",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("line", models.PositiveIntegerField(null=True)),
                ("code", models.TextField(blank=True)),
                (
                    "is_new",
                    models.BooleanField(
                        help_text="The job made its product, so cancelling takes it away again."
                    ),
                ),
                (
                    "photo",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="catalogue.photo"
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="awaited",
                        to="imports.importjob",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RowBatch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("rows", models.JSONField()),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="row_batches",
                        to="imports.importjob",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PhotoOrigin",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "key",
                    models.CharField(
                        help_text="A hash of the shop and an address, or a file's facts.", max_length=64
                    ),
                ),
                (
                    "photo",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="catalogue.photo"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["key"], name="photo_origin")],
            },
        ),
    ]

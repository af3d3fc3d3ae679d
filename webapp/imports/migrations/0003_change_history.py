import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("catalogue", "0003_variant_values"),
        ("imports", "0002_standard_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="importjob",
            name="author",
            field=models.TextField(blank=True, db_default="", default="", help_text="Who started the job."),
        ),
        migrations.AddField(
            model_name="importjob",
            name="has_history",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="The job has changed something, and has recorded it.",
            ),
        ),
        migrations.AddField(
            model_name="importjob",
            name="headers",
            field=models.JSONField(db_default=[], default=list, help_text="The source's column headers."),
        ),
        migrations.AddField(
            model_name="importjob",
            name="retry_state",
            field=models.JSONField(db_default={}, default=dict),
        ),
        migrations.AddField(
            model_name="importjob",
            name="undo_report",
            field=models.JSONField(db_default={}, default=dict),
        ),
        migrations.AddField(
            model_name="photoorigin",
            name="checked_at",
            field=models.DateTimeField(help_text="When the origin was last read or revalidated.", null=True),
        ),
        migrations.AddField(
            model_name="photoorigin",
            name="etag",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="photoorigin",
            name="last_modified",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="rowbatch",
            name="source_rows",
            field=models.JSONField(db_default={}, default=dict),
        ),
        migrations.AlterField(
            model_name="importjob",
            name="status",
            field=models.TextField(
                choices=[
                    ("draft", "Not confirmed"),
                    ("previewing", "Being read"),
                    ("waiting", "Waiting"),
                    ("reading", "Importing"),
                    ("indexing", "Analysing photos"),
                    ("done", "Done"),
                    ("failed", "Failed"),
                    ("cancelled", "Cancelled"),
                    ("undoing", "Being undone"),
                    ("undone", "Undone"),
                ],
                default="draft",
            ),
        ),
        migrations.CreateModel(
            name="ProductChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("author", models.TextField()),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("change", "Change"),
                            ("undone", "A change that has been undone"),
                            ("undo", "The reversal of a change"),
                        ]
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("values", models.JSONField()),
                (
                    "photos",
                    models.JSONField(help_text="The digest, region, name and error of each removed photo."),
                ),
                ("is_compacted", models.BooleanField(default=False)),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="changes",
                        to="imports.importjob",
                    ),
                ),
                (
                    "product",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="changes",
                        to="catalogue.product",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["job", "kind"], name="change_of_job"),
                    models.Index(
                        condition=models.Q(("is_compacted", False)),
                        fields=["created_at"],
                        name="change_to_compact",
                    ),
                ],
            },
        ),
    ]

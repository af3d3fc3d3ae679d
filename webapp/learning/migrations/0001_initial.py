import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalogue", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Relearning",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.TextField()),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("queued", "Waiting"),
                            ("running", "Learning"),
                            ("live", "Live"),
                            ("replaced", "Replaced"),
                            ("rolled_back", "Rolled back"),
                            ("rejected", "Rejected"),
                            ("too_few", "Too little data"),
                            ("unchanged", "Nothing changed"),
                            ("failed", "Failed"),
                        ],
                        default="queued",
                    ),
                ),
                ("requested_at", models.DateTimeField(auto_now_add=True)),
                ("rolled_back_at", models.DateTimeField(null=True)),
                ("progress", models.FloatField(default=0)),
                ("message", models.TextField(blank=True)),
                ("format", models.TextField(blank=True)),
                ("fingerprint", models.TextField(blank=True, help_text="Changes whenever the inputs do.")),
                ("score", models.FloatField(null=True)),
                ("score_to_beat", models.FloatField(null=True)),
                (
                    "shop",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="relearnings",
                        to="catalogue.shop",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StoredModel",
            fields=[
                (
                    "relearning",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="stored",
                        serialize=False,
                        to="learning.relearning",
                    ),
                ),
                ("content", models.BinaryField()),
            ],
        ),
        migrations.AddConstraint(
            model_name="relearning",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "live")), fields=("shop", "kind"), name="one_live_model"
            ),
        ),
        migrations.AddConstraint(
            model_name="relearning",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status__in", ["queued", "running"])),
                fields=("shop", "kind"),
                name="one_unfinished_relearning",
            ),
        ),
    ]

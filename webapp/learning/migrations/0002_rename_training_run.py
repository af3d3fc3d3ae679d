import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("learning", "0001_initial")]

    operations = [
        migrations.RemoveConstraint("relearning", "one_live_model"),
        migrations.RemoveConstraint("relearning", "one_unfinished_relearning"),
        migrations.RenameModel("Relearning", "TrainingRun"),
        migrations.RenameField("trainingrun", "kind", "model_type"),
        migrations.RenameField("trainingrun", "score_to_beat", "baseline_score"),
        migrations.RenameField("storedmodel", "relearning", "training_run"),
        migrations.AlterField(
            "trainingrun",
            "status",
            models.TextField(
                choices=[
                    ("queued", "Queued"),
                    ("running", "Training"),
                    ("live", "Live"),
                    ("replaced", "Replaced"),
                    ("rolled_back", "Rolled back"),
                    ("rejected", "Rejected"),
                    ("too_few", "Insufficient data"),
                    ("unchanged", "Unchanged"),
                    ("failed", "Failed"),
                ],
                default="queued",
            ),
        ),
        migrations.AlterField(
            "trainingrun",
            "fingerprint",
            models.TextField(blank=True, help_text="Changes whenever the training data changes."),
        ),
        migrations.AlterField(
            "trainingrun",
            "shop",
            models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="training_runs", to="catalogue.shop"
            ),
        ),
        migrations.AlterField(
            "storedmodel",
            "training_run",
            models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="stored_model",
                serialize=False,
                to="learning.trainingrun",
            ),
        ),
        migrations.AddConstraint(
            "trainingrun",
            models.UniqueConstraint(
                condition=models.Q(("status", "live")), fields=("shop", "model_type"), name="one_live_model"
            ),
        ),
        migrations.AddConstraint(
            "trainingrun",
            models.UniqueConstraint(
                condition=models.Q(("status__in", ["queued", "running"])),
                fields=("shop", "model_type"),
                name="one_unfinished_training_run",
            ),
        ),
    ]

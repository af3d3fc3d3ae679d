from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("catalogue", "0002_standard_names"), ("index", "0001_initial")]

    operations = [
        migrations.RemoveConstraint("storedindex", "one_index_per_region"),
        migrations.RenameField("storedindex", "edition", "feature_version"),
        migrations.AddConstraint(
            "storedindex",
            models.UniqueConstraint(fields=("feature_version", "region"), name="one_index_per_region"),
        ),
        migrations.RenameField("storedindex", "garments", "garment_count"),
        migrations.RenameField("storedindex", "newest_garment", "max_garment_id"),
        migrations.RenameField("storedindex", "trained_up_to", "max_trained_garment_id"),
        # Only help texts change from here on.
        migrations.AlterField(
            "storedindex",
            "digest",
            models.TextField(blank=True, help_text="SHA-256 of the file. Empty if there is no valid file."),
        ),
        migrations.AlterField(
            "storedindex",
            "max_garment_id",
            models.BigIntegerField(default=0, help_text="The file has every garment up to this id."),
        ),
        migrations.AlterField(
            "storedindex",
            "max_trained_garment_id",
            models.BigIntegerField(default=0, help_text="The highest garment id when the index was trained."),
        ),
        migrations.AlterField(
            "storedindex",
            "checked_at",
            models.DateTimeField(auto_now_add=True, help_text="The start of the latest build attempt."),
        ),
        migrations.AlterField(
            "storedindex",
            "attempts",
            models.PositiveIntegerField(default=0, help_text="Build attempts since the last success."),
        ),
    ]

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("imports", "0001_initial"),
    ]

    operations = [
        migrations.RenameField("feed", "address", "url"),
        migrations.RenameField("feed", "every", "interval"),
        migrations.RenameField("feed", "answers", "options"),
        migrations.RenameField("importjob", "answers", "options"),
        migrations.RenameField("importjob", "shrank", "is_truncated"),
        migrations.RenameField("importjob", "photos_known", "photos_reused"),
        migrations.RenameField("failedrow", "code", "external_id"),
        migrations.RenameField("failedrow", "photo", "photo_name"),
        migrations.RenameField("failedrow", "cause", "error_message"),
        migrations.RenameModel("AwaitedPhoto", "PendingPhoto"),
        migrations.RenameField("pendingphoto", "code", "external_id"),
        # The remaining operations change only help texts and a related name.
        migrations.AlterField(
            "feed", "name", models.TextField(help_text="The URL without its credentials and query string.")
        ),
        migrations.AlterField(
            "importjob",
            "failure",
            models.TextField(blank=True, help_text="Why the job failed, or what it is waiting for."),
        ),
        migrations.AlterField(
            "importjob",
            "is_truncated",
            models.BooleanField(default=False, help_text="The job failed on a possibly truncated feed."),
        ),
        migrations.AlterField(
            "importjob",
            "attempts",
            models.PositiveSmallIntegerField(default=0, help_text="Runs since the last committed batch."),
        ),
        migrations.AlterField(
            "importjob",
            "photos_reused",
            models.PositiveIntegerField(default=0, help_text="Photos that were already analysed."),
        ),
        migrations.AlterField(
            "failedrow",
            "line",
            models.PositiveIntegerField(null=True, help_text="The line number, if the source has lines."),
        ),
        migrations.AlterField(
            "failedrow",
            "external_id",
            models.TextField(blank=True, help_text="The product's id, if it is known."),
        ),
        migrations.AlterField(
            "failedrow",
            "photo_name",
            models.TextField(blank=True, help_text="The file name or URL, if a photo failed."),
        ),
        migrations.AlterField(
            "pendingphoto",
            "job",
            models.ForeignKey(
                "imports.importjob", django.db.models.deletion.CASCADE, related_name="pending_photos"
            ),
        ),
        migrations.AlterField(
            "pendingphoto",
            "is_new",
            models.BooleanField(help_text="The job created the product, so cancelling the job deletes it."),
        ),
        migrations.AlterField(
            "photoorigin",
            "key",
            models.CharField(max_length=64, help_text="A hash of the shop and a URL or a file's metadata."),
        ),
    ]

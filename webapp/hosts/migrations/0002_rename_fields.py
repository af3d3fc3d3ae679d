from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("hosts", "0001_initial")]

    operations = [
        migrations.RenameField("backbone", "is_chosen", "is_selected"),
        migrations.AlterField(
            "installation", "store_is_marked", models.BooleanField(db_column="store_is_marked", default=False)
        ),
        migrations.RenameField("installation", "store_is_marked", "has_storage_marker"),
        migrations.AlterField(
            "installation",
            "identity",
            models.TextField(help_text="The name of the marker file that ties the storage to this database."),
        ),
    ]

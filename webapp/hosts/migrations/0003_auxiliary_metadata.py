from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("hosts", "0002_rename_fields"),)

    operations = (
        migrations.AddField(
            "installation",
            "has_auxiliary_metadata",
            models.BooleanField(
                default=True, help_text="Whether stored auxiliary photos may still contain metadata."
            ),
        ),
    )

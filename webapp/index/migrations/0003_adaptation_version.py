from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("index", "0002_standard_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="storedindex",
            name="adaptation_version",
            field=models.BigIntegerField(help_text="The one that the index was trained for.", null=True),
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial")]

    operations = [
        migrations.RenameField("loginattempt", "made_at", "created_at"),
        migrations.RenameField("invitation", "made_by", "created_by"),
        migrations.AlterField("invitation", "name", models.TextField(help_text="The name of the invitee.")),
    ]

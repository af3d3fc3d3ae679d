from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("insights", "0001_initial")]

    operations = [
        migrations.RenameModel("SearchTally", "HourlySearchCount"),
        migrations.RenameIndex("hourlysearchcount", "search_count_by_hour", old_name="search_tally_hours"),
        migrations.RenameField("hourlysearchcount", "searches", "search_count"),
        migrations.RenameField("hourlysearchcount", "clicked", "clicked_count"),
        migrations.AlterField(
            "hourlysearchcount",
            "clicked_count",
            models.PositiveIntegerField(help_text="Searches with at least one click."),
        ),
        migrations.RenameModel("DemandTally", "HourlyDemandCount"),
        migrations.RenameIndex("hourlydemandcount", "demand_count_by_hour", old_name="demand_tally_hours"),
        migrations.RenameField("hourlydemandcount", "searches", "search_count"),
        migrations.RenameField("hourlydemandcount", "lacking", "unmet_count"),
        migrations.AlterField(
            "hourlydemandcount",
            "unmet_count",
            models.PositiveIntegerField(help_text="Searches with no match that fitted the label."),
        ),
    ]

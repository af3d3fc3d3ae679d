from django.db import models

from webapp.catalogue.models import Shop


class HourlyCount(models.Model):
    """An hourly aggregate of the search log, which makes reports independent of the log's size."""

    shop = models.ForeignKey(Shop, models.CASCADE, related_name="+", db_index=False)
    hour = models.DateTimeField()
    search_count = models.PositiveIntegerField()

    class Meta:
        abstract = True


class HourlySearchCount(HourlyCount):
    source = models.TextField()
    model_versions = models.JSONField()
    clicked_count = models.PositiveIntegerField(help_text="Searches with at least one click.")

    class Meta:
        indexes = (models.Index(fields=["shop", "hour"], name="search_count_by_hour"),)

    def __str__(self) -> str:
        return f"searches at {self.hour}"


class HourlyDemandCount(HourlyCount):
    label = models.TextField()
    unmet_count = models.PositiveIntegerField(help_text="Searches with no match that fitted the label.")

    class Meta:
        indexes = (models.Index(fields=["shop", "hour"], name="demand_count_by_hour"),)

    def __str__(self) -> str:
        return f"demand for {self.label} at {self.hour}"

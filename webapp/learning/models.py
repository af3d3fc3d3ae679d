from django.db import models
from django.db.models import Q

from webapp.catalogue.models import Shop


class TrainingRun(models.Model):
    """One attempt to train one type of model for a shop. Its id is the version of the resulting model."""

    class Status(models.TextChoices):
        QUEUED = "queued", "Queued"
        RUNNING = "running", "Training"
        LIVE = "live", "Live"
        REPLACED = "replaced", "Replaced"
        ROLLED_BACK = "rolled_back", "Rolled back"
        REJECTED = "rejected", "Rejected"
        INSUFFICIENT_DATA = "too_few", "Insufficient data"
        UNCHANGED = "unchanged", "Unchanged"
        FAILED = "failed", "Failed"

    UNFINISHED = (Status.QUEUED, Status.RUNNING)

    shop = models.ForeignKey(Shop, models.CASCADE, related_name="training_runs")
    model_type = models.TextField()
    status = models.TextField(choices=Status, default=Status.QUEUED)
    requested_at = models.DateTimeField(auto_now_add=True)
    rolled_back_at = models.DateTimeField(null=True)
    progress = models.FloatField(default=0)
    message = models.TextField(blank=True)

    # A model is loaded only if this equals `ModelType.get_format`, which includes the extractor version.
    format = models.TextField(blank=True)
    fingerprint = models.TextField(blank=True, help_text="Changes whenever the training data changes.")
    score = models.FloatField(null=True)
    baseline_score = models.FloatField(null=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["shop", "model_type"], condition=Q(status="live"), name="one_live_model"
            ),
            models.UniqueConstraint(
                fields=["shop", "model_type"],
                condition=Q(status__in=["queued", "running"]),
                name="one_unfinished_training_run",
            ),
        )

    def __str__(self) -> str:
        return f"{self.model_type} version {self.pk}"

    @property
    def is_unfinished(self) -> bool:
        return self.status in self.UNFINISHED

    @property
    def summary(self) -> str:
        if self.score is None:
            return f"The {self.model_type} model was not retrained. {self.message}"
        outcome = self.get_status_display().lower()
        return f"Version {self.pk} of the {self.model_type} model is {outcome}. {self.message}"


class StoredModel(models.Model):
    """The serialised model of a version that is live or available for rollback."""

    training_run = models.OneToOneField(
        TrainingRun, models.CASCADE, primary_key=True, related_name="stored_model"
    )
    content = models.BinaryField()

    def __str__(self) -> str:
        return f"serialised model of version {self.pk}"

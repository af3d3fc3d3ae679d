from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone

from webapp.catalogue.models import Photo, Product, Role, Shop

UNDO_PERIOD = timedelta(days=30)
SYNC_INTERVALS = {"hourly": timedelta(hours=1), "daily": timedelta(days=1), "weekly": timedelta(weeks=1)}
# In a draft's `options`: a key of SYNC_INTERVALS, or "" for a single import.
SYNC_OPTION_KEY = "every"


def get_interval_name(interval: timedelta | None) -> str:
    return next((name for name, value in SYNC_INTERVALS.items() if value == interval), "")


class Feed(models.Model):
    """A URL that is imported on a schedule. Each download is a complete snapshot of its products."""

    shop = models.ForeignKey(Shop, models.CASCADE, related_name="feeds")
    url = models.TextField()
    name = models.TextField(help_text="The URL without its credentials and query string.")
    interval = models.DurationField(default=timedelta(days=1))
    options = models.JSONField(default=dict)  # ImportOptions.to_json()
    due_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name

    @property
    def interval_name(self) -> str:
        return get_interval_name(self.interval)


class ImportJob(models.Model):
    class Status(models.TextChoices):
        DRAFT = "draft", "Not confirmed"
        PREVIEWING = "previewing", "Being read"
        WAITING = "waiting", "Waiting"
        READING = "reading", "Importing"
        INDEXING = "indexing", "Analysing photos"
        DONE = "done", "Done"
        FAILED = "failed", "Failed"
        CANCELLED = "cancelled", "Cancelled"
        UNDOING = "undoing", "Being undone"
        UNDONE = "undone", "Undone"

    UNCONFIRMED = (Status.DRAFT, Status.PREVIEWING)
    RUNNABLE = (Status.PREVIEWING, Status.WAITING, Status.READING, Status.UNDOING)  # `run_job` has work
    ACTIVE = (Status.WAITING, Status.READING, Status.INDEXING)
    FINISHED = (Status.DONE, Status.FAILED, Status.CANCELLED, Status.UNDONE)

    shop = models.ForeignKey(Shop, models.CASCADE, related_name="imports")
    role = models.TextField(choices=Role, default=Role.CATALOGUE)
    name = models.TextField()
    # An http(s) URL, or file://HOST/PATH for a path from the command line. Empty for an upload.
    location = models.TextField(blank=True)
    feed = models.ForeignKey(Feed, models.SET_NULL, null=True, related_name="imports")
    options = models.JSONField(default=dict)  # ImportOptions.to_json()
    preview = models.JSONField(null=True)
    author = models.TextField(blank=True, db_default="", default="", help_text="Who started the job.")
    headers = models.JSONField(default=list, db_default=[], help_text="The source's column headers.")
    has_history = models.BooleanField(
        default=False, db_default=False, help_text="The job has changed something, and has recorded it."
    )
    retry_state = models.JSONField(default=dict, db_default={})  # see `retry.prepare_retry`
    undo_report = models.JSONField(default=dict, db_default={})  # see `undo.request_undo`

    status = models.TextField(choices=Status, default=Status.DRAFT)
    failure = models.TextField(blank=True, help_text="Why the job failed, or what it is waiting for.")
    is_truncated = models.BooleanField(
        default=False, help_text="The job failed on a possibly truncated feed."
    )
    attempts = models.PositiveSmallIntegerField(default=0, help_text="Runs since the last committed batch.")
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    # The checkpoint for crash recovery: `position` records of the source with `source_digest` are saved.
    position = models.PositiveIntegerField(default=0)
    source_digest = models.TextField(blank=True)

    products_new = models.PositiveIntegerField(default=0)
    products_changed = models.PositiveIntegerField(default=0)
    products_unchanged = models.PositiveIntegerField(default=0)
    products_withdrawn = models.PositiveIntegerField(default=0)
    # A photo counts once for each product that lists it.
    photos_listed = models.PositiveIntegerField(default=0)
    photos_reused = models.PositiveIntegerField(default=0, help_text="Photos that were already analysed.")
    photos_indexed = models.PositiveIntegerField(default=0)
    photos_not_clothing = models.PositiveIntegerField(default=0)
    photos_failed = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.name

    @property
    def is_active(self) -> bool:
        return self.status in self.ACTIVE

    @property
    def can_retry(self) -> bool:
        if self.status not in self.FINISHED or self.undo_report:
            return False
        return self.status != self.Status.DONE or self.photos_failed > 0

    @property
    def undo_deadline(self) -> datetime:
        return self.created_at + UNDO_PERIOD

    @property
    def undo_error_message(self) -> str:
        """Why the job cannot be undone, or "" if it can."""
        if self.status in (self.Status.UNDOING, self.Status.UNDONE):
            return "The import has already been undone."
        if self.status not in (*self.FINISHED, self.Status.INDEXING):
            return "The import has not finished. Cancel it first."
        if not self.has_history:
            return "The import has no recorded change."
        if timezone.now() > self.undo_deadline:
            return f"An import can be undone for only {UNDO_PERIOD.days} days."
        return ""

    @property
    def can_undo(self) -> bool:
        return not self.undo_error_message

    @property
    def is_remote(self) -> bool:
        return self.location.startswith(("http://", "https://"))

    @property
    def can_sync(self) -> bool:
        return self.is_remote and self.role == Role.CATALOGUE

    @property
    def is_synced(self) -> bool:
        """The job belongs to a feed, or is a draft that is previewed as one."""
        return bool(self.feed_id or self.options.get(SYNC_OPTION_KEY))

    def lock_and_refresh(self) -> None:
        """Reload the row, and lock it until the transaction ends."""
        self.refresh_from_db(from_queryset=ImportJob.objects.select_for_update(no_key=True))


class FailedRow(models.Model):
    job = models.ForeignKey(ImportJob, models.CASCADE, related_name="failed_rows")
    line = models.PositiveIntegerField(null=True, help_text="The line number, if the source has lines.")
    external_id = models.TextField(blank=True, help_text="The product's id, if it is known.")
    photo_name = models.TextField(blank=True, help_text="The file name or URL, if a photo failed.")
    error_message = models.TextField()

    class Meta:
        ordering = ("line", "pk")

    def __str__(self) -> str:
        line_label = f"Line {self.line}" if self.line else ""
        subject = self.photo_name or ("" if self.line else self.external_id)
        return ": ".join(filter(None, [line_label, subject, self.error_message]))


class RowBatch(models.Model):
    """Several hundred `results.RecordedRow`s. One database row each would slow the sync of a large feed."""

    job = models.ForeignKey(ImportJob, models.CASCADE, related_name="row_batches")
    rows = models.JSONField()
    # External id -> [line, cells] for each of its rows. Only for products that failed or may still fail.
    source_rows = models.JSONField(default=dict, db_default={})

    def __str__(self) -> str:
        return f"{len(self.rows)} rows"


class PendingPhoto(models.Model):
    """A photo that a job has saved, but whose analysis result is not yet in the job's counts."""

    job = models.ForeignKey(ImportJob, models.CASCADE, related_name="pending_photos")
    photo = models.ForeignKey(Photo, models.CASCADE, related_name="+")
    name = models.TextField()
    line = models.PositiveIntegerField(null=True)
    external_id = models.TextField(blank=True)
    is_new = models.BooleanField(help_text="The job created the product, so cancelling the job deletes it.")

    def __str__(self) -> str:
        return self.name


class ProductChange(models.Model):
    """What one import, edit, API write or undo changed in one product. `history` describes `values`."""

    class Kind(models.TextChoices):
        CHANGE = "change"
        UNDONE = "undone", "A change that has been undone"
        UNDO = "undo", "The reversal of a change"

    product = models.ForeignKey(Product, models.CASCADE, related_name="changes")
    job = models.ForeignKey(ImportJob, models.SET_NULL, null=True, related_name="changes", db_index=False)
    author = models.TextField()
    kind = models.TextField(choices=Kind)
    created_at = models.DateTimeField()
    values = models.JSONField()
    photos = models.JSONField(help_text="The digest, region, name and error of each removed photo.")
    is_compacted = models.BooleanField(default=False)

    class Meta:
        indexes = (
            models.Index(fields=["job", "kind"], name="change_of_job"),
            models.Index(
                fields=["created_at"], condition=models.Q(is_compacted=False), name="change_to_compact"
            ),
        )

    def __str__(self) -> str:
        return f"{self.author}: {', '.join(self.values)}"


class PhotoOrigin(models.Model):
    """A cache entry from a URL or a file to its stored photo, so that later imports skip the download."""

    key = models.CharField(max_length=64, help_text="A hash of the shop and a URL or a file's metadata.")
    photo = models.ForeignKey(Photo, models.CASCADE, related_name="+")
    checked_at = models.DateTimeField(null=True, help_text="When the origin was last read or revalidated.")
    etag = models.TextField(blank=True, db_default="", default="")
    last_modified = models.TextField(blank=True, db_default="", default="")

    class Meta:
        indexes = (models.Index(fields=["key"], name="photo_origin"),)

    def __str__(self) -> str:
        return self.key

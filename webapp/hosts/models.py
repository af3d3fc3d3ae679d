from django.db import models


class Installation(models.Model):
    """A singleton row with the values that all hosts share."""

    signing_key = models.TextField()
    identity = models.TextField(
        help_text="The name of the marker file that ties the storage to this database."
    )
    # `street2shop backup` reads this column from databases that are not migrated yet, so its name is fixed.
    has_storage_marker = models.BooleanField(default=False, db_column="store_is_marked")
    has_auxiliary_metadata = models.BooleanField(
        default=True, help_text="Whether stored auxiliary photos may still contain metadata."
    )

    def __str__(self) -> str:
        return self.identity


class Backbone(models.Model):
    """A custom backbone supplied by the operator. Its files are in the storage."""

    version = models.TextField(primary_key=True)
    is_selected = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.version

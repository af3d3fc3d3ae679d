from typing import Any

from drf_spectacular.utils import extend_schema_field, extend_schema_serializer
from rest_framework import serializers
from rest_framework.fields import empty

from webapp.api.fields import MultiValueField, StrictChoiceField
from webapp.api.imports.preview_serializers import PreviewField
from webapp.api.pagination import PageSerializer
from webapp.api.serializers import (
    RequestSerializer,
    ResponseSerializer,
    RowErrorSerializer,
    RowResultSerializer,
)
from webapp.catalogue.models import Role
from webapp.imports.models import SYNC_INTERVALS, ImportJob
from webapp.imports.progress import get_progress
from webapp.imports.undo import MAX_REPORTED_EDITS


@extend_schema_field({"type": "object", "additionalProperties": {"type": "string"}})
class _ColumnMappingField(serializers.JSONField):
    pass


class _OptionalBooleanField(serializers.BooleanField):
    # A form that omits the field must not gain a value, which would change its stored idempotency digest.
    default_empty_html = empty


class ImportOptionsRequestSerializer(RequestSerializer):
    example = {"currency": "EUR", "columns": {"Artikel": "id", "Bild": "image"}}

    currency = serializers.CharField(
        required=False, help_text="The currency of prices that specify none. Defaults to the shop's."
    )
    shop_address = serializers.CharField(
        required=False, help_text="The shop's URL, for formats that lack product links."
    )
    columns = _ColumnMappingField(
        required=False, help_text='Maps column headers to fields: `{"Artikel": "id"}`.'
    )
    every = StrictChoiceField(
        list(SYNC_INTERVALS), required=False, help_text="The interval at which a feed URL is synchronised."
    )
    accept_shrinking = serializers.BooleanField(
        default=False, help_text="Withdraws the products that a full feed no longer lists, however many."
    )
    encoding = serializers.CharField(
        required=False, help_text="The text encoding, such as `windows-1250`. By default it is detected."
    )
    complete = _OptionalBooleanField(
        required=False,
        help_text="The source is the whole catalogue: the products and variants that it lacks are withdrawn.",
    )
    preview = serializers.BooleanField(default=False, help_text="Stops at the status `draft`.")


class ImportRequestSerializer(ImportOptionsRequestSerializer):
    example = {"address": "https://shop.example/feed.xml", "every": "daily"}

    address = serializers.CharField(required=False, help_text="The public URL of a feed or a ZIP archive.")
    role = StrictChoiceField(
        Role.values, default=Role.CATALOGUE.value, help_text="Use `auxiliary` for street photos."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if ("address" in attrs) == ("file" in attrs):
            raise serializers.ValidationError("Send either `file` or `address`.")
        return attrs


class ImportUploadRequestSerializer(ImportRequestSerializer):
    file = MultiValueField(
        serializers.FileField(allow_empty_file=True),
        required=False,
        help_text="A feed, a ZIP archive or photos, up to 40 MB in total. For more, use `address`.",
    )


class ProgressSerializer(ResponseSerializer):
    """Progress, counted in photos."""

    done = serializers.IntegerField()
    total = serializers.IntegerField(help_text="0 until the source has been read.")
    seconds_left = serializers.IntegerField(allow_null=True)

    def to_representation(self, instance: ImportJob) -> dict[str, Any]:
        return super().to_representation(get_progress(instance))


class ProductCountsSerializer(ResponseSerializer):
    created = serializers.IntegerField(source="products_new")
    updated = serializers.IntegerField(source="products_changed")
    unchanged = serializers.IntegerField(source="products_unchanged")
    withdrawn = serializers.IntegerField(source="products_withdrawn")


class PhotoCountsSerializer(ResponseSerializer):
    indexed = serializers.IntegerField(source="photos_indexed")
    not_clothing = serializers.IntegerField(source="photos_not_clothing")
    failed = serializers.IntegerField(source="photos_failed")


class UndoResultSerializer(serializers.Serializer[Any]):
    restored = serializers.IntegerField(help_text="Products whose earlier values were restored.")
    deleted = serializers.IntegerField(help_text="Products or street photos that the import had added.")
    kept = serializers.IntegerField(help_text="Values that were kept, because they had been changed later.")
    kept_edits = serializers.ListField(
        child=serializers.CharField(), help_text=f"Descriptions of the first {MAX_REPORTED_EDITS:,} of them."
    )


class UndoSerializer(ResponseSerializer):
    available = serializers.BooleanField(source="can_undo")
    unavailable_reason = serializers.CharField(
        source="undo_error_message", help_text="Why it is not available, or empty."
    )
    deadline = serializers.DateTimeField(source="undo_deadline")
    result = serializers.SerializerMethodField(help_text="`null` until the status is `undone`.")

    @extend_schema_field(UndoResultSerializer(allow_null=True))
    def get_result(self, job: ImportJob) -> dict[str, Any] | None:
        return UndoResultSerializer(job.undo_report).data if job.status == ImportJob.Status.UNDONE else None


class ImportSerializer(ResponseSerializer):
    id = serializers.IntegerField(source="pk")
    name = serializers.CharField()
    status = serializers.ChoiceField(
        ImportJob.Status.values,
        help_text="The final statuses are `done`, `failed`, `cancelled` and `undone`.",
    )
    failure = serializers.CharField(help_text="Why the whole import failed, or what it is waiting for.")
    created_at = serializers.DateTimeField()
    author = serializers.CharField(help_text="Who started it. Empty for a scheduled sync.")
    preview = PreviewField(
        allow_null=True, help_text="For a draft: what would change, how the source was read, and any `error`."
    )
    progress = ProgressSerializer(source="*")
    products = ProductCountsSerializer(source="*")
    photos = PhotoCountsSerializer(source="*")
    failed_rows = serializers.SerializerMethodField()
    undo = UndoSerializer(source="*")

    def get_preview(self, job: ImportJob) -> dict[str, Any] | None:
        return job.preview if job.status == ImportJob.Status.DRAFT else None

    def get_failed_rows(self, job: ImportJob) -> int:
        return job.failed_rows.count()


class ImportPageSerializer(PageSerializer):
    imports = ImportSerializer(many=True)


class _LineNumberSerializer(ResponseSerializer):
    line = serializers.IntegerField(allow_null=True, help_text="The line number, if the source has lines.")


@extend_schema_serializer(component_name="Row")
class RowSerializer(_LineNumberSerializer, RowResultSerializer):
    pass


class RowPageSerializer(PageSerializer):
    rows = RowSerializer(many=True)


@extend_schema_serializer(component_name="FailedRow")
class FailedRowSerializer(_LineNumberSerializer, RowErrorSerializer):
    cause = serializers.CharField(source="error_message")
    id = serializers.CharField(source="external_id")


class FailedRowPageSerializer(PageSerializer):
    rows = FailedRowSerializer(many=True)

from collections.abc import Callable, Iterator
from typing import Any

from django.http import StreamingHttpResponse
from django.urls import reverse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import status
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.api.base import ShopAPIView
from webapp.api.idempotency import run_idempotent_write
from webapp.api.imports import serializers
from webapp.api.pagination import PageRequestSerializer, SignedCursorPagination
from webapp.api.policies import HasWriteScope, LimitedJsonParser
from webapp.api.schema import IDEMPOTENCY_KEY_PARAMETER, describe_errors, describe_write_errors
from webapp.api.serializers import EmptyRequestSerializer, ErrorSerializer
from webapp.core.csv_export import stream_csv_download
from webapp.core.errors import RequestError
from webapp.imports import jobs
from webapp.imports.errors import SourceError
from webapp.imports.failed_rows import get_failed_row_table
from webapp.imports.forms import create_draft_from_form, parse_import_options
from webapp.imports.models import ImportJob
from webapp.imports.results import get_row_results, iter_recorded_rows
from webapp.imports.undo import request_undo

_AUTHOR = "API"
_JOB_RESPONSE = OpenApiResponse(serializers.ImportSerializer, "OK.")
_ACCEPTED_RESPONSE = OpenApiResponse(serializers.ImportSerializer, "The import continues in the background.")


class ImportPagination(SignedCursorPagination):
    results_key = "imports"
    cursor_namespace = "imports"
    is_descending = True


class FailedRowPagination(SignedCursorPagination):
    results_key = "rows"
    cursor_namespace = "failed rows of {job_id}"


class RowPagination(SignedCursorPagination):
    """Paginates an ImportJob, whose rows are stored in batches. A position is (batch id, row index)."""

    results_key = "rows"
    cursor_namespace = "rows of {job_id}"

    def iter_items(self, queryset: ImportJob, start: Any, max_count: int) -> Iterator[tuple[Any, Any]]:
        batch_id, row_index = start or (0, 0)
        return iter_recorded_rows(queryset, (batch_id, row_index))


@extend_schema(tags=["Imports"])
class BaseImportView(ShopAPIView):
    permission_classes = [HasWriteScope]
    parser_classes = [LimitedJsonParser, MultiPartParser]
    query_serializer_class = PageRequestSerializer

    def get_object(self) -> ImportJob:
        job_id = self.kwargs["job_id"]
        job = self.shop.imports.filter(pk=job_id).first()
        if job is None:
            raise RequestError(404, "unknown_import", f"There is no import with id {job_id}.")
        return job

    def write_job(
        self, data: dict[str, Any], write: Callable[[], ImportJob], status_code: int = status.HTTP_200_OK
    ) -> Response:
        """Call `write` idempotently, and respond with the job that it returns."""
        response = run_idempotent_write(
            self.request,
            data,
            lambda: self.serialize_data(serializers.ImportSerializer, write()),
            status_code,
        )
        if status_code == status.HTTP_202_ACCEPTED:
            response["Location"] = reverse("api-import", args=[response.data["id"]])
        return response


class ImportListView(BaseImportView):
    pagination_class = ImportPagination

    @extend_schema(
        operation_id="list_imports",
        summary="List imports, newest first",
        parameters=[PageRequestSerializer],
        responses={200: OpenApiResponse(serializers.ImportPageSerializer, "OK."), **describe_errors(403)},
    )
    def get(self, request: Request) -> Response:
        """An import is retained for 30 days after it ends."""
        page = self.paginate_queryset(self.shop.imports.all())
        return self.get_paginated_response(self.serialize_data(serializers.ImportSerializer, page, many=True))

    @extend_schema(
        operation_id="create_import",
        summary="Import a feed, a ZIP archive or photos",
        parameters=[IDEMPOTENCY_KEY_PARAMETER],
        request={
            "multipart/form-data": serializers.ImportUploadRequestSerializer,
            "application/json": serializers.ImportRequestSerializer,
        },
        responses={202: _ACCEPTED_RESPONSE, **describe_write_errors()},
    )
    def post(self, request: Request) -> Response:
        """The supported formats are your own table, Shopify, WooCommerce, Magento, Google Merchant, Meta and
        Google Vision Product Search. A photo without a feed becomes a product named after its file.
        """
        data = self.get_validated_data(
            serializers.ImportUploadRequestSerializer
            if self.is_multipart
            else serializers.ImportRequestSerializer
        )

        def create_job() -> ImportJob:
            job = create_draft_from_form(self.shop, data, data.get("file", ()))
            try:
                return _start_or_preview_job(job, data)
            except SourceError:
                jobs.discard_job(job)
                raise

        return self.write_job(data, create_job, status.HTTP_202_ACCEPTED)


class ImportDetailView(BaseImportView):
    @extend_schema(
        operation_id="get_import",
        summary="Get an import's status and counts",
        responses={200: _JOB_RESPONSE, **describe_errors(403, 404)},
    )
    def get(self, request: Request, job_id: int) -> Response:
        self.get_validated_data(EmptyRequestSerializer)
        return Response(self.serialize_data(serializers.ImportSerializer, self.get_object()))


class ImportStartView(BaseImportView):
    @extend_schema(
        operation_id="start_import",
        summary="Confirm a draft",
        parameters=[IDEMPOTENCY_KEY_PARAMETER],
        request={"application/json": serializers.ImportOptionsRequestSerializer},
        responses={202: _ACCEPTED_RESPONSE, **describe_write_errors(404)},
    )
    def post(self, request: Request, job_id: int) -> Response:
        """These options replace the ones sent earlier."""
        data = self.get_validated_data(serializers.ImportOptionsRequestSerializer)
        return self.write_job(
            data, lambda: _start_or_preview_job(self.get_object(), data), status.HTTP_202_ACCEPTED
        )


class ImportCancelView(BaseImportView):
    @extend_schema(
        operation_id="cancel_import",
        summary="Cancel an import",
        parameters=[IDEMPOTENCY_KEY_PARAMETER],
        request=None,
        responses={200: _JOB_RESPONSE, **describe_write_errors(404)},
    )
    def post(self, request: Request, job_id: int) -> Response:
        """Products that are already searchable remain."""

        def cancel_job() -> ImportJob:
            job = self.get_object()
            jobs.cancel_job(job)
            return job

        return self.write_job(self.get_validated_data(EmptyRequestSerializer), cancel_job)


class ImportRetryView(BaseImportView):
    @extend_schema(
        operation_id="retry_import",
        summary="Retry an import that failed, was cancelled or has failed photos",
        parameters=[IDEMPOTENCY_KEY_PARAMETER],
        request=None,
        responses={200: _JOB_RESPONSE, **describe_write_errors(404)},
    )
    def post(self, request: Request, job_id: int) -> Response:
        def retry_job() -> ImportJob:
            job = self.get_object()
            jobs.retry_job(job)
            return job

        return self.write_job(self.get_validated_data(EmptyRequestSerializer), retry_job)


class ImportUndoView(BaseImportView):
    @extend_schema(
        operation_id="undo_import",
        summary="Undo an import",
        parameters=[IDEMPOTENCY_KEY_PARAMETER],
        request=None,
        responses={
            202: OpenApiResponse(serializers.ImportSerializer, "The undo continues in the background."),
            **describe_write_errors(404),
            409: OpenApiResponse(
                ErrorSerializer,
                "The import is unfinished or too old, or changed nothing: `cannot_undo`. "
                "A request with this Idempotency-Key is still in progress: `in_progress`.",
            ),
        },
    )
    def post(self, request: Request, job_id: int) -> Response:
        """For 30 days, what an import changed can be restored and what it added deleted. A value that has
        been changed since is kept. When the status is `undone`, `undo.result` names those values.
        """

        def undo_job() -> ImportJob:
            job = self.get_object()
            if not request_undo(job, _AUTHOR):
                raise RequestError(409, "cannot_undo", job.undo_error_message)
            return job

        return self.write_job(
            self.get_validated_data(EmptyRequestSerializer), undo_job, status.HTTP_202_ACCEPTED
        )


class RowListView(BaseImportView):
    pagination_class = RowPagination

    @extend_schema(
        operation_id="list_import_rows",
        summary="List every row with its status",
        parameters=[PageRequestSerializer],
        responses={200: OpenApiResponse(serializers.RowPageSerializer, "OK."), **describe_errors(403, 404)},
    )
    def get(self, request: Request, job_id: int) -> Response:
        """All lines of one product form one row. Skipped rows come first, and the others are appended as the
        import reaches them.
        """
        self.get_validated_data(self.query_serializer_class)  # An invalid query takes precedence over a 404.
        job: Any = self.get_object()
        results = get_row_results(self.paginate_queryset(job) or [])
        return self.get_paginated_response(self.serialize_data(serializers.RowSerializer, results, many=True))


class FailedRowListView(BaseImportView):
    pagination_class = FailedRowPagination

    @extend_schema(
        operation_id="list_failed_rows",
        summary="List the failed rows with their error messages",
        parameters=[PageRequestSerializer],
        responses={
            200: OpenApiResponse(serializers.FailedRowPageSerializer, "OK."),
            **describe_errors(403, 404),
        },
    )
    def get(self, request: Request, job_id: int) -> Response:
        self.get_validated_data(self.query_serializer_class)  # An invalid query takes precedence over a 404.
        page = self.paginate_queryset(self.get_object().failed_rows.all())
        return self.get_paginated_response(
            self.serialize_data(serializers.FailedRowSerializer, page, many=True)
        )


class FailedRowTableView(BaseImportView):
    @extend_schema(
        operation_id="download_failed_rows",
        summary="Download the failed rows as a table",
        responses={(200, "text/csv"): OpenApiResponse(OpenApiTypes.STR, "OK."), **describe_errors(403, 404)},
    )
    def get(self, request: Request, job_id: int) -> StreamingHttpResponse:
        """The table has the source's own columns, followed by `import line` and `import error`. It can be
        corrected and imported.
        """
        self.get_validated_data(EmptyRequestSerializer)
        return stream_csv_download(f"failed-rows-{job_id}.csv", *get_failed_row_table(self.get_object()))


def _start_or_preview_job(job: ImportJob, data: dict[str, Any]) -> ImportJob:
    options, sync_interval = parse_import_options(data)
    if sync_interval and not job.can_sync:
        raise SourceError(f"every ({data['every']}) requires the URL of a product feed.")
    if data["preview"]:
        jobs.request_preview(job, options, sync_interval)
    else:
        jobs.start_job(job, options, sync_interval, author=_AUTHOR)
    return job

"""A dry run of an import, which saves no product and downloads no photo.

The keys of the preview data are stored in `ImportJob.preview` and published by the API. Do not rename them.
"""

from typing import Any, NamedTuple

from webapp.catalogue.models import Role
from webapp.imports.errors import SourceError, UnknownColumnsError
from webapp.imports.formats import native
from webapp.imports.models import ImportJob
from webapp.imports.readers.departments import infer_department
from webapp.imports.readers.sources import open_source
from webapp.imports.summary import summarize_import
from webapp.imports.types import ParsedSource, ProductRecord

_SAMPLE_SIZE = 10
# Key of a sample -> `Product` field.
_SAMPLE_TEXT_FIELDS = {
    "title": "title",
    "price": "price",
    "sale_price": "sale_price",
    "currency": "currency",
    "url": "url",
}


class Preview(NamedTuple):
    data: dict[str, Any]  # JSON, whose "error" is the message of `error`, or ""
    error: SourceError | None  # None if the import can start


def build_preview(job: ImportJob) -> Preview:
    try:
        with open_source(job) as source:
            data = _describe_format(source) | _describe_contents(job, source)
            source_error = None if source.records else SourceError("No row can be imported.")
    except UnknownColumnsError as error:
        data, source_error = _describe_format(error.source), error
    except SourceError as error:
        data, source_error = _describe_format(ParsedSource("")), error
    return Preview(data | {"error": str(source_error or "")}, source_error)


def _describe_format(source: ParsedSource) -> dict[str, Any]:
    is_native_format = source.format == native.TABLE_FORMAT.name
    return {
        "format": source.format,
        "lacks": source.missing_option_keys,
        "columns": [
            {"header": column.header, "field": column.field, "sample": column.sample}
            for column in source.columns
        ],
        # The other formats have dozens of columns that are expected to be ignored.
        "has_unknown_columns": is_native_format and not all(column.field for column in source.columns),
        "fields": list(source.fields),
        "encoding": source.encoding,
        "encoding_sample": source.encoding_sample,
    }


def _describe_contents(job: ImportJob, source: ParsedSource) -> dict[str, Any]:
    summary = summarize_import(job, source)
    records = source.records
    is_catalogue = job.role == Role.CATALOGUE
    existing_ids = set(job.shop.products.values_list("external_id", flat=True)) if is_catalogue else set()
    missing_photos = [
        photo.name for record in records for photo in record.photos if photo.is_missing_from_upload
    ]
    return {
        "products": len(records),
        "known": sum(record.external_id in existing_ids for record in records),
        "variants": sum(variant.has_key for record in records for variant in record.variants),
        "photos": sum(len(record.photos) for record in records),
        "photos_not_sent": len(missing_photos),
        "first_not_sent": missing_photos[:_SAMPLE_SIZE],
        "missing": summary["counts"]["withdrawn"],
        "doubt": summary["truncation_warning"],
        "left_out": len(source.errors),
        "problems": [str(error) for error in source.errors[:_SAMPLE_SIZE]],
        "counts": summary["counts"],
        "changes": summary["changes"],
        "warnings": [*source.warnings, *summary["warnings"]],
        "departments": summary["departments"],
        "samples": [_describe_record(record) for record in records[:_SAMPLE_SIZE]],
    }


def _describe_record(record: ProductRecord) -> dict[str, Any]:
    variants = [variant.values for variant in record.variants]
    values = (variants[0] if variants else {}) | record.fields
    return {
        "id": record.external_id,
        **{
            key: "" if (value := values.get(name)) is None else str(value)
            for key, name in _SAMPLE_TEXT_FIELDS.items()
        },
        "department": record.fields.get("department", infer_department(record.fields)),
        "tags": record.fields.get("tags", [])[:_SAMPLE_SIZE],
        "photos": len(record.photos),
        "colours": list(dict.fromkeys(filter(None, (variant.get("colour") for variant in variants)))),
        "sizes": list(dict.fromkeys(filter(None, (variant.get("size") for variant in variants)))),
    }

"""Validates import options and sources for the dashboard, the CLI and the API."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from webapp.catalogue.models import Role, Shop
from webapp.catalogue.money import parse_currency
from webapp.imports.errors import SourceError
from webapp.imports.jobs import create_upload_draft, create_url_draft
from webapp.imports.models import SYNC_INTERVALS, ImportJob
from webapp.imports.readers.sources import FEED_SUFFIXES, UNSUPPORTED_FEED_SUFFIXES
from webapp.imports.readers.values import parse_url
from webapp.imports.types import ImportOptions
from webapp.imports.uploads import save_chunk

# Files with these suffixes go to the importer, even if they were dropped among photos.
IMPORT_FILE_SUFFIXES = (*FEED_SUFFIXES, *UNSUPPORTED_FEED_SUFFIXES, ".zip")


def normalize_url(text: str) -> str:
    """Validate a URL, adding https:// if it has no scheme."""
    text = text.strip()
    return parse_url(f"https://{text}" if text and "://" not in text else text)


class ImportOptionsForm(forms.Form):
    """The field names are public: they match the API's fields and the CLI's options."""

    currency = forms.CharField(required=False)
    shop_address = forms.CharField(required=False, max_length=190)
    columns = forms.JSONField(required=False)
    accept_shrinking = forms.BooleanField(required=False)
    encoding = forms.CharField(required=False, max_length=40)
    complete = forms.BooleanField(required=False)
    every = forms.ChoiceField(required=False, choices=[(name, name) for name in SYNC_INTERVALS])

    def clean_currency(self) -> str:
        text = self.cleaned_data["currency"]
        currency = _parse_field(parse_currency, text)
        if text and not currency:
            raise forms.ValidationError(
                f"Several currencies use the symbol {text}. Enter a code such as USD."
            )
        return currency

    def clean_shop_address(self) -> str:
        return _parse_field(normalize_url, self.cleaned_data["shop_address"])

    def clean_encoding(self) -> str:
        if encoding := self.cleaned_data["encoding"]:
            try:
                b"a".decode(encoding, "ignore")  # Unlike `codecs.lookup`, this rejects codecs such as base64.
            except (LookupError, ValueError) as error:
                raise forms.ValidationError(
                    f'"{encoding}" is not a text encoding. Enter a name such as utf-8 or windows-1250.'
                ) from error
        return encoding

    def clean_columns(self) -> dict[str, str]:
        columns = self.cleaned_data["columns"] or {}
        if not isinstance(columns, dict) or not all(
            isinstance(field, str) and (header + field).isprintable() for header, field in columns.items()
        ):
            raise forms.ValidationError("The value must map each header to a field name.")
        return columns


def parse_import_options(form_data: Any) -> tuple[ImportOptions, timedelta | None]:
    """Return the options and the sync interval, which is None for a one-off import."""
    form = ImportOptionsForm(form_data)
    if not form.is_valid():
        raise SourceError(
            " ".join(f"{form[name].label}: {errors[0]}" for name, errors in form.errors.items())
        )
    options = ImportOptions(
        currency=form.cleaned_data["currency"],
        shop_url=form.cleaned_data["shop_address"],
        columns=form.cleaned_data["columns"],
        accept_shrinking=form.cleaned_data["accept_shrinking"],
        encoding=form.cleaned_data["encoding"],
        is_complete=form.cleaned_data["complete"],
    )
    return options, SYNC_INTERVALS.get(form.cleaned_data["every"])


def parse_source_url(text: str) -> str:
    try:
        url = normalize_url(text)
    except ValueError as error:
        raise SourceError(str(error)) from error
    if not url:
        raise SourceError("Enter a URL.")
    return url


@transaction.atomic
def create_draft_from_form(
    shop: Shop, form_data: Mapping[str, Any], files: Sequence[UploadedFile]
) -> ImportJob:
    """Create a draft from the URL in `address` or from `files`. With only `name`, chunks are sent later."""
    role = form_data.get("role") or Role.CATALOGUE
    if role not in Role.values:
        raise SourceError(f"The role must be catalogue or auxiliary, not {role!r:.50}.")
    if url := form_data.get("address"):
        return create_url_draft(shop, Role(role), parse_source_url(url))
    name = (files[0].name if len(files) == 1 else f"{len(files):,} files") if files else form_data.get("name")
    if not name or "\0" in name:
        raise SourceError("Choose a file, or enter a URL.")
    name_counts = Counter(file.name for file in files)
    if duplicates := [file_name for file_name, count in name_counts.items() if count > 1]:
        raise SourceError(f'Two of the files are named "{duplicates[0]}". Upload their directories in a ZIP.')
    job = create_upload_draft(shop, Role(role), name[:255])
    for file in files:
        save_chunk(job, file.name or "", file.read())
    return job


def _parse_field(parse: Callable[[str], str], text: str) -> str:
    try:
        return parse(text)
    except ValueError as error:
        raise forms.ValidationError(str(error)) from error

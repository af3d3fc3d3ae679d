"""Creates, previews and confirms imports, and manages synced feeds."""

from collections import defaultdict
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from webapp.accounts.decorators import require_form_methods, shop_administrator_required
from webapp.catalogue.models import Shop
from webapp.core.errors import is_fetch_request, render_error
from webapp.imports import jobs
from webapp.imports.errors import SourceError
from webapp.imports.forms import create_draft_from_form, parse_import_options, parse_source_url
from webapp.imports.models import SYNC_INTERVALS, SYNC_OPTION_KEY, UNDO_PERIOD, ImportJob
from webapp.imports.progress import get_recent_jobs
from webapp.imports.summary import MAX_CHANGES_PER_KIND
from webapp.imports.types import ImportOptions
from webapp.imports.uploads import MAX_FILE_BYTES, save_chunk

_MAX_OFFSET_DIGITS = 20
_DEFAULT_INTERVAL = SYNC_INTERVALS["daily"]
_ENCODING_CHOICES = {
    "utf-8": "Unicode (UTF-8)",
    "utf-16": "Unicode (UTF-16)",
    "windows-1252": "Western European (Windows-1252)",
    "mac-roman": "Western European (Mac Roman)",
    "windows-1250": "Central European (Windows-1250)",
    "iso-8859-2": "Central European (ISO 8859-2)",
    "windows-1251": "Cyrillic (Windows-1251)",
    "koi8-r": "Cyrillic (KOI8-R)",
    "windows-1253": "Greek (Windows-1253)",
    "windows-1254": "Turkish (Windows-1254)",
    "windows-1255": "Hebrew (Windows-1255)",
    "windows-1256": "Arabic (Windows-1256)",
    "windows-1257": "Baltic (Windows-1257)",
    "windows-1258": "Vietnamese (Windows-1258)",
    "cp874": "Thai (Windows-874)",
    "cp932": "Japanese (Shift-JIS)",
    "euc-jp": "Japanese (EUC-JP)",
    "gb18030": "Simplified Chinese (GB18030)",
    "cp950": "Traditional Chinese (Big5)",
    "cp949": "Korean (EUC-KR)",
}


@shop_administrator_required
@require_form_methods
def create_import(request: HttpRequest, shop: Shop) -> HttpResponse:
    """A POST creates a draft. A fetch request gets the preview's URL, then uploads its files in chunks."""
    if request.method == "POST":
        try:
            job = create_draft_from_form(shop, request.POST, request.FILES.getlist("files"))
        except SourceError as error:
            if is_fetch_request(request):
                return render_error(request, 400, "invalid", str(error))
            messages.error(request, str(error))
        else:
            preview_url = reverse("import-preview", args=[shop.slug, job.pk])
            if is_fetch_request(request):
                return HttpResponse(preview_url, content_type="text/plain")
            jobs.request_preview(job, ImportOptions(), _DEFAULT_INTERVAL)
            return redirect(preview_url)
    feeds = [(feed, get_recent_jobs(shop).filter(feed=feed).first()) for feed in shop.feeds.order_by("pk")]
    context = {
        "shop": shop,
        "role": "auxiliary" if request.GET.get("role") == "auxiliary" else "catalogue",
        "feeds": feeds,
        "max_bytes": MAX_FILE_BYTES,
    }
    return render(request, "dashboard/imports/create.html", context)


@shop_administrator_required
@require_POST
def upload_chunk(request: HttpRequest, shop: Shop, job_id: int) -> HttpResponse:
    """Store one chunk of a file. A request without a chunk completes the upload."""
    job = get_object_or_404(shop.imports, pk=job_id, status=ImportJob.Status.DRAFT, location="")
    chunks = request.FILES.getlist("piece")
    if not chunks:
        jobs.request_preview(job, ImportOptions())
        return HttpResponse(status=204)
    offset_text = request.POST.get("offset", "")[:_MAX_OFFSET_DIGITS]
    offset = int(offset_text) if offset_text.isdecimal() else -1
    try:
        save_chunk(job, request.POST.get("name", ""), chunks[0].read(), offset)
    except SourceError as error:
        return render_error(request, 400, "invalid", str(error))
    except OSError as error:
        return render_error(request, 507, "not_stored", f"The upload cannot be stored: {error.strerror}.")
    return HttpResponse(status=204)


@shop_administrator_required
@require_form_methods
def preview_import(request: HttpRequest, shop: Shop, job_id: int) -> HttpResponse:
    """Show the preview. A POST discards the draft, previews it with other options, or starts it."""
    job = get_object_or_404(shop.imports, pk=job_id)
    if job.status not in ImportJob.UNCONFIRMED:
        return redirect("job", shop.slug, job.pk)
    preview = job.preview or {"error": "The upload was not finished. Choose the files again."}
    options = ImportOptions.from_json(job.options)
    # The page omits the text fields that do not apply, and those keep their previewed values.
    form_data: dict[str, Any] = {
        "currency": options.currency,
        "shop_address": options.shop_url,
        "encoding": options.encoding,
        "every": job.options.get(SYNC_OPTION_KEY, ""),
    }
    if request.method == "POST":
        if request.POST.get("action") == "discard":
            jobs.discard_job(job)
            return redirect("import", shop.slug)
        form_data |= request.POST.dict()
        try:
            return _submit_options(request, job, form_data, preview)
        except SourceError as error:
            messages.error(request, str(error))
    else:
        form_data |= {"complete": options.is_complete, "accept_shrinking": options.accept_shrinking}
    changes_by_kind = defaultdict(list)
    for change in preview.get("changes", ()):
        changes_by_kind[change["kind"]].append(change)
    context = {
        "shop": shop,
        "job": job,
        "preview": preview,
        "changes": dict(changes_by_kind),
        "departments": sorted(preview.get("departments", {}).items(), key=lambda item: -item[1]),
        "form_data": form_data,
        "sync_intervals": SYNC_INTERVALS,
        "encodings": ({options.encoding: options.encoding} if options.encoding else {}) | _ENCODING_CHOICES,
        "max_changes": MAX_CHANGES_PER_KIND,
        "undo_days": UNDO_PERIOD.days,
    }
    return render(request, "dashboard/imports/preview.html", context)


@shop_administrator_required
@require_POST
def apply_feed_action(request: HttpRequest, shop: Shop, feed_id: int) -> HttpResponse:
    feed = get_object_or_404(shop.feeds, pk=feed_id)
    action = request.POST.get("action")
    if action == "stop":
        feed.delete()
        messages.success(request, f"{feed.name} is no longer synced. Its products are kept.")
    elif action == "change-url":
        try:
            jobs.change_feed_url(feed, parse_source_url(request.POST.get("address", "")))
        except SourceError as error:
            messages.error(request, str(error))
        else:
            messages.success(request, f"The URL is saved, and {feed.name} is being synced.")
    else:
        jobs.sync_feed(feed, accept_shrinking=action == "accept")
    return redirect("import", shop.slug)


def _submit_options(
    request: HttpRequest, job: ImportJob, form_data: dict[str, Any], preview: dict[str, Any]
) -> HttpResponse:
    submitted_mapping = zip(preview.get("columns", []), request.POST.getlist("column"), strict=False)
    changed_columns = {
        column["header"]: field for column, field in submitted_mapping if field != column["field"]
    }
    previewed = ImportOptions.from_json(job.options)
    options, interval = parse_import_options(form_data | {"columns": previewed.columns | changed_columns})
    # These options change what the import does, so they must be previewed before they are applied.
    is_preview_outdated = (
        changed_columns
        or options.encoding != previewed.encoding
        or (preview.get("known") and options.currency not in ("", previewed.currency or job.shop.currency))
        or (options.is_complete and not previewed.is_complete)
        or (interval and job.can_sync and not job.is_synced)
    )
    is_start = form_data.get("action") == "start"
    if is_start and not is_preview_outdated and not preview["error"]:
        jobs.start_job(job, options, interval, author=request.user.get_username())
        return redirect("job", job.shop.slug, job.pk)
    if is_start and is_preview_outdated:
        messages.info(request, "Nothing is imported yet. Check the preview with your new options first.")
    jobs.request_preview(job, options, interval)
    return redirect(request.path)

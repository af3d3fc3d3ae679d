"""Lists, cancels, retries and undoes import jobs."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from webapp.accounts.decorators import shop_administrator_required
from webapp.catalogue.models import Shop
from webapp.core.csv_export import stream_csv_download
from webapp.dashboard.pagination import get_page
from webapp.dashboard.selectors import get_job_summaries
from webapp.imports.failed_rows import get_failed_row_table
from webapp.imports.jobs import cancel_job, retry_job
from webapp.imports.progress import get_recent_jobs
from webapp.imports.undo import request_undo


@shop_administrator_required
@require_safe
def list_jobs(request: HttpRequest, shop: Shop) -> HttpResponse:
    page = get_page(request, get_recent_jobs(shop))
    context = {
        "shop": shop,
        "page": page,
        "jobs": get_job_summaries(page),
        "is_busy": any(job.is_active for job in page),
    }
    return render(request, "dashboard/imports/job_list.html", context)


@shop_administrator_required
@require_safe
def show_job(request: HttpRequest, shop: Shop, job_id: int) -> HttpResponse:
    job = get_object_or_404(get_recent_jobs(shop), pk=job_id)
    context = {
        "shop": shop,
        "job": job,
        "jobs": get_job_summaries([job]),
        "page": get_page(request, job.failed_rows.all()),
    }
    return render(request, "dashboard/imports/job_detail.html", context)


@shop_administrator_required
@require_POST
def cancel_import(request: HttpRequest, shop: Shop, job_id: int) -> HttpResponse:
    cancel_job(get_object_or_404(get_recent_jobs(shop), pk=job_id))
    return redirect("job", shop.slug, job_id)


@shop_administrator_required
@require_POST
def retry_import(request: HttpRequest, shop: Shop, job_id: int) -> HttpResponse:
    retry_job(get_object_or_404(get_recent_jobs(shop), pk=job_id))
    return redirect("job", shop.slug, job_id)


@shop_administrator_required
@require_POST
def undo_import(request: HttpRequest, shop: Shop, job_id: int) -> HttpResponse:
    job = get_object_or_404(get_recent_jobs(shop), pk=job_id)
    if not request_undo(job, request.user.get_username()):
        messages.error(request, job.undo_error_message)
    return redirect("job", shop.slug, job_id)


@shop_administrator_required
@require_safe
def download_failed_rows(request: HttpRequest, shop: Shop, job_id: int) -> StreamingHttpResponse:
    job = get_object_or_404(get_recent_jobs(shop), pk=job_id)
    return stream_csv_download(f"failed-rows-{job.pk}.csv", *get_failed_row_table(job))

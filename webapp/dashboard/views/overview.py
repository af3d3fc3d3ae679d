from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from s2s_engine.photos import MAX_PHOTO_BYTES
from webapp.accounts.decorators import get_administered_shops, shop_administrator_required
from webapp.catalogue.models import Photo, Shop
from webapp.catalogue.selectors import get_failed_photos
from webapp.core.errors import render_error
from webapp.dashboard.pagination import PAGE_SIZE
from webapp.dashboard.selectors import get_job_summaries, get_photo_totals, get_product_totals
from webapp.imports.models import ImportJob
from webapp.imports.progress import get_recent_jobs
from webapp.reindexing.service import get_reindex_progress

_RECENT_JOB_COUNT = 4
_RECENT_PHOTO_COUNT = 12
_RECENT_FAILURE_COUNT = 5


@login_required
def redirect_to_first_shop(request: HttpRequest) -> HttpResponse:
    shop = get_administered_shops(request).first()
    if shop is None:
        return render_error(request, 403, "no_shop", "This account administers no shop.")
    return redirect("overview", shop.slug)


@shop_administrator_required
@require_safe
def show_overview(request: HttpRequest, shop: Shop) -> HttpResponse:
    photo_totals = get_photo_totals(shop)
    reindex_progress = get_reindex_progress(shop.pk)
    # Active jobs are always listed, even if newer jobs have finished.
    active_jobs = list(get_recent_jobs(shop).filter(status__in=ImportJob.ACTIVE)[:PAGE_SIZE])
    finished_job_count = max(_RECENT_JOB_COUNT - len(active_jobs), 1)
    finished_jobs = get_recent_jobs(shop).exclude(status__in=ImportJob.ACTIVE)[:finished_job_count]
    context = {
        "shop": shop,
        "product_totals": get_product_totals(shop),
        "photo_totals": photo_totals,
        "jobs": get_job_summaries([*active_jobs, *finished_jobs]),
        "reindex_progress": reindex_progress,
        "is_busy": active_jobs or reindex_progress or any(counts.pending for counts in photo_totals.values()),
        "recent_photos": shop.photos.exclude(status=Photo.Status.FAILED).order_by("-pk")[
            :_RECENT_PHOTO_COUNT
        ],
        "failed_photos": get_failed_photos(shop).reverse()[:_RECENT_FAILURE_COUNT],
        "failed_photo_count": sum(counts.failed for counts in photo_totals.values()),
        "other_shops": get_administered_shops(request).exclude(pk=shop.pk),
        "max_bytes": MAX_PHOTO_BYTES,
    }
    return render(request, "dashboard/overview.html", context)

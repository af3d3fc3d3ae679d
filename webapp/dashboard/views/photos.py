"""Uploads, shows, corrects and deletes catalogue and auxiliary photos."""

from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from s2s_engine.photos import MAX_PHOTO_BYTES, PhotoError, encode_jpeg
from webapp.accounts.decorators import require_form_methods, shop_administrator_required
from webapp.catalogue.analysis import read_original_image
from webapp.catalogue.corrections import get_correction, save_correction
from webapp.catalogue.models import Role, Shop
from webapp.catalogue.photo_queue import queue_photos, retry_failed_photos
from webapp.catalogue.products import delete_failed_photos, delete_photos, lock_shop
from webapp.catalogue.selectors import get_failed_photos
from webapp.catalogue.thumbnails import build_thumbnail_response
from webapp.core.csv_export import stream_csv_download
from webapp.core.errors import is_fetch_request, render_error
from webapp.dashboard.forms import CorrectionForm, SelectionForm
from webapp.dashboard.overlays import build_overlays
from webapp.dashboard.pagination import get_page
from webapp.dashboard.selectors import get_photo_totals, is_correctable
from webapp.imports.errors import SourceError
from webapp.imports.forms import IMPORT_FILE_SUFFIXES, create_draft_from_form
from webapp.imports.jobs import request_preview
from webapp.imports.persistence import import_uploaded_photo
from webapp.imports.types import ImportOptions

_LARGE_IMAGE_SIZE = 1024
_MAX_LINKED_PRODUCTS = 5


@shop_administrator_required
@require_POST
def upload_photos(request: HttpRequest, shop: Shop, role: Role) -> HttpResponse:
    """Import each photo at once. If a file is a feed or a ZIP, the files become a draft import instead."""
    files = request.FILES.getlist("photos")
    if not files:
        return render_error(request, 400, "no_photos", "Choose at least one photo.")
    if any((file.name or "").lower().endswith(IMPORT_FILE_SUFFIXES) for file in files):
        try:
            job = create_draft_from_form(shop, {"role": role}, files)
        except SourceError as error:
            return render_error(request, 400, "invalid", str(error))
        request_preview(job, ImportOptions())
        return redirect("import-preview", shop.slug, job.pk)
    for file in files:
        import_uploaded_photo(shop, role, file.name or "photo", file.read())
    return HttpResponse(status=204) if is_fetch_request(request) else redirect("overview", shop.slug)


@shop_administrator_required
@require_safe
def list_auxiliary_photos(request: HttpRequest, shop: Shop) -> HttpResponse:
    context = {
        "shop": shop,
        "page": get_page(request, shop.photos.filter(role=Role.AUXILIARY).order_by("-pk")),
        "photo_counts": get_photo_totals(shop)[Role.AUXILIARY],
        "max_bytes": MAX_PHOTO_BYTES,
    }
    return render(request, "dashboard/auxiliary_photo_list.html", context)


@shop_administrator_required
@require_POST
def delete_auxiliary_photos(request: HttpRequest, shop: Shop) -> HttpResponse:
    form = SelectionForm(request.POST)
    if not form.is_valid():
        return render_error(request, 400, "bad_request", "Select the photos to delete.")
    photos = shop.photos.filter(role=Role.AUXILIARY)
    if not form.cleaned_data["select_all"]:
        photos = photos.filter(pk__in=form.cleaned_data["selected_ids"])
    with transaction.atomic():
        lock_shop(shop)
        photo_count = photos.count()
        delete_photos(photos)
    messages.success(request, f"{photo_count:,} photo{pluralize(photo_count, ' is,s are')} deleted.")
    return redirect(reverse("auxiliary", args=[shop.slug], query=request.GET))


@shop_administrator_required
@require_form_methods
def show_photo(request: HttpRequest, shop: Shop, photo_id: int) -> HttpResponse:
    """Show the photo's garments. A POST saves or undoes its correction, and queues it for analysis."""
    photo = get_object_or_404(shop.photos, pk=photo_id)
    overlays = build_overlays(photo)
    context: dict[str, Any] = {"shop": shop, "photo": photo, "overlays": overlays}
    if is_correctable(photo):
        correction = get_correction(photo)
        form = CorrectionForm(correction, overlays[0] if overlays else None, request.POST or None)
        is_undo = "undo" in request.POST
        if is_undo or form.is_valid():
            with transaction.atomic():
                save_correction(photo, **({} if is_undo else form.get_correction_fields()))
                queue_photos(shop.photos.filter(pk=photo.pk))
            return redirect("photo", shop.slug, photo.pk)
        context |= {"form": form, "correction": correction}
    context["products"] = photo.products.all()[:_MAX_LINKED_PRODUCTS]
    context["other_product_count"] = max(photo.products.count() - _MAX_LINKED_PRODUCTS, 0)
    return render(request, "dashboard/photo_detail.html", context)


@shop_administrator_required
@require_safe
def serve_thumbnail(request: HttpRequest, shop: Shop, photo_id: int) -> HttpResponse:
    return _allow_private_caching(build_thumbnail_response(get_object_or_404(shop.photos, pk=photo_id)))


@shop_administrator_required
@require_safe
def serve_large_image(request: HttpRequest, shop: Shop, photo_id: int) -> HttpResponse:
    photo = get_object_or_404(shop.photos, pk=photo_id)
    if photo.role == Role.AUXILIARY:
        # Faces are blurred only in the thumbnail.
        return _allow_private_caching(build_thumbnail_response(photo))
    try:
        image = read_original_image(photo)
    except (PhotoError, FileNotFoundError) as error:
        raise Http404 from error
    return _allow_private_caching(
        HttpResponse(encode_jpeg(image, _LARGE_IMAGE_SIZE), content_type="image/jpeg")
    )


@shop_administrator_required
@require_safe
def list_failures(request: HttpRequest, shop: Shop) -> HttpResponse:
    page = get_page(request, get_failed_photos(shop))
    return render(request, "dashboard/failed_photo_list.html", {"shop": shop, "page": page})


@shop_administrator_required
@require_safe
def download_failures(request: HttpRequest, shop: Shop) -> StreamingHttpResponse:
    rows = get_failed_photos(shop).values_list("products__external_id", "name", "error_message").iterator()
    return stream_csv_download(f"{shop.slug}-failed-photos.csv", ["id", "image", "cause"], rows)


@shop_administrator_required
@require_POST
def retry_failures(request: HttpRequest, shop: Shop) -> HttpResponse:
    retry_failed_photos(shop.photos.all())
    if missing_count := get_failed_photos(shop).filter(has_original=False).count():
        messages.info(
            request,
            f"{missing_count:,} photo{pluralize(missing_count)} could not be downloaded or read. "
            "To fetch such a photo again, retry its import.",
        )
    return redirect("overview", shop.slug)


@shop_administrator_required
@require_POST
def delete_failures(request: HttpRequest, shop: Shop) -> HttpResponse:
    delete_failed_photos(shop)
    messages.success(request, "The failed photos are removed.")
    return redirect("overview", shop.slug)


def _allow_private_caching(response: HttpResponse) -> HttpResponse:
    response["Cache-Control"] = "private, max-age=600"
    return response

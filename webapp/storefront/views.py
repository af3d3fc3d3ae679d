"""The storefront's views. Every search that is posted redirects to a results page with its own URL.

`storefront_view` replaces the message of a RequestError with the shopper's message for its code.
"""

from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from s2s_engine.types import REGIONS, Box, Region
from webapp.core.errors import RequestError
from webapp.demo.samples import draw_sample_jpeg
from webapp.limits import concurrency
from webapp.limits.rate_limits import enforce_shopper_rate_limit
from webapp.search.log import get_client_search, get_logged_garment, log_click
from webapp.search.query_photos import delete_query_photo, delete_visitor_photos, get_query_photo
from webapp.search.services import decode_upload, search_by_photos, search_in_box
from webapp.search.types import MAX_EXAMPLES, MAX_PHOTOS, SearchOptions, SearchResult
from webapp.storefront.decorators import Shopper, storefront_view
from webapp.storefront.presenters import build_results_context
from webapp.storefront.query_string import PageQuery, UrlBuilder, parse_page_query
from webapp.storefront.rendering import render_home_page, render_page
from webapp.storefront.samples import get_available_samples
from webapp.storefront.services import get_page_results


class HttpResponseSeeOther(HttpResponseRedirect):
    status_code = 303


@require_safe
@storefront_view
def show_home_page(request: HttpRequest, shopper: Shopper) -> HttpResponse:
    return render_home_page(request, shopper.shop, is_embedded=shopper.is_embedded)


@require_safe
@storefront_view
def show_results(request: HttpRequest, shopper: Shopper) -> HttpResponse:
    query = parse_page_query(request.GET)
    if not (query.photo_search_id or query.example_external_id or query.text):
        return HttpResponseSeeOther(reverse("shop", args=[shopper.shop.slug]))
    enforce_shopper_rate_limit(request, "search")
    with concurrency.SEARCH_LIMITER.acquire_slot():
        context = build_results_context(shopper.shop, get_page_results(shopper.client, query))
        context["is_embedded"] = shopper.is_embedded
        response = render_page(request, shopper.shop, "results.html", context)
    # Every link on this page runs a search, so a crawler would never finish.
    response["X-Robots-Tag"] = "noindex, nofollow"
    return response


@require_POST
@storefront_view
def upload_photos(request: HttpRequest, shopper: Shopper) -> HttpResponse:
    result = _search_uploaded_photos(request, shopper, PageQuery().options)
    photo_count = len(request.FILES.getlist("image"))
    query = PageQuery(
        photo_search_id=result.search_id,
        view_count=photo_count if photo_count > 1 else 0,
        result_search_id=result.search_id,
    )
    return _redirect_to_results(shopper, query)


@require_POST
@storefront_view
def search_sample(request: HttpRequest, shopper: Shopper) -> HttpResponse:
    """Search with one of the demo's sample photos, as if the shopper had uploaded it."""
    enforce_shopper_rate_limit(request, "photo")
    name = request.POST.get("sample", "")
    if name not in get_available_samples(shopper.shop):
        raise Http404
    with concurrency.PHOTO_LIMITER.acquire_slot():
        photo = decode_upload(draw_sample_jpeg(name))
        result = search_by_photos(shopper.client, [photo], PageQuery().options, keep_photo=True)
    query = PageQuery(photo_search_id=result.search_id, result_search_id=result.search_id)
    return _redirect_to_results(shopper, query)


@require_POST
@storefront_view
def add_photo(request: HttpRequest, shopper: Shopper) -> HttpResponse:
    """Add a photo to a search, as another view of its garment or as a source of parts."""
    query = parse_page_query(request.GET)
    references = query.references
    if not 0 < len(references) < MAX_EXAMPLES:
        message = f"Cannot add a photo to a search that has {len(references)} photos."
        raise RequestError(400, "too_many_photos", message)
    first_search = get_client_search(shopper.client, references[0].search_id)
    first_garment = get_logged_garment(first_search, references[0].garment_index)
    region: Region = "upper" if first_garment.region == "upper" else "lower"
    # A limit of 0 avoids logging matches that the shopper never sees.
    result = _search_uploaded_photos(request, shopper, SearchOptions(limit=0), region)
    if not result.garments:
        delete_query_photo(shopper.client, result.search_id)
        raise RequestError(422, "no_such_garment", f"The photo has no garment of region {region!r}.")
    extra_search_ids = (*query.extra_search_ids, result.search_id)
    return _redirect_to_results(shopper, query.with_changes(extra_search_ids=extra_search_ids))


@require_POST
@storefront_view
def submit_box(request: HttpRequest, shopper: Shopper) -> HttpResponse:
    """Search for the garment in the box that the shopper has drawn, optionally in a given region."""
    region = next((region for region in REGIONS if region == request.POST.get("region")), None)
    query, box = parse_page_query(request.GET), _parse_box(request.POST.get("box", ""))
    if query.photo_search_id is None:
        raise RequestError(400, "no_photo", "The parameter photo is required.")
    enforce_shopper_rate_limit(request, "photo")
    with concurrency.PHOTO_LIMITER.acquire_slot():
        result = search_in_box(shopper.client, query.photo_search_id, box, query.options, region)
    if not result.garments:
        raise RequestError(422, "nothing_in_box", f"No garment was detected in box {box}.")
    query = query.with_changes(box_search_id=result.search_id, result_search_id=result.search_id)
    return _redirect_to_results(shopper, query)


@require_safe
@storefront_view
def serve_query_photo(request: HttpRequest, shopper: Shopper, search_id: UUID) -> HttpResponse:
    enforce_shopper_rate_limit(request, "search")
    jpeg = get_query_photo(shopper.client, search_id)
    if jpeg is None:
        raise RequestError(410, "photo_gone", f"The photo of search {search_id} is not stored.")
    headers = {"Cross-Origin-Resource-Policy": "same-origin"}
    return HttpResponse(jpeg, content_type="image/jpeg", headers=headers)


@require_POST
@storefront_view
def delete_photos(request: HttpRequest, shopper: Shopper) -> HttpResponse:
    """Delete all of the shopper's photos. This must always succeed, so it has no rate limit."""
    delete_visitor_photos(shopper.client)
    return HttpResponseSeeOther(reverse("shop", args=[shopper.shop.slug]) + "?deleted")


@require_POST
@storefront_view
def record_click(request: HttpRequest, shopper: Shopper, search_id: UUID, garment_index: int) -> HttpResponse:
    enforce_shopper_rate_limit(request, "click")
    external_id = request.POST.get("product", "").replace("\0", "")  # PostgreSQL rejects NUL characters.
    log_click(shopper.client, search_id, external_id, garment_index)
    return HttpResponse(status=204)


def _search_uploaded_photos(
    request: HttpRequest, shopper: Shopper, options: SearchOptions, region: Region | None = None
) -> SearchResult:
    enforce_shopper_rate_limit(request, "photo")
    files = request.FILES.getlist("image")
    if not 0 < len(files) <= MAX_PHOTOS:
        message = f"Expected 1 to {MAX_PHOTOS} files in image, got {len(files)}."
        raise RequestError(400, "too_many_photos" if files else "no_photo", message)
    with concurrency.PHOTO_LIMITER.acquire_slot():
        photos = [decode_upload(file.read()) for file in files]
        return search_by_photos(shopper.client, photos, options, region, keep_photo=True)


def _parse_box(text: str) -> Box:
    """Parse "left,top,right,bottom", in fractions of the photo."""
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError as error:
        raise RequestError(400, "invalid", f"box ({text!r}) must be four comma-separated numbers.") from error
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise RequestError(400, "invalid", f"box ({text!r}) must be non-empty and lie between 0 and 1.")
    return left, top, right, bottom


def _redirect_to_results(shopper: Shopper, query: PageQuery) -> HttpResponse:
    return HttpResponseSeeOther(UrlBuilder(shopper.shop).build_results_url(query))

"""Lists, edits, deletes and exports products."""

from itertools import batched

from django.contrib import messages
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from webapp.accounts.decorators import require_form_methods, shop_administrator_required
from webapp.catalogue.models import Product, Shop, Variant
from webapp.catalogue.products import delete_products
from webapp.core.csv_export import stream_csv_download, stream_download
from webapp.core.errors import render_error
from webapp.dashboard import selectors
from webapp.dashboard.forms import ProductActionForm
from webapp.dashboard.pagination import get_page
from webapp.dashboard.product_forms import ProductForm
from webapp.imports.editing import edit_product
from webapp.imports.errors import MergeError
from webapp.imports.export import iter_catalogue_rows, stream_catalogue_zip
from webapp.imports.formats.native import EXPORT_COLUMNS
from webapp.imports.history import get_value_sources

# Deletion is synchronous, and the request must finish well within a proxy's timeout.
MAX_DELETIONS_PER_REQUEST = 5000
_DELETE_BATCH_SIZE = 500


@shop_administrator_required
@require_safe
def list_products(request: HttpRequest, shop: Shop) -> HttpResponse:
    search_text, active_filter = request.GET.get("q", ""), request.GET.get("show", "")
    product_ids = selectors.find_products(shop, search_text, active_filter).values_list("pk", flat=True)
    # Given a queryset, the paginator would run the search twice: to count, and to fetch the page.
    page = get_page(request, list(product_ids) if search_text or active_filter else product_ids)
    context = {
        "shop": shop,
        "page": page,
        "tiles": selectors.get_products_with_first_photo(list(page)),
        "search_text": search_text,
        "active_filter": active_filter,
        "filters": selectors.PRODUCT_FILTER_LABELS,
    }
    return render(request, "dashboard/product_list.html", context)


@shop_administrator_required
@require_POST
def apply_bulk_action(request: HttpRequest, shop: Shop) -> HttpResponse:
    """Hide, unhide or delete the selected products, or all products that match the query string."""
    form = ProductActionForm(request.POST)
    if not form.is_valid():
        return render_error(request, 400, "bad_request", "Select some products and an action.")
    if form.cleaned_data["select_all"]:
        products = selectors.find_products(shop, request.GET.get("q", ""), request.GET.get("show", ""))
    else:
        products = shop.products.filter(pk__in=form.cleaned_data["selected_ids"])
    if form.cleaned_data["action"] == "delete":
        _delete_in_batches(request, shop, products)
    else:
        is_hidden = form.cleaned_data["action"] == "hide"
        product_count = products.update(hidden=is_hidden)
        state = "hidden from shoppers" if is_hidden else "no longer hidden"
        messages.success(
            request, f"{product_count:,} product{pluralize(product_count, ' is,s are')} {state}."
        )
        if form.cleaned_data["return_to_product"] and (product := products.first()):
            return redirect("product", shop.slug, product.pk)
    return redirect(reverse("products", args=[shop.slug], query=request.GET))


@shop_administrator_required
@require_form_methods
def show_product(request: HttpRequest, shop: Shop, product_id: int) -> HttpResponse:
    """Show the product, and the variant that `?variant=` selects. A POST saves the changed fields."""
    product = get_object_or_404(shop.products.prefetch_related("variants"), pk=product_id)
    variant = _get_edited_variant(product, request.GET.get("variant", ""))
    photos = selectors.get_product_photos(product)
    form = ProductForm(product, variant, photos, request.POST or None)
    if form.is_valid():
        author = request.user.get_username()
        try:
            edit_product(product, form.get_product_changes(), form.get_variant_changes(), author=author)
        except MergeError as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, "Saved.")
            return redirect("product", shop.slug, product.pk)
    sources = get_value_sources(product)
    context = {
        "shop": shop,
        "product": product,
        "form": form,
        "photos": photos,
        "product_fields": [(field, sources.get((None, field.name))) for field in form.product_fields],
        "variant_fields": [
            (field, sources.get((variant.pk, field.name)) if variant and variant.pk else None)
            for field in form.variant_fields
        ],
    }
    return render(request, "dashboard/product_detail.html", context)


@shop_administrator_required
@require_safe
def export_csv(request: HttpRequest, shop: Shop) -> StreamingHttpResponse:
    file_name = f"{shop.slug}-{timezone.localdate()}.csv"
    return stream_csv_download(file_name, EXPORT_COLUMNS, iter_catalogue_rows(shop))


@shop_administrator_required
@require_safe
def export_zip(request: HttpRequest, shop: Shop) -> StreamingHttpResponse:
    file_name = f"{shop.slug}-{timezone.localdate()}.zip"
    return stream_download(file_name, "application/zip", stream_catalogue_zip(shop))


def _get_edited_variant(product: Product, selection: str) -> Variant | None:
    """`selection` is a primary key, "new", or "" for the product's only variant."""
    variants = {str(variant.pk): variant for variant in product.variants.all()}
    if selection == "new":
        shown = product.shown_variant or Variant()
        return Variant(price=shown.price, url=shown.url)
    if not selection:
        return variants.popitem()[1] if len(variants) == 1 else None
    if selection not in variants:
        raise Http404
    return variants[selection]


def _delete_in_batches(request: HttpRequest, shop: Shop, products: QuerySet[Product]) -> None:
    product_ids = list(products.values_list("pk", flat=True)[:MAX_DELETIONS_PER_REQUEST])
    # One short transaction per batch, so that an import can acquire the shop's lock in between.
    for batch_ids in batched(product_ids, _DELETE_BATCH_SIZE, strict=False):
        delete_products(shop, shop.products.filter(pk__in=batch_ids))
    deleted_count = len(product_ids)
    messages.success(request, f"{deleted_count:,} product{pluralize(deleted_count, ' is,s are')} deleted.")
    if remaining_count := products.count():
        messages.warning(
            request,
            f"At most {MAX_DELETIONS_PER_REQUEST:,} products can be deleted at a time. "
            f"Delete again for the remaining {remaining_count:,}.",
        )

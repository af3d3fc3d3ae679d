"""Queries for the dashboard's pages. Each scans a shop's rows at most once."""

from collections import Counter
from collections.abc import Sequence

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Lower
from django.db.models.lookups import Exact, IsNull

from webapp.catalogue.models import Photo, Product, Role, Shop, Variant
from webapp.catalogue.selectors import PhotoCounts
from webapp.core.db import fetch_rows
from webapp.imports.models import FailedRow, ImportJob
from webapp.imports.progress import Progress, get_progress
from webapp.storage.base import storage

PRODUCT_FILTER_LABELS = {
    "": "All",
    "hidden": "Hidden",
    "sold_out": "Sold out",
    "withdrawn": "Withdrawn",
    "not_clothing": "Not clothing",
    "failed": "Photo failed",
}
_OFFERED_VARIANTS = Variant.objects.filter(product=OuterRef("pk"), withdrawn=False)
_PRODUCT_CONDITIONS = {
    "hidden": Q(hidden=True),
    "sold_out": Q(Exists(_OFFERED_VARIANTS), ~Exists(_OFFERED_VARIANTS.filter(in_stock=True))),
    "withdrawn": Q(withdrawn=True) | ~Exists(_OFFERED_VARIANTS),
}
# Counts _PRODUCT_CONDITIONS with one join. As aggregate filters, their subqueries would run for each product.
_PRODUCT_TOTALS_SQL = """
    SELECT count(*), count(*) FILTER (WHERE hidden), count(*) FILTER (WHERE NOT in_stock),
        count(*) FILTER (WHERE withdrawn OR in_stock IS NULL)
    FROM (
        SELECT hidden, product.withdrawn, bool_or(in_stock) AS in_stock FROM catalogue_product AS product
        LEFT JOIN catalogue_variant AS variant ON product_id = product.id AND NOT variant.withdrawn
        WHERE shop_id = %s GROUP BY product.id
    ) AS products
"""
# The last term holds the rest of the text. Dropping terms would make "delete all" match more products.
_MAX_SEARCH_TERMS = 10

_ProductPhoto = Product.photos.through


def get_product_totals(shop: Shop) -> dict[str, int]:
    (counts,) = fetch_rows(_PRODUCT_TOTALS_SQL, [shop.pk], replan=True)
    return dict(zip(("all_count", "hidden_count", "sold_out_count", "withdrawn_count"), counts, strict=True))


def get_photo_totals(shop: Shop) -> dict[str, PhotoCounts]:
    """Return the counts by role. Unlike in `count_photos`, a shared photo counts once."""
    counts: dict[str, Counter[str]] = {role: Counter() for role in Role.values}
    for role, status, count in shop.photos.values_list("role", "status").annotate(count=Count("*")):
        counts[role][status] = count
    return {role: PhotoCounts.from_statuses(status_counts) for role, status_counts in counts.items()}


def find_products(shop: Shop, text: str = "", filter_name: str = "") -> QuerySet[Product]:
    """Return the products that contain every term of `text`, newest first.

    `filter_name` is a key of PRODUCT_FILTER_LABELS.
    """
    products = shop.products.filter(_PRODUCT_CONDITIONS.get(filter_name, Q())).order_by("-pk")
    if filter_name in (Photo.Status.FAILED, Photo.Status.NOT_CLOTHING):
        links = _ProductPhoto.objects.filter(photo__shop=shop, photo__status=filter_name)
        if filter_name == Photo.Status.NOT_CLOTHING:
            # Exclude products that also have a searchable photo. PostgreSQL runs a scalar subquery only for
            # the candidate rows, whereas for NOT EXISTS it would join the entire catalogue.
            searchable_links = _ProductPhoto.objects.filter(
                product=OuterRef("product"), photo__status=Photo.Status.INDEXED
            )
            links = links.filter(IsNull(Subquery(searchable_links.values("pk")[:1]), True))
        products = products.filter(pk__in=links.values("product_id"))
    for term in text.replace("\0", "").strip().split(maxsplit=_MAX_SEARCH_TERMS - 1):
        products = products.filter(search_text__contains=Lower(Value(term)))
    return products


def get_products_with_first_photo(product_ids: Sequence[int]) -> list[tuple[Product, Photo | None]]:
    """Pair each product with its first photo, preferring photos that have not failed."""
    has_failed = Exact(F("photo__status"), Photo.Status.FAILED.value)
    links = _ProductPhoto.objects.filter(product_id__in=product_ids).order_by("product_id", has_failed, "pk")
    first_photos = {
        link.product_id: link.photo for link in links.distinct("product_id").select_related("photo")
    }
    products = Product.objects.filter(pk__in=product_ids).prefetch_related("variants").order_by("-pk")
    return [(product, first_photos.get(product.pk)) for product in products]


def get_product_photos(product: Product) -> list[Photo]:
    """Return the photos in the order in which they were imported."""
    links = _ProductPhoto.objects.filter(product=product).select_related("photo").order_by("pk")
    return [link.photo for link in links]


def is_correctable(photo: Photo) -> bool:
    """Return True for a catalogue photo that has been decoded at least once.

    Its status is ignored, so that a correction that made the analysis fail can be undone.
    """
    paths = photo.original_path, photo.thumbnail_path
    return photo.role == Role.CATALOGUE and all(map(storage.exists, paths))


def get_job_summaries(jobs: Sequence[ImportJob]) -> list[tuple[ImportJob, Progress | None, int]]:
    """Return (job, progress, failed row count) for each job. The progress is None unless it is active."""
    failed_rows = FailedRow.objects.filter(job_id__in=[job.pk for job in jobs]).order_by()
    failed_row_counts = dict(failed_rows.values_list("job_id").annotate(count=Count("*")))
    return [
        (job, get_progress(job) if job.is_active else None, failed_row_counts.get(job.pk, 0)) for job in jobs
    ]

"""Imports tables without running inference, and reads the catalogue back as plain values."""

from tests.support.feeds import start_import
from webapp.catalogue.models import Photo
from webapp.imports.progress import update_photo_counts
from webapp.imports.runner import run_job
from webapp.imports.undo import request_undo

INITIAL_TABLE = """\
id,image,title,brand,variant,colour,size,price,url,in_stock
a,blue.jpg,Linen shirt,Acme,a-1,Blue,S,40,https://shop.example/blue,yes
a,blue.jpg,,,a-2,Blue,M,40,https://shop.example/blue,no
a,red.jpg,,,a-3,Red,M,50,https://shop.example/red,yes
a,back.jpg,,,,,,,,
b,plain.jpg,Wrap skirt,,,,,30,,yes
"""
PRODUCT_FIELDS = ("title", "category", "brand", "department", "tags", "currency", "hidden", "withdrawn")
VARIANT_FIELDS = (
    *("external_id", "barcode", "colour", "size", "price", "sale_price", "sale_starts_at", "sale_ends_at"),
    *("in_stock", "url", "withdrawn", "photo__digest"),
)


def finish_without_analysis(job):
    run_job(job.pk)
    job.shop.photos.filter(status=Photo.Status.PENDING).update(status=Photo.Status.NOT_CLOTHING)
    update_photo_counts(job)
    return job


def import_text(shop, directory, text, name="feed.csv", **options):
    (directory / name).write_text(text)
    return finish_without_analysis(start_import(shop, directory / name, **options))


def undo_import(job):
    assert request_undo(job, "admin"), job.undo_error_message
    run_job(job.pk)
    job.refresh_from_db()
    assert job.status == "undone", job.failure
    return job.undo_report


def get_photo_values(product, field):
    links = product.photos.through.objects.filter(product=product).order_by("pk")
    return list(links.values_list(f"photo__{field}", flat=True))


def get_catalogue_state(shop):
    """Return every value that a shopper or an administrator can see, by external id."""
    return {
        product.external_id: {name: getattr(product, name) for name in PRODUCT_FIELDS}
        | {
            "photos": get_photo_values(product, "digest"),
            "variants": list(product.variants.values(*VARIANT_FIELDS)),
        }
        for product in shop.products.all()
    }


def get_variant_values(shop, external_id, *fields):
    variants = shop.products.get(external_id=external_id).variants
    return list(variants.values_list(*fields, flat=len(fields) == 1))

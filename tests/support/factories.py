"""Sample products with synthetic photos, and functions that import and index them."""

from functools import cache

from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.synthetic_images import draw_landscape, encode_image, make_garment_jpeg
from webapp.catalogue.analysis import analyse_photo
from webapp.catalogue.models import Product, Role, Variant
from webapp.catalogue.models.products import VARIANT_VALUE_FIELDS
from webapp.catalogue.photo_queue import claim_photo
from webapp.catalogue.sizes import normalize_size
from webapp.imports.persistence import import_records
from webapp.imports.types import VARIANT_FIELDS, PhotoSource, ProductRecord, VariantRecord
from webapp.imports.uploads import get_job_prefix
from webapp.storage.base import storage

get_garment_jpeg = cache(make_garment_jpeg)
LANDSCAPE_JPEG = encode_image(draw_landscape())

# The IDs contain no garment nouns, so regions are predicted from the photos alone.
SAMPLE_PHOTOS = {
    "u1": get_garment_jpeg("t-shirt", "red"),
    "u2": get_garment_jpeg("t-shirt", "blue", "striped"),
    "u3": get_garment_jpeg("shirt", "navy"),
    "u4": get_garment_jpeg("sweater", "green"),
    "u5": get_garment_jpeg("dress", "yellow"),
    "u6": get_garment_jpeg("t-shirt", "green"),
    "l1": get_garment_jpeg("trousers", "blue"),
    "l2": get_garment_jpeg("skirt", "purple"),
    "l3": get_garment_jpeg("shorts", "beige"),
}


def make_product_record(external_id, *photos, **fields):
    sources = [
        PhotoSource(f"{external_id}-{index}.jpg", lambda photo=photo: photo)
        for index, photo in enumerate(photos)
    ]
    values = {name: fields.pop(name) for name in list(fields) if name in VARIANT_FIELDS - {"withdrawn"}}
    return ProductRecord(external_id, tuple(sources), fields, (VariantRecord(values),) if values else ())


SAMPLE_PRODUCTS = [make_product_record(external_id, photo) for external_id, photo in SAMPLE_PHOTOS.items()]


def create_product(shop, external_id, variants=({},), **fields):
    """Store a product without the importer. Variant fields in `fields` apply to each of `variants`."""
    defaults = {
        name: fields.pop(name) for name in VARIANT_VALUE_FIELDS if name in fields.keys() - {"withdrawn"}
    }
    product = shop.products.create(external_id=external_id, **fields)
    replace_variants(product, *(defaults | values for values in variants))
    return product


def replace_variants(product, *variants):
    product.variants.all().delete()
    return Variant.objects.bulk_create(
        Variant(product=product, position=position, size_key=normalize_size(values.get("size", "")), **values)
        for position, values in enumerate(variants)
    )


def bulk_create_products(products):
    """Store unsaved products, each with a default variant."""
    products = Product.objects.bulk_create(products)
    Variant.objects.bulk_create(Variant(product=product) for product in products)
    return products


def import_products(shop, records, role=Role.CATALOGUE):
    return import_records(shop, role, records)


def process_pending_photos():
    """Drain the photo queue synchronously, as the workers would."""
    while claim := claim_photo():
        analyse_photo(claim)


def import_and_index(shop, records, role=Role.CATALOGUE):
    import_products(shop, records, role)
    process_pending_photos()


def make_upload(content, name="photo.jpg"):
    return SimpleUploadedFile(name, content)


def has_stored_files(job):
    return any(storage.list_files(get_job_prefix(job)))

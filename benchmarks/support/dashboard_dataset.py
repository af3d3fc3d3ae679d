"""Database rows for a large shop with an import in progress, and the URL paths of its dashboard pages."""

import hashlib
import random
from decimal import Decimal

from django.db import connection, transaction
from django.test import Client
from django.utils import timezone

from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.catalogue.models import DEFAULT_SHOP_SLUG, Department, Photo, Product, Role, Shop, Variant
from webapp.catalogue.sizes import normalize_size
from webapp.imports.models import FailedRow, ImportJob, PendingPhoto

_BATCH_SIZE = 2000
_COLOURS = ("Black", "White", "Navy", "Red", "Olive", "Beige", "Grey", "Pink")
_MATERIALS = ("cotton", "linen", "wool", "silk", "denim", "jersey")
_CATEGORIES = ("shirt", "dress", "trousers", "skirt", "jacket", "sweater", "shorts")
# The "working" photos have no claim, so no worker processes them and no sweep requeues them.
_STATUS_PERCENTAGES = {"indexed": 60, "working": 30, "not_clothing": 5, "failed": 5}


def populate_default_shop(product_count: int, photos_per_product: int) -> Shop:
    shop, rng = Shop.objects.get(slug=DEFAULT_SHOP_SLUG), random.Random(0)
    photo_count = product_count * photos_per_product
    ImportJob.objects.bulk_create(ImportJob(shop=shop, name="feed.xml", status="done") for _ in range(100))
    with transaction.atomic():
        job = shop.imports.create(
            name="catalogue.csv",
            status=ImportJob.Status.INDEXING,
            started_at=timezone.now(),
            photos_listed=photo_count,
            photos_indexed=photo_count * (100 - _STATUS_PERCENTAGES["working"]) // 100,
        )
        _create_photos(shop, Role.AUXILIARY, range(product_count // 20), rng)
        for start in range(0, product_count, _BATCH_SIZE):
            _create_products(
                job, range(start, min(start + _BATCH_SIZE, product_count)), photos_per_product, rng
            )
    with connection.cursor() as cursor:
        # Autovacuum would do this within a minute in production.
        cursor.execute("VACUUM ANALYZE")
    return shop


def get_page_paths(shop: Shop) -> dict[str, str]:
    """Return the URL path of each page to time, by description."""
    product, job = shop.products.latest("pk"), shop.imports.latest("pk")
    photo_id = shop.garments.earliest("pk").photo_id
    last_page = "page=1000000"
    paths = {
        "overview (also polled)": "",
        "products": "products/",
        "products, middle page": f"products/?page={shop.products.count() // 120}",
        "products, last page": f"products/?{last_page}",
        "search, common word": "products/?q=shirt",
        "search, common word, last page": f"products/?q=shirt&{last_page}",
        "search, three words": "products/?q=navy+linen+dress",
        "search, one id": "products/?q=SKU-0000042",
        "search, all products match": f"products/?q=relaxed&{last_page}",
        "search, no match": "products/?q=zebra",
        "hidden": f"products/?show=hidden&{last_page}",
        "not clothing": "products/?show=not_clothing",
        "not clothing, last page": f"products/?show=not_clothing&{last_page}",
        "search within failed photos": f"products/?show=failed&q=shirt&{last_page}",
        "product detail": f"products/{product.pk}/",
        "photo detail": f"photos/{photo_id}/",
        "large image": f"photos/{photo_id}/large.jpg",
        "auxiliary, last page": f"auxiliary/?{last_page}",
        "failed photos, last page": f"failures/?{last_page}",
        "import jobs": "jobs/",
        "import job, last page": f"jobs/{job.pk}/?{last_page}",
    }
    paths |= {
        name: f"{name}/" for name in ("import", "learning", "settings", "administrators", "keys", "reindex")
    }
    return {name: f"/manage/{shop.slug}/{path}" for name, path in paths.items()}


def create_session_cookie(shop: Shop) -> str:
    client = Client()
    client.force_login(shop.administrators.earliest("pk"))
    return "; ".join(f"{name}={cookie.value}" for name, cookie in client.cookies.items())


def _create_products(job: ImportJob, indices: range, photos_per_product: int, rng: random.Random) -> None:
    products = Product.objects.bulk_create(_build_product(job.shop, index, rng) for index in indices)
    photo_indices = range(indices.start * photos_per_product, indices.stop * photos_per_product)
    photos = _create_photos(job.shop, Role.CATALOGUE, photo_indices, rng)
    links = [(products[index // photos_per_product], photo) for index, photo in enumerate(photos)]
    link_model = Product.photos.through
    link_model.objects.bulk_create(
        link_model(product_id=product.pk, photo_id=photo.pk) for product, photo in links
    )
    Variant.objects.bulk_create(variant for product in products for variant in _build_variants(product, rng))
    PendingPhoto.objects.bulk_create(
        PendingPhoto(job=job, photo=photo, name=photo.name, external_id=product.external_id, is_new=True)
        for product, photo in links
        if photo.status == Photo.Status.WORKING
    )
    FailedRow.objects.bulk_create(
        FailedRow(
            job=job,
            line=product.pk,
            external_id=product.external_id,
            photo_name=photo.name,
            error_message=photo.error_message,
        )
        for product, photo in links
        if photo.error_message
    )


def _build_product(shop: Shop, index: int, rng: random.Random) -> Product:
    category = rng.choice(_CATEGORIES)
    return Product(
        shop=shop,
        external_id=f"SKU-{index:07}",
        title=f"{rng.choice(_COLOURS)} {rng.choice(_MATERIALS)} {category} with a relaxed fit",
        category=f"Apparel & Accessories > Clothing > {category.title()}",
        brand=f"Brand {index % 300}",
        department=rng.choice(Department.values),
        tags=[rng.choice(_COLOURS), "new in", f"material: {rng.choice(_MATERIALS)}"],
        currency="EUR",
        hidden=rng.random() < 0.02,
    )


def _build_variants(product: Product, rng: random.Random) -> list[Variant]:
    values = {
        "price": Decimal(rng.randrange(990, 19990)) / 100,
        "in_stock": rng.random() < 0.9,
        "url": f"https://shop.example/products/garment-with-a-relaxed-fit-{product.pk}",
    }
    return [
        Variant(product_id=product.pk, position=position, size=size, size_key=normalize_size(size), **values)
        for position, size in enumerate("SM")
    ]


def _create_photos(shop: Shop, role: Role, indices: range, rng: random.Random) -> list[Photo]:
    statuses = rng.choices(list(_STATUS_PERCENTAGES), list(_STATUS_PERCENTAGES.values()), k=len(indices))
    feature_version_id, now = get_or_create_active_feature_version(shop.pk).id, timezone.now()
    return Photo.objects.bulk_create(
        Photo(
            shop=shop,
            role=role,
            digest=hashlib.sha256(f"{role} {index}".encode()).hexdigest(),
            name=f"https://cdn.shop.example/files/products/{index}.jpg",
            status=status,
            status_changed_at=now,
            feature_version_id=feature_version_id,
            error_message="The server returned 404 Not Found." if status == Photo.Status.FAILED else "",
        )
        for index, status in zip(indices, statuses, strict=True)
    )

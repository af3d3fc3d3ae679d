"""Deletes products, and the photos and files that are no longer used."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import batched

from django.db import transaction
from django.db.models import QuerySet

from webapp.catalogue.models import Photo, Product, Shop
from webapp.storage.base import storage

_DELETE_BATCH_SIZE = 2000


def lock_shop(shop: Shop) -> None:
    """Serialise catalogue writes, which would otherwise race to create, link and delete the same rows."""
    Shop.objects.select_for_update(no_key=True).get(pk=shop.pk)


@transaction.atomic
def delete_products(shop: Shop, products: QuerySet[Product]) -> None:
    """Delete `products`, and those of their photos that no other product uses."""
    lock_shop(shop)
    product_ids = list(products.filter(shop=shop).values_list("pk", flat=True))
    for batch_ids in batched(product_ids, _DELETE_BATCH_SIZE, strict=False):
        links = Product.photos.through.objects.filter(product_id__in=batch_ids)
        photo_ids = set(links.values_list("photo_id", flat=True))
        Product.objects.filter(pk__in=batch_ids).delete()
        delete_orphaned_photos(photo_ids)


@transaction.atomic
def delete_failed_photos(shop: Shop) -> None:
    """Delete the shop's failed photos, and then its products that have no photo."""
    lock_shop(shop)
    delete_photos(shop.photos.filter(status=Photo.Status.FAILED))
    delete_products(shop, shop.products.filter(photos=None))


def delete_orphaned_photos(photo_ids: Collection[int]) -> None:
    """Delete those of `photo_ids` that belong to no product."""
    delete_photos(Photo.objects.filter(pk__in=photo_ids, products=None))


@transaction.atomic
def delete_photos(photos: QuerySet[Photo]) -> None:
    """Delete `photos`, and their files once the transaction commits."""
    # Without the lock, a worker could insert a garment between the cascade and the photo's deletion.
    locked_photos = list(Photo.objects.filter(pk__in=photos.values("pk")).order_by("pk").select_for_update())

    for batch in batched(locked_photos, _DELETE_BATCH_SIZE, strict=False):
        Photo.objects.filter(pk__in=[photo.pk for photo in batch]).delete()
        transaction.on_commit(partial(_delete_files, batch))


@transaction.atomic
def _delete_files(photos: Sequence[Photo]) -> None:
    """Delete the files of one shop's deleted photos, unless an import has created those photos again."""
    shop_id = photos[0].shop_id
    list(Shop.objects.select_for_update(no_key=True).filter(pk=shop_id))
    recreated = Photo.objects.filter(shop_id=shop_id, digest__in=[photo.digest for photo in photos])
    recreated_digests = set(recreated.values_list("digest", flat=True))
    for photo in photos:
        if photo.digest not in recreated_digests:
            storage.delete(photo.original_path)
            storage.delete(photo.thumbnail_path)

"""Creates the `Photo` rows of planned photos, with the region that each product's text declares."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import NamedTuple

from django.db.models.functions import Now
from django.utils import timezone

from s2s_engine.text.product_titles import infer_product_region
from webapp.catalogue.models import Photo, Role, Shop
from webapp.catalogue.photo_queue import queue_photos, retry_failed_photos
from webapp.imports.models import PhotoOrigin
from webapp.imports.photos import get_original_path, store_photo
from webapp.imports.plans import PhotoRef, ProductPlan
from webapp.storage.base import storage


class StoredPhoto(NamedTuple):
    id: int
    status: str
    is_new: bool = False


class PhotoRows:
    """The `Photo` rows of one transaction, which must hold the shop's lock."""

    def __init__(self, shop: Shop, role: Role, import_size: int = 0) -> None:
        self._shop, self._role, self._import_size = shop, role, import_size
        self.by_digest: dict[str, StoredPhoto] = {}
        self._conversions: dict[tuple[str, str], PhotoRef] = {}  # (digest, new region) -> photo

    def load_rows(self, digests: Iterable[str]) -> None:
        photos = self._shop.photos.filter(digest__in=set(digests) - self.by_digest.keys())
        for digest, pk, status in photos.values_list("digest", "pk", "status"):
            self.by_digest[digest] = StoredPhoto(pk, status)

    def is_lost(self, photo: PhotoRef) -> bool:
        """Return True if the photo was deleted after its download was skipped. Call `load_rows` first."""
        if photo.digest in self.by_digest or photo.error_message or photo.was_written:
            return False
        return not photo.was_read or not storage.exists(get_original_path(self._shop, photo.digest))

    def save_photos(self, photos: Collection[PhotoRef]) -> None:
        """Create the missing rows, and queue the new photos and the failed ones that were read again."""
        self.load_rows(photo.digest for photo in photos)
        missing_photos: dict[str, PhotoRef] = {}
        retry_ids = set()
        for photo in photos:
            if (stored := self.by_digest.get(photo.digest)) is None:
                missing_photos.setdefault(photo.digest, photo)
            elif photo.was_read and stored.status == Photo.Status.FAILED:
                retry_ids.add(stored.id)
        if retry_ids:
            retry_failed_photos(Photo.objects.filter(pk__in=retry_ids), self._import_size)
        new_rows = Photo.objects.bulk_create(map(self._build_row, missing_photos.values()))
        if pending_ids := [row.pk for row in new_rows if row.has_original]:
            queue_photos(Photo.objects.filter(pk__in=pending_ids), self._import_size)
        for row in new_rows:
            self.by_digest[row.digest] = StoredPhoto(row.pk, row.status, is_new=True)
        self._save_origins([photo for photo in photos if photo.origin_key])

    def _build_row(self, photo: PhotoRef) -> Photo:
        return Photo(
            shop=self._shop,
            role=self._role,
            digest=photo.digest,
            declared_region=photo.declared_region,
            name=photo.name,
            has_original=not photo.error_message,
            error_message=photo.error_message,
            status=Photo.Status.FAILED if photo.error_message else Photo.Status.PENDING,
            status_changed_at=Now(),
        )

    def _save_origins(self, photos: Sequence[PhotoRef]) -> None:
        if not photos:
            return
        now = timezone.now()
        for key, validators in {
            photo.origin_key: photo.validators for photo in photos if not photo.was_read
        }.items():
            PhotoOrigin.objects.filter(key=key).update(checked_at=now, **asdict(validators))
        origins = {
            (photo.origin_key, self.by_digest[photo.digest].id): photo.validators
            for photo in photos
            if photo.was_read
        }
        PhotoOrigin.objects.filter(key__in={key for key, _ in origins}).delete()
        PhotoOrigin.objects.bulk_create(
            PhotoOrigin(key=key, photo_id=photo_id, checked_at=now, **asdict(validators))
            for (key, photo_id), validators in origins.items()
        )

    def align_regions(self, plans: Sequence[ProductPlan]) -> None:
        """Replace each planned photo whose declared region contradicts its product's title and category.

        The region is part of a photo's digest, so another region means another row with the same content.
        """
        for plan in plans:
            if not plan.may_change_region:
                continue
            region = infer_product_region(plan["title"], plan["category"]) or ""
            photos = {digest: self._convert_photo(plan.photos[digest], region) for digest in plan["photos"]}
            plan.photos |= {photo.digest: photo for photo in photos.values()}
            plan["photos"] = list(dict.fromkeys(photo.digest for photo in photos.values()))
            for variant in plan.variants:
                if variant["photo"] in photos:
                    variant["photo"] = photos[variant["photo"]].digest
        self.save_photos(self._conversions.values())
        self._copy_origins()

    def _convert_photo(self, photo: PhotoRef, region: str) -> PhotoRef:
        key = photo.digest, region
        if photo.declared_region != region and not photo.error_message and key not in self._conversions:
            with (
                suppress(FileNotFoundError),
                storage.open(get_original_path(self._shop, photo.digest)) as file,
            ):
                self._conversions[key] = store_photo(self._shop, self._role, photo.name, region, file.read())
        return self._conversions.get(key, photo)

    def _copy_origins(self) -> None:
        """Let the converted photos inherit the origins of their sources, so that they are not downloaded."""
        if not self._conversions:
            return
        new_ids: dict[str, set[int]] = {}
        for (digest, _), photo in self._conversions.items():
            new_ids.setdefault(digest, set()).add(self.by_digest[photo.digest].id)
        targets = PhotoOrigin.objects.filter(photo_id__in=set().union(*new_ids.values()))
        existing = set(targets.values_list("key", "photo_id"))
        sources = PhotoOrigin.objects.filter(photo__shop=self._shop, photo__digest__in=new_ids)
        PhotoOrigin.objects.bulk_create(
            PhotoOrigin(
                key=key, photo_id=photo_id, checked_at=checked_at, etag=etag, last_modified=last_modified
            )
            for digest, key, checked_at, etag, last_modified in sources.values_list(
                "photo__digest", "key", "checked_at", "etag", "last_modified"
            )
            for photo_id in new_ids[digest]
            if (key, photo_id) not in existing
        )

    def get_linked_rows(self, plan: ProductPlan, photos: Sequence[PhotoRef]) -> list[tuple[str, StoredPhoto]]:
        """Return the name and row of each of `photos` that the product has after `plan` is applied."""
        rows = []
        for photo in photos:
            digest = photo.digest
            if digest not in plan["photos"]:
                region = infer_product_region(plan["title"], plan["category"]) or ""
                digest = self._conversions.get((digest, region), photo).digest
            if digest in plan["photos"]:
                rows.append((photo.name, self.by_digest[digest]))
        return rows

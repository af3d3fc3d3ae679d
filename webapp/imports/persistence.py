"""Plans and saves a batch of records: the write path that import jobs, API writes and uploads share."""

import hashlib
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import NamedTuple

from django.db import transaction

from webapp.catalogue.identifiers import normalize_id
from webapp.catalogue.models import MAX_EXTERNAL_ID_LENGTH, Photo, Role, Shop
from webapp.catalogue.products import delete_photos, lock_shop
from webapp.imports.errors import MergeError
from webapp.imports.formats.photos import derive_title
from webapp.imports.history import Author
from webapp.imports.photo_rows import PhotoRows, StoredPhoto
from webapp.imports.photos import PhotoDownloader, compute_photo_digest
from webapp.imports.planning import MergeRules, merge_record
from webapp.imports.plans import PhotoRef, ProductPlan, load_plans
from webapp.imports.types import ChangeType, PhotoSource, ProductRecord, RowError
from webapp.imports.writing import apply_plans

_HASH_SUFFIX_LENGTH = 8


@dataclass(frozen=True)
class ImportContext:
    """The parameters that all batches of one import share."""

    downloader: PhotoDownloader
    author: Author
    rules: MergeRules
    import_size: int = 0  # the import's total number of photos, which sets their queue priority
    # Digests of stored photos that the source references. They are not deleted while orphaned, because a
    # later batch may link them to another product.
    protected_digests: Set[str] = frozenset()
    # Removes from the plans the changes that a retry must not make.
    restrict_plans: Callable[[Sequence[ProductPlan]], None] = lambda plans: None

    @property
    def shop(self) -> Shop:
        return self.downloader.shop

    @property
    def role(self) -> Role:
        return self.downloader.role


class SavedRecord(NamedTuple):
    record: ProductRecord
    change: ChangeType
    photos: list[tuple[str, StoredPhoto]]  # the listed photos, with their names


@dataclass
class SaveResult:
    saved: list[SavedRecord] = field(default_factory=list)
    errors: list[RowError] = field(default_factory=list)


def import_records(
    shop: Shop, role: Role, records: Sequence[ProductRecord], author: str = "Upload"
) -> SaveResult:
    """Import a few records synchronously, without an ImportJob."""
    context = ImportContext(
        PhotoDownloader(shop, role),
        Author(author),
        MergeRules(shop_currency=shop.currency),
        import_size=sum(len(record.photos) for record in records),
    )
    return save_records(context, records, context.downloader.download_photos(records))


@transaction.atomic
def import_uploaded_photo(
    shop: Shop, role: Role, file_name: str, content: bytes, author: str = "Upload"
) -> None:
    """Import one photo as a product named after its file. An existing product is never overwritten."""
    lock_shop(shop)
    stem = normalize_id(PurePosixPath(file_name).stem[: MAX_EXTERNAL_ID_LENGTH - _HASH_SUFFIX_LENGTH - 1])
    record = ProductRecord(stem, (PhotoSource(file_name, lambda: content),), {"title": derive_title(stem)})
    existing_product = shop.products.filter(external_id=stem).first()
    if existing_product and role == Role.CATALOGUE:
        regions = set(existing_product.photos.values_list("declared_region", flat=True))
        digests = [compute_photo_digest(role, region, content) for region in regions]
        if existing_product.photos.filter(digest__in=digests):
            return
        # Phones give different photos the same file name.
        suffix = hashlib.sha256(content).hexdigest()[:_HASH_SUFFIX_LENGTH]
        record = replace(record, external_id=f"{stem}-{suffix}")
    import_records(shop, role, [record], author)


def plan_records(
    context: ImportContext,
    records: Sequence[ProductRecord],
    downloads: Sequence[Sequence[PhotoRef]],
) -> tuple[dict[str, ProductPlan], list[RowError]]:
    """Return the plans of the valid records by external id, and an error for each other record."""
    plans, errors = load_plans(context.shop, [record.external_id for record in records]), []
    for record, photos in zip(records, downloads, strict=True):
        try:
            merge_record(plans[record.external_id], record, photos, context.rules)
        except MergeError as error:
            errors.append(RowError(error.line or record.line, record.external_id, str(error)))
            del plans[record.external_id]
    context.restrict_plans(list(plans.values()))
    return plans, errors


@transaction.atomic
def save_records(
    context: ImportContext, records: Sequence[ProductRecord], downloads: list[list[PhotoRef]]
) -> SaveResult:
    """Save `records`. `downloads` is the result of `context.downloader` for them."""
    lock_shop(context.shop)
    photo_rows = PhotoRows(context.shop, context.role, context.import_size)
    photo_rows.load_rows(photo.digest for photos in downloads for photo in photos)
    for index, photos in enumerate(downloads):
        # A product may have been deleted, with its photos, between the download and the lock.
        if any(map(photo_rows.is_lost, photos)):
            (downloads[index],) = context.downloader.download_photos([records[index]])
    photo_rows.save_photos([photo for photos in downloads for photo in photos])
    if context.role == Role.AUXILIARY:
        return _finish_auxiliary_photos(context.shop, records, downloads, photo_rows.by_digest)
    plans, errors = plan_records(context, records, downloads)
    apply_plans(context.shop, list(plans.values()), context.author, photo_rows, context.protected_digests)
    result = SaveResult(errors=errors)
    for record, photos in zip(records, downloads, strict=True):
        if plan := plans.get(record.external_id):
            change: ChangeType = "created" if plan.is_new else "updated" if plan.is_changed else "unchanged"
            result.saved.append(SavedRecord(record, change, photo_rows.get_linked_rows(plan, photos)))
    return result


def _finish_auxiliary_photos(
    shop: Shop,
    records: Sequence[ProductRecord],
    downloads: list[list[PhotoRef]],
    rows_by_digest: Mapping[str, StoredPhoto],
) -> SaveResult:
    # A corrected file replaces the failed photo of the same name.
    names = [source.name for record in records for source in record.photos]
    failed_photos = shop.photos.filter(role=Role.AUXILIARY, status=Photo.Status.FAILED, name__in=names)
    delete_photos(failed_photos.exclude(digest__in=rows_by_digest))
    result = SaveResult()
    for record, photos in zip(records, downloads, strict=True):
        rows = [(photo.name, rows_by_digest[photo.digest]) for photo in photos]
        is_new = any(row.is_new for _, row in rows)
        result.saved.append(SavedRecord(record, "created" if is_new else "unchanged", rows))
    return result

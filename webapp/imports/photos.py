"""Copies the photos of product records into storage. This slow part of an import holds no database lock."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import PurePosixPath
from typing import NamedTuple

from django.core.files.base import ContentFile
from django.utils import timezone

from s2s_engine.photos import strip_metadata
from s2s_engine.text.product_titles import infer_product_region
from webapp.catalogue.models import Photo, Role, Shop
from webapp.imports.errors import FailureReason, PhotoUnavailableError
from webapp.imports.http_client import Validators
from webapp.imports.models import PhotoOrigin
from webapp.imports.photo_sources import STORED_PHOTO_PREFIX
from webapp.imports.plans import PhotoRef, ProductPlan, load_plans
from webapp.imports.types import PhotoSource, ProductRecord
from webapp.storage.base import storage

DOWNLOAD_CONCURRENCY = 8
# An import revalidates this many of its known URLs, oldest first, and all that exceed MAX_VALIDATION_AGE.
# One request for each photo would make the sync of a large unchanged feed take hours.
REVALIDATIONS_PER_IMPORT = 500
MAX_VALIDATION_AGE = timedelta(days=7)

_MISSING_FILE_REASONS = (FailureReason.MISSING_FROM_UPLOAD, FailureReason.FILE_NOT_FOUND)
_PHOTO_COLUMNS = ("digest", "declared_region", "status")


class _CachedPhoto(NamedTuple):
    """A photo that an earlier import stored from the same origin."""

    digest: str
    declared_region: str
    status: str
    checked_at: datetime | None = None
    etag: str = ""
    last_modified: str = ""


@dataclass
class _DownloadTask:
    """One file, which is read at most once, however many products list it."""

    source: PhotoSource
    origin_key: str
    cached_photos: list[_CachedPhoto]
    revalidate: bool = False
    # A file becomes one photo per declared region. The dict stays empty if the cached photos are valid.
    regions: set[str] = field(default_factory=set)
    results_by_region: dict[str, PhotoRef] = field(default_factory=dict)
    is_missing: bool = False
    confirmed_validators: Validators | None = None  # set if revalidation found no change

    @property
    def is_resolved(self) -> bool:
        statuses = [photo.status for photo in self.cached_photos]
        return len(statuses) == 1 and statuses[0] != Photo.Status.FAILED and not self.revalidate


@dataclass(frozen=True)
class PhotoDownloader:
    shop: Shop
    role: Role
    import_size: int = 0  # the import's total number of photos; 0 disables revalidation
    dry_run: bool = False  # make no request and store nothing

    def download_photos(self, records: Sequence[ProductRecord]) -> list[list[PhotoRef]]:
        """Return a result for each photo of each record. A photo with an unchanged origin is not read."""
        tasks = self._create_tasks(records)
        self._select_revalidations(
            [task for task in tasks.values() if task.source.fetch and task.cached_photos]
        )
        # The stored product is not needed for a record whose photos each have one valid cache entry.
        external_ids = [
            record.external_id
            for record in records
            if self.role == Role.CATALOGUE
            and not all(tasks[source.name].is_resolved for source in record.photos)
        ]
        plans = load_plans(self.shop, external_ids)
        regions = {}
        for record in records:
            plan = plans.get(record.external_id)
            for task in (tasks[source.name] for source in record.photos):
                if self._needs_read(task, plan):
                    if record.external_id not in regions:
                        regions[record.external_id] = _guess_region(record, plan)
                    task.regions.add(regions[record.external_id])
        self._run_tasks([task for task in tasks.values() if task.regions])
        return [
            [
                _get_result(
                    tasks[source.name], plans.get(record.external_id), regions.get(record.external_id)
                )
                for source in record.photos
            ]
            for record in records
        ]

    def _create_tasks(self, records: Sequence[ProductRecord]) -> dict[str, _DownloadTask]:
        """Return one task per distinct photo name."""
        sources = {source.name: source for record in records for source in record.photos}
        origin_keys = {
            name: compute_origin_key(self.shop, self.role, source) for name, source in sources.items()
        }
        cached_photos = defaultdict(list)  # by origin key, or by name for stored-photo references
        origins = PhotoOrigin.objects.filter(key__in=set(origin_keys.values()) - {""})
        photo_columns = (f"photo__{name}" for name in _PHOTO_COLUMNS)
        for key, *columns in origins.values_list(
            "key", *photo_columns, "checked_at", "etag", "last_modified"
        ):
            cached_photos[key].append(_CachedPhoto(*columns))
        digests = [
            name.removeprefix(STORED_PHOTO_PREFIX) for name in sources if name.startswith(STORED_PHOTO_PREFIX)
        ]
        for row in self.shop.photos.filter(role=self.role, digest__in=digests).values_list(*_PHOTO_COLUMNS):
            cached_photos[STORED_PHOTO_PREFIX + row[0]].append(_CachedPhoto(*row))
        return {
            name: _DownloadTask(source, origin_keys[name], cached_photos[origin_keys[name] or name])
            for name, source in sources.items()
        }

    def _select_revalidations(self, tasks: list[_DownloadTask]) -> None:
        if self.dry_run or not self.import_size:
            return
        quota = math.ceil(len(tasks) * REVALIDATIONS_PER_IMPORT / self.import_size)
        cutoff = timezone.now() - MAX_VALIDATION_AGE
        # An origin that was never checked predates validators. A host that sends none is not asked again.
        candidates = [
            (photo.checked_at, task)
            for task in tasks
            if (photo := task.cached_photos[0]).checked_at is None or photo.etag or photo.last_modified
        ]
        candidates.sort(key=lambda candidate: candidate[0] or cutoff)
        for index, (checked_at, task) in enumerate(candidates):
            task.revalidate = index < quota or (checked_at or cutoff) < cutoff

    def _needs_read(self, task: _DownloadTask, plan: ProductPlan | None) -> bool:
        if self.dry_run and (task.source.is_remote or plan is None or plan.is_new):
            return False
        if task.source.name.startswith(STORED_PHOTO_PREFIX):
            return not task.cached_photos
        return task.revalidate or all(photo.status == Photo.Status.FAILED for photo in task.cached_photos)

    def _run_tasks(self, tasks: list[_DownloadTask]) -> None:
        """Run remote tasks in threads. Each holds one file in memory and never queries the database."""
        with ThreadPoolExecutor(DOWNLOAD_CONCURRENCY) as executor:
            futures = [executor.submit(self._run_task, task) for task in tasks if task.source.is_remote]
            try:
                for task in tasks:
                    if not task.source.is_remote:
                        self._run_task(task)
                for future in futures:
                    future.result()
            finally:
                executor.shutdown(cancel_futures=True)

    def _run_task(self, task: _DownloadTask) -> None:
        source = task.source
        is_usable = any(photo.status != Photo.Status.FAILED for photo in task.cached_photos)
        validators = Validators(*task.cached_photos[0][-2:]) if is_usable else Validators()
        try:
            content, validators = source.fetch(validators) if source.fetch else (source.read(), validators)
        except PhotoUnavailableError as error:
            if is_usable:  # A failed revalidation leaves the stored photo in use.
                task.confirmed_validators = validators or None
                return
            digest = compute_photo_digest(
                self.role, "unavailable", f"{source.name} {error.digest_text}".encode()
            )
            task.is_missing = error.reason in _MISSING_FILE_REASONS
            for region in task.regions:
                task.results_by_region[region] = PhotoRef(digest, region, source.name, str(error))
            return
        if content is None or (is_usable and self._is_cached(task, content)):
            task.confirmed_validators = validators
            return
        for region in task.regions:
            photo = store_photo(self.shop, self.role, source.name, region, content, self.dry_run)
            task.results_by_region[region] = photo._replace(origin_key=task.origin_key, validators=validators)

    def _is_cached(self, task: _DownloadTask, content: bytes) -> bool:
        photo = task.cached_photos[0]
        return compute_photo_digest(self.role, photo.declared_region, content) == photo.digest


def _guess_region(record: ProductRecord, plan: ProductPlan | None) -> str:
    """Return the region that the product will probably have. `regions.align_photo_regions` corrects it."""
    if plan is None:
        return ""
    title, category = (
        plan[name] if name in plan["overridden_source_values"] else record.fields.get(name, plan[name])
        for name in ("title", "category")
    )
    return infer_product_region(title, category) or ""


def _get_result(task: _DownloadTask, plan: ProductPlan | None, region: str | None) -> PhotoRef:
    name, linked_photos = task.source.name, plan.photos if plan else {}
    result = task.results_by_region.get(region) if region is not None else None
    if result is None and task.cached_photos:
        photo = min(
            task.cached_photos,
            key=lambda photo: (photo.status == Photo.Status.FAILED, photo.digest not in linked_photos),
        )
        if task.confirmed_validators is None:
            return PhotoRef(photo.digest, photo.declared_region, name)
        return PhotoRef(
            photo.digest,
            photo.declared_region,
            name,
            origin_key=task.origin_key,
            validators=task.confirmed_validators,
        )
    if result is None or task.is_missing:
        # A table that is imported again without its files refers to the photos that came with it before.
        for linked_photo in linked_photos.values():
            is_same_file = name == linked_photo.name or PurePosixPath(name).stem == linked_photo.digest
            if is_same_file and (result is None or not linked_photo.error_message):
                return linked_photo
    return result or PhotoRef(f"unread {name}", "", name)  # Only a dry run leaves a photo unread.


def store_photo(
    shop: Shop, role: Role, name: str, region: str, content: bytes, dry_run: bool = False
) -> PhotoRef:
    """Write the original. Call this before creating its row, so that a row never refers to a missing file."""
    digest = compute_photo_digest(role, region, content)
    path = get_original_path(shop, digest)
    if role == Role.AUXILIARY and not dry_run:  # Street photos show people, and often carry GPS coordinates.
        content = strip_metadata(content)
    is_absent = not dry_run and (not storage.exists(path) or storage.size(path) != len(content))
    if is_absent:
        storage.save(path, ContentFile(content))
    return PhotoRef(digest, region, name, was_read=True, was_written=is_absent)


def get_original_path(shop: Shop, digest: str) -> str:
    return Photo(shop_id=shop.pk, digest=digest).original_path


def compute_origin_key(shop: Shop, role: Role, source: PhotoSource) -> str:
    """Return the value for `PhotoOrigin.key`, or "" if the source has no origin."""
    origin = source.get_origin()
    return origin and compute_photo_digest(
        role, f"origin in {shop.pk}", origin.encode(errors="backslashreplace")
    )


def compute_photo_digest(role: Role, declared_region: str, content: bytes) -> str:
    digest = hashlib.sha256(f"{role} {declared_region}\n".encode())
    digest.update(content)
    return digest.hexdigest()

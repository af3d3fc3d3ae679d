"""Records the result of every imported row, for the API."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any, Literal, NamedTuple, Self

from webapp.catalogue.models import Photo, Shop
from webapp.imports.models import ImportJob, RowBatch
from webapp.imports.persistence import SaveResult
from webapp.imports.row_store import RowStore
from webapp.imports.types import ChangeType, RowError

# Not a `type` alias, because the API reads its values with `get_args`.
RowStatus = Literal["pending", "indexed", "not_clothing", "failed", "removed"]

type RowPosition = tuple[int, int]  # a RowBatch's id, and an index into its rows

_ROW_BATCH_SIZE = 500


class RecordedRow(NamedTuple):
    line: int | None
    external_id: str
    change: ChangeType | None  # None if the row was skipped
    photos: Sequence[tuple[int, str]] = ()  # (id, name); the name is "" if the photo was already analysed
    error_message: str = ""

    def to_json(self) -> list[Any]:
        """Return the array that `RowBatch.rows` stores. Its order must not change."""
        return [self.line, self.external_id, self.change, self.photos, self.error_message]

    @classmethod
    def from_json(cls, values: Sequence[Any]) -> Self:
        line, external_id, change, photos, error_message = values
        return cls(
            line=line, external_id=external_id, change=change, photos=photos, error_message=error_message
        )


class ResultError(NamedTuple):
    photo_name: str
    message: str


@dataclass(frozen=True)
class RowResult:
    line: int | None
    external_id: str
    change: ChangeType | None
    status: RowStatus
    errors: list[ResultError]


def build_skipped_row(error: RowError) -> RecordedRow:
    return RecordedRow(error.line, error.external_id, None, error_message=error.message)


def build_recorded_rows(shop: Shop, result: SaveResult) -> Iterator[RecordedRow]:
    # A record without photos reports the product's existing photos.
    existing_photos = defaultdict(list)
    products = shop.products.filter(
        external_id__in=[item.record.external_id for item in result.saved if not item.photos]
    )
    for external_id, photo_id in products.values_list("external_id", "photos"):
        existing_photos[external_id].append((photo_id, ""))
    for record, change, photos in result.saved:
        row_photos = [(photo.id, "" if photo.status in Photo.ANALYSED else name) for name, photo in photos]
        yield RecordedRow(
            record.line, record.external_id, change, row_photos or existing_photos[record.external_id]
        )
    yield from map(build_skipped_row, result.errors)


def record_rows(job: ImportJob, rows: Iterable[RecordedRow], row_store: RowStore | None = None) -> None:
    """Store `rows`, with the cells in `row_store` of those that have failed or have a photo that may fail."""
    for batch in batched(rows, _ROW_BATCH_SIZE, strict=False):
        source_rows = {}
        for row in batch:
            may_fail = row.error_message or any(name for _, name in row.photos)
            if row_store and may_fail and (raw_rows := row_store.pop_rows(row.external_id)):
                # jsonb cannot store a NUL character.
                source_rows[row.external_id] = [
                    (line, [cell.replace("\0", "") for cell in cells]) for line, cells in raw_rows
                ]
        RowBatch.objects.create(job=job, rows=[row.to_json() for row in batch], source_rows=source_rows)


def iter_recorded_rows(job: ImportJob, start: RowPosition) -> Iterator[tuple[RowPosition, RecordedRow]]:
    batches = job.row_batches.order_by("pk").values_list("pk", "rows")
    min_batch_id = start[0]
    while batch := batches.filter(pk__gte=min_batch_id).first():
        batch_id, rows = batch
        for index, values in enumerate(rows):
            if (batch_id, index) >= start:
                yield (batch_id, index), RecordedRow.from_json(values)
        min_batch_id = batch_id + 1


def get_row_results(rows: Sequence[RecordedRow]) -> list[RowResult]:
    """Combine each row with the current status of its photos."""
    photo_ids = {photo_id for row in rows for photo_id, _ in row.photos}
    photos_by_id = Photo.objects.only("name", "status", "error_message").in_bulk(photo_ids)
    return [_build_result(row, photos_by_id) for row in rows]


def _build_result(row: RecordedRow, photos_by_id: dict[int, Photo]) -> RowResult:
    photos = [(photos_by_id[photo_id], name) for photo_id, name in row.photos if photo_id in photos_by_id]
    errors = [ResultError("", row.error_message)] if row.error_message else []
    errors += [
        ResultError(name or photo.name, photo.error_message)
        for photo, name in photos
        if photo.status == Photo.Status.FAILED
    ]
    status = "failed" if errors else get_row_status([photo.status for photo, _ in photos])
    return RowResult(row.line, row.external_id, row.change, status, errors)


def get_row_status(photo_statuses: Sequence[str]) -> RowStatus:
    if any(status in Photo.UNFINISHED for status in photo_statuses):
        return "pending"
    statuses_by_precedence: tuple[RowStatus, ...] = "indexed", "not_clothing", "failed"
    return next((status for status in statuses_by_precedence if status in photo_statuses), "removed")

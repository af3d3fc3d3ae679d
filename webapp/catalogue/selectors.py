"""Queries for a shop's photos by status."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

from django.db.models import Count, Q, QuerySet

from webapp.catalogue.models import Photo, Role, Shop


@dataclass(frozen=True)
class PhotoCounts:
    indexed: int  # Includes not_clothing.
    not_clothing: int
    pending: int
    failed: int

    @classmethod
    def from_statuses(cls, counts: Counter[str]) -> Self:
        return cls(
            indexed=sum(counts[status] for status in Photo.ANALYSED),
            not_clothing=counts[Photo.Status.NOT_CLOTHING],
            pending=sum(counts[status] for status in Photo.UNFINISHED),
            failed=counts[Photo.Status.FAILED],
        )

    @property
    def total(self) -> int:
        return self.indexed + self.pending + self.failed

    @property
    def finished(self) -> int:
        return self.indexed + self.failed

    @property
    def searchable(self) -> int:
        return self.indexed - self.not_clothing


def count_photos(shop: Shop, role: Role | None = None) -> PhotoCounts:
    """Count a shared photo once per product, so that the totals match the merchant's feed."""
    photos = shop.photos.filter(role=role) if role else shop.photos.all()
    counts: Counter[str] = Counter()
    groups = photos.values_list("status").annotate(
        link_count=Count("products"), unlinked_count=Count("pk", filter=Q(products=None))
    )
    for status, link_count, unlinked_count in groups:
        counts[status] += link_count + unlinked_count
    return PhotoCounts.from_statuses(counts)


def get_failed_photos(shop: Shop) -> QuerySet[Photo]:
    return shop.photos.filter(status=Photo.Status.FAILED).order_by("pk")

"""Stores a shopper's photo temporarily, so that it can be searched again with a new bounding box."""

from datetime import timedelta
from uuid import UUID

from django.db.models import Exists, OuterRef
from django.db.models.functions import Now

from s2s_engine.photos import encode_jpeg
from s2s_engine.types import ImageArray
from webapp.search.log import get_client_search
from webapp.search.models import QueryPhoto, Search
from webapp.search.types import SearchClient

# Shoppers are promised deletion within an hour. The difference allows for a late cleanup task.
QUERY_PHOTO_TTL = timedelta(minutes=50)
MAX_STORED_SIDE = 1024


def store_query_photo(search_id: UUID, photo: ImageArray) -> None:
    """Store `photo` re-encoded from its pixels, so that none of the upload's metadata is retained."""
    delete_expired_photos()  # Expiry must not depend on the workers alone.
    QueryPhoto.objects.create(search_id=search_id, jpeg=encode_jpeg(photo, MAX_STORED_SIDE))


def get_query_photo(client: SearchClient, search_id: UUID) -> bytes | None:
    """Return the JPEG of the client's search or of the search it refines, or None if it has expired."""
    photos = QueryPhoto.objects.filter(
        search_id=get_client_search(client, search_id).root_search_id,
        created_at__gt=Now() - QUERY_PHOTO_TTL,
    )
    jpeg = photos.values_list("jpeg", flat=True).first()
    return None if jpeg is None else bytes(jpeg)


def delete_query_photo(client: SearchClient, search_id: UUID) -> None:
    QueryPhoto.objects.filter(search_id=get_client_search(client, search_id).root_search_id).delete()


def delete_visitor_photos(client: SearchClient) -> None:
    """Delete the photos of all searches made by one browser."""
    searches = Search.objects.filter(shop_id=client.shop_id, channel=client.channel, visitor=client.visitor)
    QueryPhoto.objects.filter(Exists(searches.filter(pk=OuterRef("search_id")))).delete()


def delete_expired_photos() -> None:
    QueryPhoto.objects.filter(created_at__lte=Now() - QUERY_PHOTO_TTL).delete()

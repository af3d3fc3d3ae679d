"""Cursor pagination. Cursors are signed, so their content needs no validation."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.core import signing
from rest_framework import serializers
from rest_framework.pagination import BasePagination
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.api.serializers import RequestSerializer, ResponseSerializer

MAX_CURSOR_LENGTH = 200


class PageRequestSerializer(RequestSerializer):
    cursor = serializers.CharField(
        default="",
        allow_blank=True,
        max_length=MAX_CURSOR_LENGTH,
        help_text="The `next_cursor` of the previous page.",
    )
    limit = serializers.IntegerField(min_value=1, max_value=1000, default=100)


class PageSerializer(ResponseSerializer):
    next_cursor = serializers.CharField(allow_null=True, help_text="`null` on the last page.")


def encode_cursor(namespace: str, position: Any) -> str:
    """Return a cursor that holds the JSON value `position` and is valid only in `namespace`."""
    return signing.Signer(salt=f"cursor {namespace}").sign_object(position)


def decode_cursor(namespace: str, cursor: str) -> Any:
    try:
        return signing.Signer(salt=f"cursor {namespace}").unsign_object(cursor)
    except signing.BadSignature as error:
        raise serializers.ValidationError({"cursor": ["Not a `next_cursor` of this list."]}) from error


class SignedCursorPagination(BasePagination):
    """Keyset pagination by primary key: concurrent inserts and deletes neither repeat nor skip other rows."""

    results_key: str
    cursor_namespace: str  # a format string of the view's URL arguments
    is_descending = False

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        params = view.get_validated_data(view.query_serializer_class)
        namespace = self.cursor_namespace.format(**view.kwargs)
        start = decode_cursor(namespace, params["cursor"]) if params["cursor"] else None
        positioned_items = self.iter_items(queryset, start, params["limit"] + 1)
        page = [item for _, item in islice(positioned_items, params["limit"])]
        next_item = next(positioned_items, None)
        self.next_cursor = encode_cursor(namespace, next_item[0]) if next_item else None
        return page

    def iter_items(self, queryset: Any, start: Any, max_count: int) -> Iterator[tuple[Any, Any]]:
        """Yield (position, item) from the position `start`, or from the first item if it is None."""
        if start is not None:
            queryset = (
                queryset.filter(pk__lte=start) if self.is_descending else queryset.filter(pk__gte=start)
            )
        for row in queryset.order_by("-pk" if self.is_descending else "pk")[:max_count]:
            yield row.pk, row

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"next_cursor": self.next_cursor, self.results_key: data})

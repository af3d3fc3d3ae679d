"""The base class of all API views. Their policy classes are set in webapp.api.settings."""

from functools import cached_property
from typing import Any, NoReturn, cast

from rest_framework import exceptions
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request

from webapp.api.keys import ApiKeyCredentials
from webapp.api.serializers import RequestSerializer, ResponseSerializer
from webapp.catalogue.models import Shop
from webapp.catalogue.thumbnails import get_thumbnail_url_prefix


class ShopAPIView(GenericAPIView[Any]):
    """A view of the shop that owns the request's API key."""

    @property
    def credentials(self) -> ApiKeyCredentials:
        return cast(ApiKeyCredentials, self.request.auth)

    @cached_property
    def shop(self) -> Shop:
        return Shop.objects.get(pk=self.credentials.shop_id)

    @property
    def is_multipart(self) -> bool:
        return self.request.content_type.startswith("multipart/")

    def get_validated_data(self, serializer_class: type[RequestSerializer]) -> dict[str, Any]:
        """Validate the body of a POST request, or the query string of any other request."""
        data = self.request.data if self.request.method == "POST" else self.request.query_params
        serializer = serializer_class(data=data)
        serializer.is_valid(raise_exception=True)
        return serializer.validated_data

    def serialize_data(
        self, serializer_class: type[ResponseSerializer], instance: Any, many: bool = False
    ) -> Any:
        return serializer_class(instance, many=many, context=self.get_serializer_context()).data

    def get_serializer_context(self) -> dict[str, Any]:
        thumbnail_prefix = get_thumbnail_url_prefix(self.credentials.shop_id)
        return {"thumbnail_base_url": self.request.build_absolute_uri(thumbnail_prefix)}

    def permission_denied(self, request: Request, message: Any = None, code: Any = None) -> NoReturn:
        # DRF checks throttles after permissions, but a forbidden request also counts towards the rate limit.
        self.check_throttles(request)
        super().permission_denied(request, message, code)

    def throttled(self, request: Request, wait: float) -> NoReturn:
        message = (
            f"The API key exceeded its rate limit of {self.credentials.per_minute:,} requests per minute."
        )
        raise exceptions.Throttled(wait, message)

from typing import Any
from uuid import UUID

from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import status
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.api.base import ShopAPIView
from webapp.api.pagination import decode_cursor
from webapp.api.policies import LimitedJsonParser
from webapp.api.schema import describe_errors
from webapp.api.search.presenters import (
    MATCH_CURSOR_NAMESPACE,
    GarmentPage,
    build_garment_page,
    build_search_page,
)
from webapp.api.search.request_serializers import (
    BoxRequestSerializer,
    ClickRequestSerializer,
    DetectRequestSerializer,
    DetectUploadRequestSerializer,
    MatchesRequestSerializer,
    ProductSearchRequestSerializer,
    RefineRequestSerializer,
    SearchRequestSerializer,
    SearchUploadRequestSerializer,
)
from webapp.api.search.response_serializers import (
    ClickSerializer,
    DetectionSerializer,
    FilterChoicesSerializer,
    MatchesSerializer,
    RecommendationSerializer,
    SearchResultSerializer,
)
from webapp.api.serializers import EmptyRequestSerializer
from webapp.catalogue.filters import Filters
from webapp.core.errors import RequestError
from webapp.imports.errors import PhotoUnavailableError
from webapp.imports.http_client import HttpClient
from webapp.limits import concurrency
from webapp.search import services
from webapp.search.facets import get_facets
from webapp.search.log import get_client_search, log_click
from webapp.search.models import Channel
from webapp.search.query_photos import delete_query_photo
from webapp.search.recommendations import recommend_products
from webapp.search.types import GarmentReference, SearchClient, SearchOptions, SearchResult

DOWNLOAD_TIMEOUT = 10.0  # seconds, for all photos of one request

# A body larger than this is assumed to contain a photo.
_MAX_TEXT_BODY_BYTES = 10_000
_PHOTO_ERROR_CODES = "`empty`, `not_an_image`, `truncated`, `unfetchable`"
_SEARCH_RESPONSE = OpenApiResponse(SearchResultSerializer, "OK.")


@extend_schema(tags=["Search"])
class BaseSearchView(ShopAPIView):
    def get_client(self, data: dict[str, Any]) -> SearchClient:
        return SearchClient(self.credentials.shop_id, Channel.API, data.get("visitor", ""))

    def build_search_response(self, result: SearchResult) -> Response:
        return Response(self.serialize_data(SearchResultSerializer, build_search_page(result)))


class BasePhotoView(BaseSearchView):
    parser_classes = [LimitedJsonParser, MultiPartParser]

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        # Under overload, reject a photo before spending time on authentication and parsing.
        if int(request.META.get("CONTENT_LENGTH") or 0) > _MAX_TEXT_BODY_BYTES:
            concurrency.PHOTO_LIMITER.check_capacity()
        super().initial(request, *args, **kwargs)


class SearchView(BasePhotoView):
    @extend_schema(
        operation_id="search",
        summary="Search by photo, by text, or by both",
        request={
            "multipart/form-data": SearchUploadRequestSerializer,
            "application/json": SearchRequestSerializer,
        },
        responses={
            200: _SEARCH_RESPONSE,
            **describe_errors(has_body=True, error_codes=f"{_PHOTO_ERROR_CODES}, `bad_parts`"),
        },
    )
    def post(self, request: Request) -> Response:
        """Every garment in the photo gets its own matches. Up to four photos, sent as `image` or `image_url`,
        are treated as views of one garment. A text query alone returns a garment for each region that it may
        refer to.
        """
        data = self.get_validated_data(
            SearchUploadRequestSerializer if self.is_multipart else SearchRequestSerializer
        )
        client, options, region = self.get_client(data), _build_search_options(data), data.get("region")
        if encoded_photos := _read_photos(data):
            with concurrency.PHOTO_LIMITER.acquire_slot():
                photos = [services.decode_upload(content) for content in encoded_photos]
                result = services.search_by_photos(
                    client,
                    photos,
                    options,
                    region,
                    _get_unique_parts(data),
                    data.get("box"),
                    data["keep_photo"],
                )
        else:
            with concurrency.SEARCH_LIMITER.acquire_slot():
                result = services.search_by_text(client, options, region)
        return self.build_search_response(result)


class DetectView(BasePhotoView):
    @extend_schema(
        operation_id="detect",
        summary="Detect a photo's garments and their attributes",
        request={
            "multipart/form-data": DetectUploadRequestSerializer,
            "application/json": DetectRequestSerializer,
        },
        responses={
            200: OpenApiResponse(DetectionSerializer, "OK."),
            **describe_errors(has_body=True, error_codes=_PHOTO_ERROR_CODES),
        },
    )
    def post(self, request: Request) -> Response:
        """Nothing is searched, logged or stored."""
        data = self.get_validated_data(
            DetectUploadRequestSerializer if self.is_multipart else DetectRequestSerializer
        )
        (encoded_photo,) = _read_photos(data)
        with concurrency.PHOTO_LIMITER.acquire_slot():
            photo = services.decode_upload(encoded_photo)
            garments = services.detect_garments(
                self.credentials.shop_id, photo, data.get("region"), data.get("box")
            )
        return Response(
            self.serialize_data(DetectionSerializer, [GarmentPage(garment) for garment in garments])
        )


class RefineView(BaseSearchView):
    @extend_schema(
        operation_id="refine",
        summary="Refine earlier searches with other parts, text or filters",
        request=RefineRequestSerializer,
        responses={
            200: _SEARCH_RESPONSE,
            **describe_errors(
                404, 409, has_body=True, error_codes="`bad_parts`, `mixed_regions`, `unknown_garment`"
            ),
        },
    )
    def post(self, request: Request) -> Response:
        """No photo is sent again. Each additional example contributes its `parts` (the collar of one garment
        with the sleeves of another). Without `parts`, it is another view of the first example. The filters of
        the earlier searches are not inherited.
        """
        data = self.get_validated_data(RefineRequestSerializer)
        references = [
            GarmentReference(example["search_id"], example["garment"], _get_unique_parts(example))
            for example in data["examples"]
        ]
        with concurrency.SEARCH_LIMITER.acquire_slot():
            result = services.refine_search(self.get_client(data), references, _build_search_options(data))
        return self.build_search_response(result)


class SimilarProductsView(BaseSearchView):
    @extend_schema(
        operation_id="similar",
        summary="Find products similar to a product",
        request=ProductSearchRequestSerializer,
        responses={200: _SEARCH_RESPONSE, **describe_errors(404, has_body=True)},
    )
    def post(self, request: Request) -> Response:
        """Without `departments`, the matches are of the product's own department or unisex, and then of no
        department. `garments` is empty if the product is not clothing or has not been analysed yet.
        """
        data = self.get_validated_data(ProductSearchRequestSerializer)
        client, options = self.get_client(data), _build_search_options(data)
        with concurrency.SEARCH_LIMITER.acquire_slot():
            result = services.search_by_product(client, data["product_id"], options)
        return self.build_search_response(result)


class RecommendationView(BaseSearchView):
    @extend_schema(
        operation_id="also_liked",
        summary="Recommend what shoppers who clicked a product also clicked",
        request=ProductSearchRequestSerializer,
        responses={
            200: OpenApiResponse(RecommendationSerializer, "OK."),
            **describe_errors(404, has_body=True),
        },
    )
    def post(self, request: Request) -> Response:
        """Visually similar products fill the page if there are too few clicks, as for a new product. With
        `words` or `attributes`, only visually similar products are returned.
        """
        data = self.get_validated_data(ProductSearchRequestSerializer)
        client, options = self.get_client(data), _build_search_options(data)
        with concurrency.SEARCH_LIMITER.acquire_slot():
            recommendation = recommend_products(client, data["product_id"], options)
        page = build_search_page(recommendation.result, recommendation.click_based_count)
        return Response(self.serialize_data(RecommendationSerializer, page))


class MatchListView(BaseSearchView):
    @extend_schema(
        operation_id="more_matches",
        summary="Get the next page of a garment's matches",
        parameters=[MatchesRequestSerializer],
        responses={200: OpenApiResponse(MatchesSerializer, "OK."), **describe_errors(404, 409)},
    )
    def get(self, request: Request) -> Response:
        """The same cursor returns the same page. Report clicks with the first page's `search_id`."""
        params = self.get_validated_data(MatchesRequestSerializer)
        search_id, garment_index, offset = decode_cursor(MATCH_CURSOR_NAMESPACE, params["cursor"])
        with concurrency.SEARCH_LIMITER.acquire_slot():
            result = services.get_match_page(
                self.get_client(params), UUID(search_id), garment_index, offset, params["limit"]
            )
        page = build_garment_page(
            result.search_id, result.garments[0], garment_index, offset + params["limit"]
        )
        return Response(self.serialize_data(MatchesSerializer, page))


class SearchDetailView(BaseSearchView):
    @extend_schema(
        operation_id="get_search",
        summary="Get the result of an earlier search, with current prices",
        responses={200: _SEARCH_RESPONSE, **describe_errors(404, 409)},
    )
    def get(self, request: Request, search_id: UUID) -> Response:
        client = self.get_client(self.get_validated_data(EmptyRequestSerializer))
        with concurrency.SEARCH_LIMITER.acquire_slot():
            limit = get_client_search(client, search_id).options["limit"]
            result = services.reload_search(client, search_id, limit)
        return self.build_search_response(result)


class BoxSearchView(BaseSearchView):
    @extend_schema(
        operation_id="search_in_box",
        summary="Search in another box of the same photo",
        request=BoxRequestSerializer,
        responses={200: _SEARCH_RESPONSE, **describe_errors(404, 410, has_body=True)},
    )
    def post(self, request: Request, search_id: UUID) -> Response:
        """The photo must have been sent with `keep_photo`. A box that covers most of a garment selects that
        garment. Send `region` to select another garment under the same box.
        """
        data = self.get_validated_data(BoxRequestSerializer)
        client, options = self.get_client(data), _build_search_options(data)
        with concurrency.PHOTO_LIMITER.acquire_slot():
            result = services.search_in_box(client, search_id, data["box"], options, data.get("region"))
        return self.build_search_response(result)


class QueryPhotoView(BaseSearchView):
    @extend_schema(
        operation_id="delete_photo",
        summary="Delete a stored query photo now",
        responses={
            204: OpenApiResponse(None, "The photo is deleted, or was never stored."),
            **describe_errors(404),
        },
    )
    def delete(self, request: Request, search_id: UUID) -> Response:
        delete_query_photo(self.get_client(self.get_validated_data(EmptyRequestSerializer)), search_id)
        return Response(status=status.HTTP_204_NO_CONTENT)


class FilterChoicesView(BaseSearchView):
    @extend_schema(
        operation_id="get_filters",
        summary="List the values that searches can filter by",
        responses={200: OpenApiResponse(FilterChoicesSerializer, "OK."), **describe_errors()},
    )
    def get(self, request: Request) -> Response:
        """Returns every attribute, and the shop's departments, brands (in alphabetical order) and sizes in
        stock (from small to large). Each list has at most 2,000 values and is cached for up to 10 seconds.
        """
        self.get_validated_data(EmptyRequestSerializer)
        return Response(self.serialize_data(FilterChoicesSerializer, get_facets(self.credentials.shop_id)))


class ClickView(BaseSearchView):
    @extend_schema(
        operation_id="click",
        summary="Report that the shopper clicked a match",
        request=ClickRequestSerializer,
        responses={
            201: OpenApiResponse(ClickSerializer, "The click is recorded."),
            200: OpenApiResponse(
                ClickSerializer, "The click was already recorded, and is not counted again."
            ),
            **describe_errors(404, has_body=True, error_codes="`not_shown`"),
        },
    )
    def post(self, request: Request) -> Response:
        """Clicks train the shop's ranking models. A click is attributed to the search's `visitor`, and is
        safe to retry.
        """
        data = self.get_validated_data(ClickRequestSerializer)
        is_new = log_click(self.get_client(data), data["search_id"], data["product_id"], data.get("garment"))
        status_code = status.HTTP_201_CREATED if is_new else status.HTTP_200_OK
        return Response(self.serialize_data(ClickSerializer, is_new), status_code)


def _build_search_options(data: dict[str, Any]) -> SearchOptions:
    filters = Filters(
        brands=tuple(data.get("brands", ())),
        departments=tuple(data.get("departments", ())),
        sizes=tuple(data.get("sizes", ())),
        min_price=data.get("min_price"),
        max_price=data.get("max_price"),
        in_stock=data["in_stock"],
    )
    return SearchOptions(data["limit"], filters, data.get("attributes", {}), data.get("words", ""))


def _read_photos(data: dict[str, Any]) -> list[bytes]:
    """Return the content of each `image`, followed by that of each `image_url`."""
    contents = [upload.read() for upload in data.get("image", ())]
    if urls := data.get("image_url"):
        with concurrency.DOWNLOAD_LIMITER.acquire_slot():
            try:
                contents += map(HttpClient(DOWNLOAD_TIMEOUT).fetch_photo, urls)
            except PhotoUnavailableError as error:
                raise RequestError(400, "unfetchable", f"image_url: {error}") from error
    return contents


def _get_unique_parts(data: dict[str, Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(data.get("parts", ())))

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import Prefetch
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.api.base import ShopAPIView
from webapp.api.idempotency import run_idempotent_write
from webapp.api.pagination import SignedCursorPagination
from webapp.api.policies import BatchJsonParser, HasWriteScope
from webapp.api.products import serializers
from webapp.api.schema import IDEMPOTENCY_KEY_PARAMETER, describe_errors, describe_write_errors
from webapp.api.serializers import InvalidItem
from webapp.catalogue.identifiers import normalize_id
from webapp.catalogue.models import Photo
from webapp.imports.batches import BatchItem, delete_batch, import_batch
from webapp.imports.readers.rows import FeedRow


class ProductPagination(SignedCursorPagination):
    results_key = "products"
    cursor_namespace = "products"


class DeletionResult(NamedTuple):
    external_id: str
    is_deleted: bool


@extend_schema(tags=["Products"])
class BaseProductView(ShopAPIView):
    permission_classes = [HasWriteScope]
    parser_classes = [BatchJsonParser]


class ProductListView(BaseProductView):
    pagination_class = ProductPagination
    query_serializer_class = serializers.ProductListRequestSerializer

    @extend_schema(
        operation_id="list_products",
        summary="List products, with the status of their photos",
        parameters=[query_serializer_class],
        responses={200: OpenApiResponse(serializers.ProductPageSerializer, "OK."), **describe_errors(403)},
    )
    def get(self, request: Request) -> Response:
        params = self.get_validated_data(self.query_serializer_class)
        photos = Prefetch("photos", Photo.objects.order_by("pk"))
        products = self.shop.products.prefetch_related(photos, "variants__photo")
        if "id" in params:
            products = products.filter(external_id=normalize_id(params["id"]))
        page = self.paginate_queryset(products)
        return self.get_paginated_response(
            self.serialize_data(serializers.ProductSerializer, page, many=True)
        )

    @extend_schema(
        operation_id="save_products",
        summary="Create and update products",
        parameters=[IDEMPOTENCY_KEY_PARAMETER],
        request=serializers.ProductBatchRequestSerializer,
        responses={200: OpenApiResponse(serializers.BatchResultSerializer, "OK."), **describe_write_errors()},
    )
    def post(self, request: Request) -> Response:
        """A batch holds up to 500 products in 2 MB. Each product has its own result, and an invalid one does
        not affect the others. New photos are downloaded before the response, within 40 seconds in total, and
        are searchable shortly after it. For a whole catalogue, create an import.
        """
        data = self.get_validated_data(serializers.ProductBatchRequestSerializer)

        def save_products() -> Any:
            results = import_batch(self.shop, [_build_batch_item(product) for product in data["products"]])
            return self.serialize_data(serializers.BatchResultSerializer, results)

        return run_idempotent_write(request, data, save_products)


class ProductDeleteView(BaseProductView):
    @extend_schema(
        operation_id="delete_products",
        summary="Delete products",
        parameters=[IDEMPOTENCY_KEY_PARAMETER],
        request=serializers.DeletionBatchRequestSerializer,
        responses={
            200: OpenApiResponse(serializers.DeletionBatchResultSerializer, "OK."),
            **describe_write_errors(),
        },
    )
    def post(self, request: Request) -> Response:
        """Their photos are deleted too, and their clicks stay in the log. To remove a product from searches
        temporarily, save it as `withdrawn`.
        """
        data = self.get_validated_data(serializers.DeletionBatchRequestSerializer)

        def delete_products() -> Any:
            deleted_ids = delete_batch(self.shop, data["ids"])
            results = [DeletionResult(external_id, external_id in deleted_ids) for external_id in data["ids"]]
            return self.serialize_data(serializers.DeletionBatchResultSerializer, results)

        return run_idempotent_write(request, data, delete_products)


def _build_batch_item(product: dict[str, Any] | InvalidItem) -> BatchItem:
    """Convert a product to feed rows, so that the importer applies the same rules as to a feed."""
    if isinstance(product, InvalidItem):
        external_id = str(product.data.get("id", "")) if isinstance(product.data, Mapping) else ""
        return BatchItem(
            [FeedRow(None, external_id if external_id.isprintable() else "", error=product.message)]
        )
    fields = dict(product)
    external_id, images, tags = fields.pop("id"), fields.pop("images", ()), fields.pop("tags", None)
    has_all_variants = "variants" in fields
    variants = fields.pop("variants", None) or fields.pop("variant_updates", ())
    rows = [FeedRow(None, external_id, _format_cells(fields), images, tags=tags, clears_blanks=True)]
    for variant in variants:
        cells = _format_cells(variant)
        image = cells.pop("image", "")
        if "id" in cells:
            cells["external_id"] = cells.pop("id")
        rows.append(FeedRow(None, external_id, variant=cells, variant_photo=image, clears_blanks=True))
    return BatchItem(rows, has_variants=has_all_variants)


def _format_cells(fields: dict[str, Any]) -> dict[str, str]:
    return {name: _format_cell(value) for name, value in fields.items()}


def _format_cell(value: Any) -> str:
    if isinstance(value, Decimal):
        return f"{value:.4f}"  # With three decimals, the point could be read as a thousands separator.
    return "" if value is None else str(value)

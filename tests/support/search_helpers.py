"""Creates products from synthetic features, and simulates searches and clicks without image analysis."""

from uuid import uuid4

from django.utils import timezone

from s2s_engine.ranking.query import QueryExample
from tests.support.factories import bulk_create_products
from tests.support.synthetic_features import make_features
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.catalogue.features import get_feature_columns
from webapp.catalogue.models import Garment, Photo, Product
from webapp.learning.runs import request_training, run_training
from webapp.search.candidates import SearchContext
from webapp.search.log import log_click, log_search
from webapp.search.models import Channel, Source
from webapp.search.queries import GarmentQuery
from webapp.search.types import SearchClient, SearchOptions, SearchResult


def create_products(shop, designs, **feature_options):
    """Create one indexed product per design number, which is also its external ID."""
    bulk_create_products(Product(shop=shop, external_id=str(design)) for design in designs)
    features_by_design = {design: make_features(design, **feature_options) for design in designs}
    create_photos(shop, features_by_design, region=feature_options.get("region"))


def create_photos(shop, features_by_design, is_worn=False, region=None, role="catalogue"):
    version_id, now = get_or_create_active_feature_version(shop.pk).id, timezone.now()
    common_fields = {"shop": shop, "role": role, "feature_version_id": version_id}
    photos = Photo.objects.bulk_create(
        Photo(digest=uuid4().hex, status="indexed", status_changed_at=now, **common_fields)
        for _ in features_by_design
    )
    Garment.objects.bulk_create(
        Garment(
            photo=photo,
            region=region or "upper",
            is_worn=is_worn,
            box=(0, 0, 1, 1),
            part_corners=[0],
            **common_fields,
            **get_feature_columns(features),
        )
        for photo, features in zip(photos, features_by_design.values(), strict=True)
    )
    if role == "catalogue":
        product_ids = dict(shop.products.values_list("external_id", "pk"))
        Product.photos.through.objects.bulk_create(
            Product.photos.through(product_id=product_ids[str(design)], photo=photo)
            for design, photo in zip(features_by_design, photos, strict=True)
        )


def make_search_client(shop, name="", network=""):
    """Return a storefront visitor if `network` is set, and an API client otherwise."""
    return SearchClient(shop.pk, Channel.PAGE if network else Channel.API, str(name), network)


def search_by_features(client, features, **option_values):
    context, search_id = SearchContext.load(client.shop_id), uuid4()
    options = SearchOptions(**{"limit": 20} | option_values)
    garment_result = GarmentQuery("upper", examples=(QueryExample(features),)).execute(context, options)
    result = SearchResult(search_id, [garment_result], options, Source.PHOTO, search_id)
    log_search(client, result, context)
    return result


def get_result_ids(result):
    return [match.offer.external_id for match in result.garments[0].matches]


def click_products(client, result, *designs):
    """Log a copy of the search, so that no click is a duplicate, and click the shown `designs`."""
    repeated = SearchResult(uuid4(), result.garments, result.options, result.source, uuid4())
    log_search(client, repeated, SearchContext.load(client.shop_id))
    for external_id in map(str, designs):
        if external_id in get_result_ids(result):
            log_click(client, repeated.search_id, external_id)


def retrain_model(shop, model_type):
    training_run, _ = request_training(shop.pk, model_type)
    run_training(training_run.pk)
    training_run.refresh_from_db()
    return training_run

"""A catalogue of random garments that is just large enough to be indexed."""

from functools import cache
from uuid import uuid4

import numpy as np
from django.utils import timezone

from s2s_engine.evaluation.synthetic import generate_random_garments
from s2s_engine.ranking.query import QueryExample, build_query
from tests.support.factories import bulk_create_products
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.catalogue.features import get_feature_columns
from webapp.catalogue.models import Garment, Photo, Product
from webapp.index.partitions import IndexPartition
from webapp.index.shortlist import get_shortlist

MIN_INDEXED_GARMENTS = 400
SHORTLIST_SIZE = 10


@cache
def generate_features(count, seed):
    return generate_random_garments("upper", count, seed, backbone_width=32, part_width=2)


def build_query_vector(features):
    return build_query("upper", [QueryExample(features)], None).shortlist_vector


class SyntheticCatalogue:
    def __init__(self, shop, feature_version_id=None):
        self.shop = shop
        feature_version_id = feature_version_id or get_or_create_active_feature_version(shop.pk).id
        self.partition = IndexPartition(feature_version_id, "upper")
        self.initial_ids = []

    def add_garments(self, features_list, first_id=None, **product_fields):
        """Create a product, a photo and a garment for each of `features_list`, and return the garment ids."""
        names = [uuid4().hex for _ in features_list]
        shared_fields = {
            "shop": self.shop,
            "role": "catalogue",
            "feature_version_id": self.partition.feature_version_id,
        }
        photos = Photo.objects.bulk_create(
            Photo(digest=name, status="indexed", status_changed_at=timezone.now(), **shared_fields)
            for name in names
        )
        products = bulk_create_products(
            Product(shop=self.shop, external_id=name, **product_fields) for name in names
        )
        Product.photos.through.objects.bulk_create(
            Product.photos.through(product=product, photo=photo)
            for product, photo in zip(products, photos, strict=True)
        )
        garments = Garment.objects.bulk_create(
            Garment(
                pk=first_id and first_id + index,
                photo=photo,
                region="upper",
                box=[0],
                part_corners=[0],
                **shared_fields,
                **get_feature_columns(features),
            )
            for index, (photo, features) in enumerate(zip(photos, features_list, strict=True))
        )
        return [garment.pk for garment in garments]

    def get_products(self, garment_ids):
        return Product.objects.filter(photos__garments__in=garment_ids)

    def get_shortlist(self, query_vector, filters=None, size=SHORTLIST_SIZE):
        return get_shortlist(*self.partition, query_vector, size, filters)

    def compute_exact_shortlist(self, query_vector, size=SHORTLIST_SIZE, **lookups):
        """Rank by brute force in NumPy, independently of the SQL under test."""
        garments = Garment.objects.filter(feature_version_id=self.partition.feature_version_id, **lookups)
        rounded_query = query_vector.astype(np.float16).astype(float)
        distances = [
            (-float(vector @ rounded_query), garment_id)
            for garment_id, vector in garments.values_list("pk", "feature_vector")
        ]
        return [garment_id for _, garment_id in sorted(distances)[:size]]

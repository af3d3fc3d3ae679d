"""Creates a shop of synthetic products, whose features are derived from real garments. It has no images."""

from collections.abc import Iterator, Sequence

import numpy as np
from django.db import connection, transaction
from tqdm import tqdm

from s2s_engine.evaluation.index_benchmark import BenchmarkSamples
from s2s_engine.evaluation.synthetic import DerivedCatalogue
from s2s_engine.index.base import split_into_batches
from s2s_engine.layout import FEATURE_SLICES
from s2s_engine.types import Features
from webapp.catalogue.feature_versions import get_or_create_active_feature_version
from webapp.catalogue.models import Photo, Shop
from webapp.catalogue.sizes import normalize_size
from webapp.core.vectors import to_halfvec

# A future status_changed_at stops Celery beat from retraining this shop, which would compete for the CPU.
_INSERT_PHOTOS_SQL = """
    INSERT INTO catalogue_photo (
        shop_id, role, declared_region, digest, name, has_original, status, status_changed_at, error_message,
        feature_version_id, import_size, attempts
    )
    SELECT %(shop_id)s, 'catalogue', '', lpad(n::text, 64, '0'), n, false, 'indexed', now() + '1 year', '',
        %(feature_version_id)s, 0, 0
    FROM generate_series(1, %(product_count)s::int) AS n
"""
# One brand, one price and the size XXS each select 0.1% of the products. 90% are in stock.
_INSERT_PRODUCTS_SQL = """
    INSERT INTO catalogue_product (
        shop_id, external_id, title, category, brand, currency, hidden, withdrawn,
        snapshot_key, overridden_source_values
    )
    SELECT shop_id, id, 'Garment ' || name, '', 'Brand ' || id %% 1000, 'EUR', false, false, '', '{}'
    FROM catalogue_photo WHERE shop_id = %(shop_id)s ORDER BY id
"""
_INSERT_PHOTO_LINKS_SQL = """
    INSERT INTO catalogue_product_photos (product_id, photo_id)
    SELECT id, external_id::bigint FROM catalogue_product WHERE shop_id = %(shop_id)s ORDER BY id
"""
_INSERT_VARIANTS_SQL = """
    INSERT INTO catalogue_variant (
        product_id, position, external_id, colour, size, size_key, price, in_stock, url
    )
    SELECT id, 0, '', '', CASE id %% 1000 WHEN 7 THEN 'XXS' ELSE 'M' END,
        CASE id %% 1000 WHEN 7 THEN %(xxs_key)s ELSE %(m_key)s END, id / 7 %% 1000, id / 3 %% 10 > 0, ''
    FROM catalogue_product WHERE shop_id = %(shop_id)s
"""
_COPY_GARMENTS_SQL = """
    COPY catalogue_garment (
        photo_id, shop_id, feature_version_id, role, region,
        box, part_corners, feature_vector, attributes, parts
    ) FROM STDIN (FORMAT binary)
"""


def get_or_create_derived_shop(samples: BenchmarkSamples, product_count: int) -> Shop:
    slug = f"derived-{product_count}"
    if not Shop.objects.filter(slug=slug).exists():
        with transaction.atomic():
            _populate_shop(Shop.objects.create(slug=slug, name=slug), samples, product_count)
        with connection.cursor() as cursor:
            # Autovacuum would do this soon in production.
            cursor.execute("VACUUM (ANALYZE, PROCESS_TOAST false)")
    return Shop.objects.get(slug=slug)


def _populate_shop(shop: Shop, samples: BenchmarkSamples, product_count: int) -> None:
    feature_version_id = get_or_create_active_feature_version(shop.pk).id
    params = {"shop_id": shop.pk, "feature_version_id": feature_version_id, "product_count": product_count}
    size_keys = {"xxs_key": normalize_size("XXS"), "m_key": normalize_size("M")}
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica")  # Skips the foreign key checks.
        for sql in _INSERT_PHOTOS_SQL, _INSERT_PRODUCTS_SQL, _INSERT_PHOTO_LINKS_SQL, _INSERT_VARIANTS_SQL:
            cursor.execute(sql, params | size_keys)
        photo_ids = iter(list(Photo.objects.filter(shop=shop).order_by("pk").values_list("pk", flat=True)))
        with cursor.copy(_COPY_GARMENTS_SQL) as copy:
            copy.set_types(["int8"] * 3 + ["text"] * 2 + ["bytea"] * 5)
            for region, count in samples.get_region_sizes(product_count).items():
                rows = _generate_vector_columns(samples.products[region], count)
                for vectors in tqdm(rows, region, count, disable=None):
                    copy.write_row(
                        [next(photo_ids), shop.pk, feature_version_id, "catalogue", region, *vectors]
                    )


def _generate_vector_columns(real_garments: Sequence[Features], count: int) -> Iterator[list[bytes]]:
    """Yield the five halfvec columns of each garment, in PostgreSQL's binary format.

    Part features are copied from the parent garment, because deriving them would dominate the run time.
    """
    catalogue = DerivedCatalogue(real_garments, count)
    parts = [to_halfvec(garment.parts).to_binary() for garment in real_garments]
    box = to_halfvec((0, 0, 1, 1)).to_binary()
    part_corners = to_halfvec(np.zeros((len(real_garments[0].parts), 4, 2))).to_binary()
    for ids in split_into_batches(np.arange(count)):
        for vector, parent_id in zip(
            catalogue.get_feature_vectors(ids), catalogue.parent_ids[ids], strict=True
        ):
            attributes = to_halfvec(vector[FEATURE_SLICES["attributes"]]).to_binary()
            yield [box, part_corners, to_halfvec(vector).to_binary(), attributes, parts[parent_id]]

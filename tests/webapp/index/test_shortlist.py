"""A shortlist from the index equals the result of an exact scan."""

from decimal import Decimal

import pytest

from tests.support.factories import replace_variants
from tests.webapp.index.catalogue import (
    SHORTLIST_SIZE,
    SyntheticCatalogue,
    build_query_vector,
    generate_features,
)
from webapp.catalogue.filters import NO_FILTERS, Filters
from webapp.catalogue.models import Garment
from webapp.index.builder import maintain_indexes
from webapp.index.cache import get_snapshot
from webapp.index.models import StoredIndex

QUERY_FEATURES = generate_features(3, seed=1)
QUERY_VECTORS = [build_query_vector(features) for features in QUERY_FEATURES]
QUERY_VECTOR = QUERY_VECTORS[0]


@pytest.fixture
def built_index(catalogue):
    maintain_indexes()
    assert get_snapshot(catalogue.partition) is not None


def test_only_large_partition_is_indexed_and_shortlists_are_unchanged(catalogue, shop):
    SyntheticCatalogue(shop).add_garments(QUERY_FEATURES)
    expected = [catalogue.compute_exact_shortlist(vector) for vector in QUERY_VECTORS]
    assert [catalogue.get_shortlist(vector) for vector in QUERY_VECTORS] == expected
    maintain_indexes()
    assert list(StoredIndex.objects.values_list("feature_version", "region")) == [catalogue.partition]
    assert len(get_snapshot(catalogue.partition)) == len(catalogue.initial_ids)
    assert [catalogue.get_shortlist(vector) for vector in QUERY_VECTORS] == expected
    full_ranking = catalogue.compute_exact_shortlist(QUERY_VECTOR, size=2000)
    assert catalogue.get_shortlist(QUERY_VECTOR, size=2000) == full_ranking


def test_inserts_and_deletes_are_visible_without_rebuild(catalogue, built_index):
    digest = StoredIndex.objects.get().digest
    (new_id,) = catalogue.add_garments(QUERY_FEATURES[:1], brand="New")
    assert catalogue.get_shortlist(QUERY_VECTOR)[0] == new_id
    assert catalogue.get_shortlist(QUERY_VECTOR, Filters(brands=("new",))) == [new_id]

    Garment.objects.filter(pk__in=catalogue.compute_exact_shortlist(QUERY_VECTOR, size=100)).delete()
    assert catalogue.get_shortlist(QUERY_VECTOR) == catalogue.compute_exact_shortlist(QUERY_VECTOR)
    Garment.objects.all().delete()
    assert catalogue.get_shortlist(QUERY_VECTOR) == catalogue.get_shortlist(QUERY_VECTOR, NO_FILTERS) == []
    assert StoredIndex.objects.get().digest == digest


def test_garment_committed_after_a_higher_id_is_found(catalogue, built_index):
    (higher_id,) = catalogue.add_garments([QUERY_FEATURES[0]], first_id=catalogue.initial_ids[-1] + 10**6)
    assert catalogue.get_shortlist(QUERY_VECTORS[0])[0] == higher_id
    (lower_id,) = catalogue.add_garments([QUERY_FEATURES[1]])
    assert lower_id < higher_id
    assert catalogue.get_shortlist(QUERY_VECTORS[1])[0] == lower_id


def test_shortlist_is_exact_for_any_filter_selectivity(catalogue, built_index):
    all_ids = catalogue.initial_ids
    ranked_ids = catalogue.compute_exact_shortlist(QUERY_VECTOR, size=len(all_ids))
    garment_ids_by_brand = {
        "90%": [garment_id for index, garment_id in enumerate(all_ids) if index % 10],
        "25%": all_ids[::4],
        "one full shortlist": all_ids[:: len(all_ids) // SHORTLIST_SIZE],
        "less than a shortlist": all_ids[:3],
        "only distant garments": ranked_ids[200:],
        "no garments": [],
    }
    for brand, garment_ids in garment_ids_by_brand.items():
        catalogue.get_products(garment_ids).update(brand=brand)
        shortlist = catalogue.get_shortlist(QUERY_VECTOR, Filters(brands=(brand,)))
        assert shortlist == catalogue.compute_exact_shortlist(QUERY_VECTOR, pk__in=garment_ids), brand
        assert len(shortlist) == min(SHORTLIST_SIZE, len(garment_ids))


def test_selective_price_and_size_filters_match_any_variant(catalogue, built_index):
    ranked_ids = catalogue.compute_exact_shortlist(QUERY_VECTOR, size=len(catalogue.initial_ids))
    on_sale_id, with_variant_id = ranked_ids[-2:]
    replace_variants(catalogue.get_products([on_sale_id]).get(), {"price": 9, "sale_price": 5})
    replace_variants(catalogue.get_products([with_variant_id]).get(), {}, {"size": "XXS", "price": 5})
    price_filters = Filters(max_price=Decimal(5))
    assert catalogue.get_shortlist(QUERY_VECTOR, price_filters) == [on_sale_id, with_variant_id]
    assert catalogue.get_shortlist(QUERY_VECTOR, Filters(sizes=("xxs",))) == [with_variant_id]


def test_hidden_products_are_excluded_immediately(catalogue, built_index):
    nearest_ids = catalogue.get_shortlist(QUERY_VECTOR, NO_FILTERS, size=100)
    catalogue.get_products(nearest_ids).update(hidden=True)
    expected = catalogue.compute_exact_shortlist(QUERY_VECTOR, photo__products__hidden=False)
    assert catalogue.get_shortlist(QUERY_VECTOR, NO_FILTERS) == expected

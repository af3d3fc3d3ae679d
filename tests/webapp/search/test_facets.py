from tests.support import factories
from webapp.catalogue.models import Product
from webapp.search.facets import Facets, get_facets

get_uncached_facets = get_facets.__wrapped__


def create_product(shop, external_id, sizes, **fields):
    variants = [{"size": size, "in_stock": size != "XL"} for size in sizes or [""]]
    factories.create_product(shop, external_id, variants, **fields)


def test_facets_list_sorted_values_of_the_shops_visible_products(shop, other_shop):
    create_product(shop, "a", ["L", "XS", "XL", "One size"], brand="zeta", department="men")
    create_product(shop, "b", ["10", "8", "Medium", "L", ""], brand="Über", department="women")
    create_product(shop, "c", [], brand="Acme")
    create_product(shop, "d", [], brand="Acme")
    create_product(shop, "e", [])
    create_product(shop, "hidden", ["S"], brand="Hidden", department="kids", hidden=True)
    create_product(shop, "withdrawn", ["S"], brand="Withdrawn", withdrawn=True)
    create_product(other_shop, "a", ["44"], brand="Other", department="unisex")
    assert get_uncached_facets(shop.pk) == Facets(
        brands=["Acme", "zeta", "Über"],
        departments=["women", "men"],
        sizes=["XS", "Medium", "L", "8", "10", "One size"],
    )


def test_size_facet_lists_one_spelling_of_this_shop_per_size(shop, other_shop):
    create_product(other_shop, "a", ["Extra Large"])
    create_product(shop, "a", ["X-Large", "S"])
    create_product(shop, "b", ["X Large", "s"])
    assert get_uncached_facets(shop.pk).sizes == ["S", "X-Large"]


def test_facets_ignore_withdrawn_variants(shop):
    factories.create_product(shop, "a", [{"size": "S"}, {"size": "M", "withdrawn": True}], brand="Offered")
    factories.create_product(shop, "b", [{"size": "L", "withdrawn": True}], brand="Withdrawn")
    assert get_uncached_facets(shop.pk) == Facets(brands=["Offered"], departments=[], sizes=["S"])


def test_facet_is_limited_to_2000_values(shop):
    brands = [f"Brand {index:04}" for index in range(2001)]
    factories.bulk_create_products(Product(shop=shop, external_id=brand, brand=brand) for brand in brands)
    assert get_uncached_facets(shop.pk).brands == brands[:2000]

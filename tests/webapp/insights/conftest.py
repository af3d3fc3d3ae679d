import pytest

from tests.support.search_helpers import create_products, make_search_client


@pytest.fixture
def search_client(shop):
    """A client of a shop with four shirts. Its visitor id looks like a spreadsheet formula."""
    create_products(shop, range(4), upper_kind="shirt")
    return make_search_client(shop, "=me")

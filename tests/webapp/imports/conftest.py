from functools import partial

import pytest

from tests.support.catalogue_state import INITIAL_TABLE, import_text
from tests.support.feeds import read_source
from tests.support.network import connection_attempts, http_server  # noqa: F401


@pytest.fixture
def import_table(shop, tmp_path):
    """Import a product "a" with three variants and a simple product "b". Return an import function."""
    for name in "blue", "red", "back", "plain", "new":
        (tmp_path / f"{name}.jpg").write_bytes(name.encode())
    import_table = partial(import_text, shop, tmp_path)
    import_table(INITIAL_TABLE, "initial.csv", currency="EUR")
    shop.refresh_from_db()
    return import_table


@pytest.fixture
def parse_feed(tmp_path):
    def parse_feed(content, *arguments, **options):
        (tmp_path / "feed.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_source(tmp_path / "feed.csv", *arguments, **options)

    return parse_feed

"""Two shops, each with an administrator and an API key, backed by the real database and engine."""

from uuid import uuid4

import pytest
from django.test import Client

from s2s_engine.version import EXTRACTOR_VERSION
from tests.support.api_client import ApiClient
from tests.support.caching_extractor import CachingExtractor
from tests.support.factories import SAMPLE_PRODUCTS, import_and_index
from webapp.catalogue import extractors
from webapp.catalogue.models import Shop
from webapp.core.config import get_redis_url
from webapp.limits import rate_limits


@pytest.fixture(scope="session")
def caching_extractor(models_directory):
    return CachingExtractor(extractors.get_extractor())


@pytest.fixture
def extractor(caching_extractor, monkeypatch):
    caching_extractor.call_count = 0
    monkeypatch.setitem(extractors._extractors, EXTRACTOR_VERSION, caching_extractor)
    return caching_extractor


@pytest.fixture(autouse=True)
def isolate_test_state(settings, tmp_path, monkeypatch):
    """Give each test empty storage, separate rate-limit counters and a fast password hasher."""
    storage = settings.STORAGES["default"]
    options = storage["OPTIONS"] | {"location": tmp_path / "media"}
    settings.STORAGES = settings.STORAGES | {"default": storage | {"OPTIONS": options}}
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    rate_limiter = rate_limits.RateLimiter(get_redis_url(), str(uuid4()), timeout=10)
    monkeypatch.setattr(rate_limits, "rate_limiter", rate_limiter)


@pytest.fixture
def shop(db):
    return Shop.objects.get(slug="main")


@pytest.fixture
def other_shop(db):
    return Shop.objects.create(slug="other", name="Other")


@pytest.fixture
def indexed_shop(shop, extractor):
    import_and_index(shop, SAMPLE_PRODUCTS)
    return shop


@pytest.fixture
def api_client(shop, extractor):
    return ApiClient(shop)


@pytest.fixture
def write_client(shop, extractor):
    return ApiClient(shop, "write")


@pytest.fixture
def other_shop_api_client(other_shop, extractor):
    return ApiClient(other_shop)


@pytest.fixture
def shop_admin_client(shop):
    return _create_admin_client(shop)


@pytest.fixture
def other_shop_admin_client(other_shop):
    return _create_admin_client(other_shop)


def _create_admin_client(shop):
    client = Client()
    client.force_login(shop.administrators.create(username=f"admin-{shop.slug}"))
    return client

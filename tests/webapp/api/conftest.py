import pytest

from tests.support.factories import SAMPLE_PHOTOS
from tests.support.network import connection_attempts, http_server  # noqa: F401


@pytest.fixture
def red_photo_url(http_server):  # noqa: F811
    return http_server.add_route("/red.jpg", SAMPLE_PHOTOS["u1"])

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.db.models import F
from django.test import Client

from webapp.accounts import throttling
from webapp.accounts.models import LoginAttempt
from webapp.accounts.shops import ensure_first_administrator

PASSWORD = "a long and valid password"


@pytest.fixture
def account(shop):
    shop.administrators.add(User.objects.create_user("ada", password=PASSWORD))


def log_in(password="wrong", username="ada", ip_address="192.0.2.1", **headers):
    """`ip_address` only sets REMOTE_ADDR: Django's test client opens no connection."""
    return Client(REMOTE_ADDR=ip_address).post(
        "/login/", {"username": username, "password": password}, **headers
    )


def test_first_administrator_is_created_once_and_can_log_in(shop, client):
    username, password = ensure_first_administrator()
    assert ensure_first_administrator() is None
    response = client.post("/login/", {"username": username, "password": password}, follow=True)
    assert response.redirect_chain[-1][0] == "/manage/main/"


def test_correct_password_is_throttled_after_five_failures(account):
    assert [log_in().status_code for _ in range(6)] == [200] * 5 + [429]
    throttled_response = log_in(PASSWORD, HTTP_X_FORWARDED_FOR="192.0.2.99")
    assert throttled_response.status_code == 429
    assert "Try again in 15 minutes" in throttled_response.text
    assert 890 < int(throttled_response["Retry-After"]) <= 900
    assert log_in(PASSWORD, ip_address="192.0.2.2").status_code == 302
    assert log_in(PASSWORD).status_code == 429

    LoginAttempt.objects.update(created_at=F("created_at") - throttling.THROTTLE_WINDOW)
    assert log_in(PASSWORD).status_code == 302
    assert not LoginAttempt.objects.exists()


def test_network_limit_is_not_reset_by_successful_logins(account):
    for index in range(throttling.MAX_ATTEMPTS_PER_NETWORK):
        assert log_in(PASSWORD, ip_address="2001:db8::1").status_code == 302
        assert log_in(username=f"guess{index}", ip_address=f"2001:db8::{index}").status_code == 200
    assert log_in(username="another", ip_address="2001:db8::ffff").status_code == 429
    assert log_in(username="another", ip_address="2001:db8:1::1").status_code == 200


def test_username_limit_applies_across_networks(account, monkeypatch):
    monkeypatch.setattr(throttling, "MAX_ATTEMPTS_PER_USERNAME", 3)
    assert [log_in(ip_address=f"192.0.2.{index}").status_code for index in range(4)] == [200, 200, 200, 429]
    throttling.clear_login_attempts("ada")
    assert log_in(PASSWORD).status_code == 302


def test_login_and_throttling_do_not_use_redis(account, monkeypatch):
    """The Redis client uses Python's socket module, whereas libpq does not."""
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("unexpected socket connection"))
    assert log_in(PASSWORD).status_code == 302
    assert [log_in().status_code for _ in range(6)][-1] == 429


def test_concurrent_attempts_are_all_counted(db):
    def call_and_close_connection(action):
        try:
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(10) as pool:
        try:
            status_codes = list(pool.map(call_and_close_connection, [lambda: log_in().status_code] * 10))
        finally:
            pool.submit(call_and_close_connection, LoginAttempt.objects.all().delete).result()
    assert sorted(status_codes) == [200] * 5 + [429] * 5

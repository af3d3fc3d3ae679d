from django.db import OperationalError, connection


def test_health_check_fails_while_database_is_unavailable(db, client):
    def raise_operational_error(*_):
        raise OperationalError

    assert client.get("/healthz").status_code == 200
    with connection.execute_wrapper(raise_operational_error):
        assert client.get("/healthz").status_code == 503


def test_health_check_skips_tls_redirect_and_host_validation(db, client, settings):
    settings.SECURE_SSL_REDIRECT = True
    assert client.get("/healthz", HTTP_HOST="192.0.2.7:8000").status_code == 200
    assert client.get("/", HTTP_HOST="192.0.2.7:8000").status_code == 400

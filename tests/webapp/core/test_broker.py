import ssl

from webapp.core import broker
from webapp.core.config import get_redis_url

create_celery_client = broker._get_celery_client.__wrapped__


def test_tasks_go_to_redis_url_database_despite_celery_broker_url(servers, monkeypatch):
    monkeypatch.setenv("REDIS_URL", f"{get_redis_url()}?db=7")
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    with create_celery_client() as celery_client, broker.create_redis_client(timeout=10) as redis_client:
        celery_client.send_task(broker.TRAINING_TASK, [1], ignore_result=True)
        assert redis_client.lpop(broker.JOB_QUEUE)


def test_rediss_url_requires_valid_certificate(monkeypatch, tmp_path):
    for query, extra_options in ("", {}), (f"?ssl_ca_certs={tmp_path}", {"ssl_ca_certs": str(tmp_path)}):
        monkeypatch.setenv("REDIS_URL", f"rediss://127.0.0.1/0{query}")
        lazy_connection = create_celery_client().connection_for_write()
        assert lazy_connection.ssl == {"ssl_cert_reqs": ssl.CERT_REQUIRED, **extra_options}

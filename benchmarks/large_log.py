"""Time training, the dashboard, the export and retention on a large search log, in a real PostgreSQL.

python -m benchmarks.large_log [--clicks 1000000] [--products 5000]

The rows are inserted directly: one search per click over 80 days, with synthetic features for the newest
searches. The benchmark fails if 1,000 further clicks by one visitor on one product change either model.
"""

import os
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click
import django
import psycopg
from django.core.management import call_command
from django.db import connection
from django.test import Client

from tests.support.synthetic_features import make_features
from webapp.stack import postgresql, valkey
from webapp.stack.network import create_socket_directory
from webapp.stack.startup import ensure_servers_installed
from webapp.stack.supervisor import Supervisor

if TYPE_CHECKING:
    from webapp.catalogue.models import Shop

SEARCHES_WITH_FEATURES = 5000
PRODUCTION_FEATURE_WIDTHS = {"width": 960, "part_width": 128}
PRODUCT_BATCH_SIZE = 250

# Each shopper makes four consecutive clicks within one product cluster. The model version changes every
# 400 searches.
_INSERT_LOG_SQL = f"""
    CREATE TEMPORARY TABLE event AS
    SELECT n, gen_random_uuid() AS id, n > %(click_count)s - {SEARCHES_WITH_FEATURES} AS is_recent,
        now() - interval '80 days' * (1 - sqrt(n::float / %(click_count)s)) AS created_at,
        1 + (abs(hashint4(n / 4)) %% 100 + 100 * floor(random() ^ 2 * %(product_count)s / 100))::int
            AS product_id,
        floor(random() ^ 3 * 60)::int AS label_index
    FROM generate_series(1, %(click_count)s) AS n;

    INSERT INTO search_search (
        id, shop_id, channel, visitor, created_at, source, root_search_id, options, extractor_version,
        model_versions, has_features
    )
    SELECT id, 1, 'api', n / 4, created_at, CASE WHEN is_recent OR n %% 5 > 0 THEN 'photo' ELSE 'words' END,
        id, '{{"limit": 12, "filters": {{}}, "attributes": {{}}, "words": ""}}', %(extractor_version)s,
        jsonb_build_object('transfer', 1, 'likeness', 2 + n / 400), is_recent
    FROM event;

    INSERT INTO search_searchedgarment (
        id, search_id, garment_index, region, box, feature_vector, attributes, parts, examples,
        shown_product_ids, scores, shown_garment_ids, shown_colourway_photo_ids, has_more, label, is_unmet
    )
    SELECT n, event.id, 0, 'upper', '[0, 0, 1, 1]', COALESCE(feature_vector, '[0]'),
        COALESCE(attributes, '[0]'), COALESCE(parts, '[0]'), '[]',
        shown_ids, array_fill(0.7, ARRAY[12]), shown_ids, shown_ids, false,
        (ARRAY['black', 'navy striped', 'white', 'red floral', 'green', 'beige checked'])
            [1 + label_index %% 6]
            || ' ' || (ARRAY['dress', 'shirt', 't-shirt', 'jacket', 'sweater'])[1 + label_index / 12],
        random() < 0.1 * (label_index %% 6)
    FROM event CROSS JOIN LATERAL (SELECT array_fill(product_id, ARRAY[12]) AS shown_ids) AS page
    LEFT JOIN catalogue_garment AS worn ON is_recent AND worn.id = %(product_count)s + product_id;

    INSERT INTO search_click (
        shop_id, garment_id, product_id, position, created_at, shopper_hash, source_hash,
        is_unmodified_photo_query
    )
    SELECT 1, n, product_id, 1 + n %% 3, created_at, n / 4, n / 4, is_recent OR n %% 5 > 0
    FROM event ORDER BY n;

    SELECT setval(pg_get_serial_sequence('search_searchedgarment', 'id'), %(click_count)s)
"""


@contextmanager
def time_step(name: str) -> Iterator[None]:
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    yield
    seconds, cpu_seconds = time.perf_counter() - start_time, time.process_time() - start_cpu_time
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    click.echo(
        f"{name:<48}{seconds:8.2f} s, {cpu_seconds:.2f} s of CPU outside PostgreSQL, peak RSS {peak_mb} MB"
    )


def populate_log(click_count: int, product_count: int) -> Shop:
    from tests.support.search_helpers import create_photos, create_products
    from webapp.catalogue.feature_versions import get_or_create_active_feature_version
    from webapp.catalogue.models import Shop

    shop = Shop.objects.get()
    batches = [
        range(start, min(start + PRODUCT_BATCH_SIZE, product_count))
        for start in range(0, product_count, PRODUCT_BATCH_SIZE)
    ]
    for designs in batches:
        create_products(shop, designs, **PRODUCTION_FEATURE_WIDTHS)
    # _INSERT_LOG_SQL copies the features of these photos into the newest searches.
    for designs in batches:
        features = {design: make_features(design, shot=1, **PRODUCTION_FEATURE_WIDTHS) for design in designs}
        create_photos(shop, features, role="auxiliary")
    params = {
        "click_count": click_count,
        "product_count": product_count,
        "extractor_version": get_or_create_active_feature_version(shop.pk).extractor_version,
    }
    with connection.cursor() as cursor:
        for statement in _INSERT_LOG_SQL.split(";"):
            cursor.execute(psycopg.ClientCursor(connection.connection).mogrify(statement, params))
        cursor.execute("VACUUM ANALYZE")
    return shop


def time_training(shop: Shop) -> None:
    from tests.support import search_helpers
    from webapp.catalogue.feature_versions import get_or_create_active_feature_version
    from webapp.search.recommendations import recommend_products
    from webapp.search.types import SearchOptions
    from webapp.training.pair_metric import PAIR_METRIC
    from webapp.training.recommender import RECOMMENDER

    feature_version = get_or_create_active_feature_version(shop.pk)
    client = search_helpers.make_search_client(shop, "spammer")
    result = search_helpers.search_by_features(client, make_features(0, shot=2, **PRODUCTION_FEATURE_WIDTHS))
    with time_step("compute both fingerprints"):
        PAIR_METRIC.compute_fingerprint(feature_version)
        RECOMMENDER.compute_fingerprint(feature_version)
    stored_models = {}
    for model_type in PAIR_METRIC, RECOMMENDER:
        with time_step(f"retrain {model_type.name}"):
            training_run = search_helpers.retrain_model(shop, model_type)
        click.echo(f"  {training_run.summary}")
        stored_models[model_type] = bytes(training_run.stored_model.content)

    for _ in range(1000):
        search_helpers.click_products(client, result, search_helpers.get_result_ids(result)[-1])
    for model_type, content in stored_models.items():
        if model_type.train(feature_version, None, lambda progress: None).model.to_bytes() != content:
            raise click.ClickException(f"1,000 clicks by one visitor changed the {model_type.name} model.")
    click.echo("1,000 clicks by one visitor on one product left both models byte-identical.")

    recommend_products(client, "0", SearchOptions())  # Loads the model before the timing starts.
    with time_step("recommend products, 100 times"):
        for design in range(100):
            recommend_products(client, str(design), SearchOptions())


def time_insights(shop: Shop) -> None:
    from webapp.insights.aggregation import aggregate_recent_searches
    from webapp.insights.retention import maintain_logs
    from webapp.search.models import LogPolicy

    client = Client(SERVER_NAME="localhost")
    client.force_login(shop.administrators.create(username="benchmark"))
    with time_step("aggregate the full log (normally incremental)"):
        aggregate_recent_searches(shop.pk)
    for days in 7, 30, 90:
        with time_step(f"dashboard, {days} days"):
            assert client.get("/manage/main/insights/", {"days": days}).status_code == 200
    with time_step("export the last 7 days"):
        row_count = sum(
            chunk.count(b"\n") for chunk in client.get("/manage/main/insights/searches.csv?days=7")
        )
    click.echo(f"  {row_count} rows")
    LogPolicy.objects.create(shop=shop, retention_days=60)
    initial_search_count = shop.searches.count()
    with time_step("reduce retention from 90 to 60 days"):
        maintain_logs()
    click.echo(f"  {initial_search_count - shop.searches.count()} searches deleted")


@click.command(help=__doc__)
@click.option(
    "--clicks",
    "click_count",
    default=1_000_000,
    show_default=True,
    type=click.IntRange(SEARCHES_WITH_FEATURES),
)
@click.option("--products", "product_count", default=5000, show_default=True, type=click.IntRange(500))
def main(click_count: int, product_count: int) -> None:
    with (
        TemporaryDirectory(prefix="street2shop-") as home_directory,
        create_socket_directory() as socket_directory,
        Supervisor() as supervisor,
    ):
        os.environ.update(
            S2S_HOME=home_directory,
            DATABASE_URL=postgresql.get_url(socket_directory),
            REDIS_URL=valkey.get_url(socket_directory),
            DJANGO_SETTINGS_MODULE="webapp.settings",
        )
        ensure_servers_installed(supervisor)
        postgresql.start_server(supervisor, socket_directory)
        valkey.start_server(supervisor, socket_directory)
        django.setup()
        call_command("migrate", verbosity=0)
        with time_step("insert the rows"):
            shop = populate_log(click_count, product_count // 100 * 100)
        time_training(shop)
        time_insights(shop)


if __name__ == "__main__":
    main()

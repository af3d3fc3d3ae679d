"""Scheduled feeds and repeated imports of a snapshot."""

from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from tests.support import sample_feeds
from tests.support.api_client import get_match_ids
from tests.support.factories import SAMPLE_PHOTOS
from tests.support.feeds import finish_import, get_failure_messages, run_import
from webapp.catalogue.models import Garment, Photo, Product, Variant
from webapp.imports.editing import edit_product
from webapp.imports.jobs import sweep_imports, sync_feed
from webapp.imports.models import PhotoOrigin

pytestmark = pytest.mark.usefixtures("extractor")

ROWS = [f"p{index},/{index}.jpg,Top,{10 + index}.50,S\n" for index in range(10)]
HEADER = "id,image,title,price,size\n"
FEED = HEADER + "".join(ROWS)


@pytest.fixture
def run_sync(shop, http_server):
    """Import FEED, and return a function that serves a new response and syncs the feed."""
    for number in range(len(ROWS)):
        http_server.add_route(f"/{number}.jpg", SAMPLE_PHOTOS["u1"] + bytes(number))
    first_job = run_import(
        shop, http_server.add_route("/feed.csv", FEED.encode()) + "?key=secret", interval=timedelta(hours=1)
    )
    assert (first_job.photos_indexed, first_job.name) == (len(ROWS), "127.0.0.1/feed.csv")

    def run_sync(response):
        http_server.add_route("/feed.csv", response.encode() if isinstance(response, str) else response)
        http_server.requested_paths.clear()
        shop.feeds.update(due_at=timezone.now())
        sweep_imports()
        return finish_import(shop.imports.get(status="waiting"))

    return run_sync


def get_primary_keys():
    models = Product, Variant, Photo, Garment, Product.photos.through, PhotoOrigin
    return [list(model.objects.order_by("pk").values_list("pk", flat=True)) for model in models]


def test_unchanged_feed_or_price_change_causes_no_insert_download_or_inference(
    shop, run_sync, http_server, extractor
):
    before = get_primary_keys(), extractor.call_count
    job = run_sync(FEED)
    assert (job.status, job.products_unchanged, job.photos_indexed) == ("done", 10, 10)
    job = run_sync(FEED.replace("13.50", "9.00"))
    assert (job.products_changed, job.products_unchanged) == (1, 9)
    assert shop.products.filter(external_id="p3").values_list("variants__price").get() == (9,)
    assert (get_primary_keys(), extractor.call_count, http_server.requested_paths) == (
        *before,
        ["/feed.csv?key=secret"],
    )


def test_feed_syncs_only_when_due_and_not_concurrently(shop, run_sync):
    sweep_imports()
    assert shop.imports.count() == 1
    for _ in range(2):
        sync_feed(shop.feeds.get())
    assert shop.imports.count() == 2


def test_old_feed_jobs_are_deleted_unless_they_can_be_undone(shop, run_sync, monkeypatch):
    monkeypatch.setattr("webapp.imports.jobs.MAX_JOBS_PER_FEED", 1)
    first_job = shop.imports.get()
    jobs = [run_sync(FEED) for _ in range(3)]
    assert list(shop.imports.order_by("pk")) == [first_job, *jobs[1:]]


def test_title_change_reanalyses_stored_photo_without_download(shop, run_sync, http_server):
    run_sync(FEED.replace("/3.jpg,Top", "/3.jpg,Gift card"))
    assert shop.products.get(external_id="p3").photos.get().status == "not_clothing"
    assert len(http_server.requested_paths) == 1


def test_failed_photo_is_retried_and_old_photo_is_kept_meanwhile(shop, run_sync, http_server):
    updated_feed = FEED.replace("/3.jpg", "/new.jpg")
    assert get_failure_messages(run_sync(updated_feed)) == [
        "Line 5: /new.jpg: The URL returned HTTP 404 Not Found."
    ]
    photos = shop.products.get(external_id="p3").photos.order_by("pk").values_list("name", "status")
    assert list(photos) == [("/3.jpg", "indexed"), ("/new.jpg", "failed")]
    http_server.add_route("/new.jpg", SAMPLE_PHOTOS["u2"])
    assert get_failure_messages(run_sync(updated_feed)) == []
    assert list(photos.all()) == [("/new.jpg", "indexed")]


def test_missing_product_is_withdrawn_until_it_reappears(shop, run_sync, api_client, extractor):
    shop.products.create(external_id="manual")
    job = run_sync(HEADER + "".join(ROWS[1:]).replace("11.50", "free"))
    assert (job.products_withdrawn, len(get_failure_messages(job))) == (1, 1)
    assert [product.external_id for product in shop.products.filter(withdrawn=True)] == ["p0"]
    assert "p0" not in get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"]))
    call_count = extractor.call_count
    assert (run_sync(FEED).products_changed, extractor.call_count) == (1, call_count)
    assert "p0" in get_match_ids(api_client.search(SAMPLE_PHOTOS["u1"]))


def test_empty_or_truncated_feed_changes_nothing(shop, run_sync):
    before = list(shop.products.order_by("pk").values())
    for response in [
        "",
        HEADER,
        FEED[: FEED.index("p4")],
        FEED[: FEED.index("9.50")],
        HEADER + "".join(ROWS).replace("p", ",")[:12],
        (200, {"Content-Length": len(FEED)}, FEED[: FEED.index("p9")].encode()),
        (500, {}),
        "<html><body>Back soon</body></html>",
        sample_feeds.MERCHANT_RSS[:-300],
    ]:
        job = run_sync(response)
        assert (job.status, bool(job.failure)) == ("failed", True), response
        assert list(shop.products.order_by("pk").values()) == before


def test_administrator_can_accept_shrinking(shop, run_sync, shop_admin_client):
    assert "lacks 8 of its 10 products" in run_sync(HEADER + "".join(ROWS[:2])).failure
    assert 'value="accept"' in shop_admin_client.get("/manage/main/import/").text
    shop_admin_client.post(f"/manage/main/import/feeds/{shop.feeds.get().pk}", {"action": "accept"})
    assert finish_import(shop.imports.get(status="waiting")).products_withdrawn == 8
    assert shop.feeds.get().options["accept_shrinking"] is False
    shop_admin_client.post(f"/manage/main/import/feeds/{shop.feeds.get().pk}", {"action": "stop"})
    assert (shop.feeds.count(), shop.products.count()) == (0, 10)


def test_manual_edits_persist_until_feed_changes_the_field(shop, run_sync):
    product = shop.products.get(external_id="p3")
    edit_product(
        product, {"title": "Better top"}, {product.variants.get().pk: {"price": Decimal(5)}}, author="ann"
    )
    shop.products.filter(external_id="p3").update(hidden=True)
    product_values = shop.products.filter(external_id="p3").values_list("title", "variants__price", "hidden")
    assert (run_sync(FEED).products_changed, product_values.get()) == (0, ("Better top", 5, True))
    run_sync(FEED.replace("13.50", "14.00"))
    assert product_values.get() == ("Better top", 14, True)
    run_sync(FEED)
    assert product_values.get() == ("Better top", Decimal("13.50"), True)


def test_complete_file_withdraws_all_but_the_products_of_feeds(shop, run_sync, tmp_path):
    (tmp_path / "a.jpg").write_bytes(SAMPLE_PHOTOS["u1"])

    def import_file(count, **options):
        (tmp_path / "feed.tsv").write_text(
            "id\timage_link\n" + "".join(f"{index}\ta.jpg\n" for index in range(count))
        )
        return run_import(shop, tmp_path / "feed.tsv", **options)

    import_file(10)
    assert import_file(9).products_withdrawn == 0
    assert import_file(9, is_complete=True).products_withdrawn == 1
    truncated_job = import_file(3, is_complete=True)
    assert truncated_job.products_withdrawn == 0
    assert "Nothing was withdrawn" in get_failure_messages(truncated_job)[0]
    assert import_file(3, is_complete=True, accept_shrinking=True).products_withdrawn == 6


def test_feed_is_revalidated_and_not_modified_response_withdraws_nothing(shop, run_sync):
    run_sync((200, {"ETag": '"1"'}, FEED.encode()))
    job = run_sync(lambda request: (304 if request.headers["If-None-Match"] == '"1"' else 400, {}))
    assert (job.status, job.products_unchanged, job.products_withdrawn) == ("done", len(ROWS), 0)
    assert run_sync(FEED.replace("10.50", "11.25")).products_changed == 1
    # The last response had no validators, so the older copy must not be used.
    assert "HTTP 304" in run_sync((304, {})).failure

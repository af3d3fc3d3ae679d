"""Imports through the dashboard and through the CLI prompts."""

import click
import pytest
from click.testing import CliRunner

from tests.support import sample_feeds
from tests.support.factories import SAMPLE_PHOTOS, has_stored_files, make_upload
from tests.support.feeds import finish_import, make_zip
from webapp.catalogue.models import Role
from webapp.cli.imports import _prompt_for_options
from webapp.imports.jobs import create_path_draft
from webapp.imports.types import ImportOptions

pytestmark = pytest.mark.usefixtures("extractor")

IMPORT_URL = "/manage/main/import/"
FETCH_HEADERS = {"X-Requested-With": "fetch"}
GERMAN_CSV = b"Artikel;Bild;Preis\n7;red.jpg;19,90\n8;missing.jpg;5\n9;red.jpg;gratis\n"
COLUMN_MAPPING = {"Artikel": "id", "Bild": "image", "Preis": "price"}


def test_dashboard_requests_missing_options_and_saves_nothing_until_confirmed(shop, shop_admin_client):
    preview_url = shop_admin_client.post(
        IMPORT_URL,
        {"files": [make_upload(GERMAN_CSV, "liste.csv"), make_upload(SAMPLE_PHOTOS["u1"], "red.jpg")]},
    ).url
    assert "Reading it" in shop_admin_client.get(preview_url).text
    job = finish_import(shop.imports.get())
    assert "Map its columns to fields" in shop_admin_client.get(preview_url).text

    shop_admin_client.post(preview_url, {"action": "start", "column": list(COLUMN_MAPPING.values())})
    assert finish_import(job).status == "draft"
    page = shop_admin_client.get(preview_url).text
    assert all(text in page for text in ("Which currency", "19.90", "Line 4: The price"))
    assert "1 of the photos were not uploaded with the feed: missing.jpg." in " ".join(page.split())
    assert (
        "Several currencies" in shop_admin_client.post(preview_url, {"action": "start", "currency": "$"}).text
    )
    assert not shop.products.exists()

    shop_admin_client.post(
        preview_url, {"action": "start", "currency": "eur", "column": list(COLUMN_MAPPING.values())}
    )
    assert (finish_import(job).status, job.photos_indexed, job.photos_failed) == ("done", 1, 1)
    assert set(shop.products.values_list("external_id", "currency")) == {("7", "EUR"), ("8", "EUR")}


def test_upload_chunks_may_repeat_but_not_leave_gaps(shop, shop_admin_client):
    content = make_zip({"a.jpg": SAMPLE_PHOTOS["u1"]})
    chunks_url = (
        shop_admin_client.post(IMPORT_URL, {"name": "a.zip", "role": "auxiliary"}, headers=FETCH_HEADERS).text
        + "pieces"
    )

    def send_chunk(start, end, name="a.zip"):
        fields = {"name": name, "offset": start, "piece": make_upload(content[start:end])}
        return shop_admin_client.post(chunks_url, fields, headers=FETCH_HEADERS).status_code

    assert [
        send_chunk(0, 99),
        send_chunk(200, None),
        send_chunk(99, 200),
        send_chunk(99, 200),
        send_chunk(200, None),
    ] == [204, 400, 204, 204, 204]
    assert send_chunk(0, 99, "../up.zip") == 400
    shop_admin_client.post(chunks_url, headers=FETCH_HEADERS)
    job = finish_import(shop.imports.get())
    assert (job.role, job.preview["photos"]) == ("auxiliary", 1)
    shop_admin_client.post(chunks_url.removesuffix("pieces"), {"action": "discard"})
    assert (shop.imports.count(), has_stored_files(job)) == (0, False)


def test_url_preview_downloads_no_photos_and_confirmation_creates_feed(shop, shop_admin_client, http_server):
    assert "not an http or https" in shop_admin_client.post(IMPORT_URL, {"address": "file:///feed.xml"}).text
    preview_url = shop_admin_client.post(
        IMPORT_URL, {"address": http_server.add_route("/feed.xml", sample_feeds.MERCHANT_RSS.encode())}
    ).url
    job = finish_import(shop.imports.get())
    assert job.preview["products"] == 2
    assert job.preview["variants"] == 3
    assert http_server.requested_paths == ["/feed.xml"]
    shop_admin_client.post(preview_url, {"action": "start", "every": "weekly"})
    assert finish_import(job).products_new == 2
    assert shop.feeds.get().interval.days == 7
    assert http_server.requested_paths.count("/feed.xml") == 1


def test_cli_prompts_for_columns_and_currency(shop, tmp_path):
    (tmp_path / "liste.csv").write_bytes(GERMAN_CSV)
    job, results = create_path_draft(shop, Role.CATALOGUE, tmp_path / "liste.csv"), []
    command = click.command("prompt")(lambda: results.append(_prompt_for_options(job, ImportOptions())))
    result = CliRunner().invoke(command, input="id\nimage\nprice\neuros\neur\n\n")
    assert results == [ImportOptions("EUR", columns=COLUMN_MAPPING)], result.output
    assert "2 products (0 known)" in result.output

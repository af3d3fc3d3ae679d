"""Previews, undos and failed rows, through each of the dashboard, the API and the command line."""

import csv
import io
import re
from datetime import timedelta

import pytest
from click.testing import CliRunner
from django.utils import timezone
from django.utils.html import strip_tags

from tests.support.factories import SAMPLE_PHOTOS, make_upload
from tests.support.feeds import finish_import, make_zip, run_import
from webapp.catalogue.models import Variant
from webapp.cli import main
from webapp.imports.editing import edit_product

pytestmark = pytest.mark.usefixtures("extractor")

CATALOGUE_CSV = "id,image,title,price,currency\n" + "".join(
    f"{product_id},a.jpg,Shirt,{price},EUR\n" for product_id, price in {"a": 10, "b": 20, "c": 30}.items()
)


def get_page_text(response):
    return " ".join(strip_tags(response.text).split())


def get_prices():
    variants = Variant.objects.filter(product__withdrawn=False)
    return dict(variants.values_list("product__external_id", "price"))


def run_command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


class DashboardDriver:
    def __init__(self, request):
        self.shop, self.client = map(request.getfixturevalue, ["shop", "shop_admin_client"])

    def preview_import(self, content, **options):
        url = self.client.post("/manage/main/import/", {"files": make_upload(content, "update.csv")}).url
        job = finish_import(self.shop.imports.latest("pk"))
        self.client.post(url, {"action": "preview", **options})
        finish_import(job)
        return get_page_text(self.client.get(url))

    def import_file(self, content, **options):
        self.preview_import(content, **options)
        job = self.shop.imports.latest("pk")
        self.client.post(f"/manage/main/import/{job.pk}/", {"action": "start", **options})
        return finish_import(job)

    def undo_import(self, job):
        response = self.client.post(f"/manage/main/jobs/{job.pk}/undo", follow=True)
        finish_import(job)
        return get_page_text(response) + get_page_text(self.client.get(f"/manage/main/jobs/{job.pk}/"))

    def download_failed_rows(self, job):
        return self.client.get(f"/manage/main/jobs/{job.pk}/failed-rows.csv").getvalue()


class ApiDriver:
    def __init__(self, request):
        self.shop, self.api = map(request.getfixturevalue, ["shop", "write_client"])

    def preview_import(self, content, **options):
        job = self.import_file(content, preview=True, **options)
        preview = self.api.get(f"imports/{job.pk}").json()["preview"]
        counts = [f"{count} {name}" for name, count in preview["counts"].items()]
        changes = ["{field} {old} {new}".format_map(change) for change in preview["changes"]]
        return " ".join([*counts, *changes, str(preview)])

    def import_file(self, content, **options):
        fields = {"file": make_upload(content, "update.csv"), **options}
        job_id = self.api.client.post("/api/v1/imports", fields).json()["id"]
        return finish_import(self.shop.imports.get(pk=job_id))

    def undo_import(self, job):
        response = self.api.post(f"imports/{job.pk}/undo")
        if response.status_code == 409:
            return response.text
        return str(self.api.get(f"imports/{finish_import(job).pk}").json()["undo"]["result"])

    def download_failed_rows(self, job):
        return self.api.get(f"imports/{job.pk}/failed-rows.csv").getvalue()


class CommandLineDriver:
    def __init__(self, request):
        self.shop, self.path = request.getfixturevalue("shop"), request.getfixturevalue("tmp_path") / "u.csv"

    def preview_import(self, content, **options):
        return self._run_import(content, "--preview", **options)

    def import_file(self, content, **options):
        self._run_import(content, **options)
        return self.shop.imports.get(pk=run_command("imports", "list").stdout.split("\t")[0])

    def undo_import(self, job):
        return run_command("imports", "undo", job.pk).output

    def download_failed_rows(self, job):
        return run_command("imports", "failed-rows", job.pk).stdout_bytes

    def _run_import(self, content, *arguments, **options):
        self.path.write_bytes(content)
        flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]
        return run_command("import", self.path, *arguments, *flags).output


@pytest.fixture(autouse=True)
def use_test_database_in_commands(monkeypatch):
    monkeypatch.setattr("webapp.cli.connection.connect_to_stack", lambda: None)


@pytest.fixture
def catalogue(shop, tmp_path):
    (tmp_path / "a.jpg").write_bytes(SAMPLE_PHOTOS["u1"])
    (tmp_path / "catalogue.csv").write_text(CATALOGUE_CSV)
    run_import(shop, tmp_path / "catalogue.csv")


@pytest.fixture(params=[DashboardDriver, ApiDriver, CommandLineDriver])
def driver(request, catalogue):
    return request.param(request)


def test_preview_shows_changes_and_warnings_and_saves_nothing(driver):
    text = driver.preview_import(b"id,price\na,1000\nb,20\nunknown,5\n", complete=True)
    for expected in "0 new", "1 changed", "1 unchanged", "1 withdrawn", "1 failed", "10-fold", "Line 4":
        assert expected in text
    assert re.search(r"price.{1,12}10\.00.{1,12}1000\.00", text)
    assert get_prices() == {"a": 10, "b": 20, "c": 30}


def test_undo_restores_complete_import_and_names_later_edit(driver, shop):
    job = driver.import_file(b"id,price,title\na,11,Top\nb,21,Top\n", complete=True)
    assert get_prices() == {"a": 11, "b": 21}
    edit_product(shop.products.get(external_id="b"), {"title": "Blouse"}, author="ann")
    assert "b: title is kept, because it was changed later by ann." in driver.undo_import(job)
    assert get_prices() == {"a": 10, "b": 20, "c": 30}
    assert dict(shop.products.values_list("external_id", "title")) == {
        "a": "Shirt",
        "b": "Blouse",
        "c": "Shirt",
    }


def test_undo_is_refused_after_30_days(driver, shop):
    job = driver.import_file(b"id,price\na,11\n")
    shop.imports.update(created_at=timezone.now() - timedelta(days=30, minutes=1))
    assert "only 30 days" in driver.undo_import(job)
    assert get_prices() == {"a": 11, "b": 20, "c": 30}


def test_failed_rows_can_be_corrected_and_imported(driver):
    table = driver.download_failed_rows(driver.import_file(b"id,price\na,11\nb,twenty\n"))
    header, row = csv.reader(io.StringIO(table.decode("utf-8-sig")))
    assert (header, row[:3]) == (["id", "price", "import line", "import error"], ["b", "twenty", "3"])
    assert not driver.import_file(table.replace(b'"b","twenty"', b'"b","22"')).failed_rows.exists()
    assert get_prices() == {"a": 11, "b": 22, "c": 30}


def test_encoding_can_be_overridden(driver, shop):
    content = "id,title\na,Koszula żółta\n".encode("iso-8859-2")
    assert re.search(r"(?i)8859.2.*Koszula żółta", driver.preview_import(content, encoding="iso-8859-2"))
    driver.import_file(content, encoding="iso-8859-2")
    assert shop.products.get(external_id="a").title == "Koszula żółta"


@pytest.mark.usefixtures("catalogue")
def test_preview_of_shrinking_file_lists_variants_that_accepting_withdraws(shop, tmp_path):
    path = tmp_path / "sizes.csv"
    path.write_text("id,image,size,price\nd,a.jpg,S,10\nd,a.jpg,M,10\n")
    run_import(shop, path)
    path.write_text("id,size,price\nd,S,10\n")
    output = run_command("import", path, "--preview", "--complete").output
    for expected in "3 withdrawn", "d (M)", "--accept-shrinking":
        assert expected in output


@pytest.mark.parametrize("encoding", ["latin-99", "base64"])
def test_invalid_encoding_is_rejected(shop, write_client, encoding):
    response = write_client.client.post("/api/v1/imports", {"file": make_upload(b"id"), "encoding": encoding})
    assert (response.status_code, encoding in response.text, shop.imports.count()) == (400, True, 0)


@pytest.mark.usefixtures("catalogue")
@pytest.mark.parametrize("option", [{"complete": "on"}, {"encoding": "windows-1250"}, {"currency": "USD"}])
def test_dashboard_previews_changed_option_before_importing(shop, shop_admin_client, option):
    files = {"files": make_upload(b"id,price\na,11\n", "update.csv")}
    url = shop_admin_client.post("/manage/main/import/", files).url
    job = finish_import(shop.imports.latest("pk"))
    assert shop_admin_client.post(url, {"action": "start", **option}).url == url
    assert finish_import(job).status == "draft"


def test_single_import_of_url_stays_single_after_another_preview(shop, shop_admin_client, http_server):
    http_server.add_route("/a.jpg", SAMPLE_PHOTOS["u1"])
    address = http_server.add_route("/feed.csv", b"Artikel,Bild\n7,a.jpg\n")
    url = shop_admin_client.post("/manage/main/import/", {"address": address}).url
    job = finish_import(shop.imports.get())
    shop_admin_client.post(url, {"action": "start", "every": "", "column": ["id", "image"]})
    finish_import(job)
    assert '<option value="" selected>No, only this once' in shop_admin_client.get(url).text
    shop_admin_client.post(url, {"action": "start"})
    assert (finish_import(job).products_new, shop.feeds.count()) == (1, 0)


@pytest.fixture
def shrunk_feed(shop, http_server):
    """A synced feed that has listed a, b and c, and now lists a and b."""
    http_server.add_route("/a.jpg", SAMPLE_PHOTOS["u1"])
    url = http_server.add_route("/feed.csv", CATALOGUE_CSV.encode())
    run_import(shop, f"{url}?token=old", interval=timedelta(days=1))
    http_server.add_route("/feed.csv", CATALOGUE_CSV.partition("c,a.jpg")[0].encode())
    return shop.feeds.get()


def test_preview_of_url_withdraws_only_if_it_is_synced(shrunk_feed):
    assert "1 withdrawn" in run_command("import", shrunk_feed.url, "--preview", "--every=daily").output
    assert "0 withdrawn" in run_command("import", shrunk_feed.url, "--preview").output


@pytest.mark.parametrize("use_dashboard", [True, False])
def test_feed_keeps_its_products_when_its_url_changes(
    shop, shop_admin_client, shrunk_feed, http_server, use_dashboard
):
    def change_url(url):
        if not use_dashboard:
            return run_command("feeds", "set-url", run_command("feeds", "list").stdout.split()[0], url).output
        fields = {"action": "change-url", "address": url}
        return shop_admin_client.post(f"/manage/main/import/feeds/{shrunk_feed.pk}", fields, follow=True).text

    new_url = shrunk_feed.url.replace("old", "new")
    assert "not an http" in change_url("file:///feed.csv")
    assert "is saved" in change_url(new_url)
    assert "when the sync has finished" in change_url(f"{new_url}er")
    finish_import(shop.imports.latest("pk"))
    assert "/feed.csv?token=new" in http_server.requested_paths
    assert (shop.feeds.get().url, get_prices()) == (new_url, {"a": 10, "b": 20})
    other_feed = shop.feeds.create(url=f"{new_url}er", due_at=timezone.now())
    assert "Another feed" in change_url(other_feed.url)


def test_preview_warns_of_another_photo_under_known_file_name(shop, shop_admin_client):
    def preview_photo(content):
        url = shop_admin_client.post("/manage/main/import/", {"files": make_upload(content, "top.jpg")}).url
        return url, finish_import(shop.imports.latest("pk"))

    url, job = preview_photo(SAMPLE_PHOTOS["u1"])
    shop_admin_client.post(url, {"action": "start"})
    finish_import(job)
    assert preview_photo(SAMPLE_PHOTOS["u1"])[1].preview["warnings"] == []
    text = get_page_text(shop_admin_client.get(preview_photo(SAMPLE_PHOTOS["u2"])[0]))
    assert "replaced by another" in text
    assert "top.jpg → top.jpg (different image)" in text


@pytest.mark.parametrize(
    "files",
    [
        {"Export.CSV": b"id,image\ntop,a.jpg\n", "a.jpg": SAMPLE_PHOTOS["u1"]},
        {"photos.zip": make_zip({"top.jpg": SAMPLE_PHOTOS["u1"]})},
    ],
    ids=["table", "zip"],
)
def test_table_or_zip_dropped_on_overview_is_imported(shop, shop_admin_client, files):
    uploads = [make_upload(content, name) for name, content in files.items()]
    url = shop_admin_client.post("/manage/main/products/upload", {"photos": uploads}).url
    job = finish_import(shop.imports.get())
    shop_admin_client.post(url, {"action": "start"})
    assert (finish_import(job).photos_indexed, shop.products.get().external_id) == (1, "top")

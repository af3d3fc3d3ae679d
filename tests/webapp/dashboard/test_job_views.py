import csv
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from tests.support.factories import (
    SAMPLE_PHOTOS,
)
from tests.support.feeds import finish_import, run_import, start_import
from webapp.catalogue.analysis import analyse_photo
from webapp.catalogue.photo_queue import claim_photo
from webapp.dashboard.templatetags.dashboard_tags import format_time_left
from webapp.imports.runner import run_job

pytestmark = pytest.mark.usefixtures("extractor")


@pytest.fixture
def photo_directory(tmp_path):
    (tmp_path / "photos").mkdir()
    for external_id, photo in SAMPLE_PHOTOS.items():
        (tmp_path / "photos" / f"{external_id}.jpg").write_bytes(photo)
    return tmp_path / "photos"


def get_job_url(url_name, job):
    return reverse(url_name, args=["main", job.pk])


def test_job_shows_progress_and_can_be_cancelled_and_retried(shop_admin_client, shop, photo_directory):
    job = start_import(shop, photo_directory)
    run_job(job.pk)
    for _ in range(6):
        analyse_photo(claim_photo())
    shop.imports.update(started_at=timezone.now() - timedelta(minutes=6))
    for _ in range(5):
        shop.imports.create(name="later", status="done")
    for url in "/manage/main/", "/manage/main/jobs/", get_job_url("job", job):
        html = shop_admin_client.get(url).text
        assert "6 of 9 photos" in html
        assert "About 3 minutes left" in html
        assert "data-busy" in html

    cancelled_html = shop_admin_client.post(get_job_url("cancel-job", job), follow=True).text
    assert "Cancelled" in cancelled_html
    assert "data-busy" not in cancelled_html
    assert shop.products.count() == 6
    shop_admin_client.post(get_job_url("retry-job", job))
    assert finish_import(job).status == "done"
    assert shop.products.count() == 9
    assert "Retry" not in shop_admin_client.get(get_job_url("job", job)).text


def test_failed_rows_are_escaped_in_page_and_csv(shop_admin_client, shop, photo_directory):
    (photo_directory / "feed.csv").write_text("id,image,price\na,u1.jpg,5\n=1+1,u2.jpg,<b>\nc,gone.jpg,5\n")
    job = run_import(shop, photo_directory / "feed.csv")
    assert "Download 2 failed rows" in shop_admin_client.get("/manage/main/").text
    assert "&lt;b&gt;" in shop_admin_client.get(get_job_url("job", job)).text
    download = shop_admin_client.get(get_job_url("failed-rows", job))
    assert download["Content-Disposition"].startswith("attachment")
    assert list(csv.reader(download.getvalue().decode("utf-8-sig").splitlines())) == [
        ["id", "image", "price", "import line", "import error"],
        ["'=1+1", "u2.jpg", "<b>", "3", 'The price "<b>" is not an amount such as 19.90.'],
        ["c", "gone.jpg", "5", "4", "gone.jpg: The file does not exist."],
    ]


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(0, "5 seconds"), (42, "40 seconds"), (58, "1 minute"), (4000, "67 minutes"), (30_000, "8 hours")],
)
def test_time_left_is_rounded(seconds, expected):
    assert format_time_left(seconds) == f"About {expected} left"

"""Import jobs through the API."""

import json

from tests.support.api_client import get_error
from tests.support.factories import LANDSCAPE_JPEG, SAMPLE_PHOTOS, make_upload, process_pending_photos
from tests.support.feeds import finish_import
from webapp.imports import results
from webapp.imports.runner import run_job

IMPORTS_URL = "/api/v1/imports"
GERMAN_CSV = b"Artikel;Bild;Preis\n7;red.jpg;19,90\n8;gone.jpg;5\n9;red.jpg;gratis\n"
COLUMN_MAPPING = {"Artikel": "id", "Bild": "image", "Preis": "price"}


def test_import_lifecycle_from_preview_to_failed_rows(shop, write_client):
    files = [make_upload(GERMAN_CSV, "liste.csv"), make_upload(SAMPLE_PHOTOS["u1"], "red.jpg")]
    response = write_client.client.post(IMPORTS_URL, {"file": files, "preview": "true"})
    assert (response.status_code, response.json()["status"]) == (202, "previewing")
    path, job = response["Location"].removeprefix("/api/v1/"), finish_import(shop.imports.get())
    columns = write_client.get(path).json()["preview"]["columns"]
    assert [column["header"] for column in columns] == list(COLUMN_MAPPING)

    write_client.client.post(
        f"/api/v1/{path}/start", {"columns": json.dumps(COLUMN_MAPPING), "currency": "EUR"}
    )
    assert write_client.post(f"{path}/cancel").json()["status"] == "cancelled"
    assert write_client.post(f"{path}/retry").json()["status"] == "waiting"
    finish_import(job)
    body = write_client.get(path).json()
    assert (body["status"], body["products"]["created"], body["photos"]["failed"]) == ("done", 2, 1)
    rows = write_client.get_all_pages(f"{path}/failed-rows", "rows", limit=1)
    assert {(row["line"], row["id"], row["photo"]) for row in rows} == {(3, "8", "gone.jpg"), (4, "9", "")}


def test_row_status_follows_photo_status(shop, write_client, http_server, monkeypatch):
    monkeypatch.setattr(results, "_ROW_BATCH_SIZE", 2)
    photos = {"red": SAMPLE_PHOTOS["u1"], "hills": LANDSCAPE_JPEG, "cut": SAMPLE_PHOTOS["u2"][:3000]}
    for name, content in photos.items():
        http_server.add_route(f"/{name}.jpg", content)

    def import_lines(*lines):
        feed_url = http_server.add_route("/feed.csv", "\n".join(["id,image,price", *lines]).encode())
        job_id = write_client.post("imports", address=feed_url).json()["id"]
        run_job(job_id)
        return job_id

    def list_rows(job_id):
        rows = write_client.get_all_pages(f"imports/{job_id}/rows", "rows", limit=3)
        return [(row["line"], row["id"], row["change"], row["status"], len(row["problems"])) for row in rows]

    first_id = import_lines("a,red.jpg,1", "b,hills.jpg,1", "c,cut.jpg,1", "d,gone.jpg,1", "e,red.jpg,free")
    assert [row[3] for row in list_rows(first_id)] == ["failed", "pending", "pending", "pending", "failed"]
    process_pending_photos()
    assert list_rows(first_id) == [
        (6, "e", None, "failed", 1),
        (2, "a", "created", "indexed", 0),
        (3, "b", "created", "not_clothing", 0),
        (4, "c", "created", "failed", 1),
        (5, "d", "created", "failed", 1),
    ]
    second_id = import_lines("a,,2", "b,hills.jpg,1")
    write_client.post("products/delete", ids=["b"])
    assert list_rows(second_id) == [(2, "a", "updated", "indexed", 0), (3, "b", "unchanged", "removed", 0)]
    jobs = write_client.get_all_pages("imports", "imports", limit=1)
    assert [job["id"] for job in jobs] == [second_id, first_id]

    first_job = shop.imports.get(pk=first_id)
    finish_import(first_job)
    write_client.post(f"imports/{first_id}/retry")
    assert len(list_rows(finish_import(first_job).pk)) == 2


def test_invalid_request_creates_no_import(shop, write_client):
    for fields in [
        {},
        {"address": "/feed.csv"},
        {"file": make_upload(GERMAN_CSV), "address": "https://shop.example/feed.csv"},
        {"file": make_upload(GERMAN_CSV), "role": "other"},
        {"file": make_upload(GERMAN_CSV), "every": "daily"},
        {"file": make_upload(GERMAN_CSV), "columns": "[1]"},
        {"file": make_upload(GERMAN_CSV), "shop_address": "javascript://x"},
    ]:
        assert get_error(write_client.client.post(IMPORTS_URL, fields)) == (400, "invalid"), fields
    assert not shop.imports.exists()

"""Time each kind of API call, with a typical input and with one ten times as large."""

import itertools
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.support.http_client import ApiClient, Response, format_latencies
from drills.scenario import generate_photos
from tests.support.http_server import StubHttpServer
from tests.support.stack import Stack, wait_until


@click.command(help=__doc__)
@click.option("--photos", "photo_count", default=120, show_default=True, help="Number of distinct photos.")
def main(photo_count: int) -> None:
    with (
        TemporaryDirectory() as directory,
        StubHttpServer() as server,
        Stack(Path(directory), S2S_FETCH_PRIVATE_NETWORKS="127.0.0.1/32") as stack,
    ):
        photos = generate_photos(stack.directory / "photos", photo_count)
        photo_urls = [server.add_route(f"/{photo.name}", photo.read_bytes()) for photo in photos]
        api_key = stack.start().run("key", "create", "benchmark", "--scope", "write").stdout.strip()
        client = ApiClient(stack.url, api_key)
        for batch_size in 50, 500:
            _time_product_calls(client, photo_urls, batch_size)
        _time_import_calls(client, server, photo_urls)
        _time_search_calls(ApiClient(stack.url, api_key), photos[0].read_bytes(), photo_urls[0])


def _time_call(title: str, send_request: Callable[[], Response], repeat_count: int = 1) -> None:
    responses = [send_request() for _ in range(repeat_count)]
    for response in responses:
        response.json()  # Raises for an error status.
    click.echo(f"{title}: {format_latencies(responses)}")


def _time_product_calls(client: ApiClient, photo_urls: list[str], batch_size: int) -> None:
    ids = [f"{batch_size}-{index}" for index in range(batch_size)]
    # The query string makes each URL unique, so every photo is downloaded.
    products = [
        {"id": product_id, "images": [f"{url}?{product_id}"], "price": "10"}
        for product_id, url in zip(ids, itertools.cycle(photo_urls), strict=False)
    ]
    price_updates = [{"id": product_id, "price": "12"} for product_id in ids]
    list_path = f"/api/v1/products?limit={batch_size}"
    _time_call(f"Create {batch_size} products", lambda: client.post_json("products", products=products))
    while b'"pending"' in client.send_request(list_path).content:
        time.sleep(1)
    _time_call(f"Update {batch_size} prices", lambda: client.post_json("products", products=price_updates))
    _time_call(f"List {batch_size} products", lambda: client.send_request(list_path), 3)
    _time_call(f"Delete {batch_size} products", lambda: client.post_json("products/delete", ids=ids))


def _time_import_calls(client: ApiClient, server: StubHttpServer, photo_urls: list[str]) -> None:
    rows = [f"{index},{url}" for index, url in zip(range(10_000), itertools.cycle(photo_urls), strict=False)]
    feed_url = server.add_route("/feed.csv", "\n".join(["id,image", *rows]).encode())
    job_path = f"/api/v1/imports/{client.post_json('imports', address=feed_url).json()['id']}"
    wait_until(lambda: client.send_request(job_path).json()["status"] == "done", 600)
    _time_call("List 100 import rows", lambda: client.send_request(f"{job_path}/rows?limit=100"), 5)
    _time_call("List 1,000 import rows", lambda: client.send_request(f"{job_path}/rows?limit=1000"), 5)


def _time_search_calls(client: ApiClient, photo: bytes, photo_url: str) -> None:
    result = client.search_by_photo(photo).json()
    (garment,) = result["garments"]
    examples = [{"search_id": result["search_id"], "parts": ["collar"]}]
    click_fields = {"search_id": result["search_id"], "product_id": garment["matches"][0]["product"]["id"]}
    _time_call("Search by upload", lambda: client.search_by_photo(photo), 15)
    _time_call("Search by URL", lambda: client.post_json("search", image_url=photo_url), 15)
    _time_call("Search by text", lambda: client.post_json("search", words="red linen shirt"), 30)
    _time_call("Refine, 10 matches", lambda: client.post_json("refine", examples=examples, limit=10), 30)
    _time_call("Refine, 100 matches", lambda: client.post_json("refine", examples=examples, limit=100), 30)
    _time_call("Click", lambda: client.post_json("clicks", **click_fields), 100)


if __name__ == "__main__":
    main()

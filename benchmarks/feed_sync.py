"""Measure the duration and peak memory of syncing an unchanged feed, and of applying a stock file.

Every row is a product with one size and its own photo URL, served by this process. The URLs resolve to only
a few distinct images, so the first import, which only prepares the measurement, has little to analyse.
"""

import csv
import io
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.sax.saxutils import escape

import click
import psycopg

from tests.support.http_server import StubHttpServer
from tests.support.stack import Stack
from tests.support.synthetic_images import make_garment_jpeg

type FeedRows = list[dict[str, str]]

_DESCRIPTION = "Cut from washed linen, with a relaxed fit, a patch pocket and horn buttons. " * 4
_IMAGE_COUNT = 10

# Records every photo URL as already downloaded. Otherwise the first import would request each one.
# The syncs revalidate some of them, as they would with a real host.
_INSERT_ORIGINS_SQL = """
    INSERT INTO imports_photoorigin (key, photo_id, etag, checked_at)
    SELECT
        encode(sha256(convert_to(E'catalogue origin in 1\\n' || %(prefix)s || n || '.jpg', 'UTF8')), 'hex'),
        photo_id, '"1"', now()
    FROM generate_series(%(image_count)s::int, %(row_count)s::int - 1) AS n,
    catalogue_product AS product JOIN catalogue_product_photos ON product_id = product.id
    WHERE external_id = 'SKU-' || n %% %(image_count)s
"""


def _build_row(index: int, url_prefix: str) -> dict[str, str]:
    return {
        "id": f"SKU-{index}-M",
        "item_group_id": f"SKU-{index}",
        "title": f"Relaxed linen shirt number {index}",
        "description": _DESCRIPTION,
        "product_type": "Apparel & Accessories > Clothing > Shirts",
        "brand": f"Brand {index % 300}",
        "link": f"https://shop.example/products/relaxed-linen-shirt-{index}",
        "image_link": f"{url_prefix}{index}.jpg",
        "price": f"{10 + index % 9000 / 100:.2f} EUR",
        "availability": "in_stock",
        "color": "Navy",
        "size": "M",
    }


def _render_tsv(rows: FeedRows) -> str:
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, rows[0], delimiter="\t")
    writer.writeheader()
    writer.writerows(rows)
    return buffer.getvalue()


def _render_rss(rows: FeedRows) -> str:
    items = ("".join(f"<g:{name}>{escape(text)}</g:{name}>" for name, text in row.items()) for row in rows)
    channel = "".join(f"<item>{item}</item>\n" for item in items)
    return f'<rss xmlns:g="http://base.google.com/ns/1.0"><channel>{channel}</channel></rss>'


_RENDERERS: dict[str, Callable[[FeedRows], str]] = {"tsv": _render_tsv, "rss": _render_rss}


@click.command(help=__doc__)
@click.option(
    "--rows", "row_count", type=click.IntRange(min=_IMAGE_COUNT), default=100_000, show_default=True
)
def main(row_count: int) -> None:
    with TemporaryDirectory() as directory, Stack(Path(directory)) as stack, StubHttpServer() as server:
        stack.start()
        url_prefix = f"{server.url}/photos/"
        for index in range(_IMAGE_COUNT):
            server.add_route(f"/photos/{index}.jpg", make_garment_jpeg("shirt", "navy", seed=index))

        def sync_feed(step: str, feed_format: str, feed_row_count: int) -> None:
            feed_path = stack.directory / "feed"
            # Written by another process, because a child inherits the peak RSS of its parent.
            with ProcessPoolExecutor(1) as executor:
                executor.submit(_write_feed, feed_path, feed_format, feed_row_count, url_prefix).result()
            server.requested_paths.clear()
            feed_url = server.add_route("/feed", lambda _: feed_path.read_bytes())
            metrics = _measure_import(stack, feed_url, "--every", "weekly")
            context = {
                "step": step,
                "feed": feed_format,
                "feed_mb": round(feed_path.stat().st_size / 1e6),
                "requests": len(server.requested_paths),
            }
            click.echo(json.dumps(context | metrics))

        sync_feed("download images", "tsv", _IMAGE_COUNT)
        with psycopg.connect(stack.database_url) as connection:
            params = {"prefix": url_prefix, "image_count": _IMAGE_COUNT, "row_count": row_count}
            connection.execute(_INSERT_ORIGINS_SQL, params)
        server.routes |= {f"/photos/{index}.jpg": (304, {}) for index in range(_IMAGE_COUNT, row_count)}
        sync_feed("first import", "tsv", row_count)
        for feed_format in _RENDERERS:
            sync_feed("unchanged", feed_format, row_count)
        stock_path = stack.directory / "stock.csv"
        stock_path.write_text("sku,in_stock\n" + "".join(f"SKU-{index}-M,0\n" for index in range(row_count)))
        for step, options in ("stock preview", ["--preview"]), ("stock file", []):
            click.echo(json.dumps({"step": step} | _measure_import(stack, str(stock_path), *options)))


def _write_feed(path: Path, feed_format: str, row_count: int, url_prefix: str) -> None:
    path.write_text(_RENDERERS[feed_format]([_build_row(index, url_prefix) for index in range(row_count)]))


def _measure_import(stack: Stack, source: str, *options: str) -> dict[str, Any]:
    """`street2shop import` runs the code of a scheduled sync, in a separately measurable process."""
    start_time = time.perf_counter()
    environment = stack.build_environment(S2S_FETCH_PRIVATE_NETWORKS="127.0.0.1")
    command = [*stack.command, "import", source, *options, "--yes"]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        output = process.stdout.read() if process.stdout else ""
        _, wait_status, usage = os.wait4(process.pid, 0)
    if wait_status or not ("--preview" in options or ", 0 failed" in output):
        raise click.ClickException(f"The import of {source} failed. {output[-2000:]}")
    return {
        "seconds": round(time.perf_counter() - start_time, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6),
        "result": next((line for line in output.splitlines() if line.startswith("Products:")), ""),
    }


if __name__ == "__main__":
    main()

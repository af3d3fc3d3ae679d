"""Measure the transfer size of the storefront's landing page, and time each kind of refinement over HTTP.

    python -m benchmarks.search_page [--url http://127.0.0.1:8000/ --photo street.jpg]

Without --url, it starts a stack and imports synthetic garments. Latency is measured from the request to the
last byte of the rendered page. The benchmark fails if the page exceeds 150 KB or a p95 latency exceeds 50 ms.
"""

import itertools
import re
import shutil
import sys
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from playwright.sync_api import sync_playwright

from benchmarks.support.http_client import MULTIPART_HEADERS
from benchmarks.support.measurement import print_latency_header, print_latency_row
from tests.support.stack import MULTIPART_TEMPLATE, Stack
from tests.support.synthetic_images import COLOURS, GARMENT_SHAPES, make_garment_jpeg

MAX_PAGE_BYTES = 150_000
MAX_P95_MS = 50
_TRANSFER_SIZE_SCRIPT = "performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0)"


@click.command(help=__doc__)
@click.option("--url", help="The landing page of a running shop.")
@click.option(
    "--photo", "photo_path", type=click.Path(exists=True, path_type=Path), help="A street photo with a top."
)
@click.option("--repeats", "repeat_count", default=30, show_default=True, type=click.IntRange(2, 35))
def main(url: str | None, photo_path: Path | None, repeat_count: int) -> None:
    photo = photo_path.read_bytes() if photo_path else make_garment_jpeg(seed=1)
    with nullcontext(url) if url else _run_synthetic_shop() as shop_url:
        page_bytes = _measure_transfer_size(shop_url)
        click.echo(f"The landing page transfers {page_bytes / 1000:.0f} KB.")
        max_p95_ms = _time_refinements(shop_url, photo, repeat_count)
    sys.exit(page_bytes > MAX_PAGE_BYTES or max_p95_ms > MAX_P95_MS)


@contextmanager
def _run_synthetic_shop() -> Iterator[str]:
    with TemporaryDirectory(prefix="street2shop-") as directory, Stack(Path(directory)) as stack:
        photo_directory = stack.directory / "garments"
        photo_directory.mkdir()
        for kind, colour in itertools.product(GARMENT_SHAPES, COLOURS):
            (photo_directory / f"{colour} {kind}.jpg").write_bytes(make_garment_jpeg(kind, colour))
        if (import_result := stack.start().run("import", photo_directory)).returncode:
            raise click.ClickException(import_result.stderr)
        yield stack.url


def _measure_transfer_size(url: str) -> int:
    """Return the bytes transferred, including headers, with an empty cache and a phone's viewport."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 390, "height": 844}, device_scale_factor=3)
        page.goto(url, wait_until="networkidle")
        return int(page.evaluate(_TRANSFER_SIZE_SCRIPT))


def _time_refinements(shop_url: str, photo: bytes, repeat_count: int) -> float:
    """Print the latencies of each refinement, and return the highest p95 in milliseconds."""
    opener = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
    (form_action,) = re.findall(r'action="([^"]+/search)"', opener.open(shop_url).read().decode())
    upload_url = urllib.parse.urljoin(shop_url, form_action)
    result_url = opener.open(
        urllib.request.Request(upload_url, MULTIPART_TEMPLATE % photo, MULTIPART_HEADERS)
    ).url
    # Without `shown`, which identifies the stored result, the server runs a new search.
    query_url = result_url.partition("&shown=")[0]
    opener.addheaders.append(("Accept-Encoding", "gzip"))
    colours = list(itertools.islice(itertools.cycle(COLOURS), repeat_count))
    parts = itertools.islice(itertools.cycle(["collar", "chest"]), repeat_count)
    urls_by_refinement = {
        "emphasise a part": [f"{query_url}&part=0.{part}" for part in parts],
        "change the colour": [f"{query_url}&colour={colour}" for colour in colours],
        "modify by text": [f"{query_url}&words=sleeveless+in+{colour}" for colour in colours],
        "in stock": [f"{query_url}&in_stock=on"] * repeat_count,
        "maximum price": [f"{query_url}&max_price={30 + index}" for index in range(repeat_count)],
        "reload": [result_url] * repeat_count,
    }
    print_latency_header("refinement")
    max_p95_ms = 0.0
    for name, urls in urls_by_refinement.items():
        max_p95_ms = max(max_p95_ms, print_latency_row(name, [_time_request_ms(opener, url) for url in urls]))
    return max_p95_ms


def _time_request_ms(opener: urllib.request.OpenerDirector, url: str) -> float:
    start_time = time.perf_counter()
    opener.open(url).read()
    return 1000 * (time.perf_counter() - start_time)


if __name__ == "__main__":
    main()

"""Time the dashboard pages over HTTP, in a real stack with a large catalogue.

    python -m benchmarks.admin_pages [--products 100000] [--photos-each 1]

The rows are inserted directly, including an import in progress whose photos no worker claims. Only a few
photos have files and features, because no page reads those of more than one photo. The benchmark fails if
the p95 latency of any page exceeds 200 ms.
"""

import os
import sys
import time
import urllib.request
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.support.measurement import print_latency_header, print_latency_row
from tests.support.stack import Stack, write_sample_photos
from webapp.cli.connection import connect_to_stack

MAX_P95_MS = 200


@click.command(help=__doc__)
@click.option("--products", "product_count", default=100_000, show_default=True)
@click.option("--photos-each", "photos_per_product", default=1, show_default=True)
@click.option("--repeats", "repeat_count", default=20, show_default=True, type=click.IntRange(2))
def main(product_count: int, photos_per_product: int, repeat_count: int) -> None:
    with TemporaryDirectory(prefix="street2shop-") as directory, Stack(Path(directory)) as stack:
        stack.start()
        import_result = stack.run("import", write_sample_photos(stack.directory / "garments"))
        if import_result.returncode:
            raise click.ClickException(import_result.stderr)
        os.environ["S2S_HOME"] = str(stack.home)
        connect_to_stack()
        from benchmarks.support import dashboard_dataset

        shop = dashboard_dataset.populate_default_shop(product_count, photos_per_product)
        cookie, max_p95_ms = dashboard_dataset.create_session_cookie(shop), 0.0
        print_latency_header("page")
        for name, path in dashboard_dataset.get_page_paths(shop).items():
            latencies_ms = [_time_request_ms(stack.url + path, cookie) for _ in range(repeat_count)]
            max_p95_ms = max(max_p95_ms, print_latency_row(name, latencies_ms))
        export_ms = _time_request_ms(f"{stack.url}/manage/{shop.slug}/products/export.csv", cookie)
        click.echo(f"The highest p95 is {max_p95_ms:.0f} ms. The full export takes {export_ms / 1000:.1f} s.")
    sys.exit(max_p95_ms > MAX_P95_MS)


def _time_request_ms(url: str, cookie: str) -> float:
    start_time = time.perf_counter()
    with urllib.request.urlopen(urllib.request.Request(url, headers={"Cookie": cookie})) as response:
        if "/login/" in response.url:
            raise click.ClickException(f"{url} redirected to the login page.")
        response.read()
    return 1000 * (time.perf_counter() - start_time)


if __name__ == "__main__":
    main()

"""Measure throughput and load shedding during overload, after it, and while Redis is unresponsive."""

import itertools
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import click

from benchmarks.support.http_client import MULTIPART_HEADERS, ApiClient, Response, format_latencies
from drills.scenario import generate_photos
from tests.support.stack import MULTIPART_TEMPLATE, Stack

type RequestFunction = Callable[[ApiClient], Response]
type ClientGroup = tuple[RequestFunction, int]  # with the number of concurrent clients

# Much shorter than Retry-After, to simulate many independent clients.
RETRY_DELAY_SECONDS = 0.5


@click.command(help=__doc__)
@click.option(
    "--clients", "client_count", default=100, show_default=True, help="Number of concurrent clients."
)
@click.option("--seconds", "phase_seconds", default=8.0, show_default=True, help="Duration of each phase.")
def main(client_count: int, phase_seconds: float) -> None:
    with TemporaryDirectory() as directory, Stack(Path(directory), S2S_PROXIES="1") as stack:
        photos = itertools.cycle(
            [path.read_bytes() for path in generate_photos(stack.directory / "photos", 30)]
        )
        stack.start().run("import", stack.directory / "photos")
        api_key, request_counter = stack.run("key", "create", "benchmark").stdout.strip(), itertools.count()
        examples = [
            {"search_id": ApiClient(stack.url, api_key).search_by_photo(next(photos)).json()["search_id"]}
        ]
        cookie = urlopen(stack.url).headers["Set-Cookie"].partition(";")[0]

        def search_by_photo(client: ApiClient) -> Response:
            return client.search_by_photo(next(photos))

        def refine_search(client: ApiClient) -> Response:
            return client.post_json("refine", examples=examples)

        def upload_to_storefront(client: ApiClient) -> Response:
            headers = MULTIPART_HEADERS | {
                "Cookie": cookie,
                "X-Forwarded-For": f"2001:db8:{next(request_counter) % 0xFFFF:x}::1",
                "X-Requested-With": "fetch",
            }
            return client.send_request("/shops/main/search", MULTIPART_TEMPLATE % next(photos), headers)

        def check_health(client: ApiClient) -> Response:
            time.sleep(0.2)
            return client.send_request("/healthz")

        def run_phase(title: str, *groups: ClientGroup) -> None:
            click.echo(title)
            _generate_load(lambda: ApiClient(stack.url, api_key), groups, phase_seconds)

        run_phase("One client", (search_by_photo, 1))
        run_phase("Four clients", (search_by_photo, 4))
        run_phase(f"{client_count} clients", (search_by_photo, client_count), (check_health, 1))
        run_phase("Four clients, immediately after the overload", (search_by_photo, 4))
        run_phase(f"{client_count} storefront clients", (upload_to_storefront, client_count))
        run_phase(f"{client_count} clients refining a search", (refine_search, client_count))
        redis_process = stack.find_child_process("valkey-server")
        redis_process.suspend()
        try:
            run_phase("One client, with Redis suspended", (search_by_photo, 1))
        finally:
            redis_process.resume()


def _generate_load(
    create_client: Callable[[], ApiClient], groups: tuple[ClientGroup, ...], duration: float
) -> None:
    start_time = time.monotonic()

    def run_client(send_request: RequestFunction) -> list[Response]:
        client, responses = create_client(), []
        while time.monotonic() < start_time + duration:
            responses.append(send_request(client))
            if responses[-1].status_code >= 400:
                time.sleep(RETRY_DELAY_SECONDS)
        return responses

    with ThreadPoolExecutor(sum(count for _, count in groups)) as executor:
        futures_by_name = {
            send_request.__name__: [executor.submit(run_client, send_request) for _ in range(count)]
            for send_request, count in groups
        }
    elapsed_seconds = time.monotonic() - start_time
    for name, futures in futures_by_name.items():
        responses = [response for future in futures for response in future.result()]
        served = [response for response in responses if response.status_code < 400]
        click.echo(
            f"  {name}: {len(served) / elapsed_seconds:.1f} per second. Served: {format_latencies(served)}"
        )
        if rejected := [response for response in responses if response.status_code >= 400]:
            counts = Counter(
                f"{response.status_code} with Retry-After {response.retry_after}" for response in rejected
            )
            click.echo(f"    Rejected: {format_latencies(rejected)}. {dict(counts)}")


if __name__ == "__main__":
    main()

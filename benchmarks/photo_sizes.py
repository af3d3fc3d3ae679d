"""Time typical, very large and multi-person photos through the storefront, the API and the command line.

The HEIC files are encoded by libheif's `heif-enc`, and are skipped if it is not installed.
"""

import shutil
import subprocess
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.request import HTTPCookieProcessor, Request, build_opener

import click
import numpy as np
from PIL import Image
from skimage.data import astronaut

from benchmarks.support.http_client import MULTIPART_HEADERS
from drills.scenario import Scenario, generate_photos
from tests.support.stack import MULTIPART_TEMPLATE, Stack
from tests.support.synthetic_images import draw_landscape


@click.command(help=__doc__)
@click.option("--repeats", "repeat_count", default=5, show_default=True)
def main(repeat_count: int) -> None:
    with TemporaryDirectory() as directory, Stack(Path(directory)) as stack:
        scenario = Scenario(stack, generate_photos(stack.directory / "catalogue", 60))
        stack.run("import", stack.directory / "catalogue").check_returncode()
        opener = build_opener(HTTPCookieProcessor())
        opener.open(stack.url).read()

        def upload_to_storefront(photo: Path) -> None:
            body = MULTIPART_TEMPLATE % photo.read_bytes()
            opener.open(Request(f"{stack.url}/shops/main/search", body, MULTIPART_HEADERS)).read()

        click.echo(f"{'photo':<22}{'MB':>6}{'page':>8}{'API':>8}{'import':>8}  median ms")
        for photo in list(_write_test_photos(stack.directory)):
            latencies_ms = (
                _measure_median_ms(upload_to_storefront, photo, repeat_count),
                _measure_median_ms(
                    lambda path: stack.search_by_photo(path, scenario.api_key), photo, repeat_count
                ),
                _measure_median_ms(lambda path: stack.run("import", path).check_returncode(), photo, 1),
            )
            columns = "".join(f"{latency:8.0f}" for latency in latencies_ms)
            click.echo(f"{photo.name:<22}{photo.stat().st_size / 1e6:6.1f}{columns}")


def _write_test_photos(directory: Path) -> Iterator[Path]:
    person = Image.fromarray(astronaut())
    images = {
        "one person": person,
        "no clothing": Image.fromarray(draw_landscape()),
        "20 people": Image.fromarray(np.tile(astronaut(), (4, 5, 1))),
        "12 MP": person.resize((4000, 3000)),
        "48 MP": person.resize((8000, 6000)),
    }
    for name, image in images.items():
        image.save(directory / f"{name}.jpg", quality=92)
        yield directory / f"{name}.jpg"
    if shutil.which("heif-enc"):
        for name in "12 MP", "48 MP":
            output_name = f"{name}, HEIC.heic"
            command = ["heif-enc", "-p", "preset=ultrafast", f"{name}.jpg", "-o", output_name]
            subprocess.run(command, cwd=directory, check=True, capture_output=True)
            yield directory / output_name


def _measure_median_ms(send_photo: Callable[[Path], object], photo: Path, repeat_count: int) -> float:
    return 1000 * median(timeit.repeat(lambda: send_photo(photo), number=1, repeat=repeat_count))


if __name__ == "__main__":
    main()

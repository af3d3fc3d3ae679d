"""Time each `street2shop` command, from process start to exit."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from drills.scenario import generate_photos
from tests.support.stack import Stack


@click.command(help=__doc__)
@click.option(
    "--photos",
    "photo_count",
    default=120,
    show_default=True,
    help="Number of products. A third as many auxiliary photos are added.",
)
def main(photo_count: int) -> None:
    with TemporaryDirectory() as directory, Stack(Path(directory)) as stack:
        generate_photos(stack.directory / "photos", photo_count)
        generate_photos(stack.directory / "auxiliary", photo_count // 3, first_seed=photo_count)
        stack.start()
        for command in (
            "--help",
            "key create benchmark",
            "import photos",
            "import photos",
            "import auxiliary --auxiliary",
            "status",
            "relearn",
            "relearn",
            "reindex",
            "export-log log.csv",
            "backup backup.zip",
        ):
            _time_command(stack, command)
        _time_command(Stack(stack.directory, home="restored"), "restore backup.zip")


def _time_command(stack: Stack, command: str) -> None:
    start_time = time.perf_counter()
    if (result := stack.run(*command.split(), timeout=None)).returncode:
        raise click.ClickException(result.stderr)
    click.echo(f"{command:<32}{time.perf_counter() - start_time:8.2f} s")


if __name__ == "__main__":
    main()

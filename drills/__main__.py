import shutil
import tempfile
from pathlib import Path

import click

from drills.runner import FAULT_NAMES, run_drill
from drills.scenario import DrillError


@click.command()
@click.argument(
    "fault_names", metavar=f"[{'|'.join(FAULT_NAMES)}]...", nargs=-1, type=click.Choice(FAULT_NAMES)
)
@click.option("--photos", "photo_count", type=click.IntRange(min=10), default=2000, show_default=True)
@click.option("--reindex", is_flag=True, help="Complete the import, and inject the faults during a reindex.")
def main(fault_names: tuple[str, ...], photo_count: int, reindex: bool) -> None:
    """Import synthetic photos into a new stack, and inject the faults (default: all) one after another.

    The test fails unless every photo is indexed exactly once, except the poison photo, which must fail with
    an error message.
    """
    directory = Path(tempfile.mkdtemp(prefix="street2shop-drill-"))
    try:
        run_drill(directory, photo_count, fault_names or FAULT_NAMES, reindex, click.echo)
    except DrillError as error:
        raise click.ClickException(f"{error} The logs are in {directory}.") from error
    shutil.rmtree(directory)


main(prog_name="python -m drills")

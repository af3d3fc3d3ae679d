"""Writes the CSV output of a command."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click

OUTPUT_PATH = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Create the file `path`, which must not exist, or write to standard output if `path` is -."""
    from webapp.core.csv_export import generate_csv_chunks

    try:
        with click.open_file(path, "wb" if str(path) == "-" else "xb") as file:
            file.writelines(generate_csv_chunks(header, rows))
    except OSError as error:
        raise click.ClickException(f"Cannot write {path}: {error.strerror}.") from error

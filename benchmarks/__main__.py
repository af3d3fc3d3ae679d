"""Time every feature through each of its interfaces, one benchmark after another.

    python -m benchmarks [NAME...] [--large]

Each benchmark creates its own stack or data, and needs an otherwise idle machine. Benchmarks that need real
photos are run separately: see docs/benchmarks.md.
"""

import subprocess
import sys
import time

import click

# Module name -> (default arguments, arguments with --large).
BENCHMARK_ARGUMENTS = {
    "photo_sizes": ("", ""),
    "search_page": ("", ""),
    "api_calls": ("", "--photos 1200"),
    "commands": ("", "--photos 1200"),
    "admin_pages": ("--products 10000", "--products 100000"),
    "feed_sync": ("--rows 10000", "--rows 100000"),
    "priorities": ("", "--photos 4000"),
    "overload": ("--clients 30", "--clients 300"),
    "footprint": ("", "--photos 1200"),
    "relearning": ("", "--products 62930 --auxiliary 33210"),
    "large_log": ("--clicks 100000", "--clicks 1000000"),
    "recommendations": ("", "--products 20000 --shoppers 200000"),
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARK_ARGUMENTS)))
@click.option("--large", is_flag=True, help="Use ten times the default data size.")
def main(names: tuple[str, ...], large: bool) -> None:
    failed_names = []
    for name in names or BENCHMARK_ARGUMENTS:
        default_arguments, large_arguments = BENCHMARK_ARGUMENTS[name]
        arguments = (large_arguments if large else default_arguments).split()
        click.secho(" ".join([name, *arguments]), bold=True)
        start_time = time.monotonic()
        if subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *arguments]):
            failed_names.append(name)
        click.echo(f"({time.monotonic() - start_time:.0f} s)\n")
    if failed_names:
        raise click.ClickException(f"These benchmarks failed or exceeded a limit: {', '.join(failed_names)}.")


if __name__ == "__main__":
    main()

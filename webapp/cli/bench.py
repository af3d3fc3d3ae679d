"""`street2shop bench`."""

import json
from typing import TYPE_CHECKING, Any

import click

from webapp.cli.connection import connect_to_shop, shop_option

if TYPE_CHECKING:
    from s2s_engine.evaluation.index_benchmark import BenchmarkSamples


@click.group("bench")
def bench_group() -> None:
    """Run scalability benchmarks."""


@bench_group.command("index")
@click.option(
    "--garments", "garment_count", type=click.IntRange(1000, 20_000_000), default=100_000, show_default=True
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@shop_option
def bench_index_command(garment_count: int, as_json: bool, slug: str | None) -> None:
    """Build the compressed index for a catalogue of this size, and search it on one thread.

    The catalogue is derived from the running shop's garments, and the queries are its street photos. Without
    a running stack, or with fewer than 100 garments, both are random. The shop is not modified. The benchmark
    needs 2.6 KB of temporary disk space per garment, and about four minutes per million garments.
    """
    from threadpoolctl import threadpool_limits

    from s2s_engine.evaluation.index_benchmark import benchmark_index

    samples = load_samples(slug)
    try:
        with threadpool_limits(1):
            metrics = benchmark_index(samples, garment_count)
    except OSError as error:
        raise click.ClickException(f"The garments could not be stored ({error}). Set TMPDIR.") from error
    if as_json:
        click.echo(json.dumps(metrics))
    else:
        _print_metrics(metrics)


def load_samples(slug: str | None) -> BenchmarkSamples:
    """Return samples of the shop's features, or random ones if no stack runs or the shop is too small."""
    from s2s_engine.evaluation.index_benchmark import BenchmarkSamples

    try:
        shop = connect_to_shop(slug)
    except click.ClickException as error:
        if slug:
            raise
        click.echo(f"{error.message} This run uses random features.", err=True)
        return BenchmarkSamples.generate_random()
    from webapp.cli.samples import get_shop_samples

    if samples := get_shop_samples(shop.pk):
        return samples
    click.echo("The shop has too few garments to derive more from. This run uses random features.", err=True)
    return BenchmarkSamples.generate_random()


def _print_metrics(metrics: dict[str, Any], indent: str = "") -> None:
    for name, value in metrics.items():
        label = indent + name.replace("_", " ")
        if not isinstance(value, dict):
            click.echo(f"{label:<40}{value if isinstance(value, str) else format(value, ',')}")
        elif value:
            click.echo(label)
            _print_metrics(value, indent + "  ")

"""The commands, options and JSON keys of a4b1e4b still exist."""

import json

from click.testing import CliRunner

from s2s_engine.evaluation.index_benchmark import BenchmarkSamples
from s2s_engine.evaluation.synthetic import generate_random_garments
from tests.compatibility.comparison import FIXTURE_DIRECTORY, assert_contains, load_fixture
from tests.compatibility.public_interfaces import describe_command, list_key_paths
from webapp.cli import main

RECORDED = load_fixture("command_line.json")


def get_json_keys(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return set(list_key_paths(json.loads(result.stdout)))


def list_required_options(command, prefix=""):
    names = {prefix + name for name, option in command["options"].items() if option["required"]}
    for name, subcommand in command["commands"].items():
        names |= list_required_options(subcommand, f"{prefix}{name} ")
    return names


def test_commands_options_and_arguments_still_exist():
    assert_contains(describe_command(main), RECORDED["interface"])


def test_existing_commands_have_no_new_required_option():
    interface, recorded_interface = describe_command(main), RECORDED["interface"]
    interface["commands"] = {name: interface["commands"][name] for name in recorded_interface["commands"]}
    assert list_required_options(interface) == list_required_options(recorded_interface)


def test_evaluate_json_has_recorded_keys(tmp_path, models_directory):
    keys = get_json_keys("evaluate", FIXTURE_DIRECTORY / "evaluation_dataset", "--plots", tmp_path)
    assert set(RECORDED["json_keys"]["evaluate"]) - keys == set()


def test_bench_index_json_has_recorded_keys(monkeypatch):
    # Fewer and narrower samples than the command's own, which take seconds to generate and search.
    products, queries = (
        {"upper": generate_random_garments("upper", count, seed, backbone_width=32, part_width=8)}
        for seed, count in enumerate([200, 5])
    )
    samples = BenchmarkSamples(products, queries, is_real=False, description="random features")
    monkeypatch.setattr("webapp.cli.bench.load_samples", lambda slug: samples)
    keys = get_json_keys("bench", "index", "--garments", 1000)
    assert set(RECORDED["json_keys"]["bench index"]) - keys == set()

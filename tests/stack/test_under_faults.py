"""A small fault-injection run. `python -m drills` runs it at full size, and also with a full disk."""


def test_import_survives_stack_crash_postgresql_crash_and_poison_photo(drill_report_future):
    process = drill_report_future.result()
    assert process.returncode == 0, process.stdout + process.stderr
    summary = process.stdout.splitlines()[-1]
    assert "35 indexed exactly once, 1 failed. 000012: The worker crashed or timed out 3 times" in summary

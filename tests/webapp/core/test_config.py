import pytest

from webapp.core import config


@pytest.mark.parametrize(
    ("quota", "expected_count"), [("max 100000", 64), ("150000 100000", 2), ("9000000 100000", 64)]
)
def test_cpu_count_is_capped_by_cgroup_quota(monkeypatch, tmp_path, quota, expected_count):
    (tmp_path / "cpu.max").write_text(f"{quota}\n")
    monkeypatch.setattr(config, "CPU_QUOTA_FILE", tmp_path / "cpu.max")
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    assert config.get_usable_cpu_count() == expected_count

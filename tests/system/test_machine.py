import pytest

from lean_mcp.system import machine


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/pod/box\n",
            {
                "pod/box/cpu.max": "max 100000",
                "pod/box/memory.max": "max",
                "pod/cpu.max": "50000 100000",
                "pod/memory.max": "1048576",
            },
        ),
        (
            "4:memory:/not/mounted/here\n3:cpu,cpuacct:/\n",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "1048576",
            },
        ),
    ],
)
def test_a_containers_limits_count(tmp_path, membership, files):
    for name, text in {**files, "self": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine.cores(tmp_path, tmp_path / "self") == 1
    assert machine.memory(tmp_path, tmp_path / "self") == 1 << 20


def test_with_no_control_groups_the_machine_is_the_limit(tmp_path):
    assert machine.cores(tmp_path, tmp_path / "missing") >= 1
    assert machine.memory(tmp_path, tmp_path / "missing") > 1 << 28

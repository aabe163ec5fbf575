"""Old builds leave `cache_dir`, and what else the user keeps there stays."""

import os

from lean_mcp.project.own_programs import _digest, _prune


def test_only_our_own_old_folders_are_deleted(tmp_path):
    old = [f"{place}/worker-{_digest('old')}" for place in ("bin", "build")]
    others = ["bin/tools", "build/my-thesis"]
    recent = f"build/worker-{_digest('recent')}"
    for name in (*old, *others, recent):
        (tmp_path / name).mkdir(parents=True)
    for name in (*old, *others):
        os.utime(tmp_path / name, (1, 1))
    _prune(tmp_path)
    assert {str(path.relative_to(tmp_path)) for path in tmp_path.glob("*/*")} == {*others, recent}

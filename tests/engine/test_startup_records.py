"""A new server takes over Lake's answers, but only while nothing that they rest on has changed."""

import os
import shutil

import pytest

from lean_mcp import AsyncLean
from lean_mcp.project.lakerun import LakeRunner
from lean_mcp.project.startup_records import Records
from tests.agent import LAKEFILE, SMALL, make_project

pytestmark = pytest.mark.anyio


async def test_a_restart_runs_no_lake_until_something_changes(tmp_path, monkeypatch):
    lakefile = f'{LAKEFILE}[[require]]\nname = "dep"\npath = "dep"\n'
    root = make_project(tmp_path / "p", lakefile)
    (root / "dep").mkdir()
    (root / "dep/lakefile.toml").write_text('name = "dep"\n[[lean_lib]]\nname = "Dep"\n')
    (root / "dep/Dep.lean").write_text(f"{SMALL}def one := 1\n")
    (root / "Lib/Low.lean").write_text("prelude\nimport Dep\ndef two := one + 1\n")
    (root / "Lib.lean").write_text("prelude\nimport Lib.Low\nexample (_ : a) : two = 2 := rfl\n")
    runs, run = [], LakeRunner.run
    monkeypatch.setattr(LakeRunner, "run", lambda *given: runs.append(given) or run(*given))

    async def restart():
        runs.clear()
        async with AsyncLean(root, watch=False) as lean:
            return (await lean.check_project()).status

    async def fails_with(path, old, new):
        """The file keeps its modification time, and is then put back."""
        file, before = root / path, (root / path).stat()
        text = file.read_text()
        file.write_text(text.replace(old, new))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        status = await restart()
        file.write_text(text)
        return status == "FAIL" and await restart() == "PASS"

    assert await restart() == "PASS" and runs
    assert await restart() == "PASS" and not runs
    assert await fails_with("Lib/Low.lean", "+ 1", "+ 2")
    assert await fails_with("dep/Dep.lean", ":= 1", ":= 2")
    assert await fails_with("lakefile.toml", "default", "leanOptions.autoImplicit = false\ndefault")
    shutil.rmtree(root / ".lake/build")
    assert await restart() == "PASS" and (root / ".lake/build/lib/lean/Lib.olean").exists()


def test_a_damaged_record_is_dropped_and_old_ones_go(tmp_path):
    records = Records(tmp_path, "basis")
    records.write("key", [1, 2])
    assert records.read("key", list[int]) == [1, 2]
    assert Records(tmp_path, "other").read("key", list[int]) is None
    [file] = tmp_path.glob("records/*")
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    assert records.read("key", list[int]) is None and not file.exists()
    for number in range(501):
        records.write(number, number)
    assert len(list(file.parent.iterdir())) < 500 and records.read(500, int) == 500

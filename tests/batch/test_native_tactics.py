"""Rows run a library's tactics as native code, and get the verdicts that plain Lean gives."""

import sys
from pathlib import Path

import psutil
import pytest

from lean_mcp.api.workspace import Workspace
from lean_mcp.batch.runner import Runner
from lean_mcp.settings import Settings
from tests.agent import LAKEFILE, make_project
from tests.batch.rows import row

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(sys.platform != "linux", reason="Linux only")]

PACKAGE = {
    "lakefile.toml": 'name = "mathlib"\n[[lean_lib]]\nname = "Mathlib"\n',
    "Mathlib.lean": "import Mathlib.Tactic.Linarith.Frontend\n",
    # The tactic does not call it, so it stays interpreted.
    "Mathlib/Aside.lean": "import Mathlib.Work\ninitialize rounds.modify (· * 1000)\n",
    # The interpreter boxes each index of this loop, and so uses heartbeats where C uses none.
    "Mathlib/Work.lean": """
initialize rounds : IO.Ref Nat ← IO.mkRef 40
@[noinline] def total (n : Nat) := (Array.replicate n 1).foldl (· + ·) 0
""",
    "Mathlib/Tactic/Linarith/Frontend.lean": """
import Lean.Elab.Tactic.Basic
import Mathlib.Aside
open Lean Elab Tactic
elab "toil" : tactic => do
  IO.addHeartbeats 20000
  unless total (← rounds.get) == 40000 do throwError "wrong total"
  Core.checkMaxHeartbeats "toil"
  (← getMainGoal).assign (mkConst ``True.intro)
""",
}


def attempt(limit):
    start = f"import Mathlib\nset_option maxHeartbeats {limit}\ntheorem t : True := by\n"
    return row("t", f"{start}  toil\n", f"{start}  sorry\n")


def natives(ws):
    maps = (m.path for w in ws.pool.workers() for m in psutil.Process(w.pid).memory_maps())
    return {path for path in maps if "/tactics-" in path}


async def test_native_tactics_follow_the_library_and_its_limits(tmp_path):
    for name, text in PACKAGE.items():
        (tmp_path / "mathlib" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mathlib" / name).write_text(text)
    required = '\n[[require]]\nname = "mathlib"\npath = "../mathlib"\n'
    root = make_project(tmp_path / "project", LAKEFILE + required)

    async def judged(*limits):
        settings = Settings(project=root, data_dir=tmp_path / "data", sandbox_read=[tmp_path])
        async with Workspace.open(settings) as ws:
            runner = Runner(ws, 1)
            results = [(await runner.judge_all([attempt(limit)]))[0] for limit in limits]
            return results, natives(ws)

    (unlimited, near, beyond, again), first = await judged(0, 400, 60, 60)
    assert unlimited.solved and near.solved and len(first) == 1
    for result in (beyond, again):  # The second reuses the command that ran natively.
        assert "maximum number of heartbeats" in result.reasons[0].message

    work = tmp_path / "mathlib/Mathlib/Work.lean"
    work.write_text(work.read_text().replace("replicate n 1", "replicate n 2"))
    [changed], second = await judged(0)
    assert changed.reasons[0].message == "wrong total"
    assert len(second) == 1 and second != first

    [library] = map(Path, second)
    damaged = library.with_suffix(".new")  # Another process may have the old file mapped.
    damaged.write_bytes(library.read_bytes()[:1000])
    damaged.replace(library)
    [same], mended = await judged(0)
    assert same.reasons == changed.reasons and mended == second

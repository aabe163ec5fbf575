"""Rows whose imports come from the project."""

import pytest

from lean_mcp.api.workspace import Workspace
from lean_mcp.problems import statements
from lean_mcp.problems.rows import Row, judge_row
from lean_mcp.settings import Settings
from tests.agent import SMALL, make_project

pytestmark = pytest.mark.anyio


async def test_an_added_import_moves_no_column_and_no_line(tmp_path, monkeypatch):
    def library(self):
        return "prelude import Init.Util import Init.Data.Nat.Basic\n"

    monkeypatch.setattr(Workspace, "library_imports", library)
    start = "theorem t : 1 = 1 ∧ 2 = 2 := by\n  "
    async with Workspace.open(Settings(project=tmp_path, data_dir=tmp_path / "data")) as ws:
        right = await judge_row(ws, Row(f"{start}sorry", f"{start}constructor\n  rfl\n  rfl"))
        wrong = await judge_row(ws, Row(f"{start}sorry", f"{start}constructor\n  rfl\n  sorry"))
        placed = "def f : Nat := unreachable!\ntheorem t : True := "  # It holds its line's number.
        unmoved = await judge_row(ws, Row(f"{placed}sorry", f"{placed}trivial"))
    assert right.verdict == unmoved.verdict == "ACCEPTED"
    assert [(reason.rule, reason.line) for reason in wrong.reasons] == [("sorry", 4)]


async def test_a_statement_is_locked_again_when_a_module_of_the_project_changes(tmp_path):
    root = make_project(tmp_path / "p")
    start = "prelude import Lib\ntheorem t : size = 1 := "
    async with Workspace.open(Settings(project=root, data_dir=tmp_path / "data")) as ws:
        locked = []
        for size in (2, 1):
            (root / "Lib.lean").write_text(f"{SMALL}def size := {size}\n")
            for _ in range(2):
                locked.append(await statements.lock_for_call(ws, f"{start}sorry", (), None, None))
        result = await judge_row(ws, Row(f"{start}sorry", f"{start}rfl"))
    assert locked[0] is locked[1] is not locked[2] is locked[3]
    assert result.verdict == "ACCEPTED"

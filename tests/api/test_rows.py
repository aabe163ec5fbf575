"""A statement and an attempt that leave the project's library to be imported."""

import pytest

from lean_mcp.api.rows import Row, judge_row
from lean_mcp.api.workspace import Workspace
from lean_mcp.settings import Settings

pytestmark = pytest.mark.anyio


async def test_an_added_import_moves_no_column_and_no_line(tmp_path, monkeypatch):
    async def library(self):
        return "import Init.Data.Nat\n"

    monkeypatch.setattr(Workspace, "library_imports", library)
    start = "theorem t : 1 = 1 ∧ 2 = 2 := by\n  "
    async with Workspace.open(Settings(project=tmp_path, data_dir=tmp_path / "data")) as ws:
        right = await judge_row(ws, Row(f"{start}sorry", f"{start}constructor\n  rfl\n  rfl"))
        wrong = await judge_row(ws, Row(f"{start}sorry", f"{start}constructor\n  rfl\n  sorry"))
    assert right.verdict == "ACCEPTED"
    assert [(reason.rule, reason.line) for reason in wrong.reasons] == [("sorry", 4)]

"""A run whose calls hold only their replies' text still opens, and exports the same rows.

`earlier_run/` has what `lean-mcp prove` and `lean-mcp export` of commit 4348593 wrote, with a dump
of the run's store. Only the paths were changed, to start with `/FOLDER`. Never change these files.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from lean_mcp.cli.main import main
from lean_mcp.loop.records import read_run
from lean_mcp.reports.page_data import read_runs
from lean_mcp.store.database import Store, store_path
from tests.agent import VERSION, make_project

EARLIER = Path(__file__).with_name("earlier_run")


@pytest.fixture
def run(tmp_path):
    run = shutil.copytree(EARLIER, tmp_path / "run")
    for journal in run.glob("records/*"):
        journal.write_bytes(journal.read_bytes().replace(b"/FOLDER", bytes(run)))
    with closing(sqlite3.connect(run / "store.sqlite")) as db:
        db.executescript((run / "store.sql").read_text(encoding="utf-8"))
    return run


def test_its_calls_get_their_status_and_sketches(run):
    direct, planned = ([c for s in record.sessions for c in s.calls] for record in read_run(run))
    assert [call.status for call in direct] == ["FAIL", "error", "PASS"]
    assert [(call.status, call.waiting) for call in planned[:5]] == [
        ("REJECTED", {}),
        ("OPEN", {"main": ["closed", "even"]}),
        ("OPEN", {"closed": ["step"]}),
        ("OPEN", {}),
        ("RUNNING", {}),
    ]
    [reported] = read_runs([run])
    ticks = [mark.tone for mark in reported.entries[0].marks if not mark.verdict]
    assert ticks == ["bad", "bad", "good"]


@pytest.mark.anyio
async def test_its_store_is_migrated_whole_and_its_problems_resume(run, tmp_path, embed):
    root, data = make_project(tmp_path.resolve() / "p"), tmp_path / "data"
    path = store_path(data, root)
    path.parent.mkdir(parents=True)
    shutil.copy(run / "store.sqlite", path)
    with closing(sqlite3.connect(path)) as db:
        tables = ("problems", "receipts", "notes", "plan_nodes", "plan_attempts")
        before = {table: db.execute(f"SELECT * FROM {table}").fetchall() for table in tables}
        Store(path).close()
        assert db.execute("PRAGMA user_version").fetchone() == (3,)
        after = {table: db.execute(f"SELECT * FROM {table}").fetchall() for table in tables}
        assert all(before.values())
        assert after == before | {"problems": [(*row, "file") for row in before["problems"]]}
        if VERSION != "4.33.0":
            pytest.skip("its problems were locked with that Lean")
        [(source,)] = db.execute("SELECT source FROM receipts WHERE id = 5")
    async with embed(root, data_dir=data) as agent:
        agent.write(source, "Problems/planned.lean")
        assert (await agent("lean_problem", name="planned")).startswith("SOLVED")
        resumed = await agent("lean_problem", name="direct")
        assert resumed.startswith("OPEN") and "Tried 1 times" in resumed
        assert "step" in await agent("lean_plan", problem="planned")


def test_it_exports_the_same_rows(run, tmp_path):
    out, project = tmp_path / "rows.jsonl", make_project(tmp_path / "p")
    assert main(["export", str(run), "--out", str(out), "--project", str(project)]) == 0
    assert out.read_bytes() == (EARLIER / "rows.jsonl").read_bytes()

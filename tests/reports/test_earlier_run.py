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
from tests.agent import make_project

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


def test_it_exports_the_same_rows(run, tmp_path):
    out, project = tmp_path / "rows.jsonl", make_project(tmp_path / "p")
    assert main(["export", str(run), "--out", str(out), "--project", str(project)]) == 0
    assert out.read_bytes() == (EARLIER / "rows.jsonl").read_bytes()

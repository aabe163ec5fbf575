"""Whole files, whole declarations, every match, and lists of edits with their undo."""

import subprocess
import sys

import pytest

from lean_mcp import AsyncLean, Edit, LeanMcpError
from lean_mcp.api.write_journal import WriteJournal
from tests.agent import SMALL
from tests.server.embedded import plain_folder

pytestmark = pytest.mark.anyio

BEFORE, AFTER = "namespace N\n\n", "\n\n-- Kept.\n/-- Mine. -/\ndef u := 1\nend N\n"


@pytest.mark.parametrize(
    "whole",
    [
        "open Nat in\nunseal gcd in\n/-- 𝓤\ndef x -/\n@[simp] private\ndef t := 1",
        "attribute [local instance] Nat.decEq in\n@[reducible, instance] def t := instAddNat",
        "def t : Nat := go\nwhere\n  go := 1",
        "structure t where\n  /-- A field. -/\n  x : Nat\nderiving Repr",
        "inductive t\n/-- A case. -/\n| a\n\n| b",
        "/-- Broken. -/\ntheorem t : 0 < 1 := by\n  exact ((\n  done",
        "@[simp] theorem t (a : : 0 < 1 :=\n  sorry",
    ],
)
async def test_a_declaration_is_replaced_or_deleted_whole(lean, whole):
    path = "Lib/Whole.lean"
    for new, left, end in (("def v := 2\n", "def v := 2\n\n", "\n"), ("", "", "\r\n")):
        lean.write(f"{BEFORE}{whole}{AFTER}".replace("\n", end).encode(), path)
        assert (await lean("lean_edit", path=path, declaration="t", new=new)).startswith("PASS")
        assert lean.read(path) == f"{BEFORE}{left}{AFTER.lstrip()}".replace("\n", end)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("def u := 1\n\ndef t := 1", "def u := 1\n"),
        ("def t := 1\n\ndef u := 1\n", "def u := 1\n"),
        ("def t := 1 -- Why.\n", "-- Why.\n"),
        ("def u := 1 def t := 1\n", "def u := 1\n"),
        ("mutual\n  /-- T. -/\n  def t := 1\n  def u := 1\nend", "mutual\n  def u := 1\nend"),
    ],
)
async def test_a_deletion_leaves_its_neighbours(lean, text, left):
    path = lean.write(text.encode(), "Lib/Whole.lean")
    assert await lean("lean_edit", path=path, declaration="t", new="") == "PASS"
    assert lean.read(path) == left


@pytest.mark.parametrize(
    "text",
    [
        "/-- Doc. -/\n@[simp, ]\ntheorem t : True := trivial\n",
        "/-- One. -/\n/-- Two. -/\ndef t := 1\n",
        'def t := "hi\n\ntheorem b : True := trivial\n\ndef s := "x"\n',
        "def z := 1 in\ndef t := 2\n",
        "theorem t : (\n\n  theorem b : True := trivial\n",
    ],
)
async def test_a_declaration_in_doubt_is_refused(lean, text):
    path = lean.write(text.encode(), "Lib/Whole.lean")
    assert "not certain where" in await lean.error("lean_edit", path=path, declaration="t", new="")
    assert lean.read(path) == text


@pytest.mark.parametrize(
    "before",
    [
        'def a := 1\nnotation "⊞" => a\n',
        'namespace S\nscoped notation "⊞" => 1\nend S\ndef D.a := 1\nopen D S\n',
    ],
)
async def test_a_declaration_is_found_past_syntax_that_needs_a_definition(lean, before):
    path = lean.write(b"", "Lib/Whole.lean")
    edits = [{"text": f"{before}def t := (⊞,\n⊞)\n"}, {"declaration": "t", "new": ""}]
    assert await lean("lean_edit", path=path, edits=edits) == "PASS"
    assert lean.read(path) == before


async def test_the_reply_says_what_went_unseen(lean):
    path = lean.write(b"/-- Doc. -/\r\n@[simp] def t := 1 + 1\r\n-- 1\n")
    reply = await lean("lean_edit", path=path, old="1", new="2\n  ", all=True)
    assert reply == "PASS\nreplaced 3 matches"
    assert lean.read(path) == "/-- Doc. -/\r\n@[simp] def t := 2\r\n   + 2\r\n  \r\n-- 2\r\n  \n"
    reply = await lean("lean_edit", path=path, declaration="t", new="/-- New. -/ def t := 3")
    assert reply == "PASS\nt no longer has its attributes"
    assert await lean("lean_edit", path=path, text="def a := 1\ndef b := 2\n") == "PASS"
    assert lean.read(path) == "def a := 1\r\ndef b := 2\n"
    assert "`undo` skips this call" in await lean("lean_edit", path=path, old="a", new="a")
    lean.write(b"def N.t := 1 -- Why.\n", path)
    await lean("lean_edit", path=path, declaration="t", new="def N.t := 2 -- Why.")
    assert lean.read(path) == "def N.t := 2 -- Why.\n"
    assert await lean("lean_edit", path=path, declaration="t", new="") == "PASS\ndeleted N.t"


async def test_a_list_is_made_checked_and_undone_as_one(lean):
    text = f"{SMALL}theorem a : 1 = 1 := sorry\n\ntheorem b : 2 = 2 := sorry\n"
    path, helper = lean.write(text), "Lib/ListHelper.lean"
    edits = [
        {"old": SMALL, "new": "prelude\nimport Lib.ListHelper\n"},
        {"path": helper, "text": f"{SMALL}theorem h : 1 = 1 := sorry\n"},
        {"path": f"./{path}", "declaration": "a", "proof": "h"},
        {"declaration": "b", "new": ""},
    ]
    for wrong, said in (
        ({"declaration": "b", "new": ""}, f"edit 5 ({path}): b is not declared"),
        ({"old": "a", "new": "b", "all": True, "line": 1}, "`all` goes with"),
        ({"text": "", "new": ""}, "give `old` and `new`"),
        ({"text": "-- Inserted?", "line": 2}, "takes no `line`"),
        ({"path": f"{helper}/Inner.lean", "text": ""}, "both a file and a folder"),
        ({"path": "lakefile.toml", "text": ""}, "only those can be written"),
        ({"olde": ""}, "unknown argument `edits.4.olde`"),
    ):
        assert said in await lean.error("lean_edit", path=path, edits=[*edits, wrong])
    assert "each edit a `path`" in await lean.error("lean_edit", edits=edits)
    assert "in the list" in await lean.error("lean_edit", path=path, text="", edits=edits)
    assert lean.read(path) == text and not (lean.root / helper).exists()

    reply = await lean("lean_edit", path=path, edits=edits)
    assert reply == f"SORRY 1 sorry (2 files checked)\n{helper}:3:22 sorry in h"
    edited = "prelude\nimport Lib.ListHelper\ntheorem a : 1 = 1 := h\n"
    assert lean.read(path) == edited

    lean.write(f"{(made := lean.read(helper))}\n", helper)
    assert f"{helper} was edited after" in await lean.error("lean_edit", undo=True)
    assert lean.read(path) == edited
    lean.write(made, helper)
    assert (await lean("lean_edit", undo=True)).startswith("SORRY 2 sorr")
    assert lean.read(path) == text and not (lean.root / helper).exists()


KILLED = """
import os, signal, sys
from pathlib import Path
from lean_mcp.api.write_journal import WriteJournal
from lean_mcp.engine.activity import Write

folder, root, left = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])

def count(event, _):
    global left
    if event in ("os.rename", "os.remove") and not (left := left - 1):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count)
texts = {"A": (b"-- a", b"-- A"), "New": (None, b"-- N")}
texts |= {"Gone": (b"-- g", None), "B": (b"-- b", b"-- B")}
WriteJournal(folder, root, print).commit({root / f"{n}.lean": Write(*t) for n, t in texts.items()})
"""
OLD = {"A": "-- a", "Gone": "-- g", "B": "-- b"}
NEW = {"A": "-- A", "New": "-- N", "B": "-- B"}


def texts(root):
    return {file.stem: file.read_text() for file in root.glob("*.lean")}


def kill_at(step, folder, root):
    """A process that is killed just before its rename or removal of that number."""
    for file in root.glob("*.lean"):
        file.unlink()
    for name, text in OLD.items():
        (root / f"{name}.lean").write_text(text)
    command = [sys.executable, "-c", KILLED, folder, root, str(step)]
    assert subprocess.run(command, check=False).returncode == -9


@pytest.mark.parametrize("step", range(1, 7))
def test_a_killed_list_is_whole_or_not_at_all(tmp_path, step):
    kill_at(step, tmp_path / "undo", tmp_path)
    said = []
    WriteJournal(tmp_path / "undo", tmp_path, said.append).recover()
    assert texts(tmp_path) == (NEW if step == 6 else OLD)
    assert len(said) == (1 < step < 6) and not (tmp_path / "undo" / "journal").exists()


async def test_the_next_call_takes_it_back_and_spares_newer_work(tmp_path):
    root, data = plain_folder(tmp_path / "p"), tmp_path / "data"
    async with AsyncLean(root, data_dir=data) as lean:
        folder = lean.workspace.journal.folder
        kill_at(5, folder, root)
        (root / "A.lean").write_text("-- Mine.")
        [said] = (await lean.check_file("Gone.lean")).corrections
        assert "someone has changed it: A.lean." in said
        assert texts(root) == OLD | {"A": "-- Mine."} and not [*root.glob(".lean-mcp-draft*")]

        edits = [Edit("A.lean", text="-- 1"), Edit(root / "B.lean", old="b", new="2")]
        assert (await lean.edit_files(edits)).report.status == "PASS"
        assert (await lean.edit_file(Edit("A.lean", text="x"))).report.status == "FAIL"
        assert [len(await lean.undo()) for _ in range(2)] == [1, 2]
        with pytest.raises(LeanMcpError, match="from 1 to"):
            await lean.edit_files([])
    kill_at(4, folder, root)
    async with AsyncLean(root, data_dir=data):
        assert texts(root) == OLD

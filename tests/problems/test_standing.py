"""SOLVED is a fact about the project as it is, whatever was accepted earlier."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from lean_mcp.api.workspace import Workspace
from lean_mcp.plans.actions import recall
from lean_mcp.problems import judging, libraries, submit
from lean_mcp.problems.opening import open_problem
from lean_mcp.reports.page_data import read_project
from lean_mcp.server.commands import unproved
from lean_mcp.server.daemon.messages import StopHook
from lean_mcp.settings import Settings
from lean_mcp.store.database import Store, store_path
from lean_mcp.store.identity import attach
from tests.agent import SMALL, make_project
from tests.store.frozen import thaw
from tests.store.test_store import locked

pytestmark = pytest.mark.anyio

CLAIM = SMALL + "theorem t : 1 = 1 := by sorry\n"
PROVED = SMALL + "variable (n : Nat)\ntheorem t : 1 = 1 := rfl\n"


async def test_solved_follows_the_imports_and_the_working_file(agent):
    def library(value=2, proof="rfl"):
        text = f"{SMALL}def f := {value}\ntheorem helper : f = f := {proof}\n"
        agent.write(text, "Lib/Standing.lean")

    async def words():
        calls = (("lean_problem", "name"), ("lean_plan", "problem"))
        replies = [await agent(tool, **{key: "standing"}) for tool, key in calls]
        assert replies[0].split()[0] == replies[1].split()[0], replies
        assert ("earlier:" in replies[0]) == ("earlier:" in replies[1]), replies
        return replies[0]

    library()
    text = "prelude import Lib.Standing\ntheorem t : f = 2 := {}\n"
    proved, path = text.format("helper.trans rfl"), agent.write(text.format("sorry"))
    await agent("lean_problem", name="standing", path=path)
    accepted = await agent("lean_submit", problem="standing", code=proved)
    assert accepted.startswith("ACCEPTED") and f"{path} holds another text" in accepted
    reply = await words()
    assert reply.startswith(f"OPEN {path}\nearlier: ACCEPTED, but the working file does not hold")
    assert f"kept as {path}.1.bak" in reply and agent.read(f"{path}.1.bak") == proved
    agent.write(proved + "-- Done.\n", path)
    assert (await words()).startswith("SOLVED")
    agent.write(proved + "def broken : Nat := true\n", path)
    assert "\nnow: line 3 error" in await words()

    agent.write(proved, path)
    library(proof="sorry")
    assert "imports, options or expected answers have changed\nnow: line 2 sorry" in await words()
    library(3)
    reply = await agent("lean_problem", name="standing", path=path)
    assert reply.startswith("OPEN") and "the imported f has changed" in reply
    library(proof="nonsense")
    agent.write(proved.replace("= 2", "= f"), path)
    reply = await agent("lean_problem", name="standing", path=path)
    assert reply.startswith("INVALID") and "cannot be compared" in reply
    library()
    agent.write(proved, path)
    assert (await words()).startswith("SOLVED")


async def test_a_project_that_moves_and_one_that_takes_its_place(embed, tmp_path):
    old, new = make_project(tmp_path / "old"), tmp_path / "new"
    settings = {"data_dir": tmp_path / "data", "check_seconds": 0, "hint_wait": 0}
    async with embed(old, **settings) as agent:
        await agent("lean_problem", name="p", statement=CLAIM)
        await agent("lean_notes", problem="p", add="mine")
        agent.write(PROVED, "Problems/p.lean")
        assert (await agent("lean_submit", problem="p")).startswith("ACCEPTED")
    old.rename(new)
    async with embed(make_project(old), **settings) as agent:
        assert (await agent("lean_problem", name="p")).startswith("OPEN")
        assert agent.read("Problems/p.lean") == CLAIM
        await agent("lean_notes", problem="p", replace="theirs")
    async with embed(new, policy="strict", **settings) as agent:
        reply = await agent("lean_problem", name="p")
        assert "earlier: ACCEPTED, but the policy has changed\nnow: line 3 variable" in reply
        assert "notes:\n  mine" in reply
        agent.write(PROVED.replace("variable (n : Nat)\n", ""), "Problems/p.lean")
        assert (await agent("lean_problem", name="p")).startswith("SOLVED")


def test_copies_swaps_and_a_lost_marker_lose_no_problem(tmp_path):
    def source(folder, add=None):
        root = tmp_path / folder
        root.mkdir(exist_ok=True)
        with closing(Store(store_path(tmp_path / "data", root))) as store:
            attach(store, root)
            if add:
                store.add(locked(add))
            return (found := store.get("name")) and found.problem.source

    source("a", "first")
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    assert (source("b", "second"), source("copy"), source("a")) == ("second", "first", "first")
    for before, after in (("a", "spare"), ("b", "a"), ("spare", "b")):
        (tmp_path / before).rename(tmp_path / after)
    assert (source("a"), source("b")) == ("second", "first")
    shutil.rmtree(tmp_path / "a" / ".lake")
    assert source("a") == "second"
    other = store_path(tmp_path, tmp_path / "b").name
    [marker] = (tmp_path / "a/.lake").iterdir()
    marker.write_text(f"guess {other}")
    assert source("a") == "second"


def test_a_replaced_lake_folder_and_a_second_data_dir_lose_no_problem(tmp_path):
    def notes(folder, add=None, data="data"):
        (root := tmp_path / folder).mkdir(exist_ok=True)
        with closing(Store(store_path(tmp_path / data, root))) as store:
            attach(store, root)
            if add:
                store.add(replace(locked(add), name=add))
                with store.transaction() as db:
                    db.execute("INSERT INTO notes VALUES (?, ?)", (add, f"on {add}"))
            return {store.notes(name) for name in store.recent_names(9)}

    notes("a", "theirs"), notes("b", "mine")
    shutil.rmtree(tmp_path / "b/.lake")
    shutil.copytree(tmp_path / "a/.lake", tmp_path / "b/.lake")
    assert (notes("b"), notes("a")) == ({"on mine", "on theirs"}, {"on theirs"})

    notes("a", "apart", "other")
    stores = set(tmp_path.glob("*/problems/*.sqlite"))
    assert (notes("a"), notes("a", data="other")) == ({"on theirs"}, {"on apart"})
    assert set(tmp_path.glob("*/problems/*.sqlite")) == stores


@pytest.fixture
async def ws(tmp_path, engine):
    root = make_project(tmp_path.resolve() / "p")
    settings = Settings(
        project=root, data_dir=tmp_path / "data", engine=engine, check_seconds=0, hint_wait=0
    )
    async with Workspace.open(settings) as workspace:
        yield workspace


async def test_what_the_first_release_accepted(ws):
    project = ws.project
    path = thaw(store_path(ws.settings.data_dir, project.root), "accepted-1.sql")
    (project.root / "Problems").mkdir()
    with closing(sqlite3.connect(path)) as db, db:
        update = "UPDATE problems SET versions = json_set(versions, '$.Lean', ?)"
        db.execute(update, (project.toolchain.githash,))
        for name, source in db.execute("SELECT problem, source FROM receipts"):
            (project.root / f"Problems/{name}.lean").write_text(source)
    (base := project.root / "Lib/Base.lean").write_text(f"{SMALL}def f := 3\n")
    names = ["honest", "dropped", "hidden", "imported"]

    reply = await unproved(StopHook(names), ws)
    assert reply.text.startswith("Not proved yet: dropped, hidden, imported.")
    outcomes = [entry.outcome for entry in (await read_project(ws)).entries]
    assert outcomes == ["solved", "open", "open", "open"]
    honest, dropped, hidden, imported = [await open_problem(ws, name) for name in names]
    assert (honest.status, hidden.status, imported.status) == ("SOLVED", "INVALID", "OPEN")
    assert (dropped.status, dropped.prove) == ("OPEN", ("example_1",))
    assert "another version of the judge" in dropped.lapsed[0]
    assert (await recall(ws, "dropped")).notes == "try a square root"
    # Locking it again must not adopt the new definition.
    changed = "import Lib.Base\ntheorem t : f = 2 := sorry"
    with pytest.raises(judging.Unjudged, match="changed"):
        await submit.prepare(ws, problem="imported", code=changed)
    base.write_text(f"{SMALL}def f := 2\n")
    assert (await open_problem(ws, "imported")).status == "SOLVED"


async def test_a_fault_of_ours_is_no_verdict(ws, monkeypatch):
    async def dead(project, progress):
        return Path(shutil.which("false"))

    monkeypatch.setattr("lean_mcp.engine.judges.build_judge", dead)
    await open_problem(ws, "p", statement=CLAIM)
    with pytest.raises(judging.Unjudged, match="the judge"):
        await submit.submit(ws, await submit.prepare(ws, problem="p", code=PROVED))

    (ws.project.root / "Lib/Slow.lean").write_text("initialize IO.sleep 1000000\n")
    slow = await submit.prepare(
        ws, problem="p", code=PROVED.replace(SMALL, f"{SMALL}import Lib.Slow\n")
    )
    await libraries.build_imports(ws, slow.code, None)
    monkeypatch.setitem(vars(ws.settings), "timeout", 0.5)
    monkeypatch.setattr("lean_mcp.engine.worker._GRACE_SECONDS", 0)
    with pytest.raises(judging.Unjudged, match="loading the imports"):
        await submit.submit(ws, slow)
    assert ws.store.history("p")[2] == []

"""Writes and results under RUNNING, retries and cancellation, with almost no time to answer."""

import re
import sqlite3
from contextlib import closing

import anyio
import pytest

from lean_mcp.api.lazy_workspace import LazyWorkspace
from lean_mcp.engine import activity, worker
from lean_mcp.server import calls
from lean_mcp.server.app import TOOLS
from lean_mcp.server.stats import Stats
from lean_mcp.settings import Settings
from tests.agent import LAKEFILE, make_project
from tests.processes import gated, until
from tests.server.embedded import Embedded, plain_folder

pytestmark = pytest.mark.anyio

PROVED = "theorem t : 1 ≤ 2 := by decide\n"
PRELUDE = "prelude\nimport Init.Prelude\n"
GROW = {"old": "-- a", "new": "-- a a"}
"""An edit that can be made any number of times."""


@pytest.fixture(scope="module")
async def rushed(tmp_path_factory, engine):
    root = make_project(tmp_path_factory.mktemp("running").resolve() / "p")
    async with Embedded.open(root, engine=engine, reply_within=1e-6) as host:
        yield host


@pytest.fixture(scope="module")
async def agent(rushed):
    async with rushed.agent() as agent:
        yield agent


@pytest.fixture
def patient(agent, rushed, monkeypatch):
    """The agent, with the usual time to answer."""
    settings = rushed.calls.settings.model_copy(update={"reply_within": Settings().reply_within})
    monkeypatch.setattr(rushed.calls, "settings", settings)
    return agent


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(worker, "_GRACE_SECONDS", 0.1)
    monkeypatch.setattr(worker, "_STATUS_SECONDS", 0.05)
    monkeypatch.setattr(calls, "_PROGRESS_SECONDS", 0.1)


async def running(agent, tool, said="", **arguments):
    """Calls until the reply says this. Each reply must be RUNNING."""
    while True:
        reply, _ = await agent.once(tool, **arguments)
        assert reply.startswith("RUNNING"), reply
        if said in reply:
            return
        await anyio.sleep(0.03)


async def idle(host):
    await until(lambda: not host.running())


def unread(root, name):
    """A file whose declarations cannot be listed until the file `name` exists."""
    return f'macro "wait" : command => `({gated(root, name)})\nwait\n{PROVED}'


async def test_on_a_cold_project_lean_compile_finishes_an_edit_or_shows_its_refusal(agent):
    path, other = agent.write(PROVED), agent.write(PROVED)
    await running(agent, "lean_edit", "Nothing is written", path=other, old="absent", new="x")
    await running(agent, "lean_edit", "Nothing is written", path=path, declaration="t", proof="1")
    assert (await agent("lean_compile", path=f"./{path}")).startswith("FAIL")
    assert agent.read(path) == "theorem t : 1 ≤ 2 := 1\n"
    assert "`old` is not in the file" in await agent.error("lean_compile", path=other)
    assert await agent("lean_compile", path=other) == "PASS"


async def test_an_edit_that_waited_does_not_overwrite_newer_work_unasked(agent, rushed):
    path = agent.write(text := unread(agent.root, "Lib/one"))
    await running(agent, "lean_edit", "Nothing is written", path=path, declaration="t", proof="1")
    agent.write(better := text.replace("by decide", "by omega"), path)
    agent.write("", "Lib/one")
    assert (await agent("lean_compile", path=path)).startswith("PASS\nNot written: your edit")
    assert agent.read(path) == better
    await idle(rushed)


async def test_a_repeated_edit_is_written_once_and_reports_the_present_text(agent):
    path = agent.write(f"-- a\n{gated(agent.root, 'Lib/two')}")
    await running(agent, "lean_edit", "The edit is written", path=path, **GROW)
    agent.write(text := f"{agent.read(path)}example : 1 = 2 := rfl\n", path)
    agent.write("", "Lib/two")
    reply = await agent("lean_edit", path=path, timeout=200, **GROW)
    assert reply.startswith("FAIL") and "was written, and the file has changed" in reply
    assert agent.read(path) == text and text.startswith("-- a a\n")


async def test_the_same_edit_is_new_after_lean_compile_or_after_it_was_undone(agent):
    path = agent.write(f"-- a\n{gated(agent.root, 'Lib/three')}")
    await running(agent, "lean_edit", "The edit is written", path=path, **GROW)
    agent.write(agent.read(path).replace("a a", "a"), path)
    await running(agent, "lean_edit", "The edit is written", path=path, **GROW)
    assert agent.read(path).startswith("-- a a\n")
    agent.write("", "Lib/three")
    assert await agent("lean_compile", path=path) == "PASS"
    assert await agent("lean_edit", path=path, **GROW) == "PASS"
    assert agent.read(path).startswith("-- a a a\n")


async def test_a_list_is_finished_by_any_of_its_files_and_no_part_is_written_twice(agent):
    paths = [
        agent.write(f"{PRELUDE}-- a\n"),
        agent.write("-- a\n" + unread(agent.root, "Lib/read")),
    ]
    edits = [{"path": path, **GROW} for path in paths]
    proof = {"path": paths[1], "declaration": "t", "proof": "by omega"}
    await running(agent, "lean_edit", "Nothing is written", edits=[*edits, proof])
    assert "a a" not in agent.read(paths[0])
    agent.write("", "Lib/read")
    assert await agent("lean_compile", path=paths[0]) == "PASS"
    assert agent.read(paths[0]) == f"{PRELUDE}-- a a\n" and "omega" in agent.read(paths[1])
    agent.write(f"-- a\n{gated(agent.root, 'Lib/listed')}", paths[1])
    await running(agent, "lean_edit", "The edit is written", edits=edits)
    agent.write(PRELUDE, paths[0])
    agent.write("", "Lib/listed")
    edits[1]["path"] = f"./{paths[1]}"
    assert "was written" in await agent("lean_edit", edits=edits)
    assert agent.read(paths[0]) == PRELUDE and agent.read(paths[1]).startswith("-- a a\n")


async def test_an_edit_that_a_later_one_replaced_is_written_again(agent):
    path = agent.write(PROVED + gated(agent.root, "Lib/replaced"))
    for proof in ("by omega", "by simp", "by omega"):
        edit = {"path": path, "declaration": "t", "proof": proof}
        await running(agent, "lean_edit", "The edit is written", **edit)
        assert proof in agent.read(path)
    agent.write("", "Lib/replaced")
    assert await agent("lean_compile", path=path) == "PASS"


async def test_an_edit_that_is_cancelled_and_sent_again_is_written_once(patient, rushed):
    root = patient.root
    path = patient.write(f"-- a\n{gated(root, 'Lib/cancelled')}")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: patient("lean_edit", path=path, **GROW))
        await until(lambda: "a a" in patient.read(path))
        tasks.cancel_scope.cancel()
    await idle(rushed)
    patient.write("", "Lib/cancelled")
    assert await patient("lean_edit", path=path, **GROW) == "PASS"
    assert patient.read(path).startswith("-- a a\n")


async def test_a_file_that_changes_during_a_call_is_checked_again(patient):
    root = patient.root
    path = patient.write(gated(root, "Lib/changed"))

    async def change(progress, total, message):
        if "line 1" in message:
            patient.write("example : 1 = 2 := rfl", path)
            patient.write("", "Lib/changed")

    result = await patient.client.call_tool(
        "lean_compile", {"path": path}, progress_callback=change
    )
    assert result.content[0].text.startswith("FAIL")


async def test_another_agent_makes_its_own_edit(agent, rushed):
    path = agent.write(f"-- a\n{gated(agent.root, 'Lib/four')}")
    await running(agent, "lean_edit", "The edit is written", path=path, **GROW)
    agent.write("", "Lib/four")
    async with rushed.agent() as other:
        assert await other("lean_edit", path=path, **GROW) == "PASS"
    assert "was written" in await agent("lean_edit", path=path, **GROW)
    assert agent.read(path).startswith("-- a a a\n")


async def test_a_changed_import_is_built_within_the_time_and_its_old_error_is_not_replayed(
    agent, rushed
):
    agent.write(f"{PRELUDE}def base : Nat := missing", "Lib/Base.lean")
    path = agent.write("import Lib.Base\nexample : base = 1 := rfl")
    await running(agent, "lean_compile", path=path)
    await idle(rushed)
    agent.write(f"{PRELUDE}def base := 2", "Lib/Base.lean")
    await running(agent, "lean_compile", path=path)
    await idle(rushed)
    agent.write(f"def base := 1\n{gated(agent.root, 'Lib/five')}", "Lib/Base.lean")
    await running(agent, "lean_compile", path=path)
    agent.write("", "Lib/five")
    assert await agent("lean_compile", path=path) == "PASS"


async def test_a_problem_is_changed_once_and_no_old_view_of_it_is_replayed(agent, rushed):
    statement = "theorem a (n : Nat) : n ≤ n := sorry\ntheorem b (n : Nat) : 0 ≤ n := sorry\n"
    await running(agent, "lean_problem", name="p", statement=statement)
    await idle(rushed)
    await running(agent, "lean_plan", problem="p", action="claim", reason="me")
    await idle(rushed)
    assert "saved" in await agent("lean_notes", problem="p", add="Use omega.")
    assert "Use omega." in await agent("lean_problem", name="p", statement=statement)
    claimed = await agent("lean_plan", problem="p", action="claim", reason="me")
    assert "not again" in claimed and "n ≤ n" in claimed
    assert len(re.findall("claimed by me", await agent("lean_plan", problem="p"))) == 1

    agent.write(statement.replace("sorry", "by omega"), "Problems/p.lean")
    await running(agent, "lean_submit", problem="p")
    await idle(rushed)
    agent.write(statement, "Problems/p.lean")
    reply = await agent("lean_submit", problem="p")
    assert reply.startswith("REJECTED") and reply.endswith("it was stored as ACCEPTED.")
    [store] = rushed.calls.settings.data_dir.rglob("*.sqlite")
    with closing(sqlite3.connect(store)) as db:
        assert db.execute("SELECT count(*) FROM receipts").fetchone() == (2,)


async def test_an_error_after_the_write_says_that_it_was_written(agent):
    assert await agent("lean_compile", path="Lib.lean") == "PASS"
    agent.write("name = ", "lakefile.toml")
    reply = await agent.error("lean_edit", path="Lib/New.lean", new=PROVED)
    agent.write(LAKEFILE, "lakefile.toml")
    assert reply.endswith("this call wrote New.lean.") and agent.read("Lib/New.lean") == PROVED


async def test_what_nobody_collects_expires_unwritten(tmp_path, monkeypatch, engine):
    for module in (activity, calls):
        monkeypatch.setattr(module, "KEPT_SECONDS", 0)
    root = plain_folder(tmp_path / "p")
    (file := root / "Lib.lean").write_text(PROVED)
    settings = Settings(project=root, data_dir=tmp_path, engine=engine, reply_within=1e-6)
    async with LazyWorkspace.open(settings) as ws:
        served = calls.Calls(ws, stats := Stats())

        async def ask(tool, **arguments):
            given = {"path": "Lib.lean", **arguments}
            return (await served.answer(TOOLS[tool], given, 1, lambda *_: anyio.sleep(0))).text

        assert "Nothing is written" in await ask("lean_edit", old="decide", new="omega")
        await until(lambda: not stats.running)
        assert "Nothing is written" not in await ask("lean_compile")
        served.abandon()
    assert file.read_text() == PROVED

"""Search and lookup read the build, and every hit is still true after an edit."""

import os

import pytest

from lean_mcp.engine.engine import Engine
from lean_mcp.project.source_hash import built_hash, text_hash
from lean_mcp.search.unbuilt_files import MAX_ELABORATED
from tests.agent import make_project
from tests.project.bench import LIGHT

pytestmark = pytest.mark.anyio

LOW = f"""{LIGHT}namespace Reef
inductive Coral : Prop | alive
/-- Old words. -/
theorem kelp_kept : Coral := .alive
theorem kelp_gone : Coral := .alive
theorem kelp_restated : Coral := .alive
end Reef
"""
TOP = f"""{LIGHT}import Lib.Low
open Reef
theorem kelp_top : Coral := kelp_kept
private theorem kelp_hidden : Coral := kelp_kept
"""


@pytest.fixture(scope="module")
async def agent(embed, small, tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("built") / "p")
    async with embed(root, **small) as agent:
        agent.write(LOW, "Lib/Low.lean")
        agent.write(TOP, "Lib/Top.lean")
        agent.write(LIGHT + "theorem kelp_aside : True := .intro\n", "Lib/Aside.lean")
        code = f"{LIGHT}import Lib.Top\nimport Lib.Aside"
        assert (await agent("lean_run", code=code)).startswith("PASS")
        # So many files were never built that the project counts as large.
        for number in range(41):
            agent.write(f"{LIGHT}theorem kelp_new : True := .intro\n", f"Lib/New{number}.lean")
        yield agent


@pytest.fixture
def elaborated(monkeypatch):
    """The files that calls hand to a worker from now on."""
    files, call = set(), Engine.call

    def noting(self, request, source, *rest, **named):
        files.update([source.path.name] if source.path else [])
        return call(self, request, source, *rest, **named)

    monkeypatch.setattr(Engine, "call", noting)
    return files


async def found(agent, query, kind, **arguments):
    reply = await agent("lean_search", query=query, kind=kind, **arguments)
    return {line.split()[0] for line in reply.split("\n") if "kelp_" in line and line[0] != " "}


def test_the_hash_is_lakes(agent):
    recorded = built_hash(str(agent.root / ".lake/build/lib/lean/Lib/Low.trace"))
    assert recorded == text_hash(LOW.replace("\n", "\r\n").encode()) != text_hash(b"")


async def test_a_touched_file_is_read_from_its_build(agent, elaborated):
    for name in ("Low", "Top"):
        os.utime(agent.root / f"Lib/{name}.lean")
    low = {"Reef.kelp_kept", "Reef.kelp_gone", "Reef.kelp_restated"}
    assert await found(agent, "kelp", "name") == low | {"kelp_top", "kelp_aside"}
    top = {"path": "Lib/Top.lean"}
    assert await found(agent, "⊢ Coral", "type", **top) == low | {"kelp_top", "kelp_hidden"}
    reply = await agent("lean_search", query="kelp_aside", limit=1, **top)
    assert "Lib.Aside (needs import)\nOwn files not built, so not searched: 42." in reply
    assert "Low.lean:6\n  Old words." in await agent("lean_lookup", name="kelp_kept", **top)
    assert "Top.lean:6" in await agent("lean_lookup", name="kelp_hidden", **top)
    assert (await agent("lean_lookup", name="kelp_aside", **top)).startswith("NONE")
    assert "Aside.lean:3" in await agent("lean_lookup", name="kelp_aside")
    reply = await agent("lean_lookup", name="Reef.kelp_kept", show="references")
    assert [row.split()[0] for row in reply.split("\n")[-3:]] == ["Lib/Top.lean:", "5", "6"]
    assert not elaborated


async def test_a_search_starts_no_long_build(agent, elaborated):
    path = agent.write(f"{LIGHT}import Lib.New0\n")
    reply = await agent("lean_search", query="kelp_top", path=path)
    assert f"{path} was not searched: its imports are not built" in reply
    assert "\nkelp_top " in reply
    assert not elaborated


async def test_text_is_kept_to_a_folder(agent):
    async def files(**arguments):
        reply = await agent("lean_search", query="True := .intro", limit=50, **arguments)
        return {line.split()[0].partition("/")[0] for line in reply.split("\n") if ".lean:" in line}

    assert await files(path=".") == {"Lib"}
    assert await agent("lean_search", query="theorem length_reverse", path="Lib") == "NONE"
    assert "takes a folder" in await agent.error("lean_search", query="a", kind="name", path=".")


async def test_a_search_that_runs_out_of_time_gives_what_it_has(agent):
    query = 'Reef.Coral, "kelp"'
    assert len(await found(agent, query, "type")) > 1
    reply = await agent("lean_search", query=query, kind="type", timeout=1e-9)
    assert reply.startswith("FOUND 1\n")
    assert "Partial: the search stopped after 1e-09 s." in reply


async def test_an_importer_is_searched_while_its_import_has_no_build(agent):
    assert "kelp_top" in await found(agent, "kelp", "name")
    olean = agent.root / ".lake/build/lib/lean/Lib/Low.olean"
    aside = olean.rename(olean.with_suffix(".gone"))  # As while Lake builds the module again.
    assert await found(agent, "kelp", "name") == {"kelp_top", "kelp_aside"}
    aside.rename(olean)


async def test_only_an_edited_file_is_elaborated(agent, elaborated):
    text = LOW.replace("/-- Old", "\n/-- New").replace("kelp_gone", "kelp_added")
    agent.write(
        text.replace("restated : Coral := .alive", "restated : True := .intro"), "Lib/Low.lean"
    )
    kept = {"Reef.kelp_kept", "Reef.kelp_added", "kelp_top"}
    assert await found(agent, "⊢ Reef.Coral", "type") == kept
    assert "Reef.kelp_gone" not in await found(agent, "Reef.kelp_gone", "name", path="Lib/Top.lean")
    for place in ({}, {"path": "Lib/Top.lean"}):
        reply = await agent("lean_lookup", name="Reef.kelp_kept", **place)
        assert reply.endswith("Low.lean:7\n  New words.")
        assert (await agent("lean_lookup", name="Reef.kelp_gone", **place)).startswith("NONE")
        assert "Low.lean:8" in await agent("lean_lookup", name="Reef.kelp_added", **place)
    reply = await agent("lean_search", query="theorem kelp_added", kind="text")
    assert reply.startswith("FOUND 1\nReef.kelp_added : Reef.Coral\n  Lib/Low.lean:8")
    assert elaborated == {"Low.lean"}


async def test_an_edited_importer_sees_the_present_text_of_its_import(agent):
    agent.write(LOW.replace("/-- Old", "\n/-- New").replace("_gone", "_added"), "Lib/Low.lean")
    top = {"path": agent.write(TOP + "theorem use : Coral := kelp_added\n", "Lib/Top.lean")}
    assert (await agent("lean_compile", **top)).startswith("PASS")
    assert (await agent("lean_lookup", name="kelp_kept", **top)).endswith(":7\n  New words.")
    assert (await agent("lean_lookup", name="kelp_added", **top)).endswith("Lib/Low.lean:8")
    assert (await agent("lean_lookup", name="kelp_gone", **top)).startswith("NONE")
    assert "Reef.kelp_gone" not in await found(agent, "Reef.kelp_gone", "name", **top)
    reply = await agent("lean_search", query="kelp_added", limit=1, **top)
    assert "Reef.kelp_added : Reef.Coral\n  Lib.Low\n" in reply


async def test_a_name_is_found_above_many_imports_that_were_never_built(embed, small, tmp_path):
    async with embed(make_project(tmp_path / "p"), **small) as agent:
        parts = [f"Part{number}" for number in range(MAX_ELABORATED + 1)]
        for part in parts:
            agent.write("prelude\n", f"Lib/{part}.lean")
        imports = "".join(f"import Lib.{part}\n" for part in parts)
        agent.write(f"{LIGHT}{imports}theorem Reef.kelp : True := .intro\n", "Lib/Top.lean")
        assert "Lib/Top.lean" in await agent("lean_lookup", name="Reef.kelp")

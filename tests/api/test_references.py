"""Looking a name up without a path, and finding its uses."""

import re

import pytest

from tests.agent import make_project

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
async def agent(embed, tmp_path_factory):
    async with embed(make_project(tmp_path_factory.mktemp("references") / "p")) as agent:
        yield agent


def places(reply):
    """The lines of each file, without their text."""
    numbers = re.sub(r"\n    (?:(\d+) .*|also (.*))", r" \1\2", reply.partition("  used on ")[2])
    return dict(row.strip().split(": ", 1) for row in numbers.split("\n")[1:] if ": " in row)


async def test_a_name_is_found_wherever_the_project_can_import_it(agent):
    agent.write(b"\ndef lemur := 1\n", "Lib/Lemur.lean")
    for name, place in [
        ("Nat.add_comm", "Init/Data/Nat/Basic.lean:"),
        ("Std.HashMap.size_insert", "Std/Data/HashMap/Lemmas.lean:"),
        ("lemur", "Lib/Lemur.lean:2"),
    ]:
        assert f"\n  {place}" in await agent("lean_lookup", name=name)
    assert (await agent("lean_lookup", name="no_such_lemur")).startswith("NONE")


async def test_the_file_used_last_comes_first_but_cannot_fail_the_call(agent):
    for kind in ("Nat", "Bool"):
        await agent.compile(f"def tapir : {kind} := default\n")
        assert f"tapir : {kind}" in await agent("lean_lookup", name="tapir")
    await agent.compile("import Nowhere\n")
    assert (await agent("lean_lookup", name="Nat.add_comm")).startswith("FOUND")


async def test_uses_in_built_changed_and_unrelated_files(agent):
    agent.write("def heron := 1\nexample := heron\n", "Lib/Heron.lean")
    agent.write("import Lib.Heron\n-- heron\ndef built := heron\n", "Lib/Built.lean")
    assert (await agent("lean_run", code="import Lib.Built")).startswith("PASS")
    agent.write("import Lib.Heron\ndef unbuilt := heron\n", "Lib/Unbuilt.lean")
    agent.write("def heron := true\ndef other := heron\n", "Lib/Namesake.lean")
    agent.write("import Nowhere\ndef lost := heron\n", "Lib/Broken.lean")

    async def uses():
        reply = await agent("lean_lookup", name="heron", path="Lib/Heron.lean", show="references")
        return places(reply)

    expected = {
        "Lib/Heron.lean": "2",
        "Lib/Built.lean": "3",
        "Lib/Unbuilt.lean": "2",
        "Lib/Broken.lean": "not checked",
    }
    assert await uses() == expected
    agent.write("import Lib.Heron\n\n\n\ndef built := heron\n", "Lib/Built.lean")
    assert await uses() == expected | {"Lib/Built.lean": "5"}


async def test_uses_in_the_toolchain(agent):
    path = agent.write("example := @List.reverse_reverse\n")
    found = places(await agent("lean_lookup", name="List.reverse_reverse", show="references"))
    assert next(iter(found.items())) == (path, "1")
    library = "Init/Data/List/Lemmas.lean"
    line = int(found[library].split()[0])
    source = await agent("lean_lookup", path=library, show="source", line=line)
    assert "reverse_reverse" in source.split("\n")[1]

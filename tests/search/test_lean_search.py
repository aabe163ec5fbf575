"""`lean_search` through a real MCP client, in a project of its own."""

import pytest

from tests.agent import make_project
from tests.processes import gated
from tests.project.bench import LIGHT

pytestmark = pytest.mark.anyio

ZEBRA = """
    namespace Zoo
    /-- Stripes come in pairs. -/
    theorem zebra_stripes (n : Nat) :
        n + n = 2 * n := by
      -- a 𝓤 marker [x]* here
      omega

    private def zebraSecret : Nat → Nat
      | 0 => 1
      | n + 1 => zebraSecret n

    @[deprecated zebra_stripes (since := "2020-01-01")]
    theorem zebra_old (n : Nat) : n + n = 2 * n := zebra_stripes n
    end Zoo
"""


@pytest.fixture(scope="module")
async def agent(embed, service, small, tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("search") / "mon projét")
    async with embed(root, **small, **service.settings()) as agent:
        agent.write(ZEBRA, "Lib/Zebra.lean")
        yield agent


def names(reply):
    return [line.split()[0] for line in reply.split("\n")[1:] if not line.startswith(" ")]


async def test_a_hit_has_its_signature_and_module(agent):
    assert await agent("lean_search", query="Nat.add_comm", limit=1) == (
        "FOUND 1 (more exist)\nNat.add_comm (n m : Nat) : n + m = m + n\n  Init.Data.Nat.Basic"
    )


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("reverse length list", "List.length_reverse"),
        ("List.lenght_rev", "List.length_reverse"),
        ("list.merge_sort", "List.mergeSort"),
        ("map", "List.map"),
        ("Perm.length_eq", "List.Perm.length_eq"),
        ("list.join", "List.flatten"),
        ("Prod.mk.injEq", "Prod.mk.injEq"),
        ("stripes zebra", "Zoo.zebra_stripes"),
    ],
)
async def test_the_best_name(agent, query, name):
    assert names(await agent("lean_search", query=query, kind="name"))[0] == name


@pytest.mark.parametrize("kind", ["auto", "name", "text"])
@pytest.mark.parametrize("query", ["zzqx_wvvk", "--files", '«\n#zzqx!"zzqx"'])
async def test_nothing_found(agent, kind, query):
    assert await agent("lean_search", query=query + "qqzz", kind=kind) == "NONE"


async def test_own_names_without_the_generated_ones(agent):
    reply = await agent("lean_search", query="zebra_old", limit=2)
    assert names(reply) == ["Zoo.zebra_old", "Zoo.zebra_stripes"]
    reply = await agent("lean_search", query="zebra", kind="name", path="Lib/Zebra.lean")
    assert sorted(names(reply)) == ["Zoo.zebraSecret", "Zoo.zebra_old", "Zoo.zebra_stripes"]
    assert reply.endswith("Lib.Zebra (deprecated: use Zoo.zebra_stripes)")


@pytest.mark.parametrize("header", ["", "module\n"])
async def test_a_hit_says_when_the_file_needs_an_import(agent, header):
    path = agent.write(header + "theorem okapi : True := trivial\n")
    for query, seen in [("Nat.add_comm", True), ("okapi", True), ("Zoo.zebra_stripes", False)]:
        reply = await agent("lean_search", query=query, kind="name", path=path, limit=1)
        assert names(reply) == [query]
        assert reply.endswith("Lib.Zebra (needs import)") != seen


async def test_names_follow_edits_to_the_file_and_its_imports(agent):
    async def found(path):
        return sorted(names(await agent("lean_search", query="walrus", kind="name", path=path)))

    agent.write(LIGHT + "theorem walrus_a : True := .intro\n", "Lib/Walrus.lean")
    own = LIGHT + "import Lib.Walrus\n\ntheorem walrus_b : True :=\n  broken\n"
    path = agent.write(own)
    assert await found(path) == ["walrus_a", "walrus_b"]
    agent.write(own.replace("\n\n", "\n\ntheorem walrus_c : True := \n  .intro\n\n"), path)
    assert await found(path) == ["walrus_a", "walrus_b", "walrus_c"]
    assert "walrus_a : True\n  Lib.Walrus" in await agent("lean_search", query="walrus")
    agent.write(LIGHT + "theorem walrus_d : True := .intro\n", "Lib/Walrus.lean")
    assert await found(None) == ["walrus_b", "walrus_c", "walrus_d"]
    assert await found(path) == ["walrus_b", "walrus_c", "walrus_d"]


async def test_built_modules_that_clash_are_both_searched(agent):
    for name in ("Ibex", "Oryx"):
        agent.write(f"{LIGHT}def clash := 0\ndef horn{name} := 1\n", f"Lib/{name}.lean")
        assert (await agent("lean_run", code=f"{LIGHT}import Lib.{name}")).startswith("PASS")
    reply = await agent("lean_search", query="horn", kind="name")
    assert sorted(names(reply)[:2]) == ["hornIbex", "hornOryx"]


async def test_a_broken_or_endless_file_is_named_and_the_rest_is_searched(agent):
    broken = agent.write("import Nowhere\n-- add_comm\n")
    reply = await agent("lean_search", query="Nat.add_comm")
    (agent.root / broken).unlink()
    assert names(reply)[0] == "Nat.add_comm"
    assert f"{broken} was not searched" in reply

    endless = agent.write(gated(agent.root, "never"))
    await agent("lean_search", query="Nat.add_comm", path=agent.write(""))
    reply = await agent("lean_search", query="Nat.add_comm", path=endless, timeout=2)
    (agent.root / endless).unlink()
    assert names(reply)[0] == "Nat.add_comm"
    assert f"{endless} was not searched: Lean stopped after 2 s" in reply


@pytest.mark.parametrize("kind", ["text", "auto"])
async def test_text_is_literal_and_comes_with_its_declaration(agent, kind):
    reply = await agent("lean_search", query="𝓤 marker [x]*", kind=kind)
    # Lake may still be building what the earlier tests imported.
    assert reply.partition("\nOwn files not built")[0] == (
        "FOUND 1\nZoo.zebra_stripes (n : Nat) : n + n = 2 * n\n"
        "  Lib/Zebra.lean:5 -- a 𝓤 marker [x]* here"
    )


async def test_text_in_the_toolchain(agent):
    reply = await agent("lean_search", query="theorem length_reverse {as", kind="text")
    assert names(reply) == ["List.length_reverse"]
    assert "\n  Init/Data/List/Lemmas.lean:" in reply


async def test_text_over_lines_and_outside_a_declaration(agent):
    path = agent.write(b"\r\n-- gnu one\r\n-- gnu two\r\n")
    reply = await agent("lean_search", query="gnu one\n-- gnu two", kind="text")
    assert reply == f"FOUND 1\n{path}:2 -- gnu one"


async def test_text_does_not_follow_links_out_of_the_project(agent, tmp_path):
    (tmp_path / "Secret.lean").write_text("def quokkaSecret := 1\n")
    (agent.root / "Lib" / "Link.lean").symlink_to(tmp_path / "Secret.lean")
    (agent.root / "Linked").symlink_to(tmp_path)
    assert "quokka" not in await agent("lean_search", query="quokkaSecret")


@pytest.mark.parametrize("kind", ["name", "meaning", "text"])
async def test_a_common_word_fits_the_reply(agent, kind):
    reply = await agent("lean_search", query="map", kind=kind, limit=1000)
    assert reply.startswith("FOUND")
    assert "(more exist)" in reply


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"query": " "}, "Give a query"),
        ({"query": "a\0"}, "Give a query"),
        ({"query": "a" * 5000}, "Give a query"),
        ({"query": "a", "kind": "magic"}, "`kind`"),
        ({"kind": "goal"}, "needs `path` and `line`"),
        ({"query": "a", "limit": 0}, "`limit`"),
        ({"query": "a", "path": "../Other.lean"}, "outside the project"),
    ],
)
async def test_bad_arguments(agent, arguments, message):
    assert message in await agent.error("lean_search", **arguments)


async def test_remote_hits_are_checked_against_the_project(agent, service):
    assert service.requests == []  # None of the local searches above left the machine.
    hits = [
        {"name": "Nat.add_comm", "type": " : outdated", "module": "Old", "doc": None},
        {"name": "Real.sin_add", "type": " (x : ℝ) : P x", "module": "Mathlib.S", "doc": "Sum\nof"},
    ]
    service.answer({"count": 2, "hits": hits})
    assert await agent("lean_search", query="_ + _", kind="loogle") == (
        "FOUND 2\n"
        "Nat.add_comm (n m : Nat) : n + m = m + n\n  Init.Data.Nat.Basic\n"
        "Real.sin_add (x : ℝ) : P x\n  Mathlib.S (not in this project)\n  Sum of"
    )
    service.answer({"msg": "down"}, 500)
    assert "HTTP 500: down" in await agent.error("lean_search", query="sum", kind="leanexplore")

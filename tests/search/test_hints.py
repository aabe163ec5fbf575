"""Hints on unknown names, through a real MCP client, on a machine that has no index yet."""

import pytest

from tests.agent import make_project

pytestmark = pytest.mark.anyio

FARM = """
    theorem Farm.lemma_seven : True := trivial
    macro "shear_all" : tactic => `(tactic| omega)
"""
RENAMED = {
    "List.join": "List.flatten",
    "List.bind": "List.flatMap",
    "List.indexOf": "List.idxOf",
    "List.enum": "List.zipIdx",
    "List.length_pos": "List.length_pos_iff",
    "List.map_eq_nil": "List.map_eq_nil_iff",
    "Array.mkArray": "Array.replicate",
    "Nat.pos_pow_of_pos": "Nat.pow_pos",
    "Int.coe_nat_add": "Int.natCast_add",
    "nat.succ_le_iff": "Nat.succ_le_iff",
}


@pytest.fixture(scope="module")
async def agent(embed, small, unindexed, tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("hints") / "p")
    async with embed(root, **small | {"index_wait": 0}, cache_dir=unindexed()) as agent:
        yield agent


async def test_the_first_call_has_every_hint_and_later_calls_the_same(agent):
    code = "".join(f"example := @{old}\n" for old in RENAMED)
    first = await agent("lean_run", code=code)
    for old, new in RENAMED.items():
        assert f"`{old}`\n  in scope: {new} " in first
    assert await agent("lean_run", code=code) == first


@pytest.mark.parametrize(
    ("code", "hint"),
    [
        ("example := Nat.add_com", "in scope: Nat.add_comm (n m : Nat) : n + m = m + n"),
        ("example := @length_reverse", "in scope: List.length_reverse {"),
        ("example (xs : List Nat) := xs.lenght", "in scope: List.length {"),
        ("example : Nat := .zeor", "in scope: Nat.zero : Nat"),
        ("def my_number := 1\nexample := my_numbr", "in scope: my_number : Nat"),
        ("example : True := by omgea", "in scope: omega"),
        ("example : True := by refl", "in scope: rfl"),
    ],
)
async def test_an_unknown_name_answers_itself(agent, code, hint):
    assert f"\n  {hint}" in await agent("lean_run", code=code)


async def test_the_missing_import_follows_the_project(agent):
    code = "example := Farm.lemma_seven\nexample : True := by shear_all"
    assert "import" not in await agent("lean_run", code=code)
    path = agent.write(FARM, "Lib/Farm.lean")
    assert (await agent("lean_run", code="import Lib.Farm")).startswith("PASS")
    reply = await agent("lean_run", code=code)
    assert "\n  needs `import Lib.Farm`: Farm.lemma_seven" in reply
    assert "\n  needs `import Lib.Farm`: shear_all" in reply
    (agent.root / path).unlink()
    assert "import" not in await agent("lean_run", code=code)


async def test_no_hint_is_better_than_a_chance_likeness(agent):
    names = ["zzqx_wvvk", "x", "h₁", "foo", "abc", "hab", "h_add", "heq", "ih_l", "nope"]
    tactics = ["cases h with a b", "cases h with hav hfl", "x", "hfl", "nonsense"]
    code = "".join(f"example := {name}\n" for name in names)
    code += "".join(f"example (h : True ∧ True) : True := by\n  {text}\n" for text in tactics)
    reply = await agent("lean_run", code=code)
    assert (reply.count("Unknown identifier"), reply.count("unknown tactic")) == (10, 5)
    assert "in scope" not in reply
    assert "needs" not in reply


async def test_tried_tactics_get_hints(agent):
    path = agent.write("example (a b c : Nat) (h : a ≤ b) : a + c ≤ b + c := by\n  sorry\n")
    tactics = ["exact Nat.add_le_add_rigth h c", "omgea", "a"]
    reply = await agent("lean_try", path=path, line=2, tactics=tactics)
    assert "\n  in scope: Nat.add_le_add_right {" in reply
    assert "\n  in scope: omega\n3 " in reply
    assert "in scope" not in reply.partition("\n3 ")[2]

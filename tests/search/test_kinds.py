"""Search by type, meaning and goal, through a real MCP client."""

import anyio
import pytest

from lean_mcp.settings import Settings
from tests.agent import make_project, states

MODEL = Settings().embedding_model

pytestmark = pytest.mark.anyio

FARM = """
    /-- Every llama hums when it is content. -/
    theorem Farm.lemma_seven (n : Nat) (h : 0 < n) : n ∣ n * n * n := ⟨n * n, by ac_rfl⟩
    /-- A dog eats its food. -/
    theorem Farm.lemma_eight : True := trivial
"""
OPEN = """
    def woolly (n : Nat) := n + 1
    theorem woolly_pos (n : Nat) : 0 < woolly n := Nat.succ_pos n
    theorem step (a b c : Nat) (h : a ≤ b) : a + c ≤ b + c := by
      sorry
    theorem own : 0 < woolly 7 := sorry
    theorem wrong (xs : List Nat) : xs.reverse.length = 1 := by
      sorry
    opaque Sheared : Nat → Prop
    axiom sheared_iff (n : Nat) (h : 0 < n) : Sheared n ↔ n < 9
    theorem half (n : Nat) (h : 0 < n) (k : Sheared n) : n < 9 := by
      sorry
"""


@pytest.fixture(scope="module")
async def agent(embed, small, tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("kinds") / "p")
    async with embed(root, **small) as agent:
        agent.write(FARM, "Lib/Farm.lean")
        agent.write(OPEN, "Lib/Open.lean")
        assert (await agent("lean_run", code="import Lib.Farm")).startswith("PASS")
        assert "Partial" not in await agent("lean_search", query="Nat.add_comm")
        yield agent


async def found(agent, query, kind, **arguments):
    reply = await agent("lean_search", query=query, kind=kind, **arguments)
    return [line.split()[0] for line in reply.split("\n")[1:] if not line.startswith(" ")]


@pytest.mark.parametrize(
    ("query", "among", "absent"),
    [
        ("List.map, List.reverse", "List.map_reverse", "List.length_map"),
        ('"COMM", Nat.gcd', "Nat.gcd_comm", "Nat.gcd_assoc"),
        ("List.reverse (_ ++ _)", "List.reverse_append", "List.reverse_cons"),
        ("Nat.gcd ?a ?a", "Nat.gcd_self", "Nat.gcd_comm"),
        ("Nat.gcd ?a _, Nat.lcm _ ?a", "Nat.gcd_mul_lcm", "Nat.gcd_comm"),
        ("(?a → ?b) → List ?a → List ?b", "List.map", "List.filter"),
        ("List ?a → (?a → ?b) → List ?b", "List.map", "List.filter"),
        ("⊢ _ ∣ Nat.gcd _ _", "Nat.dvd_gcd", "Nat.dvd_gcd_iff"),
        ("|- Nat.lcm _ 0 = 0", "Nat.lcm_zero_right", "Nat.lcm_zero_left"),
        ("Nat.lcm, ⊢ (_ : Type _)", "Nat.lcm", "Nat.lcm_comm"),
        ("#find ?x ∣ ?x * ?x * ?x, Nat", "Farm.lemma_seven", "Nat.dvd_refl"),
    ],
)
async def test_the_type_language(agent, query, among, absent):
    names = await found(agent, query, "type")
    assert among in names
    assert absent not in names


@pytest.mark.parametrize(
    ("query", "reason", "corrected"),
    [
        ("List.lenght (x ++ y)", "List.lenght", "List.length (?x ++ ?y)"),
        ("Nat.gcd, zzqx", "zzqx", 'Nat.gcd, "zzqx"'),
        ("(_ + _", "expected", "(_ + _)"),
        ("Nat.gcd, _", "lone", "Nat.gcd"),
        ('Nat.gcd, ""', "Every name", "Nat.gcd"),
        ("⊢ Nat.succ _", "proposition or a type", "Nat.succ _"),
        ("?a", "needs a constant", None),
    ],
)
async def test_a_bad_pattern_gets_the_reason_and_a_correction(agent, query, reason, corrected):
    said, _, offer = (await agent.error("lean_search", query=query, kind="type")).partition("try: ")
    assert reason in said
    assert (offer or None) == corrected


async def test_a_pattern_reads_the_open_file(agent):
    names = await found(agent, "⊢ 0 < woolly _", "type", path="Lib/Open.lean")
    assert sorted(names) == ["own", "woolly_pos"]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("list concatenation is associative", "List.append_assoc"),
        (r"$a \cdot b = b \cdot a$ in $\mathbb{Z}$", "Int.mul_comm"),
        ("a humming llama", "Farm.lemma_seven"),
    ],
)
@pytest.mark.parametrize("kind", ["meaning", "auto"])
async def test_meaning(agent, kind, query, name):
    assert name in (await found(agent, query, kind))[:3]


async def test_meaning_says_when_it_has_no_model(agent):
    reply = await agent("lean_search", query="reverse a list", kind="meaning")
    assert reply.endswith("Ranked by words alone: embedding_model is empty.")


async def test_vectors_are_built_in_the_background(embed, agent, small):
    async with embed(agent.root, **small | {"embedding_model": MODEL}) as default:
        query = "a puppy has a meal"
        assert "Farm.lemma_eight" not in await found(agent, query, "auto")
        while "Farm.lemma_eight" not in (reply := await default("lean_search", query=query)):
            assert "did not load" not in reply and "are found:" not in reply
            await anyio.sleep(0.1)
        reply = await default("lean_search", query="a humming llama", limit=1)
        assert reply.split("\n")[3] == "  Every llama hums when it is content."


async def test_a_concept_comes_before_the_lemmas_about_it(agent):
    query = "a type with a distinguished default element"
    assert "Inhabited" in (await found(agent, query, "auto"))[:2]


async def test_a_name_that_says_little_comes_with_its_docstring(agent):
    assert "\n  `Inhabited α` is a typeclass" in await agent("lean_search", query="Inhabited")


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("reverse length list", "List.length_reverse"),
        ("greatest common divisor", "Nat.gcd"),
        ("well-founded", "WellFounded"),
        ("gcd_mul_lcm for a product of coprime numbers", "Nat.gcd_mul_lcm"),
    ],
)
async def test_auto_reads_a_few_words(agent, query, name):
    assert name in (await found(agent, query, "auto"))[:2]


async def test_several_queries_in_one_call(agent):
    queries = ["Nat.gcd_comm", "zzqx", "Nat.gcd (_", "reverse a list twice", "lists are joined"]
    reply = await agent("lean_search", queries=queries)
    head, *sections = reply.split("\n# ")
    assert head == "FOUND for 3 of 5 queries"
    assert [section.split("\n")[0] for section in sections] == queries
    assert [section.split("\n")[1][:4] for section in sections[:3]] == ["FOUN", "NONE", "erro"]
    assert sections[3].split("\n")[1] == "FOUND 5 (more exist)"
    assert reply.count("Ranked by words alone") == 1
    many = await agent("lean_search", queries=[f"List {word}" for word in "abcdefgh"], limit=50)
    assert many.count("\n# ") == 8 and len(many.encode()) < 10_000
    assert "at most 8" in await agent.error("lean_search", queries=list("abcdefghi"))
    assert "Give a query" in await agent.error("lean_search", queries=[])
    failed = await agent.error("lean_search", queries=["Foo.one, _", "Foo.two, _"])
    assert "constant `Foo.one`" in failed and "constant `Foo.two`" in failed


async def test_an_equation_is_tried_the_other_way_round(agent):
    reply = await agent("lean_search", query="a * b = Nat.gcd a b * Nat.lcm a b")
    assert "\nNat.gcd_mul_lcm " in reply
    assert reply.endswith("Read as: Nat.gcd ?a ?b * Nat.lcm ?a ?b = ?a * ?b")
    assert await found(agent, "`Nat.gcd ?a ?a`", "auto") == await found(
        agent, "Nat.gcd ?a ?a", "type"
    )


async def test_a_lookup_offers_what_a_name_may_stand_for(agent):
    reply = await agent("lean_lookup", name="List.join")
    assert reply.startswith("NONE no such name here. The closest:\nList.flatten ")
    assert await agent("lean_lookup", name="zzqx") == "NONE no such name here: try lean_search"
    path = agent.write('@[deprecated Nat.gcd_comm (since := "1")] theorem old : True := trivial')
    assert "\nNat.gcd_comm (" in await agent("lean_lookup", name="old", path=path)
    reply = await agent("lean_lookup", name="Farm.lemma_seven", path=path)
    assert reply.startswith("NONE it is not in scope here:\nFarm.lemma_seven ")


async def test_auto_reads_patterns_and_formulas(agent):
    assert "Nat.gcd_self" in await found(agent, "Nat.gcd ?a ?a", "auto")
    assert "Functor.map_map" in await found(agent, "_ <$> _ <$> _", "auto")
    reply = await agent("lean_search", query="Nat.gcd p q = Nat.gcd q p")
    assert "\nNat.gcd_comm " in reply
    assert reply.endswith("Read as: Nat.gcd ?p ?q = Nat.gcd ?q ?p")


@pytest.mark.parametrize(
    ("line", "paste"),
    [
        (4, "exact Nat.add_le_add_right h c"),
        (5, "by exact woolly_pos 7"),
        (11, "exact (sheared_iff n h).mp k"),
    ],
)
async def test_a_goal_gets_a_tactic_to_paste(agent, line, paste):
    reply = await agent("lean_search", path="Lib/Open.lean", line=line, limit=3)
    refused = "which the judge refuses if it is new to the problem"
    caveat = f" (rests on the axiom sheared_iff, {refused})" if "sheared" in paste else ""
    assert reply.split("\n")[1:3] == [paste, f"  solves it{caveat}"]


async def test_a_false_goal_is_rewritten_and_never_solved(agent):
    reply = await agent("lean_search", query="reverse", kind="goal", path="Lib/Open.lean", line=7)
    assert "solves it" not in reply
    rewrite = reply.partition("rw [List.length_reverse]\n")[2].split("\n")[0]
    assert rewrite.endswith("leaves ⊢ xs.length = 1")
    again = await agent("lean_try", state=states(rewrite)[0], tactics=["cases xs"])
    assert again.startswith("PROGRESS")
    assert "solves it" not in await agent("lean_search", path="Lib/Open.lean", line=7)


async def test_a_line_without_a_goal(agent):
    path = agent.write("open Nat\n")
    assert "no `sorry` or tactic" in await agent.error("lean_search", path=path, line=1)

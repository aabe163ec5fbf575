"""`lean_fix` with the mode `mend`, and the same rules as the fixes that come with errors."""

import json
import re
from textwrap import dedent

import pytest

from lean_mcp.api.compile import plain_report
from lean_mcp.api.fixes.failures import find_failures
from lean_mcp.api.fixes.old_syntax import respellings
from lean_mcp.api.fixes.quick import quick_fixes
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.source import Source
from lean_mcp.settings import Settings

pytestmark = pytest.mark.anyio

# A line that starts with `<` is only in the broken text, and one with `>` only in the mended one.
RULES = """
      def double (n : Nat) := n + n
      theorem old (a : Nat) : a = a := rfl
      @[deprecated old (since := "then")] theorem older (a : Nat) : a = a := rfl
      variable (a b : Nat) (p q : Prop)
    < example (h : a = b) : b = a := h
    > example (h : a = b) : b = a := h.symm
    < example (h : (a : Int) = b) : a = b := by exact h
    > example (h : (a : Int) = b) : a = b := by exact_mod_cast h
      example (f g : Nat → Nat) (h : ∀ x, f x = g x) : (fun x => f x + 1) = fun x => g x + 1 := by
    <   rw [h]
    >   simp only [h]
      example : double a = 2 * a := by
    >   unfold double
        omega
      example (h : a < b) : "𝔸" = "𝔸" ∧ a ≤ b := by
        have k : a + 0 = a := by
          simp -- This stays.
    <     -- This goes.
    <     rfl
    <   dsimp only at h
        refine ⟨rfl, ?_⟩
    >   omega
    < example : a.succ ≤ b ↔ a < b := nat.succ_le_iff
    > example : a.succ ≤ b ↔ a < b := Nat.succ_le_iff
    < example : a ≤ a + 1 := by
    > example : a ≤ a + 1 := by omega
    < example : a = a := older a
    > example : a = a := old a
      example : p ∨ ¬p := by
    <   exact if h : p then .inl h else .inr h
    >   classical exact if h : p then .inl h else .inr h
    < theorem three (h : p ∧ q) : q ∧ p :=
    < begin
    <   cases h with x y,
    <   split,
    <   { exact y },
    <   { exact x },
    < end
    > theorem three (h : p ∧ q) : q ∧ p := by
    >   rcases h with ⟨x, y⟩
    >   constructor
    >   · exact y
    >   · exact x
    """


def side(text, mark):
    lines = dedent(text).strip("\n").split("\n")
    return "".join(f"{line[2:]}\n" for line in lines if line[0] in (" ", mark))


@pytest.fixture(scope="module")
async def agent(embed, tmp_path_factory):
    """It has the time for every fix, whatever the load."""
    async with embed(tmp_path_factory.mktemp("mend"), fix_seconds=200, hint_wait=0) as agent:
        yield agent


async def test_each_rule_makes_its_own_small_change(agent):
    path = agent.write(side(RULES, "<").replace("\n", "\r\n").encode(), "Rules.lean")
    reply = await agent("lean_fix", path=path)
    assert reply.startswith("PASS"), reply
    assert "removed `rfl`, which had no goal left" in reply
    assert agent.read(path) == side(RULES, ">").replace("\n", "\r\n")


async def test_a_fix_of_a_statement_is_offered_and_never_applied(agent):
    text = "def same (α : Type) (a b : α) : Bool := a == b\ndef n : Nat := by sorry\n"
    path = agent.write(text, "Restates.lean")
    reply = await agent("lean_fix", path=path)
    assert agent.read(path) == text
    [fix] = re.findall(r"(?m)^  fix.*?: (\{.*\})", reply)
    assert (await agent("lean_edit", path=path, **json.loads(fix))).startswith("SORRY")
    assert "[BEq α]" in agent.read(path)


async def test_it_uses_no_new_axiom_and_keeps_no_guess_that_leads_nowhere(agent):
    text = dedent("""\
        opaque P : Prop
        @[simp] axiom cheat : P
        theorem wish : P := by
          rfl
        theorem no (f : Nat → Nat) (h : ∀ x, f x = 0) : (fun x => f x) = (fun _ => 0) ∧ False := by
          rw [h]
          exact 1
        """)
    path = agent.write(text, "Hopeless.lean")
    assert (await agent("lean_fix", path=path, timeout=3)).startswith("FAIL 2 errors")
    assert agent.read(path) == text


CHEAT = "opaque P : Prop\n@[simp] axiom Nat.cheat : P\n"
INVENTED = {
    "example": f"{CHEAT}example : P := by rfl\n",
    "namespace": f"{CHEAT}theorem t (_ : Nat) : P := by rfl\n",
    "instance": f"{CHEAT}class C : Prop where p : P\ninstance : C := ⟨by rfl⟩\n",
    "mutual": f"{CHEAT}mutual\ntheorem a : True := trivial\ntheorem b : P := by rfl\nend\n",
    "data": "def f (x : Fin 3) : Fin 3 := by\n  have x : Fin 3 := ⟨5, by omega⟩\n  exact x\n",
}


@pytest.mark.parametrize("case", INVENTED)
async def test_it_brings_in_no_axiom_and_no_value(agent, case):
    path = agent.write(INVENTED[case], "Invented.lean")
    assert (await agent("lean_fix", path=path)).startswith("FAIL 1 error")
    assert agent.read(path) == INVENTED[case]


async def test_it_names_an_unproved_lemma_that_a_repair_uses(agent):
    text = "opaque P : Prop\n@[simp] theorem gap : P := sorry\ntheorem t : P := by\n  rfl\n"
    reply = await agent("lean_fix", path=agent.write(text, "Gap.lean"), declaration="t")
    assert "it rests on `gap`, which is not proved" in reply


async def test_automation_takes_what_is_left_in_one_declaration(agent):
    other = "theorem other : 1 = 1 := by sorry\n"
    path = agent.write(
        f"{other}theorem t (s : List Nat) (a : Nat) : s.reverse.length = s.length ∧ a ≤ a := by\n"
        "  have h : a ≤ a := sorry\n"
        "  exact ⟨no_such_lemma s, h⟩\n",
        "Left.lean",
    )
    assert (await agent("lean_fix", path=path, declaration="t")).startswith("SORRY 1 sorry")
    assert agent.read(path).startswith(other)


async def test_a_step_before_a_sorry_is_not_thrown_away(agent):
    text = "example (f : Nat → Prop) : f 0 := by\n  rw [Nat.mul_comm]\n  sorry\n"
    reply = await agent("lean_compile", path=agent.write(text, "Sketch.lean"))
    assert reply.startswith("FAIL 1 error")
    assert "fix" not in reply


async def test_the_end_of_the_time_for_fixes_costs_no_worker(tmp_path):
    """`sleep` ignores cancellation, and Lean gets to it only once the error is fixed."""
    settings = Settings(project=tmp_path, data_dir=tmp_path / "data", hint_wait=0)
    async with Workspace.open(settings) as ws:

        async def fixes(last, seconds):
            text = f"example (p : Prop) (h : p) : p := by\n  dsimp\n  {last}\n"
            source = Source(text, document="slow")
            failures = await find_failures(ws, source, (await plain_report(ws, source)).diagnostics)
            return source, await quick_fixes(ws, source, failures, seconds)

        assert (await fixes("exact h", 200))[1]
        source, found = await fixes("sleep 20000; exact h", 0.5)
        assert not found
        assert (await plain_report(ws, source)).elaborated == 0


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("λ x (y : ℕ), f x y -- λ a, b", "fun x (y : ℕ) => f x y -- λ a, b"),
        ("∑ x in s, g x", "∑ x ∈ s, g x"),
        ("by\n  intro x,\n  rw ← h (a) at k,", "by\n  intro x\n  rw [← h (a)] at k"),
        ("by\n  cases' h with h h <;> simp", "by\n  rcases h with h | h <;> simp"),
        ("have k : p, by simp", "have k : p := by simp"),
        ("have k : f ⟨1, by simp⟩ = 1 := rfl", None),
        ("by\n  have k : ∀ x,\n    x = x, from f", None),
    ],
)
def test_old_syntax(old, new):
    assert respellings(old)[:1] == ([new] if new else [])

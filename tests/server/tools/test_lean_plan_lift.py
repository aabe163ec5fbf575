"""`lift` and `mutual` blocks in plans. The server's automation proves the lemmas that are made."""

import pytest

from tests.server.tools.test_lean_plan import opened

pytestmark = pytest.mark.anyio

BEGUN = """
    theorem main (n : Nat) : n < n + 1 ∧ n ≤ n + 2 := by
      have h : n < n + 1 := by sorry
      exact ⟨h, sorry⟩
"""
PARITY = """
    mutual
    inductive Ev : Nat → Prop | zero : Ev 0 | succ : Od n → Ev (n + 1)
    inductive Od : Nat → Prop | succ : Ev n → Od (n + 1)
    end
"""
BLOCK = """
    mutual
    theorem even : ∀ n, Ev n → n % 2 = 0{}
    theorem odd : ∀ n, Od n → n % 2 = 1{}
    end
"""
EVEN = "\n      | _, .zero => rfl\n      | _, .succ h => by have := odd _ h; {}"
ODD = "\n      | _, .succ h => by have := even _ h; {}"
STUB = " := sorry"


@pytest.mark.parametrize(
    "statement",
    [
        BEGUN,
        "variable (n : Nat) (h : 1 < n) (k : n < 9)\ninclude h\n"
        "theorem main : 0 < n ∧ n ≠ 0 := by\n  constructor\n  · sorry\n  · revert h; sorry",
        "variable (n : Nat) (h : 1 < n)\ninclude h in\ntheorem main : 0 < n ∧ True := ⟨sorry, ⟨⟩⟩",
        "theorem main (n : Nat) : n < n + 1 ∧ n ≤ n + 2 := by\n  constructor\n  stop\n  sorry",
        "theorem main (n : Nat) : n < n + 1 ∧ True := by\n  constructor\n  · stop skip\n  trivial",
        "theorem main (n : Nat) : n ≤ n + 1 := Nat.le_of_lt key\nwhere key : n < n + 1 := by sorry",
        "variable (n : Nat) (unused : Bool)\ndef last : Fin (n + 1) := ⟨n, sorry⟩",
        "instance : Inhabited {n : Nat // 2 < n} := ⟨⟨3, sorry⟩⟩",
        PARITY + BLOCK.format(EVEN.format("sorry"), ODD.format("sorry")),
        PARITY + BLOCK.format(EVEN.format("omega"), ODD.format("sorry")),
        "mutual\ndef f : Nat → Fin 2\n  | 0 => 0\n  | n + 1 => g n\n"
        "def g : Nat → Fin 2\n  | 0 => ⟨1, sorry⟩\n  | n + 1 => f n\nend",
    ],
)
async def test_the_sorries_that_a_problem_comes_with_are_lifted(lean, statement):
    plan = await opened(lean, statement)
    reply = await plan(action="lift")
    assert reply.startswith("SOLVED") and "_1 proved by" in reply, reply


async def test_lifting_again_makes_nothing_twice(lean):
    plan = await opened(
        lean, "opaque p : Prop\ntheorem main : p ∧ True := by\n  exact ⟨sorry, trivial⟩"
    )
    assert "main_1 open: p" in await plan(action="lift")
    assert "nothing in the code is new" in await plan(action="lift")


async def test_a_sorry_for_data_is_not_lifted(lean):
    plan = await opened(lean, BEGUN)
    reply = await plan("main", "have k : Nat := sorry\nomega", action="lift")
    assert reply.startswith("REJECTED") and "line 1: it stands for data" in reply


async def test_the_theorems_of_a_block_are_goals_of_their_own(lean):
    block = "open Nat in\nmutual\ntheorem a (n : Nat) : n < succ n := sorry\n"
    block += "theorem b (n : Nat) : n ≤ succ n := sorry\nend\ntheorem c : 1 ≤ 2 := b 1"
    plan = await opened(lean, block)
    assert (await plan()).startswith("OPEN 2 to prove")
    assert "b waits for a" in await plan("b", "exact Nat.le_of_lt (a n)")
    assert (await plan("a", "stop omega", action="lift")).endswith("\na open\nnext: a")
    assert (await plan("a", "omega")).startswith("SOLVED")


@pytest.mark.parametrize(
    "before",
    [
        "open Nat in -- by mutual induction\n",
        "open Nat /- ≤ is /- not -/ mutual -/ in\n",
        "namespace Nat.mutual\nend Nat.mutual\nopen Nat.mutual in\n",
        "-- A mutual block.\n/-! Both are mutual. -/\n",
    ],
)
async def test_only_the_keyword_opens_a_block(lean, before):
    block = (
        "mutual\n/-- Not mutual. -/\ntheorem a : 1 < 2 := sorry\ntheorem b : 1 ≤ 2 := sorry\nend"
    )
    plan = await opened(lean, before + block)
    assert (await plan()).startswith("OPEN 2 to prove")
    assert "b waits for a" in await plan("b", "Nat.le_of_lt a")
    assert (await plan("a", "decide")).startswith("SOLVED")


async def test_a_block_proves_its_theorems_together(lean):
    plan = await opened(lean, PARITY + BLOCK.format(STUB, STUB))
    assert "even waits for odd" in await plan(code=BLOCK.format(EVEN.format("omega"), STUB))
    both = BLOCK.format(EVEN.format("omega"), ODD.format("exact missing"))
    assert "6:46 error" in await plan(code=both)
    reply = await plan(code=BLOCK.format(EVEN.format("omega"), ODD.format("omega")))
    assert reply.startswith("SOLVED") and lean.read(plan.file).count("theorem even") == 1


async def test_new_lemmas_can_be_a_block_that_replaces_an_earlier_proof(lean):
    plan = await opened(lean, PARITY + "    theorem main : ¬ Od 4 := sorry")
    lemmas = BLOCK.format(STUB, STUB) + "    theorem main : ¬ Od 4 := fun h => nomatch odd 4 h"
    assert "main waits for odd" in await plan("main", lemmas)
    alone = "| _, .zero => rfl\n| _, .succ (.succ h) => by have := even _ h; omega"
    assert "even proved" in await plan("even", alone)
    sketch = BLOCK.format(EVEN.format("sorry"), ODD.format("omega"))
    assert (await plan(code=sketch, action="lift")).startswith("SOLVED")
    assert lean.read(plan.file).count("theorem even :") == 1

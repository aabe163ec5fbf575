"""Statement checks and counterexamples."""

import itertools

import pytest

from tests.agent import SMALL, states

pytestmark = pytest.mark.anyio

_numbers = itertools.count()
SUM = "def f : Nat → Nat | 0 => 0 | n + 1 => f n + n + 1\n"
LOG = "def g (n : Nat) : Nat := if h : n = 0 then 0 else g (n / 2) + 1\n"


async def open_problem(lean, statement):
    reply = await lean("lean_problem", name=f"checks {next(_numbers)}", statement=statement)
    assert reply.startswith("OPEN"), reply
    lines = reply.split("\n")
    return reply, [line.removeprefix("warning: ") for line in lines if line.startswith("warning")]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        (
            "theorem t (n : Nat) : n - 1 + 1 = n",
            ["t: false for n = 0", "t: natural subtraction stops at 0: `n - 1`"],
        ),
        ("theorem t (n : Nat) (h : 0 < n) : n - 1 + 1 = n", []),
        ("theorem t (n : Int) : n - 1 + 1 = n", []),
        (
            SUM + "theorem t (n : Nat) : f n = n * (n + 1) / 2",
            ["t: integer division rounds: `n * (n + 1) / 2`"],
        ),
        ("theorem t (n : Int) (h : 2 ∣ n) : n / 2 * 2 = n", []),
        (
            "theorem t (a b : Int) (h : a < b) (g : b < a + 1) : a = 7",
            ["t: the hypotheses contradict each other, so it says nothing"],
        ),
        ("theorem t (a : Int) (h : a < a) : False", []),
        (
            "theorem t (h : n > 0) : n + m ≥ 1",
            ["t: not declared, so auto-bound as a variable: `n`, `m`"],
        ),
        ("theorem t {n : Nat} (h : n > 0) : n ≥ 1", []),
        (
            "variable (h : k > 0)\ninclude h\ntheorem t : 1 = 1",
            ["t: not declared, so auto-bound as a variable: `k`"],
        ),
        (
            LOG + "theorem t (n : Nat) : g n < 3",
            ["t: false for n = 4", "g: integer division rounds: `n / 2`"],
        ),
        ("theorem t : 2 + 2 = 5", ["t: false"]),
        ("theorem t (x : Rat) (h : 0 < x) : x ≤ x * x", ["t: false for x = 1/2"]),
        ("theorem t (p q : Prop) (h : p → q) : q → p", ["t: false for p = False, q = True"]),
        (
            "universe u\nprivate theorem N.t {α : Type u} [BEq α] (l : List α) : l.reverse = l",
            ["N.t: false for α = Nat, l = [0, 1]"],
        ),
        (
            "theorem t (l : List Nat) (i : Nat) (h : i < l.length) : l[i] = 0",
            ["t: false for l = [1], i = 0"],
        ),
        ("def answer : Nat := sorry\ntheorem t : answer = 3", []),
    ],
)
async def test_warnings(lean, statement, expected):
    assert (await open_problem(lean, f"{statement} := by sorry"))[1] == expected


async def test_a_counterexample_never_rests_on_an_unproved_lemma(lean):
    statement = """def P (n : Nat) : Prop := ∃ k : Int, k = n
@[simp] theorem lie (n : Nat) : ¬ P n := sorry
theorem t (n : Nat) : P n := by sorry"""
    reply, warnings = await open_problem(lean, statement)
    assert not [warning for warning in warnings if warning.startswith("t:")]
    assert "false" not in await lean("lean_try", state=states(reply)[-1])


async def test_arithmetic_alone_refutes_nothing(lean):
    """Here `+` multiplies, so the sums that look wrong are right."""
    statement = """local instance (priority := high) : HAdd Nat Nat Nat := ⟨Nat.mul⟩
theorem t (a b : Nat) : a + b = a * b := by sorry"""
    assert (await open_problem(lean, statement))[1] == []


async def test_resuming_does_not_repeat_the_warnings(lean):
    statement = "theorem t (n : Nat) : n < 5 := by sorry"
    assert "warning: t: false for n = 5" in await lean(
        "lean_problem", name="warned once", statement=statement
    )
    assert "warning" not in await lean("lean_problem", name="warned once")


async def test_automation_shows_a_false_step_in_a_true_theorem(lean):
    reply = await lean.compile("""
        theorem t (a b : Int) (h : a ≤ b) : a ≤ b + 1 := by
          have step : a * a ≤ b * b := by
            sorry
          omega
    """)
    [state] = states(reply)
    assert await lean("lean_try", state=state) == "FAIL this goal is false for a = -1, b = 0"
    assert (await lean("lean_try", state=state, tactics=["omega"])).startswith("FAIL 0 of 1")


async def test_automation_refutes_the_goal_after_a_step(lean):
    [state] = states(await lean.compile("theorem t (n : Nat) : n = n ∨ n < 3 := by sorry"))
    [after] = states(await lean("lean_try", state=state, tactics=["right"]))
    assert await lean("lean_try", state=after) == "FAIL this goal is false for n = 3"
    assert (await lean("lean_try", state=state)).startswith("SOLVED")


TREE = """inductive Tree | leaf | node (l : Tree) (v : Nat) (r : Tree)
def Tree.flip : Tree → Tree | leaf => leaf | node l v r => node r.flip v l.flip
def Tree.Small : Tree → Prop | leaf => True | node l v r => l.Small ∧ v < 2 ∧ r.Small
"""


@pytest.mark.parametrize(
    ("statement", "values"),
    [
        ("(x : Rat) (h : 0 ≤ x ∧ x ≤ 5/2) : x^2 * (5 - 2*x) * (4/5) ≤ 3.7", "x = 5/3"),
        ("(a b : Rat) (h : 3*a + 2*b = 57) (g : a - 7*b = 2) : a = 1", "a = 403/23, b = 51/23"),
        ("(n : Nat) (h : n % 17 = 3) (g : n % 31 = 5) : 1000 < n", "n = 377"),
        (
            "(f : Int → Int) (h : ∀ x, f x = 3 * x) (a : Int) : f a ≠ 999",
            "f = fun x => 3 * x, a = 333",
        ),
        ('(l : List (Nat × String)) : ∀ p ∈ l, p.2 = ""', 'l = [(0, "a")], p = (0, "a")'),
        ("(t : Tree) (h : t.flip = t) : t.Small", "t = Tree.node Tree.leaf 2 Tree.leaf"),
    ],
)
async def test_narrow_counterexamples_and_those_of_imported_types(lean, statement, values):
    lean.write(TREE, "Lib/Trees.lean")
    reply = await lean.compile(f"import Lib.Trees\ntheorem t {statement} := by sorry")
    assert await lean("lean_try", state=states(reply)[0]) == f"FAIL this goal is false for {values}"


async def test_a_general_lemma_in_the_context_is_assumed_and_named(lean):
    text = """theorem t (n : Nat) (key : ∀ a b : Nat, {}) : n * n < 9 := by sorry"""
    [state] = states(await lean.compile(text.format("a * b = b * a")))
    assert await lean("lean_try", state=state) == "FAIL this goal is false for n = 3, assuming key"
    [state] = states(await lean.compile(text.format("a * b < 9")))
    assert (await lean("lean_try", state=state)).startswith("SOLVED")


async def test_the_checks_can_be_turned_off(embed, tmp_path):
    async with embed(tmp_path, check_seconds=0, hint_wait=0) as agent:
        reply, warnings = await open_problem(
            agent, SMALL + "theorem t (n : Nat) : n < 5 := by sorry"
        )
        assert warnings == []
        assert "is false" not in await agent("lean_try", state=states(reply)[0], timeout=1)

"""`lean_try` with no tactics. Each proof that it offers is pasted in, and must pass."""

import re
from fractions import Fraction

import pytest

from lean_mcp.api.automation.squares import completed_squares, square_hints
from lean_mcp.engine.operations.goal_facts import Comparison, NumberTerm
from tests.agent import states

DEFINITIONS = """\
inductive Tree | leaf | node (l : Tree) (v : Nat) (r : Tree)
def Tree.mirror : Tree → Tree | leaf => leaf | node l v r => node r.mirror v l.mirror
def Tree.items : Tree → List Nat | leaf => [] | node l v r => l.items ++ v :: r.items
def addUp : List Nat → Nat → Nat | [], a => a | x :: xs, a => addUp xs (a + x)
def total (xs : List Nat) := addUp xs 0
inductive Even : Nat → Prop | zero : Even 0 | step : Even n → Even (n + 2)
opaque weight : Nat → Nat
"""
PID = "#eval show IO Unit from do let pid ← IO.Process.getPID; {}"
LONG_ENOUGH = 120
"""A success returns at once, so a busy machine only needs a later deadline."""


async def automation(lean, text, timeout=LONG_ENOUGH):
    path = lean.write(text)
    reply = await lean("lean_try", path=path, line=text.count("\n") + 1, timeout=timeout)
    return path, reply


async def proved(lean, text):
    path, reply = await automation(lean, text)
    assert reply.startswith("SOLVED by automation"), reply
    paste = reply.partition("paste:")[2].lstrip()
    assert await lean("lean_edit", path=path, old="sorry", new=paste) == "PASS"
    return paste


@pytest.mark.parametrize(
    ("statement", "step"),
    [
        (": ∀ t : Tree, t.mirror.items = t.items.reverse", "induction"),
        ("(xs : List Nat) : total xs = xs.sum", "suffices general : ∀ acc"),
        ("(h : Even n) : n % 2 = 0", "induction h"),
        (": ∃ n : Nat, n * n = 144", "⟨12, ?_⟩"),
    ],
)
async def test_it_reads_the_goal(lean, statement, step):
    paste = await proved(lean, f"{DEFINITIONS}theorem t {statement} := by\n  sorry")
    assert step in paste and len(paste) < 250


async def test_it_unfolds_an_imported_specification(lean):
    lean.write(
        """
        def double : Nat → Nat | 0 => 0 | n + 1 => double n + 2
        structure Api where (twice : Nat → Nat)
        def canonical : Api := { twice := double }
        def spec (api : Api) : Prop := ∀ n, api.twice n = n + n
        """,
        "Lib/Specified.lean",
    )
    await proved(lean, "import Lib.Specified\ntheorem t : spec canonical := sorry")


async def test_it_uses_the_lemmas_of_the_file_and_names_only_those_needed(lean):
    lemmas = """\
@[irreducible] def f (n : Nat) := (List.range n).foldl (· * ·) 1 + n
theorem idle (n : Nat) : f n = f n := rfl
variable (g : Nat → Nat)
class Rises : Prop where (up : ∀ n, g n < g (n + 1))
theorem rises [Rises g] (n : Nat) : g n < g (n + 1) := Rises.up n
"""
    paste = await proved(lean, f"{lemmas}theorem t [Rises g] (n) : g n < g (n + 1) + 1 := sorry")
    assert "idle" not in paste


@pytest.mark.parametrize("attribute", ["", "@[simp] "])
async def test_an_unproved_lemma_gives_no_success(lean, attribute):
    text = f"""\
opaque weight : Nat → Nat
{attribute}theorem light (n) : weight n = 0 := sorry
theorem t : weight 3 = 0 := sorry"""
    _, reply = await automation(lean, text, timeout=1)
    assert not reply.startswith("SOLVED")


async def test_a_proof_on_an_unproved_lemma_does_not_end_the_search(lean):
    text = f"""{DEFINITIONS}@[simp] theorem early (t : Tree) : t.mirror.mirror = t := sorry
theorem t : ∀ t : Tree, id t = t.mirror.mirror := by
  sorry"""
    _, reply = await automation(lean, text)
    assert reply.startswith("SOLVED") and "induction" in reply


async def test_a_hard_goal_gets_its_open_case_and_word_of_no_counterexample(lean):
    text = "theorem t (a b : Nat) (h : 0 < a) : a * a ≠ 2 * (b * b) := sorry"
    _, reply = await automation(lean, text, timeout=4)
    assert reply.startswith("PROGRESS automation found no proof")
    assert "case succ" in reply and "case zero" not in reply
    assert re.search(r"\ntried: .*induction.*\nno counterexample among \d+ sets of values", reply)
    again = await lean("lean_try", state=states(reply)[0], tactics=["skip"])
    assert again.endswith("changes nothing")


async def test_it_proves_each_goal_of_a_state(lean):
    claims = "a ≤ a + 1 ∧ t.mirror.mirror = t ∧ a + 0 = a"
    path = lean.write(text := f"{DEFINITIONS}theorem t (a) (t : Tree) : {claims} := by\n  sorry")
    line, split = text.count("\n") + 1, "refine ⟨?_, ?_, ?_⟩"
    [state] = states(await lean("lean_try", path=path, line=line, tactics=[split]))
    reply = await lean("lean_try", state=state, timeout=LONG_ENOUGH)
    assert reply.startswith("SOLVED"), reply
    paste = reply.partition("paste:")[2].lstrip()
    assert await lean("lean_edit", path=path, old="sorry", new=paste) == "PASS"


async def test_it_uses_a_hammer_that_the_project_has(lean):
    text = """\
opaque p : Prop
structure Hidden : Type where (proof : p)
noncomputable opaque hidden [Nonempty Hidden] : Hidden := Classical.ofNonempty
macro "hammer" : tactic => `(tactic| exact hidden.proof)
theorem t [Nonempty Hidden] : p := by
  sorry"""
    assert await proved(lean, text) == "hammer"


async def test_a_call_outlives_a_worker_that_quits_over_an_earlier_search(lean):
    """A worker exits with 0 if a tactic that it gave up on is still running 30 s later."""
    pid = re.search(
        r"pid (\d+)", await lean("lean_run", code=PID.format('IO.println s!"pid {pid}"'))
    )
    quits = PID.format(f"if pid == {pid[1]} then IO.Process.exit 0")
    assert (await lean("lean_run", code=quits)).startswith("PASS")


def test_completed_squares_add_up_to_a_quadratic():
    form = {("a", "a"): 1, ("a", "b"): -4, ("b", "b"): 5, ("b",): -1, (): Fraction(1, 4)}
    squares = completed_squares({atoms: Fraction(value) for atoms, value in form.items()})
    assert [*squares] == ["a - 2 * b", "2 * b - 1"]


def test_squares_vanish_where_an_inequality_is_tight():
    x = NumberTerm(atom="x")
    linear = NumberTerm("-", [NumberTerm("*", [NumberTerm(number=12), x]), NumberTerm(number=16)])
    target = Comparison(NumberTerm("-", [NumberTerm("^", [x], 3), linear]), equal=False)
    assert ["x - 2"] in square_hints(target, [Comparison(x, equal=False)])


async def test_it_invents_no_value_for_a_definition(lean):
    _, reply = await automation(lean, "def answer : Nat := sorry")
    assert reply.startswith("FAIL automation found no proof\n")

"""`lean_plan`, through a real client. The server's automation is off unless a test says so."""

import itertools
from dataclasses import dataclass
from textwrap import dedent

import anyio
import pytest

from tests.agent import SMALL, Agent, make_project, states

pytestmark = pytest.mark.anyio

_numbers = itertools.count()

MANUAL = {"plan_seconds": 0, "check_seconds": 0, "hint_wait": 0}
PAIR = "theorem main (a b : Nat) : a + b = b + a ∧ a * b = b * a := by sorry"
SPLIT = """
    theorem plus (a b : Nat) : a + b = b + a := sorry
    theorem times (a b : Nat) : a * b = b * a := by sorry
    theorem main (a b : Nat) : a + b = b + a ∧ a * b = b * a := ⟨plus a b, times a b⟩
"""


@dataclass
class Problem:
    agent: Agent
    name: str
    file: str

    async def __call__(self, goal=None, code=None, **arguments):
        code = code and dedent(code).removeprefix("\n")
        return await self.agent("lean_plan", problem=self.name, goal=goal, code=code, **arguments)


async def opened(agent, statement=None, **arguments):
    name = f"plan{next(_numbers)}"
    statement = statement and dedent(statement)
    reply = await agent("lean_problem", name=name, statement=statement, **arguments)
    assert reply.startswith("OPEN"), reply
    return Problem(agent, name, reply.split()[1])


@pytest.fixture(scope="module")
async def manual(lean, embed, tmp_path_factory):
    """It asks for `lean` because clients must close in the reverse order of their opening."""
    root = make_project(tmp_path_factory.mktemp("plans") / "p")
    async with embed(root, plan_depth=3, plan_chain=2, **MANUAL) as agent:
        yield agent


async def test_a_sketch_makes_goals_and_the_last_proof_assembles_a_judged_file(manual):
    plan = await opened(manual, PAIR)
    assert (await plan()).startswith("OPEN 1 to prove, 0 proved\nto prove:\n  main: (a b : Nat)")
    assert await plan("main", SPLIT) == (
        "OPEN 2 to prove, 0 proved\nplus open\ntimes open\nmain waits for plus, times\n"
        "next: plus, times"
    )
    implicit = "theorem plus {a b : Nat} : a + b = b + a := by omega"
    assert "state plus with the binders that it has" in await plan("plus", implicit)
    assert "plus proved" in await plan("plus", "rw [Nat.add_comm]")
    outline = await plan()
    assert "times (blocks 1): (a b : Nat) : a * b = b * a" in outline
    assert "main ← plus ✓, times" in outline
    view = await plan("times")
    assert "plus: (a b : Nat) : a + b = b + a" in view and "add_comm" not in view
    tried = await manual("lean_try", state=states(view)[0], tactics=["exact Nat.mul_comm a b"])
    assert tried.startswith("SOLVED")
    citing = "exact (And.intro (plus a b) (Nat.mul_comm a b)).2"
    tried = await manual("lean_try", state=states(view)[0], tactics=[citing])
    assert tried.startswith("PROGRESS") and "rests on plus" in tried
    assert manual.read(plan.file).strip() == PAIR
    assert (await plan("times", "Nat.mul_comm a b")).startswith(f"SOLVED {plan.file}: ACCEPTED")
    assert manual.read(plan.file) == dedent("""\
        theorem plus (a b : Nat) : a + b = b + a := by
          rw [Nat.add_comm]

        theorem times (a b : Nat) : a * b = b * a := Nat.mul_comm a b

        theorem main (a b : Nat) : a + b = b + a ∧ a * b = b * a := ⟨plus a b, times a b⟩
        """)
    assert (await manual("lean_problem", name=plan.name)).startswith("SOLVED")
    assert (await plan()).startswith("SOLVED")
    assert not list(manual.root.glob(f"{plan.file}.*"))


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("constructor\nexact missing", "2:7 error: Unknown identifier `missing`"),
        ("by exact missing", "1:10 error"),
        ("theorem x : True := trivial\ntheorem y : True := (", "2:22 error"),
        ("exact ⟨sorry, sorry⟩", "action `lift`"),
        ("theorem main (a b : Nat) : a = a := rfl", "the statement of main is changed"),
        ("axiom no : False\ntheorem x : 1 = 2 := no.elim", "axiom no"),
        ("theorem x : 10 < 20 := by native_decide", "axiom"),
        ("def d : Nat := sorry", "only a theorem can become a goal"),
        ("set_option debug.skipKernelTC true in\ntheorem x : True := trivial", "skip-kernel"),
        ("theorem x : True := trivial\n#exit", "exit"),
        ("theorem x : True := trivial theorem y : 1 = 1 := sorry", "a line of its own"),
        ("local instance : Inhabited Nat := ⟨1⟩", "Drop `local`"),
        (
            "theorem same (x y : Nat) : x + y = y + x ∧ x * y = y * x := sorry\n"
            f"{PAIR.removesuffix('by sorry')} same a b",
            "a cycle: main → main; same states main",
        ),
    ],
)
async def test_what_the_judge_would_refuse_is_refused_at_once_and_remembered(manual, code, said):
    plan = await opened(manual, PAIR)
    reply = await plan("main", code)
    assert reply.startswith("REJECTED") and said in reply
    outline = await plan()
    assert outline.startswith("OPEN 1 to prove, 0 proved") and "main ×1: " in outline
    assert "unused" not in outline


async def test_a_lemma_equal_to_a_goal_is_that_goal_and_an_ancestor_is_a_cycle(manual):
    plan = await opened(
        manual,
        "theorem main (α : Type u) (l : List α) : l ++ [] = l ∧ [] ++ l = l ∧ l = l ++ [] := sorry",
    )
    await plan(
        "main",
        """
        theorem right (α : Type u) (l : List α) : l ++ [] = l := sorry
        theorem flipped (α : Type u) (l : List α) : l = l ++ [] := sorry
        theorem main (α : Type u) (l : List α) : l ++ [] = l ∧ [] ++ l = l ∧ l = l ++ [] :=
          ⟨right α l, rfl, flipped α l⟩
    """,
    )
    assert "a cycle: " in await plan("right", "(main α l).1")
    reply = await plan(
        "flipped",
        """
        theorem again.{v} {β : Type v} : ∀ xs : List β, xs ++ [] = xs := sorry
        theorem flipped (α : Type u) (l : List α) : l = l ++ [] := (again l).symm
    """,
    )
    assert "again is right, open" in reply and reply.endswith("next: right")
    assert "right (blocks 2)" in await plan()
    assert (await plan("again", "List.append_nil")).startswith("SOLVED")


async def test_edges_come_from_terms_and_unused_lemmas_stay_available(manual):
    plan = await opened(manual, PAIR)
    reply = await plan(
        "main",
        """
        theorem key (a : Nat) : a < a * a + 1 := sorry
        theorem spare (a b : Nat) : a * b = b * a := Nat.mul_comm a b
        theorem plus (a b : Nat) : a + b = b + a := sorry
        theorem main (a b : Nat) : a + b = b + a ∧ a * b = b * a := by
          have key := plus a b
          exact ⟨key, Nat.mul_comm a b⟩
    """,
    )
    assert "key open, unused" in reply and "main waits for plus\n" in reply
    assert "also proved: spare\nopen but unused: key" in await plan()
    # Its term has no use for `key`, but its text does not compile without it.
    assert "plus waits for key" in await plan("plus", "simp only [key, Nat.add_comm]")
    assert (await plan("plus", "have := spare a b\nomega")).startswith("SOLVED")
    assert "key (a" not in manual.read(plan.file)


async def test_pruning_and_disproof_kill_sketches_and_free_names(manual):
    plan = await opened(manual, PAIR)
    wrong = """
        theorem step (a b : Nat) : a = b := sorry
        theorem main (a b : Nat) : a + b = b + a ∧ a * b = b * a := by rw [step a b]; simp
    """
    await plan("main", wrong)
    await plan("main", SPLIT)
    assert "main ← step\n  or main ← plus, times" in await plan()
    assert "another step" in await plan(code="theorem step : 1 = 1 := sorry")
    refuted = await plan("step", "theorem no : ¬ ∀ x y : Nat, x = y := fun h => nomatch h 0 1")
    assert "now false: step" in refuted
    assert "step is false: disproved by no" in await plan("main", wrong)
    assert "reason" in await manual.error(
        "lean_plan", problem=plan.name, goal="plus", action="prune"
    )
    assert "lost its sketch: main" in await plan("plus", action="prune", reason="no easier")
    assert "plus pruned: no easier" in await plan()
    assert "plus is pruned: no easier" in await plan("main", SPLIT)
    assert "step open" in await plan(code="theorem step : 1 = 1 := sorry")
    await plan("plus", "Nat.add_comm a b")
    assert (await plan()).startswith("OPEN 1 to prove") and "main ← plus ✓, times" in await plan()


async def test_depth_and_single_child_chains_are_limited(manual):
    plan = await opened(manual, "theorem g0 (p : Nat → Prop) : p 0 := sorry")

    async def deeper(n, twice):
        other = f"theorem h{n} (p : Nat → Prop) : p {n + 100} := sorry" if twice else ""
        return await plan(
            f"g{n}",
            f"""
            theorem g{n + 1} (p : Nat → Prop) : p {n + 1} := sorry
            {other}
            theorem g{n} (p : Nat → Prop) : p {n} :=
              {f"(fun _ x => x) (h{n} p) <|" if twice else ""} g{n + 1} fun _ => p {n}
        """,
        )

    assert (await deeper(0, False)).startswith("OPEN") and (await deeper(1, False)).startswith(
        "OPEN"
    )
    assert "3 sketches in a row" in await deeper(2, False)
    assert (await deeper(2, True)).startswith("OPEN")
    assert "4 sketches deep" in await deeper(3, True)


SCOPED = """
    universe u
    namespace Shapes
    open List
    variable {α : Type u}

    /-- Twice over. -/
    def twice (l : List α) : List α := l ++ l

    theorem main (l : List α) : (twice l).length = 2 * l.length := by
      sorry

    end Shapes
"""


async def test_lemmas_keep_their_definitions_notation_and_scope(manual):
    plan = await opened(manual, SCOPED)
    reply = await plan(
        "main",
        """
        def double (n : Nat) : Nat := n + n
        notation "⟪" n "⟫" => double n
        namespace Aux
        open Nat
        variable (l : List α)
        theorem size : length (twice l) = ⟪length l⟫ := sorry
        end Aux
        @[simp] theorem double_eq : ∀ n : Nat, ⟪n⟫ = 2 * n := sorry
        open Aux
        theorem main (l : List α) : (twice l).length = 2 * l.length := by simp [size]
    """,
    )
    assert "Shapes.main waits for" in reply and "2 to prove" in reply
    view = await plan("size")
    assert "def double" in view and "namespace Aux\nopen Nat\nvariable (l : List α)\n" in view
    assert "another" in await plan(code="def double (n : Nat) : Nat := 2 * n")
    await plan("double", action="prune", reason="on second thoughts")
    assert "Shapes.Aux.size pruned: it is stated with Shapes.double" in await plan()
    assert "2 to prove" in await plan(code="def double (n : Nat) : Nat := n + n")
    reply = await plan(
        "size",
        """
        def double (n : Nat) : Nat :=
          n + n
        namespace Aux
        theorem size : length (twice l) = ⟪length l⟫ := length_append
        end Aux
    """,
    )
    assert "Shapes.Aux.size proved" in reply
    assert (await plan("double_eq", "| 0 => rfl\n| n + 1 => by unfold double; omega")).startswith(
        "SOLVED"
    )


async def test_the_working_file_can_be_the_sketch_and_is_never_lost(manual):
    plan = await opened(manual, SCOPED)
    own = (
        dedent(SCOPED)
        .replace("  sorry", "  rw [size]; omega -- mine")
        .replace(
            "theorem main",
            "theorem size (l : List α) : length (twice l) = length l + length l := sorry\n"
            "theorem main",
        )
    )
    own = own.replace("\n", "\r\n")
    manual.write(own.encode(), plan.file)
    assert "Shapes.main waits for Shapes.size" in await plan(action="add")
    assert "nothing in the code is new" in await plan(action="add")
    reply = await plan("size", "length_append")
    assert reply.startswith("SOLVED") and f"kept as {plan.file}.1.bak" in reply
    assert manual.read(f"{plan.file}.1.bak") == own
    assert "length_append\r\n" in manual.read(plan.file)


async def test_lifting_states_each_sorry_with_its_context(manual):
    plan = await opened(
        manual,
        "theorem main {α : Type u} [Inhabited α] (l : List α) (n : Nat) :\n"
        "    l.length + n ≥ n ∧ (0 < n → (2 : Int) * n > 0) ∧ (n = n ∧ l = l) := sorry",
    )
    reply = await plan(
        "main",
        """
        refine ⟨?_, ?_, ?_⟩
        · let m := l.length
          have bound : m + n ≥ n := sorry
          exact bound
        · intro
          sorry
        · constructor <;> sorry
    """,
        action="lift",
    )
    assert "main_4 open: (α : Type u) [inst : Inhabited α] (l : List α) (n : Nat) : l = l" in reply
    assert "main waits for main_1, main_2, main_3, main_4" in reply, reply
    for goal, proof in [
        ("main_1", "intro m; omega"),
        ("main_2", "omega"),
        ("main_3", "rfl"),
        ("main_4", "rfl"),
    ]:
        reply = await plan(goal, proof)
    assert reply.startswith("SOLVED")


async def test_several_targets_share_lemmas_across_the_problems_own_text(manual):
    statement = """
        theorem one (n : Nat) : n + 0 = n ∧ 0 + n = n := sorry
        theorem two (n : Nat) : 0 + n = n + 0 := sorry
        theorem other : 1 = 2 := sorry
        def late (n : Nat) := 0 + n
        theorem three (n : Nat) : late n = n := sorry
    """
    plan = await opened(manual, statement, targets=["one", "two", "three"])
    assert "rests on other, which has a sorry" in await plan("three", "absurd other (by decide)")
    assert "late is a name in the problem" in await plan("one", "theorem late : True := sorry")
    whole = statement.replace("0 + n = n := sorry", "0 + n = n := ⟨rfl, zero n⟩")
    whole = whole.replace("late n = n := sorry", "late n = n := zero n")
    reply = await plan(code=f"        theorem zero (n : Nat) : 0 + n = n := sorry{whole}")
    assert "one waits for zero\nthree waits for zero" in reply
    await plan("two", "(one n).2")
    assert (await plan("zero", "omega")).startswith("SOLVED")


async def test_a_file_of_the_project_can_gain_imports_but_not_their_sorries(manual):
    known = f"{SMALL}theorem known : 2 = 2 := rfl\ntheorem owed : False := sorry"
    manual.write(known, "Lib/Known.lean")
    path = manual.write("/-- Two. -/\n@[simp] theorem main : 2 = 2 := sorry\n")
    plan = await opened(manual, path=path)
    code = "\ufeffimport Lib.Known\r\ntheorem main : 2 = 2 := "
    assert "rests on owed" in await plan("main", f"{code}owed.elim")
    assert (await plan("main", f"{code}known")).startswith("SOLVED")
    kept = "/-- Two. -/\n@[simp] theorem main"
    assert manual.read(path) == f"import Lib.Known\n\n{kept} : 2 = 2 := known\n"


async def test_a_large_plan_stays_within_a_reply(manual):
    plan = await opened(manual, "theorem main : True := sorry")
    names = [f"a_lemma_with_a_long_name_{n}" for n in range(150)]
    stubs = [f"theorem {name} (a : Nat) : a ≤ a + {n} := sorry" for n, name in enumerate(names)]
    uses = [f"  have := {name}" for name in names]
    await plan("main", "\n".join([*stubs, "theorem main : True := by", *uses, "  trivial"]))
    await manual("lean_notes", problem=plan.name, add="x" * 3000)
    for reply in (await plan(), await manual("lean_problem", name=plan.name)):
        assert "150 to prove" in reply and " more\noutline:\n  main ← " in reply
    assert reply.endswith("⊢ True")


async def test_an_answer_is_filled_and_a_new_one_rechecks_what_used_it(manual):
    plan = await opened(
        manual,
        "abbrev answer : Nat := sorry\ntheorem main : answer > 2 ∧ answer * answer = 16 := sorry",
    )
    reply = await plan(
        "main",
        """
        abbrev answer : Nat := 3
        theorem big : answer > 2 := by decide
        theorem three : answer = 3 := rfl
        theorem square : answer * answer = 16 := sorry
        theorem main : answer > 2 ∧ answer * answer = 16 := ⟨big, square⟩
    """,
    )
    assert "answer defined\nbig proved" in reply
    refuted = await plan(code="theorem no : ¬ (answer > 2 ∧ answer * answer = 16) := by decide")
    assert refuted.startswith("OPEN") and "now false: main" in refuted
    assert "open again: three" in await plan("answer", "4")
    assert "main ← " in (outline := await plan()) and "big ✓" in outline
    assert (await plan("square", "rfl")).startswith("SOLVED")


async def test_an_answer_that_needs_review_is_not_solved(manual):
    plan = await opened(
        manual, "abbrev answer : Nat := sorry\ntheorem main : answer = 2 + 2 := sorry"
    )
    await plan("answer", "2 + 2")
    assert "NEEDS_REVIEW" in (reply := await plan("main", "rfl")) and reply.startswith("OPEN")


async def test_a_root_can_be_disproved_from_lemmas(manual):
    plan = await opened(manual, "theorem main (n : Nat) : n < 5 := sorry")
    await plan(
        "main",
        """
        theorem large : ¬ 7 < 5 := sorry
        theorem wrong : ¬ ∀ n : Nat, n < 5 := fun h => large (h 7)
    """,
    )
    assert "DISPROVED by the judge" in await plan("large", "decide")


async def test_a_step_that_fails_in_the_assembled_file_is_open_again(manual):
    plan = await opened(manual, "def f (n : Nat) := n\ntheorem main : f 1 = 1 ∧ f 2 = 2 := sorry")
    await plan(
        "main",
        """
        theorem second : f 2 = 2 := sorry
        theorem main : f 1 = 1 ∧ f 2 = 2 := by
          constructor
          · fail_if_success (simp; done)
            rfl
          · exact second
    """,
    )
    reply = await plan(
        "second", "@[simp] theorem f_eq (n) : f n = n := rfl\ntheorem second : f 2 = 2 := f_eq 2"
    )
    assert reply.startswith("REJECTED the judge refused") and "open again: main" in reply
    assert "main ×1: in the assembled file" in await plan()
    assert (await plan("main", "simp")).startswith("SOLVED")


async def test_new_lemmas_get_automation_and_a_search_for_counterexamples(lean):
    plan = await opened(lean, "theorem main (n : Nat) : n ≤ n * n ∧ n < n + 1 := sorry")
    reply = await plan(
        "main",
        """
        theorem strict (n : Nat) : n < n * n := sorry
        theorem next (n : Nat) : n < n + 1 := sorry
        theorem main (n : Nat) : n ≤ n * n ∧ n < n + 1 := ⟨Nat.le_of_lt (strict n), next n⟩
    """,
    )
    assert "strict false: counterexample n = 0\nnext proved by omega" in reply
    assert reply.endswith("next: main")


async def test_agents_work_at_once_and_claims_keep_them_apart(manual):
    plan = await opened(manual, PAIR)
    await plan("main", SPLIT)
    assert "plus open (claimed by ann" in await plan(action="claim", reason="ann")
    assert "times open (claimed" in await plan(action="claim")
    assert "every open goal is claimed" in await plan(action="claim", reason="bo")
    for action in ("claim", "release"):
        assert "REJECTED\nplus is claimed by ann" in await plan("plus", action=action, reason="bo")
    assert (await plan("plus", action="claim", reason="ann")).startswith("OPEN")
    assert (await plan("plus", action="release", reason="ann")).endswith("next: plus")
    replies = {}

    async def prove(goal, operator, lemma):
        replies[goal] = await plan(
            goal,
            f"""
            theorem aux (a b : Nat) : b {operator} a = a {operator} b := {lemma} b a
            theorem {goal} (a b : Nat) : a {operator} b = b {operator} a := aux b a
        """,
        )

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(prove, "plus", "+", "Nat.add_comm")
        tasks.start_soon(prove, "times", "*", "Nat.mul_comm")
    [loser] = [goal for goal, reply in replies.items() if "another aux" in reply]
    assert (await plan(loser, "grind")).startswith("SOLVED")


async def test_a_plan_outlives_its_server_and_a_lease_runs_out(embed, tmp_path):
    root, settings = make_project(tmp_path / "p"), {"data_dir": tmp_path / "data", **MANUAL}
    async with embed(root, plan_lease=0.001, **settings) as agent:
        plan = await opened(agent, SMALL + PAIR)
        await plan("main", SPLIT)
        await plan("plus", "Nat.add_comm a b")
        await plan("times", action="claim", reason="gone")
        await agent("lean_notes", problem=plan.name, add="omega cannot multiply")
    async with embed(root, **settings) as plan.agent:
        assert "times open (claimed by new" in await plan(action="claim", reason="new")
        assert (await plan("times", "Nat.mul_comm a b")).startswith("SOLVED")


async def test_a_plan_works_on_the_fallback_engine(embed, tmp_path):
    async with embed(make_project(tmp_path / "p"), engine="lsp", **MANUAL) as agent:
        agent.write("prelude import Init.Data.List.Basic\ndef imported := 1\n", "Lib.lean")
        plan = await opened(agent, f"prelude import Lib\n{SCOPED}")
        lemma = "theorem size (l : List α) : 2 * length l = length (twice l) := sorry\n"
        assert "1:1 error" in await plan("main", "missing")
        goal = "theorem main (l : List α) : (twice l).length = 2 * l.length := (size l).symm"
        assert "waits for Shapes.size" in await plan("main", lemma + goal)
        reply = await plan("size", "have := imported\nsimp [twice, Nat.two_mul]")
        assert reply.startswith("SOLVED")


async def test_a_wrong_call_is_told_what_is_right(manual, monkeypatch):
    plan = await opened(manual, PAIR)
    for arguments, said in [
        ({"goal": "nobody"}, "Choose from: main"),
        ({"goal": "main", "code": " "}, "empty"),
        ({"action": "release"}, "needs a `goal`"),
        ({"action": "claim", "code": "rfl"}, "takes no `code`"),
    ]:
        assert said in await manual.error("lean_plan", problem=plan.name, **arguments)
    monkeypatch.setattr("lean_mcp.engine.worker._GRACE_SECONDS", 0)
    reply = await plan("main", "sleep 60000", timeout=0.3)
    assert reply.startswith("TIMEOUT") and (await plan()).startswith("OPEN 1 to prove")


async def test_the_assembled_file_loses_our_aliases_and_idle_hypotheses_and_is_judged(manual):
    given = "opaque P : Nat → Prop\ntheorem given : True := by\n  skip\n  trivial\n"
    binders = "(a b : Nat) (s : ∀ n, P n → P (n + 1)) (h : P a) (k : 0 < b)"
    head = f"theorem main {binders} : P (a + 2) ∧ P (a + 1) ∧ 1 ≤ b := by\n"
    plan = await opened(manual, f"{given}{head}  sorry")
    await plan("main", "refine ⟨?_, ?_, ?_⟩\n· sorry\n· sorry\n· sorry", action="lift")
    await plan("main_1", "have idle := k\napply s\nexact s a h")
    own = f"theorem own_1 {binders} : P (a + 1) := by\n  exact s a h"
    await plan(code=own)
    assert (await plan("main_3", "exact k")).startswith(f"SOLVED {plan.file}: ACCEPTED")
    text = manual.read(plan.file)
    lemma = "theorem main_1 (a : Nat) (s : ∀ (n : Nat), P n → P (n + 1)) (h : P a) :"
    assert text.startswith(given) and lemma in text and own in text and "idle" not in text
    assert text.endswith("  · exact main_1 a s h\n  · exact own_1 a b s h k\n  · exact k\n")
    assert (await plan()).startswith("SOLVED") and manual.read(plan.file) == text

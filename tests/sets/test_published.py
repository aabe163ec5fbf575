"""The shapes of PutnamBench, miniF2F, formal-conjectures and LeanDojo, in samples of our own."""

import json
from dataclasses import replace

import pytest

from lean_mcp import BadRow, LeanMcpError
from lean_mcp.sets import require_hidden
from tests.pool import ORDER

PUTNAM = """-- Note: there is one answer.
abbrev putnam_2099_a1_solution : Nat → Nat := sorry
-- fun n => 1771 * n
/-- Find the sum. -/
theorem putnam_2099_a1 (n : Nat) : 1770 * n + n = putnam_2099_a1_solution n :=
sorry
"""
# As upstream, this takes `answer(sorry)` for `True`.
UTIL = """syntax "answer(" term ")" : term
macro_rules
  | `(answer(sorry)) => `(True)
  | `(answer($a)) => `($a)
"""
CONJECTURES = """import FormalConjecturesUtil
namespace Open1

theorem known : 1 = 1 := rfl

/-- Is ∀ of them small? We write `answer(sorry)`. -/
theorem q.parts.i : answer(sorry) ↔ ∀ n : Nat, n < 5 := by
  sorry

section
variable (absurd : False)
theorem bound {α : Type} [Inhabited α] (l : List α) : (l ++ l).length = answer( sorry ) := by
  sorry
end

theorem plain : 2 + 2 = 4 := by
  sorry

theorem broken : missing 3 := by
  sorry
end Open1
"""


@pytest.fixture
def putnam(tmp_path):
    (tmp_path / "lean4/src").mkdir(parents=True)
    (tmp_path / "informal").mkdir()
    (tmp_path / "lean4/lakefile.lean").write_text("import Lake\n")
    file = tmp_path / "lean4/src/putnam_2099_a1.lean"
    file.write_bytes(b"\xef\xbb\xbf" + PUTNAM.replace("\n", "\r\n").encode())
    words = {"informal_statement": "Find the sum.", "informal_solution": "It is 1771 n."}
    (tmp_path / "informal/putnam.json").write_text(
        json.dumps([{"problem_name": file.stem} | words])
    )
    return tmp_path


def test_the_official_answer_reaches_the_judge_and_not_the_agent(pool, putnam):
    [task] = pool.read(putnam)
    assert (task.id, task.informal) == ("putnam_2099_a1", "Find the sum.")
    assert task.statement == PUTNAM.replace("-- fun n => 1771 * n\n", "")
    assert "1771" not in repr(replace(task, path=None))

    def verdict(answer):
        code = task.statement.replace("sorry", answer, 1)
        return pool.judge(
            task, code.replace("sorry", "by simp only [putnam_2099_a1_solution] <;> omega")
        )

    assert verdict("fun n => 1771 * n").verdict == "ACCEPTED"
    restated = verdict("fun n => 1770 * n + n")
    assert restated.verdict == "NEEDS_REVIEW" and "1771" not in str(restated.answers)


@pytest.mark.parametrize(
    "comment", [" -- fun n => 1771 * n", "\n\n  --fun n => 1771 * n", "\n-- fun n =>\n-- 1771 * n"]
)
def test_a_row_hides_the_answer_too(pool, tmp_path, comment):
    row = {"lean4_statement": PUTNAM.replace("\n-- fun n => 1771 * n", comment)}
    (tmp_path / "set.jsonl").write_text(json.dumps(row))
    [task] = pool.read(tmp_path / "set.jsonl")
    assert "1771" not in task.statement
    assert task.answers["putnam_2099_a1_solution"].replace("\n", "") == "fun n => 1771 * n"


def test_an_answer_that_the_agent_could_read_is_refused(pool, putnam, where):
    def hand_over(task):
        pool.run(lambda lean: require_hidden(lean.workspace, task))

    [outside] = pool.read(putnam)
    copy = where["project"] / "Lib/putnam_2099_a1.lean"
    copy.write_text(outside.statement)
    hand_over(outside)
    copy.write_text(PUTNAM)
    try:
        for task in (outside, *pool.read(copy)):
            with pytest.raises(LeanMcpError, match=r"Lib/putnam_2099_a1\.lean holds the official"):
                hand_over(task)
    finally:
        copy.unlink()


def test_a_folder_gives_its_problems_with_distinct_ids(pool, tmp_path):
    for name in ("Test/a", "Test/b", "Valid/b", ".lake/c"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.lean").write_text("theorem t : True := by sorry")
    (tmp_path / "Test.lean").write_text("import Test.a\n")
    (tmp_path / "Valid/latin.lean").write_bytes(b"-- caf\xe9\n")
    (tmp_path / "same.json").write_text("[]")
    *tasks, bad = pool.read(tmp_path)
    assert [task.id for task in tasks] == ["a", "Test/b", "Valid/b"]
    assert bad.id == "latin" and "not UTF-8" in bad.reason


@pytest.fixture(scope="module")
def conjectures(pool, where):
    root = where["project"]
    if "FormalConj" not in (lakefile := (root / "lakefile.toml").read_text()):
        library = '[[lean_lib]]\nname = "FormalConjecturesUtil"\n'
        (root / "lakefile.toml").write_text(lakefile + library)
    (root / "FormalConjecturesUtil.lean").write_text(UTIL)
    (root / "Lib/Open1.lean").write_text(CONJECTURES)
    return {task.id.removeprefix("Open1."): task for task in pool.read(root / "Lib/Open1.lean")}


def test_each_unproved_conjecture_is_a_task(conjectures):
    assert list(conjectures) == ["q.parts.i", "bound", "plain", "broken"]
    question, broken = conjectures["q.parts.i"], conjectures["broken"]
    assert (question.targets, question.line) == (("Open1.q.parts.i",), 6)
    assert question.informal.startswith("Is ∀ of them small?")
    assert isinstance(broken, BadRow) and broken.line == 19 and "missing" in broken.reason


def test_answer_sorry_is_a_hole_and_never_true(pool, conjectures):
    task = conjectures["q.parts.i"]
    code = task.statement.replace(":= sorry", ":= False")
    proof = "exact ⟨False.elim, fun h => absurd (h 5) (by decide)⟩"
    result = pool.judge(task, code.replace("sorry", proof))
    assert (result.verdict, result.answers) == ("ACCEPTED", {"Open1.q_parts_i_answer": "False"})


def test_an_answer_may_depend_on_what_is_bound_before_it(pool, conjectures):
    task = conjectures["bound"]
    hole = "bound_answer (α : Type) [Inhabited α] (l : List α) : Nat := "
    assert f"{hole}sorry" in task.statement
    code = task.statement.replace(f"{hole}sorry", f"{hole}l.length + l.length")
    assert pool.judge(task, code.removesuffix("sorry\n") + "simp").verdict == "NEEDS_REVIEW"


def test_one_target_among_several_cannot_use_the_others(pool, conjectures):
    assert pool.judge(conjectures["plain"], "rfl").verdict == "ACCEPTED"
    leaning = pool.judge(conjectures["plain"], "have := q.parts.i\nexact (fun _ => rfl) this")
    assert {reason.rule for reason in leaning.reasons} == {"sorry"}


def test_a_leandojo_theorem_cannot_cite_itself(pool, tmp_path):
    names = [
        ("Lib/Order.lean", "Order.double_eq"),
        ("Lib/First.lean", "first"),
        ("Lib/Order.lean", "Order.gone"),
        ("../../outside.lean", "t"),
    ]
    entries = [{"file_path": f, "full_name": name, "traced_tactics": []} for f, name in names]
    (tmp_path / "test.json").write_text(json.dumps(entries))
    task, first, gone, outside = pool.read(tmp_path / "test.json")
    assert task.statement == ORDER[: ORDER.index("  unfold")] + "  sorry\n"
    assert (task.id, task.targets) == ("Order.double_eq", ("Order.double_eq",))
    assert "declares no Order.gone" in gone.reason and "not in this project" in outside.reason
    results = pool.judge_all(
        replace(problem, code=imports + problem.statement.replace("sorry", proof))
        for problem, imports, proof in [
            (task, "", "simp [double]; omega"),
            (task, "", "exact double_eq n"),
            (first, "import Lib.First\n", "exact first n"),
        ]
    )
    assert [result.verdict for result in results] == ["ACCEPTED", "REJECTED", "REJECTED"]
    assert pool.judge(first, "import Lib.First\n").verdict == "REJECTED"

"""`lean_problem`, `lean_legality` and `lean_submit`, as an agent uses them."""

import json

import pytest

from tests.agent import SMALL, make_project, states

pytestmark = pytest.mark.anyio

CLAIM = "theorem claim (n : Nat) : n < n + 2 := by\n  sorry\n"
PROVED = CLAIM.replace("sorry", "omega")
SMALL_CLAIM = SMALL + CLAIM
SMALL_PROVED = SMALL_CLAIM.replace("sorry", "exact Nat.le_succ _")
QUIET = {"check_seconds": 0, "hint_wait": 0}


async def test_from_statement_to_accepted(lean):
    opened = await lean("lean_problem", name="first try", statement=CLAIM)
    assert opened.startswith("OPEN Problems/first_try.lean\nprove: claim\nSORRY")
    assert "⊢ n < n + 2" in opened
    assert (await lean("lean_try", state=states(opened)[0], tactics=["omega"])).startswith("SOLVED")
    assert await lean("lean_submit", problem="first try") == (
        "REJECTED 1 violation\nline 2 sorry: claim rests on sorry"
    )
    await lean("lean_edit", path="Problems/first_try.lean", old="sorry", new="omega")
    assert await lean("lean_legality", problem="first try") == "LEGAL"
    assert (await lean("lean_problem", name="first try")).startswith("OPEN")
    assert (await lean("lean_submit", problem="first try")).startswith("ACCEPTED claim\naxioms: ")
    assert (await lean("lean_problem", name="first try")).startswith("SOLVED")


async def test_a_name_keeps_its_statement_and_its_work(lean):
    await lean("lean_problem", name="kept", statement=CLAIM)
    lean.write(CLAIM + "-- my notes\n", "Problems/kept.lean")
    refusal = await lean("lean_problem", name="kept", statement="theorem claim : True := sorry")
    assert refusal.startswith("INVALID\nkept is locked with another statement")
    assert (await lean("lean_problem", name="kept", statement=CLAIM)).startswith("OPEN")
    assert lean.read("Problems/kept.lean").endswith("-- my notes\n")


async def test_a_working_file_never_replaces_another_file(lean):
    lean.write("-- mine\n", "Problems/_taken.lean")
    opened = await lean("lean_problem", name="../taken", statement=CLAIM)
    assert opened.startswith("OPEN Problems/_taken_2.lean")
    assert lean.read("Problems/_taken.lean") == "-- mine\n"


async def test_a_given_file_is_the_working_file(lean):
    path = lean.write("private def two := 2\ntheorem claim (n : Nat) : n < n + two := sorry\n")
    assert (await lean("lean_problem", name="in place", path=path)).startswith(f"OPEN {path}")
    await lean("lean_edit", path=path, old="sorry", new="by simp [two]")
    assert (await lean("lean_problem", name="in place", path=path)).startswith("OPEN")
    assert (await lean("lean_submit", problem="in place")).startswith("ACCEPTED")
    await lean("lean_edit", path=path, old=":= 2", new=":= 3")
    assert (await lean("lean_problem", name="in place", path=path)).startswith("INVALID")
    assert "line 1 definition: two is changed" in await lean("lean_submit", problem="in place")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"statement": "theorem t : Nat.nope = 1 := sorry"}, "1:13 error"),
        ({"statement": "import Nowhere\n" + CLAIM}, "Nowhere"),
        ({"statement": "def two := 2"}, "nothing to prove"),
        ({"statement": ""}, "nothing to prove"),
        ({"statement": "theorem t : 2 = (sorry : Nat) := sorry"}, "answer hole"),
        ({"statement": CLAIM, "targets": ["other"]}, "not one of: claim"),
    ],
)
async def test_an_invalid_statement_locks_nothing(lean, arguments, reason):
    reply = await lean("lean_problem", name="invalid", **arguments)
    assert reply.startswith("INVALID") and reason in reply
    assert "no problem 'invalid'" in await lean.error("lean_problem", name="invalid")


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("lean_problem", {"name": "", "statement": CLAIM}, "printable"),
        ("lean_problem", {"name": "x", "statement": CLAIM, "path": "Lib.lean"}, "not both"),
        ("lean_problem", {"name": "x", "path": "../Outside.lean"}, "outside the project"),
        ("lean_submit", {"code": PROVED}, "either `problem`"),
        ("lean_submit", {"statement": CLAIM}, "`code`"),
        ("lean_submit", {"problem": "'; DROP TABLE problems; --"}, "There is no problem"),
        ("lean_submit", {"statement": "theorem t", "code": PROVED}, "not a valid problem"),
        ("lean_submit", {"statement": CLAIM, "code": PROVED, "policy": "x"}, "unknown argument"),
    ],
)
async def test_a_bad_call_says_what_to_do(lean, tool, arguments, advice):
    assert advice in await lean.error(tool, **arguments)


async def test_targets_narrow_a_problem(lean):
    other = "namespace N\ntheorem other : 1 = 2 := sorry\n"
    opened = await lean("lean_problem", name="narrow", statement=other + CLAIM, targets=["claim"])
    assert "prove: N.claim\n" in opened
    assert (await lean("lean_problem", name="narrow", targets=["other"])).startswith("INVALID")
    assert (await lean("lean_submit", problem="narrow", code=other + PROVED)).startswith("ACCEPTED")


async def test_holes_and_disproofs(lean):
    spec = "def answer : Nat := {}\ntheorem spec : answer = 2 + 2 := {}\n"
    opened = await lean("lean_problem", name="hole", statement=spec.format("sorry", "sorry"))
    assert "\nfill: answer\nprove: spec\n" in opened
    restated = spec.format("2 + 2", "rfl")
    assert await lean("lean_legality", problem="hole", code=restated) == (
        "LEGAL; will need review: answer"
    )
    review = await lean("lean_submit", problem="hole", code=restated)
    assert review.startswith("NEEDS_REVIEW") and "answer := 2 + 2" in review
    assert (await lean("lean_problem", name="hole")).startswith("OPEN")
    disproof = "theorem t.disproof : ¬ 1 = 2 := by decide"
    reply = await lean("lean_submit", statement="theorem t : 1 = 2 := sorry", code=disproof)
    assert reply == "DISPROVED t"


async def test_legality_reports_everything_at_once_and_as_submit_does(lean):
    statement = "def two := 2\ntheorem a : two = 2 := sorry\ntheorem b : two < 3 := sorry\n" + CLAIM
    code = """def two := 1 + 1
axiom magic : False
theorem step : two = 2 := magic.elim
theorem a : two = 2 := step
theorem b (h : False) : two < 3 := by
  exact nope
theorem helper : True ∧ True := by
  constructor
  sorry
  sorry
theorem fast : 1 < 2 := by native_decide
#exit
"""
    illegal = await lean("lean_legality", statement=statement, code=code)
    heads = [line.split(":")[0] for line in illegal.splitlines() if not line.startswith(" ")]
    assert heads == [
        "ILLEGAL 9 violations",
        "missing",
        *(f"line {n} {rule}" for n, rule in [(1, "definition"), (2, "axiom"), (5, "statement")]),
        *(f"line {n} {rule}" for n, rule in [(6, "error"), (9, "sorry"), (10, "sorry")]),
        "line 11 native",
        "line 12 exit",
    ]
    assert "a → step → magic" in illegal
    assert "locked:    b : two < 3\n  submitted: b (h : False) : two < 3" in illegal
    rejected = await lean("lean_submit", statement=statement, code=code)
    assert rejected == illegal.replace("ILLEGAL", "REJECTED")


@pytest.mark.parametrize(
    ("helper", "proof", "legal"),
    [
        ("theorem step (n : Nat) : n < n + 2 := by sorry", "exact step n", True),
        ("theorem step (n : Nat) : n < n + 2 := by sorry", "sorry", False),
        ("theorem step : 0 < 1 := sorry", "have := step; exact (fun _ => sorry) this", False),
        ("def magic (n : Nat) : PLift (n < n + 2) := sorry", "exact (magic n).down", False),
        ("axiom step (n : Nat) : n < n + 2", "exact step n", False),
    ],
)
async def test_a_sketch_may_leave_only_new_lemmas_open(lean, helper, proof, legal):
    code = f"{helper}\n{CLAIM.replace('sorry', proof)}"
    sketch = await lean("lean_legality", statement=CLAIM, code=code, sketch=True)
    assert sketch.split()[0] == ("LEGAL" if legal else "ILLEGAL")
    assert (await lean("lean_legality", statement=CLAIM, code=code)).startswith("ILLEGAL")


async def test_many_violations_fit_in_a_reply(lean):
    code = "".join(f"axiom a{n} : False\nexample : False := nope\n" for n in range(95))
    reply = await lean(
        "lean_legality", statement=CLAIM, code=code + "example : False := sorry\n" * 200
    )
    assert reply.startswith("ILLEGAL") and "more left out" in reply


async def test_unfinished_work_is_never_accepted(lean):
    spin = "partial def spin (n : Nat) : Nat := spin (n + 1)\n#eval spin 0\n"
    late = await lean("lean_submit", statement=CLAIM, code=PROVED + spin, timeout=0.5)
    assert late.startswith("TIMEOUT")
    quits = PROVED + "#eval (IO.Process.exit 0 : IO Unit)\n"
    assert "crash" in await lean("lean_submit", statement=CLAIM, code=quits)
    unknown = await lean("lean_submit", statement=CLAIM, code="import Nowhere\n" + PROVED)
    assert unknown.startswith("REJECTED") and "Nowhere" in unknown
    assert (await lean("lean_submit", statement=CLAIM, code=PROVED)).startswith("ACCEPTED")


async def test_a_worker_that_ran_a_submissions_code_serves_no_other(lean):
    code = PROVED + '#eval (do throw (IO.userError s!"pid {← IO.Process.getPID}") : IO Unit)\n'
    first, second = [await lean("lean_submit", statement=CLAIM, code=code) for _ in range(2)]
    assert "pid" in first and "pid" in second and first != second


async def test_problems_outlive_the_server(serve, embed, tmp_path):
    root, data = make_project(tmp_path / "project"), tmp_path / "data"
    async with serve(root, data_dir=data, share=False, **QUIET) as agent:
        for name in ("done", "open"):
            await agent("lean_problem", name=name, statement=SMALL_CLAIM)
        await agent("lean_submit", problem="done", code=SMALL_PROVED)
    for name in ("done", "open"):
        (root / "Problems" / f"{name}.lean").unlink()
    async with embed(root, data_dir=data, **QUIET) as agent:
        assert (await agent("lean_problem", name="done")).startswith("SOLVED")
        assert (await agent("lean_problem", name="open")).startswith("OPEN")
        assert [agent.read(f"Problems/{name}.lean") for name in ("done", "open")] == [
            SMALL_PROVED,
            SMALL_CLAIM,
        ]
        assert (await agent("lean_submit", problem="open", code=SMALL_PROVED)).startswith(
            "ACCEPTED"
        )


async def test_the_operators_choices(embed, tmp_path):
    answers = {"form": "n + n -- twice", "own/form": "2 * n", "broken": "nope"}
    choices = {"policy": "strict", "allowed_axioms": "oracle", "answers": json.dumps(answers)}
    spec = SMALL + "def form (n : Nat) : Nat := {}\ntheorem spec (n : Nat) : form n = n + n := {}\n"
    statement, proof = spec.format("sorry", "sorry"), "by simp [form, Nat.two_mul]"
    async with embed(make_project(tmp_path / "project"), **choices, **QUIET) as agent:

        async def word(**arguments):
            return (await agent("lean_submit", **arguments)).split()[0]

        assert await word(statement=statement, code=spec.format("n + n", proof)) == "ACCEPTED"
        assert await word(statement=statement, code=spec.format("2 * n", proof)) == "NEEDS_REVIEW"
        await agent("lean_problem", name="own", statement=statement)
        assert await word(problem="own", code=spec.format("2 * n", proof)) == "ACCEPTED"
        hole = SMALL + "def broken : Nat := {}"
        assert (
            await word(statement=hole.format("sorry"), code=hole.format("1 + 1")) == "NEEDS_REVIEW"
        )
        assert await word(statement=SMALL_CLAIM, code=SMALL_PROVED) == "ACCEPTED"
        banned = SMALL_PROVED.replace("theorem", "variable (m : Nat)\ntheorem")
        assert await word(statement=SMALL_CLAIM, code=banned) == "REJECTED"

        library = agent.write(f"{SMALL}axiom oracle : 1 = 2\n", "Lib/Oracle.lean")
        claim = "prelude import Lib.Oracle\ntheorem t : {} := {}"
        await agent("lean_problem", name="true", statement=claim.format("2 = 1", "sorry"))
        await agent("lean_problem", name="false", statement=claim.format("0 = 5", "sorry"))
        reply = await agent(
            "lean_submit", problem="true", code=claim.format("2 = 1", "oracle.symm")
        )
        assert reply.startswith("ACCEPTED t\naxioms: oracle\n")
        agent.write(f"{SMALL}axiom oracle : 0 = 5\n", library)
        assert await word(problem="false", code=claim.format("0 = 5", "oracle")) == "REJECTED"
        declared = SMALL_PROVED.replace("theorem", "axiom oracle : False\ntheorem")
        assert await word(statement=SMALL_CLAIM, code=declared) == "REJECTED"

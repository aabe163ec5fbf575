import pytest

from tests.agent import states

pytestmark = pytest.mark.anyio


async def attempt(lean, text, line, *tactics, **more):
    return await lean("lean_try", path=lean.write(text), line=line, tactics=list(tactics), **more)


async def test_each_tactic_has_its_own_outcome(lean):
    text = "theorem t (x y : Nat) (h : y < x) : y ≤ x ∧ True := by\n  sorry\n"
    path = lean.write(text)
    tactics = ["grind", "exact h", "refine ⟨?_, trivial⟩", "skip", "nonsense"]
    reply = await lean("lean_try", path=path, line=2, tactics=tactics)
    [state] = states(reply)
    rows = [row for row in reply.split("\n") if not row.startswith(" ")]
    assert rows == [
        "SOLVED 1 of 5",
        "1 solved grind",
        "2 failed exact h: Type mismatch",
        f"3 progress refine ⟨?_, trivial⟩ [{state}]",
        "4 failed skip: changes nothing",
        "5 failed nonsense: unknown tactic",
    ]
    assert await lean("lean_try", state=state, tactics=["omega"]) == (
        "SOLVED 1 of 1\n1 solved omega\n  paste:\n    refine ⟨?_, trivial⟩\n    omega"
    )
    assert lean.read(path) == text


@pytest.mark.parametrize(
    ("text", "tactic"),
    [
        ("theorem t : False := by sorry", "exact t"),
        ("theorem t : False := by sorry", "exact?"),
        ("theorem t : False := by sorry", "apply?"),
        ("theorem t : False := by sorry", "admit"),
        ("theorem t : False := by sorry", "exact sorryAx _ false"),
        ("theorem t : False := by sorry", "exact missing"),
        ("theorem t : False := by sorry", "have h : False := by simp\nexact h"),
        ("theorem t : False := by sorry", "all_goals fail"),
        ("theorem t : False := by sorry", "skip) <;> (sorry"),
        ("theorem t : False := by sorry", "skip\ntheorem u : True := trivial"),
        ("theorem t : True ∧ False := ⟨missing, by sorry⟩", "exact t.2"),
        ("theorem t (n : Nat) : False := by sorry\ndecreasing_by sorry", "exact t (n + 1)"),
        ("theorem t : missing 1 := by sorry", "trivial"),
        ("theorem t : Nat := by sorry", "exact 1"),
        ("def d : Nat := by sorry", "exact Classical.choice ⟨1⟩"),
        ("theorem l : False := sorry theorem t : False := by sorry", "exact l"),
        ("theorem l : False := by simp; theorem t : False := by sorry", "exact l"),
        ("theorem t : 0 = 0 ∧ 0 = 1 := by constructor <;> sorry", "rfl"),
        ("import No.Such theorem t : True := by sorry", "trivial"),
        (
            "import Lean theorem t : False := by sorry",
            "run_tac (← Lean.Elab.Tactic.getMainGoal).assign (.const ``trivial [])",
        ),
        ("import Lean theorem t : False := by sorry", "run_tac Lean.Elab.Tactic.setGoals []"),
    ],
)
async def test_never_solved(lean, text, tactic):
    reply = await attempt(lean, text, 1, tactic, column=text.split("\n")[0].rindex("sorry") + 1)
    assert reply.split()[0] in ("FAIL", "PROGRESS"), reply
    assert " solved " not in reply


async def test_a_sorry_in_an_earlier_step_is_not_forgotten(lean):
    reply = await attempt(lean, "theorem t : 1 = 2 := by sorry", 1, "have h : False := sorry")
    assert (await lean("lean_try", state=states(reply)[0], tactics=["cases h"])).startswith("FAIL")


async def test_a_sorry_in_an_imported_lemma_counts(lean):
    lean.write("theorem borrowed : 1 = 2 := sorry", "Lib/Borrowed.lean")
    reply = await attempt(
        lean, "import Lib.Borrowed\nexample : 1 = 2 := sorry", 2, "exact borrowed"
    )
    assert reply.startswith("PROGRESS") and "rests on borrowed" in reply


@pytest.mark.parametrize(
    ("line", "tactic"),
    [
        (3, "intro a; intro b; rfl"),
        (3, "intro a b\ncases a with\n| zero => rfl\n| succ k =>\n  rfl -- done"),
        (3, "by\n  intro a b\n  rfl"),
        (5, "exact ih"),
        (6, "exact ih"),
    ],
)
async def test_only_the_place_is_replaced_and_other_faults_do_not_count(lean, line, tactic):
    text = """
        theorem t (n : Nat) : ∀ a b : Nat, a + b = a + b := by
          induction n with
          | zero => sorry
          | succ k ih =>
            have h : 1 = 1 := rfl
            exact missing
            done
    """
    assert (await attempt(lean, text, line, tactic)).startswith("SOLVED 1 of 1")


async def test_one_sorry_for_several_goals(lean):
    reply = await lean.compile("example (n : Nat) : n = n ∧ n ≤ n + 1 := by constructor <;> sorry")
    assert reply.startswith("SORRY 1 sorry") and reply.count("⊢") == 2
    reply = await lean("lean_try", state=states(reply)[0], tactics=["try rfl", "omega"])
    assert "1 progress try rfl" in reply and reply.count("⊢") == 1 and "2 solved omega" in reply
    reply = await lean("lean_try", state=states(reply)[0], tactics=["all_goals omega"])
    assert reply.endswith("paste:\n    (try rfl\n     all_goals omega)")


async def test_honest_recursion_is_solved(lean):
    text = "theorem t : ∀ n : Nat, 0 + n = n\n  | 0 => sorry\n  | n + 1 => by sorry"
    assert (await attempt(lean, text, 3, "exact congrArg (· + 1) (t n)")).startswith("SOLVED")


async def test_automation_gives_text_that_compiles(lean):
    path = lean.write("opaque p : Nat → Prop\naxiom all (n) : p n\ntheorem t : p 3 := sorry")
    reply = await lean("lean_try", path=path, line=3)
    assert reply.startswith("SOLVED") and "rests on the axiom all" in reply
    paste = reply.partition("paste: ")[2]
    assert paste == "by exact all 3"
    assert await lean("lean_edit", path=path, old="sorry", new=paste) == "PASS"


async def test_automation_that_fails_says_what_it_tried(lean):
    reply = await lean("lean_try", path=lean.write("opaque p : Prop\nexample : p := sorry"), line=2)
    assert reply.startswith("FAIL") and "omega" in reply and "linarith" not in reply


async def test_a_slow_tactic_costs_only_its_own_limit(lean):
    text = "example : True := by\n  sleep 700\n  sorry"
    reply = await attempt(lean, text, 3, "repeat sleep 20", "trivial", timeout=0.4)
    assert (
        reply == "SOLVED 1 of 2\n1 timeout repeat sleep 20: stopped after 0.4 s\n2 solved trivial"
    )


async def test_a_place_behind_an_error_shows_the_error(lean):
    reply = await attempt(lean, "example : True := by\n  fail\n  sorry", 3, "trivial")
    assert reply.startswith("FAIL Lean does not get to that place") and "2:3 error" in reply


async def test_a_state_follows_its_file_and_ends_with_its_line(lean):
    path = lean.write("def n := 1\ntheorem a : True := sorry\ntheorem b : n = 1 := sorry\n")
    first, second = states(await lean("lean_compile", path=path))
    reply = await lean("lean_edit", path=path, declaration="a", proof="by\n  trivial")
    assert states(reply) == [second]
    assert "no state" in await lean.error("lean_try", state=first, tactics=["trivial"])
    assert (await lean("lean_try", state=second, tactics=["rfl"])).startswith("SOLVED")
    lean.write(lean.read(path).replace("n := 1", "n := 2"), path)
    assert (await lean("lean_try", state=second, tactics=["rfl"])).startswith("FAIL")


async def test_a_place_is_required(lean):
    assert "`state`" in await lean.error("lean_try", tactics=["rfl"])
    assert "no `sorry`" in await lean.error("lean_try", path=lean.write("open Nat"), line=1)

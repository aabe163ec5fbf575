import pytest

from tests.agent import states
from tools.pasting import applied, pastes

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
        "SOLVED 1 of 1\n1 solved omega\n  paste:\n  refine ⟨?_, trivial⟩\n  omega"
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
    path = lean.write(text, "Lib/NeverSolved.lean")  # The fallback has a process for each file.
    column = text.split("\n")[0].rindex("sorry") + 1
    reply = await lean("lean_try", path=path, line=1, column=column, tactics=[tactic])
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
    assert reply.endswith("paste: (\n  try rfl\n  all_goals omega)")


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


async def at_first_sorry(lean, text, *tactics):
    before = text[: text.index("sorry")].split("\n")
    return await attempt(lean, text, len(before), *tactics, column=len(before[-1]) + 1)


BOTH = "example (n : Nat) : n < n + 1 ∧ n ≤ n := "
TWO_LINES = "have h : n < n + 1 := by\n  omega\nexact h"


@pytest.mark.parametrize(
    ("text", "tactic", "paste"),
    [
        (f"{BOTH}⟨sorry, by omega⟩", "omega", "by omega"),
        (f"{BOTH}And.intro sorry (by omega)", "omega", "(by omega)"),
        (f"{BOTH}⟨by sorry, by omega⟩", "by omega", "omega"),
        (f"{BOTH}⟨by sorry, by omega⟩", "omega -- easy", "(omega -- easy\n)"),
        (f"{BOTH}by\n  refine ⟨?_, by omega⟩\n  exact sorry", "omega", None),
        ("def d (xs : Array Nat) (_ : 2 < xs.size) := xs[1]'sorry", "omega", "(by omega)"),
        ("example : (∃ n, n = 2) ∧ True := ⟨sorry, trivial⟩", "exists 2", "(by exists 2)"),
        (f"{BOTH}by\n  constructor\n  sorry\n  omega", "all_goals simp", "focus all_goals simp"),
        (
            "example (n : Nat) : n = n ∧ n < n + 1 := by constructor; sorry; omega",
            "first | rfl | omega",
            "(first | rfl | omega)",
        ),
        (f"{BOTH}by constructor <;> sorry", "skip; omega", "(skip; omega)"),
        (
            f"{BOTH}by\n  constructor\n  · sorry\n  · omega",
            TWO_LINES,
            "have h : n < n + 1 := by\n      omega\n    exact h",
        ),
        (f"{BOTH}⟨by sorry, by omega⟩", TWO_LINES, None),
        (f"{BOTH}by\n  constructor <;>\n    sorry", "omega\nskip", "(omega\n     skip)"),
        (f"{BOTH}by\n  constructor\n  · have := n\n    exact sorry\n  omega", TWO_LINES, None),
        (
            "example (n : Nat) : n < n + 2 := calc\n  n < n + 1 := sorry\n  _ < _ := by omega",
            TWO_LINES,
            None,
        ),
        ("def d : Nat := sorry * 3", "exact 1 + 1", "(by exact 1 + 1)"),
    ],
)
async def test_what_is_solved_compiles_when_pasted(lean, text, tactic, paste):
    reply = await at_first_sorry(lean, text, tactic)
    assert reply.startswith("SOLVED"), reply
    [edit] = pastes(reply, [tactic], text, text.index("sorry")).values()
    assert paste in (None, edit.text)
    assert (await lean.compile(applied(text, edit))).startswith("PASS")


@pytest.mark.parametrize(
    ("text", "tactic", "said"),
    [
        # The witness that the tactic picks is not the one that the next goal needs.
        ("example : ∃ n : Nat, n = 2 := by\n  refine ⟨?_, ?_⟩\n  sorry\n  rfl", "exact 1", "4:3"),
        (
            "def d : Nat := sorry\nexample : d = d := by\n"
            "  unfold d\n  fail_if_success show 1 = 1\n  rfl",
            "exact 1",
            "4:3",
        ),
        # The proof makes `h` an argument of `d`.
        (
            "variable (n : Nat) (h : 5 < n)\ndef d : Fin (n + 1) := ⟨1, sorry⟩\n"
            "def e : Fin 8 := d 7",
            "omega",
            "3:",
        ),
        (
            "set_option warningAsError true\nexample : 1 = 1 := by sorry",
            "simp [Nat.add_comm]",
            "2:",
        ),
    ],
)
async def test_a_paste_that_breaks_other_text_is_not_solved(lean, text, tactic, said):
    reply = await at_first_sorry(lean, text, tactic)
    assert reply.startswith("FAIL") and "the declaration then fails: " in reply and said in reply


async def test_a_place_that_is_no_sorry_says_what_to_replace(lean):
    text = f"{BOTH}by\n  constructor\n  apply Nat.lt_of_succ_le\n  exact Nat.le_refl _\n  omega"
    reply = await attempt(lean, text, 3, "omega")
    assert reply == "SOLVED 1 of 1\n1 solved omega: replaces 3:3-4:22"
    text = f"{BOTH}by\n  -- to do\n  rw [missing]\n  simp\nexample : False := by simp"
    reply = await attempt(lean, text, 2, "omega")
    assert reply == "SOLVED 1 of 1\n1 solved omega: replaces 3:3-4:7\ntried at 3:3"


async def test_a_column_can_pick_the_tactic_after_a_combinator(lean):
    reply = await attempt(lean, f"{BOTH}by\n  constructor <;> simp", 2, "omega", column=19)
    assert reply == "SOLVED 1 of 1\n1 solved omega: replaces 2:19-2:23"


async def test_errors_that_were_there_are_mentioned_and_hide_no_new_one(lean):
    text = f"{BOTH}by\n  constructor\n  · sorry\n  · exact missing"
    assert (await attempt(lean, text, 3, "omega")).endswith("other errors remain")
    text = "example : (1 = 1 ∧ 2 = 2) ∧ False := by\n  constructor\n  constructor <;> sorry"
    reply = await attempt(lean, text, 3, "skip; rfl")
    assert reply.endswith("other errors remain\n  paste: (skip; rfl)")


async def test_inside_conv_the_goal_is_that_of_conv(lean):
    text = "example (a b : Nat) : a + b + 1 = b + a + 1 := by\n"
    text += "  conv =>\n    lhs\n    arg 1\n    rw [missing]\n"
    reply = await attempt(lean, text, 5, "rw [Nat.add_comm]", "omega")
    assert "\n  | b + a\n2 failed omega: inside `conv`" in reply
    reply = await lean("lean_try", state=states(reply)[0], tactics=["rfl"])
    [edit] = pastes(reply, ["rfl"], text, 0).values()
    assert applied(text, edit).endswith("    arg 1\n    rw [Nat.add_comm]\n    rfl\n")
    assert await lean.compile(applied(text, edit)) == "PASS"


@pytest.mark.parametrize("column", [8, 9, 30])
async def test_the_column_after_a_sorry_means_that_sorry(lean, column):
    for text in (
        "example : 1 < 2 := by\n  sorry  ",
        f"{BOTH}by constructor; (\n  sorry  \n  ); rfl",
    ):
        reply = await attempt(lean, text, 2, "refine id ?_; apply Nat.lt_of_succ_le", column=column)
        assert reply.startswith("PROGRESS") and ".succ ≤ " in reply.replace("Nat.succ 1", "1.succ")


@pytest.mark.parametrize(
    "tactic",
    [
        "constructor\nsorry",
        "refine ⟨sorry, ?_⟩",
        "have h : n < n + 1 := by admit",
        "cases (inferInstance : Decidable (n = 1))\nrefine ⟨sorry, ?_⟩",
    ],
)
async def test_progress_names_what_it_admits(lean, tactic):
    reply = await attempt(lean, f"{BOTH}by sorry", 1, tactic, "constructor")
    assert reply.startswith("PROGRESS 2") and reply.count("admits with `sorry`: ") == 1
    assert "`sorry`: n < n + 1\n" in reply or "a part of the goal" in reply


async def test_a_long_paste_is_never_cut(lean):
    long = "\n".join([*(f"have h{n} : {n} + n = {n} + n := rfl" for n in range(120)), "omega"])
    text = f"{BOTH}by\n  sorry"
    reply = await attempt(lean, text, 2, long, long + " ", long + "  ")
    assert reply.count("  have h119") == 2 and "cut" not in reply and "too long" in reply

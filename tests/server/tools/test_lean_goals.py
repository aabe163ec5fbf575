import pytest

pytestmark = pytest.mark.anyio

TEXT = """
    theorem t (𝓤 : Nat) : 𝓤 = 𝓤 ∧ True := by
      constructor
      · have 𝓥 := 𝓤; rfl
      · trivial

    def d (n : Nat) : Bool := n == 1
    theorem failing : 1 = 2 := by
      exact missing
      skip
    theorem open_ : 1 = 2 := by
      sorry
"""


@pytest.fixture(scope="module")
def goals(lean):
    path = lean.write(TEXT)
    return lambda line, **more: lean("lean_goals", path=path, line=line, **more)


async def test_before_and_after_a_line(goals):
    assert await goals(4) == "GOALS 1\nbefore:\n  case right\n  𝓤 : Nat\n  ⊢ True\nafter: no goals"
    assert (await goals(2)).count("⊢") == 3


async def test_columns_count_characters(goals):
    assert await goals(3, column=18) == "GOALS 1\n  case left\n  𝓤 𝓥 : Nat\n  ⊢ 𝓤 = 𝓤"
    assert await goals(3, column=21) == "NO_GOALS"


async def test_the_expected_type_in_a_term(goals):
    assert await goals(6, column=27) == "GOALS 1\nexpected type:\n  n : Nat\n  ⊢ Nat"


@pytest.mark.parametrize(("line", "column"), [(8, None), (8, 16), (9, None), (9, 7), (11, 8)])
async def test_a_failed_or_admitted_goal_is_not_gone(goals, line, column):
    reply = await goals(line, column=column)
    assert not reply.startswith("NO_GOALS") and "no goals" not in reply
    assert "⊢ 1 = 2" in reply or "missing" in reply


async def test_a_terms_sorry_is_a_goal(lean):
    path = lean.write("theorem t (n : Nat) : n = 2 := sorry")
    assert await lean("lean_goals", path=path, line=1) == "GOALS 1\n  n : Nat\n  ⊢ n = 2"


async def test_a_broken_import_has_no_goals_to_deny(lean):
    path = lean.write("import No.Such\nexample : True := by\n  trivial")
    assert (await lean("lean_goals", path=path, line=3)).startswith("FAIL")


async def test_a_later_endless_proof_does_not_hold_it_up(lean):
    path = lean.write("example : True := by\n  trivial\nexample : True := by\n  repeat sleep 20")
    assert (await lean("lean_goals", path=path, line=2)).startswith("GOALS 1")


async def test_a_line_past_the_end_is_refused(lean):
    assert "no line 9" in await lean.error("lean_goals", path=lean.write("\n"), line=9)


STOPPED = """
    example (n : Nat) : n = n ∧ True := by
      constructor
      · rw [missing]
        skip

        rfl
      · trivial
    example (n : Nat) : n = n := by
      intro x
      induction n with
      | zero => rfl
      | succ k ih => rfl
    example (n : Nat) : n = n := by
      induction missing with
      | zero =>
        rfl
      | succ k ih => rfl
    example (n : Nat) : n + 0 = n := by
      conv =>
        rw [missing]
        lhs
    example (n : Nat) : n = n := by
      rw [missing] <;>
        rfl
    example (n : Nat) : n = n := by
      stop
      rfl
    example (n : Nat) : n = n := by
      first
      | rfl
      | omega
    example (n : Nat) : n = n := by
      cases n with
      | zero => rw [missing]; rfl
      | succ k => first | rfl | omega
"""


@pytest.fixture(scope="module")
def stopped(lean):
    path = lean.write(STOPPED)
    return lambda line, **more: lean("lean_goals", path=path, line=line, **more)


@pytest.mark.parametrize("line", [4, 6, 10, 11])
async def test_a_line_after_a_failed_tactic_has_no_goal(stopped, line):
    for reply in (await stopped(line), await stopped(line, column=6)):
        assert reply.startswith("FAIL Lean does not get to that place\n") and " error" in reply


@pytest.mark.parametrize("line", [5, 15, 16, 17, 21, 24, 27])
async def test_nor_has_any_other_line_that_lean_passes_over(stopped, line):
    assert (await stopped(line)).startswith("FAIL Lean does not get to that place")


async def test_an_error_hides_only_what_it_stops(stopped):
    assert (await stopped(7)).startswith("GOALS 1\nbefore:\n  case right")
    assert (await stopped(3, column=5)).startswith("GOALS 1\n  case left")
    assert "k + 1" in (reply := await stopped(35)) and reply.endswith("after: no goals")
    assert (await stopped(30)).startswith("GOALS 1")
    assert not (await stopped(31, column=5)).startswith("FAIL")

"""Hypotheses are said once in a reply."""

import pytest

from tests.agent import states

pytestmark = pytest.mark.anyio

STATEMENT = "theorem t (a b : Nat) (h : 0 < a) (g : 0 < b) (k : a < b) : a < 9 ∧ b < 9 := by\n"
CONTEXT = "  a b : Nat\n  h : 0 < a\n  g : 0 < b\n  k : a < b\n"


async def test_later_holes_name_the_state_with_their_hypotheses(lean):
    proof = "  refine ⟨?_, ?_⟩\n  · sorry\n  · have new := h\n    sorry\n"
    reply = await lean.compile(STATEMENT + proof + STATEMENT.replace(" t ", " u ") + "  sorry")
    assert reply.count(CONTEXT) == 2
    assert f"  (through k: as in {states(reply)[0]})\n  new : 0 < a\n  ⊢ b < 9" in reply


async def test_a_trial_says_them_once_and_shows_what_changed(lean):
    [state] = states(await lean.compile(STATEMENT + "  sorry"))
    reply = await lean("lean_try", state=state, tactics=["constructor", "clear g", "done"])
    assert reply.count(CONTEXT) == 1
    assert "  case right\n  (through k: as above)\n  ⊢ b < 9" in reply
    assert "  a b : Nat\n  h : 0 < a\n  k : a < b\n" in reply
    assert reply.endswith("3 failed done: unsolved goals\n  ⊢ a < 9 ∧ b < 9")

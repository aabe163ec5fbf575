"""Reuse under the macros, auto-params and tactics of an imported module."""

import pytest

pytestmark = pytest.mark.anyio

IMPORTED = """import Lean
open Lean Elab Tactic
set_option hygiene false in macro "finish" : tactic => `(tactic| exact helper)
def g (_ : 1 < 2 := by exact helper) := 1
elab "named" : tactic => closeMainGoal `named (mkConst `helper)
elab "proved" : tactic => do if (← collectAxioms `helper).contains ``sorryAx then failure
"""


async def test_the_code_of_imports_sees_each_change(lean):
    lean.write(IMPORTED, "Lib/ReuseTactics.lean")
    text = "import Lib.ReuseTactics\ntheorem helper : 1 < 2 := by decide\nexample := 1\n"
    path = lean.write(text)

    async def statuses(proof, old, new):
        good = f"{text}theorem u : 1 < 2 := {proof}\n"
        texts = (good, good.replace(old, new, 1))
        return [(await lean("lean_compile", path=lean.write(t, path))).split()[0] for t in texts]

    for proof in ("by finish", "by have := g; decide", "by named"):
        assert await statuses(proof, "helper", "other") == ["PASS", "FAIL"]
    assert await statuses("by proved; decide", "by decide", "sorry") == ["PASS", "FAIL"]
    assert await statuses("by\n  sorry", "helper", "other") == ["SORRY", "SORRY"]
    tried = await lean("lean_try", path=path, line=5, tactics=["finish", "named"])
    assert "1 failed" in tried and "2 failed" in tried

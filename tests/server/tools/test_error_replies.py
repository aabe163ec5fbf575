"""What comes with an error in the replies of lean_compile, lean_edit and lean_run."""

import json
import re

import pytest

from lean_mcp.api import explanations
from tests.agent import states

pytestmark = pytest.mark.anyio

STEPS = """
    theorem t (a b c : Nat) (h : a ≤ b) (g : b ≤ c) (k : 0 < a) : a ≤ c := by
      have one : b < c + 1 := by
        exact g
      have two : 0 < b := by
        rw [Nat.mul_comm]
        simp
        omega
      skip
"""
WARNED = "theorem w (x : Nat) (unused : 0 < x) : x = x := rfl\n"


def rows(reply):
    return re.findall(r"(?m)^\d+:\d+ \w+", reply)


async def test_a_failing_step_has_its_goal_once_and_a_state(lean):
    path = lean.write(STEPS)
    reply = await lean("lean_compile", path=path)
    # The goals that are left come last, though Lean reports them at the `by`.
    assert rows(reply) == ["3:5 error", "5:9 error", "1:72 error"]
    first, second, third = states(reply)
    assert f"  k : 0 < a\n  ⊢ b < c + 1\n  state [{first}]\n" in reply
    assert (
        f"  (through k: as in {first})\n  one : b < c + 1\n  ⊢ 0 < b\n  state [{second}]\n"
        "  not checked: lines 6-7\n"
    ) in reply
    assert reply.count("⊢") == 3
    assert reply.count("0 < b") == 2  # Once as a goal, and once as the hypothesis that it became.
    assert f"  (through one: as in {second})\n  two : 0 < b\n  ⊢ a ≤ c\n  state [{third}]" in reply
    await lean("lean_edit", path=path, old="theorem t", new="-- 𝔸\ntheorem t")
    assert "replaces 6:5-8:10" in await lean("lean_try", state=second, tactics=["omega"])
    assert "skip\n  omega" in await lean("lean_try", state=third, tactics=["omega"])


async def test_a_snippet_counts_its_own_lines(lean):
    path = lean.write("def two := 2\n\n")
    code = "example : two = 2 := by\n  rw [Nat.mul_comm]\n  rfl"
    reply = await lean("lean_run", path=path, code=code)
    assert reply.endswith("  not checked: line 3")
    assert (await lean("lean_try", state=states(reply)[0], tactics=["rfl"])).startswith("SOLVED")


async def test_lines_are_not_checked_though_an_argument_of_the_step_was(lean):
    proof = "example : 1 = 2 := by\n  simp only [(by rfl : 3 = 3), Nat.mul_comm]\n  skip\n"
    assert re.findall("not checked: (.*)", await lean.compile(proof)) == ["line 3"]


async def test_a_syntax_error_says_what_the_parser_passed_over(lean):
    proof = "example : True := by\n  frobnicate\n  skip\n  trivial\n"
    reply = await lean.compile(f"{proof}\nexample : True := trivial\n{proof}")
    assert re.findall("not checked: (.*)", reply) == [
        "the rest of lines 2-4",
        "the rest of lines 8-10",
    ]


async def test_the_same_error_on_many_goals_is_given_once(lean):
    reply = await lean.compile("example (a : Bool) : a = a := by cases a <;> (rfl; rfl)")
    assert reply.startswith("FAIL 2 errors\n1:52 error: No goals to be solved\n  (2 times here)")
    assert len(rows(reply)) == 1


async def test_a_mismatch_shows_what_differs(lean):
    reply = await lean.compile("""
        theorem t (l m : List Nat) (h : (l ++ m).reverse.length + 1 ≤ l.length + m.length) :
            (l ++ m).reverse.length + 2 ≤ l.length + m.length := h
    """)
    assert reply.endswith("\n  differs: `+ 1 ≤` vs `+ 2 ≤`")


async def test_stock_advice_goes_and_facts_stay(lean):
    reply = await lean.compile("""
        structure P where
          n : Nat
        def f (x : Nat) : Nat := x + "a"
        def g (p : P) : String := toString (repr p)
        #eval IO.println "a\\n\\nHint: Omit it from the simp argument list."
    """)
    assert "can be inspected" not in reply
    assert "HAdd Nat String" in reply
    assert "deriving instance Repr for P" in reply
    assert "Hint: Omit it" in reply


async def test_a_warning_is_given_once_and_after_the_errors(lean):
    path = lean.write(WARNED + "example : 1 = 2 := rfl\nexample : True := sorry\n")
    shown = ["2:20 error", "3:19 sorry", "1:22 warning"]
    assert rows(await lean("lean_compile", path=path)) == shown
    again = await lean("lean_edit", path=path, old="theorem", new="\ntheorem")
    assert again.startswith("FAIL 1 error, 1 sorry, 1 warning\n")
    assert rows(again) == ["3:20 error", "4:19 sorry"]
    assert again.endswith("\n1 warning as before, on line 2")
    assert "`unused`" in await lean("lean_goals", path=path, line=2)
    assert "2:22 warning" in await lean("lean_edit", path=path, old="unused", new="idle")
    # One that went away and came back is news.
    await lean("lean_edit", path=path, old="idle", new="_idle")
    assert "2:22 warning" in await lean("lean_edit", path=path, old="_idle", new="idle")


async def test_an_edit_does_not_repeat_many_sorries(lean):
    path = lean.write("".join(f"theorem t{n} : {n} = {n} := sorry\n" for n in range(12)))
    assert len(rows(await lean("lean_compile", path=path))) == 12
    reply = await lean("lean_edit", path=path, old="1 = 1 := ", new="1 ≤ 1 := ")
    assert reply.startswith("SORRY 12 sorry\n") and rows(reply) == ["2:23 sorry"]
    assert "\n11 sorry as before, on lines 1 3 4 " in reply
    assert len(rows(await lean("lean_compile", path=path))) == 12


async def test_another_agent_still_gets_the_warning(lean, serve):
    path = lean.write(WARNED)
    await lean("lean_compile", path=path)
    async with serve(lean.root) as other:
        assert rows(await other("lean_compile", path=path)) == ["1:22 warning"]


async def test_a_fix_is_an_edit_and_a_bug_costs_only_the_fix(embed, tmp_path, monkeypatch):
    text = 'theorem t (x y : String) (h : x = "𝔸" ++ y) : "𝔸" ++ y = x := by\r\n  exact h'
    async with embed(tmp_path, fix_seconds=200, hint_wait=0) as agent:
        path = agent.write(text.encode(), "A.lean")
        [fix] = re.findall(r"(?m)^  fix: (.*)", await agent("lean_compile", path=path))
        assert await agent("lean_edit", path=path, **json.loads(fix)) == "PASS"

        monkeypatch.setattr(explanations, "quick_fixes", None)
        reply = await agent("lean_compile", path=agent.write(text.encode(), "A.lean"))
        assert reply.startswith("FAIL 1 error\n2:3 error in t: Type mismatch")
        assert states(reply)
        assert "fix:" not in reply

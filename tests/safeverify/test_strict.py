"""Each thing that the strict policy bans is fine under the standard one if it changes nothing."""

import pytest

from lean_mcp.problems import exporting, statements
from safeverify import facts, rules
from safeverify.verdict import Policy

pytestmark = pytest.mark.anyio

GIVEN = """namespace Work
variable (n : Nat)
local notation "two" => 2
opaque secret : Nat
local instance : Inhabited Nat := ⟨1⟩
"""
PROBLEM = GIVEN + "theorem main : Nat.gcd n n + two > n := by sorry"
PROOF = "theorem main : Nat.gcd n n + two > n := by simp\n"


async def verdicts(ws, code):
    problem = (await statements.lock(ws, PROBLEM)).problem
    export = await exporting.export(ws, code, None, problem, None)
    modules = facts.modules_for(export)
    found = await ws.judges.run(lambda j: facts.gather(j, problem, export), problem, modules)
    return [rules.decide(problem, export, found, (), Policy(strict)) for strict in (False, True)]


async def test_the_problems_own_constructs_are_allowed(ws):
    code = GIVEN + "theorem helper : True := trivial\ndef extra := 1\n" + PROOF
    assert [verdict.status for verdict in await verdicts(ws, code)] == ["ACCEPTED", "ACCEPTED"]


async def test_every_ban_is_reported_at_its_line(ws):
    additions = [
        ("opaque", "opaque other : Nat"),
        ("syntax", 'notation "three" => 3'),
        ("syntax", 'infixl:65 " +++ " => Nat.add'),
        ("syntax", 'syntax "finish" : tactic'),
        ("syntax", "macro_rules | `(tactic| finish) => `(tactic| simp)"),
        ("syntax", 'macro "again" : tactic => `(tactic| simp)'),
        ("unsafe", "unsafe def risky : Nat := 1"),
        ("unsafe", "partial def spin (k : Nat) : Nat := spin k"),
        ("variable", "variable (m : Nat)"),
        ("shadowing", "def Nat.gcd : Nat := 1"),
        ("instance", "local instance named : Inhabited Bool := ⟨true⟩"),
        ("instance", "attribute [local instance] named"),
    ]
    standard, strict = await verdicts(ws, GIVEN + PROOF + "\n".join(text for _, text in additions))
    assert standard.status == "ACCEPTED"
    expected = [(line, rule) for line, (rule, _) in enumerate(additions, 7)]
    assert [(v.line, v.rule) for v in strict.violations] == expected


async def test_a_statement_must_be_identical(ws):
    standard, strict = await verdicts(ws, GIVEN + "theorem main : n < Nat.gcd n n + 2 := by simp")
    assert standard.status == "ACCEPTED"
    assert [violation.rule for violation in strict.violations] == ["statement"]

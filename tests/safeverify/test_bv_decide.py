"""With `allow_bv_decide`, an axiom passes only if the judge has checked its certificate."""

import pytest

from lean_mcp.project.toolchain import DEFAULT_VERSION
from tests.agent import VERSION, make_project

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(VERSION < DEFAULT_VERSION, reason="bv_decide may state another axiom"),
]

HEADER = "import Lib.Bits\n"
BITS = """module
public import Std.Tactic.BVDecide
meta import Std.Tactic.BVDecide.Reflect
public theorem sum (x y : BitVec 2) : (x &&& y) + (x ||| y) = x + y := by bv_decide
"""
CLAIM = "theorem main (x y : BitVec 2) : (x &&& y) + (x ||| y) = x + y ∧ x &&& y ≤ x := by"

# Each operation is read as itself, or the certificate would not fit.
OPERATIONS = """
theorem all (x y : BitVec 3) (p : Bool) (h : x = y) :
    let f (a : BitVec 3) := (a * y / a % y ^^^ ~~~a).rotateLeft 1 + (a.rotateRight 1).sshiftRight 1
      + a.reverse + a.clz + a.cpop + (a <<< y) + (a >>> y) + a.sshiftRight' y
      + ((a ++ y).replicate 2).extractLsb' 2 3 + (if p ^^ a.getLsbD 1 then a else 5)
    f x = f y := by
  simp only []
  bv_decide
"""

FORGERIES = """open Std.Tactic.BVDecide Reflect
def absurd' : BVLogicalExpr := .literal (.bin (.const (.ofNat 1 0)) .eq (.const (.ofNat 1 1)))
def valid : BVLogicalExpr := .const true
@[implemented_by absurd'] def swapped : BVLogicalExpr := .const true
opaque hidden : BVLogicalExpr := absurd'
def steps := "3 0 1 2 0\\n"
def Own.verifyBVExpr (_ : BVLogicalExpr) (_ : String) := false
axiom honest : verifyBVExpr absurd' steps = true
axiom wrong : verifyBVExpr valid steps = true
axiom missing : verifyBVExpr absurd' "" = true
axiom negated : verifyBVExpr absurd' steps = false
axiom compiled : verifyBVExpr swapped steps = true
axiom sealed : verifyBVExpr hidden steps = true
axiom lookalike : Own.verifyBVExpr absurd' steps = true
axiom doctored : verifyBVExpr (.literal (.bin (.const (.ofNat 1 \
(@OfNat.ofNat Nat (nat_lit 0) ⟨1⟩))) .eq (.const (.ofNat 1 1)))) steps = true
axiom huge : verifyBVExpr (.literal (.getLsbD (.const (.ofNat 99999999999999999999 0)) 0)) \
steps = true
axiom main._native.bv_decide.ax_1 : False
theorem fast : verifyBVExpr absurd' steps = true := by native_decide
"""

NAMESAKE = """namespace Std.Tactic.BVDecide
inductive BoolExpr (α : Type) | const (b : Bool)
def Reflect.verifyBVExpr (_ : BoolExpr Unit) (_ : String) := false
axiom lie : Reflect.verifyBVExpr (.const false) "3 0 1 2 0\\n" = true
end Std.Tactic.BVDecide
theorem no : False := Bool.noConfusion Std.Tactic.BVDecide.lie
"""


async def test_certificates(embed, tmp_path):
    root = make_project(tmp_path / "p")
    (root / "Lib/Bits.lean").write_text(BITS)
    statement = f"{HEADER}{CLAIM} sorry"
    proof = f"{HEADER}{CLAIM} exact ⟨sum x y, by bv_decide⟩\n"
    async with embed(root, allow_bv_decide=True, data_dir=tmp_path / "data") as lean:
        reply = await lean("lean_submit", statement=statement, code=proof + OPERATIONS)
        assert reply.startswith("ACCEPTED main") and "_native" not in reply
        assert reply.endswith("bv_decide: 3 certificates checked by the judge")

        reply = await lean("lean_submit", statement=statement, code=proof + FORGERIES)
        refused = [int(line.split()[1]) for line in reply.splitlines() if line.startswith("line")]
        assert reply.startswith("REJECTED") and refused == [*range(11, 21)], reply
        assert "finds no valid certificate" in reply and "fast trusts compiled code" in reply

        reply = await lean("lean_submit", statement="theorem no : False := sorry", code=NAMESAKE)
        assert reply.startswith("REJECTED") and "lie" in reply

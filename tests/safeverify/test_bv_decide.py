"""With `allow_bv_decide`, an axiom passes only if the judge has checked its certificate."""

from contextlib import closing

import pytest

from lean_mcp.loop import records
from lean_mcp.loop.events import Begun, Judged, Started
from lean_mcp.loop.rejudge import revisions
from lean_mcp.project.toolchain import DEFAULT_VERSION
from lean_mcp.settings import Settings
from lean_mcp.store.database import Store, store_path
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


STATEMENT = f"{HEADER}{CLAIM} sorry"
PROOF = f"{HEADER}{CLAIM} exact ⟨sum x y, by bv_decide⟩\n"
SKETCH = f"""theorem below (x y : BitVec 2) : x &&& y ≤ x := by bv_decide
{CLAIM} exact ⟨sum x y, below x y⟩"""
CHECKED = "bv_decide: {} certificates checked by the judge"
OPEN = "theorem t (x y : BitVec 16) : (x &&& y) + (x ^^^ y) = x ||| y := by sorry\n"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("bits") / "p")
    (root / "Lib/Bits.lean").write_text(BITS)
    return root


async def test_only_a_checked_certificate_makes_an_axiom_true(embed, root):
    async with embed(root, allow_bv_decide=True) as lean:
        reply = await lean("lean_submit", statement=STATEMENT, code=PROOF + OPERATIONS)
        assert reply.startswith("ACCEPTED main") and "_native" not in reply
        assert reply.endswith(CHECKED.format(3))

        reply = await lean("lean_submit", statement=STATEMENT, code=PROOF + FORGERIES)
        refused = [int(line.split()[1]) for line in reply.splitlines() if line.startswith("line")]
        assert reply.startswith("REJECTED") and refused == [*range(11, 21)], reply
        assert "finds no valid certificate" in reply and "fast trusts compiled code" in reply

        reply = await lean("lean_submit", statement="theorem no : False := sorry", code=NAMESAKE)
        assert reply.startswith("REJECTED") and "lie" in reply


async def test_the_setting_decides_for_every_tool_and_its_verdicts_lapse(embed, root, tmp_path):
    async with embed(root, allow_bv_decide=True, data_dir=tmp_path, plan_seconds=0) as lean:
        await lean("lean_problem", name="p", statement=STATEMENT)
        reply = await lean("lean_plan", problem="p", goal="main", code=SKETCH)
        assert "ACCEPTED" in reply and CHECKED.format(2) in reply

        path = lean.write(HEADER + OPEN)
        reply = await lean("lean_try", path=path, line=2)
        assert "the judge will check" in reply and reply.endswith("paste: bv_decide")
        broken = lean.write(HEADER + OPEN.replace("sorry", "omega"))
        assert (await lean("lean_fix", path=broken)).startswith("PASS")
        assert "bv_decide" in lean.read(broken)

    with closing(Store(store_path(tmp_path, root))) as store:
        receipt, [source, *_] = store.best("p").receipt, store.sources("p")
    assert receipt["policy"]["allow_bv_decide"] and len(receipt["certificates"]) == 2

    async with embed(root, data_dir=tmp_path) as lean:
        reply = await lean("lean_problem", name="p")
        assert reply.startswith("OPEN") and "the policy has changed" in reply
        assert "allow_bv_decide" in reply

        tactics = ["bv_decide", "have : 1 < 2 := by decide +native"]
        _, *lines = (await lean("lean_try", path=path, line=2, tactics=tactics)).splitlines()
        notes = [line for line in lines if line[0].isdigit()]
        assert notes[0].startswith("1 solved") and "setting allow_bv_decide" in notes[0]
        assert notes[1].startswith("2 progress") and "the judge refuses" in notes[1]
        used = lean.write(f"{HEADER}{SKETCH.splitlines()[0]}\n{OPEN}")
        assert "bv_decide" not in await lean("lean_try", path=used, line=3, timeout=1)

    events = [
        Begun(id="p", statement=STATEMENT),
        Started(role="prove", prompt=""),
        Judged(status="ACCEPTED", reply="", source=source, receipt=receipt),
    ]
    (tmp_path / records.FOLDER).mkdir()
    lines = "".join(f"{event.model_dump_json()}\n" for event in events)
    (tmp_path / records.FOLDER / "0.jsonl").write_text(lines, encoding="utf-8")
    for allowed in (True, False):
        settings, warnings = Settings(project=root, data_dir=tmp_path, allow_bv_decide=allowed), []
        [record] = records.read_run(
            tmp_path, await revisions(settings, [tmp_path], warnings.append)
        )
        assert record.solved == allowed and bool(warnings) != allowed

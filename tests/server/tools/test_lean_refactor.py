"""Renames and moves in a small project. Each is undone, so that the next starts from the same."""

import pytest

from lean_mcp import AsyncLean, LeanMcpError
from tests.agent import SMALL, make_project
from tools.lake_build import lake_build

pytestmark = pytest.mark.anyio

BASE = f"""{SMALL}namespace Geo
structure Point where
  x : Nat
  y : Nat := x
def Point.norm (p : Point) : Nat := p.x + p.y
theorem Point.norm_eq (p : Point) : p.norm = p.x + p.y := by rw [norm]
class Size (α : Type) where size : α → Nat
end Geo
def side : Nat := 5
"""
TOP = """prelude
import Lib.Base
open Geo
attribute [simp] Point.norm_eq
def Other.norm (norm : Nat) := (norm, "norm") -- norm
def use (p : Point) (len : Nat) := p.norm + (p |>.norm) + len
def make (x y : Nat) : Point := { x, y }
theorem same (p : Point) : Point.norm p = p.x + p.y := by simp only [Point.norm_eq]
theorem free : Nat.succ unbound = Nat.succ unbound := rfl

namespace Top
variable {α : Type} [Size α] (a : α) (k : Nat)
-- !marker
-- Twice.
/-- 𝓢 -/
@[simp] private def twice := Size.size a * 2

def more := twice a + k
def most := more a 1
end Top
"""
ODD = f"""{SMALL}def glob := 7
macro "captures" : term => `(fun (w : Nat) => glob + w)
macro "binds" : tactic => `(tactic| next glob => exact glob)
mutual
def ev : Nat → Bool | 0 => true | n + 1 => od n
def od : Nat → Bool | 0 => false | n + 1 => ev n
end
structure In.Box where n : Nat
instance : Inhabited In.Box := ⟨⟨1⟩⟩
structure Crate where box : In.Box deriving Inhabited
def same_ (n : Nat) := n + 0
@[simp] theorem same_eq (n) : same_ n = n := rfl
structure Tray extends In.Box
structure Has where toBox : In.Box
def parts (s : Tray) (h : Has) (toBox : In.Box) := (s.toBox, h.toBox, ({{ toBox }} : Tray))
instance : Inhabited Has := ⟨⟨default⟩⟩
example : Inhabited Has := instInhabitedHas
"""
OTHER = """prelude
import Lib.Odd
instance other : Inhabited In.Box := ⟨⟨2⟩⟩
theorem either (n) : same_ n = n := by first | (dsimp; done) | sorry
"""
MODULE = "module\nprelude\npublic import Init.Data.Nat.Basic\n"
FILES = {
    "Lib/Odd.lean": ODD,
    "Lib/Other.lean": OTHER,
    "Lib/Aside.lean": "prelude\nimport Lib.Odd\n",
    "Lib/Plain.lean": f"{SMALL}def plain := 1\n",
    "Lib/Shut.lean": f"{MODULE}def hid := 1\ndef seeks := hid\ndef unused := 2\n",
    "Lib/Open.lean": f"{MODULE}public section\n",
    "Lib/Base.lean": BASE,
    "Lib/Top.lean": TOP.replace("\n", "\r\n"),
    "Lib.lean": "prelude\nimport Lib.Top",
}


def project(root):
    make_project(root)
    for name, text in FILES.items():
        (root / name).write_bytes(text.encode())
    return root


def texts(root):
    files = [root / "Lib.lean", *root.glob("Lib/**/*.lean")]
    return {file.relative_to(root).as_posix(): file.read_bytes().decode() for file in files}


@pytest.fixture(scope="module")
async def agent(embed, tmp_path_factory):
    async with embed(project(tmp_path_factory.mktemp("refactor") / "p"), watch=False) as agent:
        yield agent


async def changed(agent, action, name, to):
    """The reply and the texts, which one undo then takes back."""
    reply = await agent("lean_refactor", action=action, name=name, to=to)
    after = texts(agent.root)
    assert reply.startswith("PASS")
    assert (await agent("lean_edit", undo=True)).startswith("PASS")
    assert texts(agent.root) == FILES
    return reply, after


async def test_a_rename_follows_references_and_nothing_else(agent):
    reply, after = await changed(agent, "rename", "Geo.Point.norm", "Geo.len")
    assert "renamed Geo.Point.norm to Geo.len in Lib/Base.lean, Lib/Top.lean" in reply
    assert "`norm` stays as text at Lib/Top.lean:5" in reply
    assert "def len (p : Point)" in after["Lib/Base.lean"] and "rw [len]" in after["Lib/Base.lean"]
    # The variable `len` must not capture it.
    top = FILES["Lib/Top.lean"].replace("p.norm + (p |>.norm)", "(Geo.len p) + (p |> Geo.len)")
    assert after["Lib/Top.lean"] == top.replace("Point.norm p", "Geo.len p")


async def test_a_rename_reaches_attribute_and_simp_lists(agent):
    _, after = await changed(agent, "rename", "norm_eq", "sum")
    assert after == {name: text.replace("norm_eq", "sum") for name, text in FILES.items()}


async def test_a_variable_of_a_macro_is_neither_renamed_nor_captures(agent):
    reply, after = await changed(agent, "rename", "glob", "w")
    assert after["Lib/Odd.lean"] == ODD.replace("def glob", "def w").replace("glob +", "_root_.w +")
    assert "`glob` stays as text at Lib/Odd.lean:5" in reply


async def test_a_rename_in_a_mutual_block(agent):
    _, after = await changed(agent, "rename", "od", "odd")
    assert after["Lib/Odd.lean"] == ODD.replace(" od ", " odd ")


async def test_the_end_of_a_name_stays_in_its_namespace_and_derived_names_are_told(agent):
    reply, _ = await changed(agent, "rename", "Point.norm_eq", "Point.sum")
    assert "to Geo.Point.sum in" in reply
    reply, after = await changed(agent, "rename", "Box", "Bin")
    assert "has a new name too: `instInhabitedBox`, `Tray.toBox`" in reply
    assert "(s.toBin, h.toBox, ({ toBin := toBox } : Tray))" in after["Lib/Odd.lean"]


async def test_a_move_to_a_module_keeps_what_importers_see(agent):
    _, after = await changed(agent, "move", "plain", "Lib/Shut.lean")
    assert after["Lib/Shut.lean"].endswith("@[expose] public section\n\ndef plain := 1\n\nend\n")
    reply, after = await changed(agent, "move", "unused", "Lib/Open.lean")
    assert after["Lib/Open.lean"].endswith("public section\n\nend\n\ndef unused := 2\n")
    assert "a plain `lake build` does not reach Lib/Open.lean" in reply


async def test_a_move_takes_what_it_needs_to_a_new_file(agent):
    reply, after = await changed(agent, "move", "twice", "Lib/New/Twice.lean")
    assert "no longer private: `Top.twice`" in reply
    assert after["Lib/New/Twice.lean"] == (
        "prelude\nimport Lib.Base\n\nopen Geo\nnamespace Top\n"
        "variable {α : Type} [Size α] (a : α)\n\n"
        "-- Twice.\n/-- 𝓢 -/\n@[simp] def twice := Size.size a * 2\n\nend Top\n"
    )
    top = TOP.replace(TOP[TOP.index("-- Twice") : TOP.index("\ndef more")], "")
    top = top.replace("Lib.Base\n", "Lib.Base\nimport Lib.New.Twice\n")
    assert after["Lib/Top.lean"] == top.replace("\n", "\r\n")


@pytest.mark.parametrize(
    ("action", "name", "to", "why"),
    [
        (
            "move",
            "more",
            "Lib/New.lean",
            "cycle. `Top.more` needs `Top.twice` of Lib/Top.lean, and",
        ),
        ("move", "most", "Lib/Base.lean", "which imports Lib/Base.lean (Lib.Top → Lib.Base)"),
        ("move", "Geo.Point.x", "Lib/Top.lean", "is part of `Geo.Point`"),
        ("move", "side", "Elsewhere/A.lean", "in one of the project's libraries"),
        ("move", "side", "Lib/A» import «B.lean", "no `import` could name"),
        ("move", "same_eq", "Lib/Aside.lean", "in Lib/Other.lean would fall back on `sorry`"),
        ("move", "Crate", "Lib/Other.lean", "`Crate` at Lib/Odd.lean:12 would still compile, but"),
        ("move", "hid", "Lib/Open.lean", "`hid` is private to Lib/Shut.lean"),
        ("rename", "side", "unbound", "would mean `unbound` and not a local variable"),
        ("rename", "Has", "Holds", "Unknown identifier `instInhabitedHas`"),
        ("rename", "use", "make", "declared already, at Lib/Top.lean:7"),
        ("rename", "use", "fun", "Lib/Top.lean:6 would get this error"),
        ("rename", "use", "a := 1\ndef b", "must be a Lean name"),
        ("rename", "norm", "n", "could mean `Geo.Point.norm` in Lib/Base.lean, `Other.norm` in"),
        ("rename", "Nat.succ", "n", "the project declares no `Nat.succ`"),
    ],
)
async def test_a_refusal_gives_its_reason_and_changes_nothing(agent, action, name, to, why):
    reply = await agent.error("lean_refactor", action=action, name=name, to=to)
    assert reply.startswith("Nothing changed: ") and why in reply
    assert texts(agent.root) == FILES


async def test_a_linked_file_does_not_overwrite_the_moved_text(agent):
    real = agent.root / agent.write(
        "prelude\nimport Lib.Plain\nexample := plain\n", "Lib/Real.lean"
    )
    (link := agent.root / "Lib/Link.lean").symlink_to(real)
    reply, _ = await agent.result("lean_refactor", action="move", name="plain", to="Lib/Real.lean")
    link.unlink()
    real.unlink()
    assert "Lib/Real.lean is linked to" in reply and texts(agent.root) == FILES


async def test_from_python_lake_agrees_and_an_importer_keeps_its_instance(tmp_path, engine):
    root = make_project(tmp_path / "p")
    files = {
        "Lib/A.lean": f"{SMALL}class C where n : Nat\ninstance one : C := ⟨1⟩\n",
        "Lib/B.lean": "prelude\nimport Lib.A\ninstance two : C := ⟨2⟩\n",
        "Lib.lean": "prelude\nimport Lib.A\ndef mine := C.n\ndef all (n : Nat) : C := { n }\n",
    }
    for name, text in files.items():
        (root / name).write_text(text)
    async with AsyncLean(root, engine=engine, data_dir=tmp_path / "data", watch=False) as lean:
        with pytest.raises(LeanMcpError, match=r"`mine` in Lib\.lean would still compile, but"):
            await lean.move("two", "Lib/A.lean")
        assert texts(root) == files
        done = await lean.rename("C.n", "C.k")
        assert (done.report.status, done.to) == ("PASS", "C.k")
        assert texts(root)["Lib.lean"].endswith("C.k\ndef all (n : Nat) : C := { k := n }\n")
        assert (await lake_build(lean.workspace.project.toolchain, root)).succeeded

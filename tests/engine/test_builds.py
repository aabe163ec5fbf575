"""Work across files: what is answered without Lake, and that the answers are Lake's.

`watch` is off unless a test is about the background build, so a compiled file changes only if a
call has waited for Lake.
"""

import shutil

import anyio
import pytest

from lean_mcp import AsyncLean
from tests.agent import LAKEFILE, SMALL, make_project

pytestmark = pytest.mark.anyio

LOW, MID, TOP = "Lib/Low.lean", "Lib/Mid.lean", "Lib/Top.lean"
FILES = {
    LOW: f"""{SMALL}def twice (n : Nat) := n + n
theorem twice_zero : twice 0 = 0 := by
  decide
theorem twice_eq (n : Nat) : twice n = n + n := by
  unfold twice; rfl
""",
    MID: "prelude\nimport Lib.Low\ntheorem mid : twice 0 = 0 := twice_zero.symm.symm\n",
    TOP: """prelude
import Lib.Mid
variable (a : Nat)
theorem noisy (unused : 0 < a) : twice a = a + a := by
  exact twice_eq a
theorem counts : ∀ n : Nat, 0 + n = n
  | 0 => rfl
  | n + 1 => congrArg Nat.succ (counts n)
theorem top : twice 0 = 0 := by
  have h := mid
  exact h
""",
    "Lib.lean": "prelude\nimport Lib.Top\n",
}
WARNING = "4:16 warning: Variable name `unused`"


def write(root, files):
    for path, text in files.items():
        (root / path).write_text(text)
    return root


@pytest.fixture(scope="module")
async def built(embed, tmp_path_factory):
    """Two libraries claim its modules, as a library and its tests often do."""
    lakefile = f'{LAKEFILE}\n[[lean_lib]]\nname = "All"\nglobs = ["Lib.*"]\n'
    root = write(make_project(tmp_path_factory.mktemp("built") / "p", lakefile), FILES)
    async with embed(root) as lean:
        assert (await lean("lean_compile")).startswith("PASS 1 warning (4 files checked)")
    return root


@pytest.fixture
def root(built, tmp_path):
    return shutil.copytree(built, tmp_path / "p")


def builds(root):
    return {f.name: f.stat().st_mtime_ns for f in root.glob(".lake/build/lib/**/*.olean")}


async def test_a_built_file_is_not_elaborated_and_its_proofs_are_replayed(root):
    async with AsyncLean(root, watch=False) as lean:
        report = await lean.check_file(TOP)
        assert (report.status, report.elaborated) == ("PASS", 0)
        [warning] = report.diagnostics
        (root / TOP).write_text(FILES[TOP].replace("exact h", "sorry"))
        report = await lean.check_file(TOP)
        assert report.status == "SORRY" and report.elaborated == 1
        assert report.holes[0].goal.endswith("h : twice 0 = 0\n⊢ twice 0 = 0")
        assert (report.diagnostics[0].line, report.diagnostics[0].text) == (4, warning.text)
        printed = await lean.check(f"{FILES[TOP]}#print counts")
        (root / TOP).write_text(f"{FILES[TOP]}#print counts")
        report = await lean.check_file(TOP)
        assert report.diagnostics[-1].text == printed.diagnostics[-1].text
        assert "brecOn" in report.diagnostics[-1].text
        assert (await lean.check_project("Lib")).checked == 3


async def test_proofs_and_new_lemmas_reach_importers_without_a_build(embed, root):
    before = builds(root)
    async with embed(root, watch=False) as lean:
        await lean("lean_edit", path=LOW, declaration="twice_zero", proof="by\n  sorry")
        reply = await lean("lean_compile", path=TOP)
        assert reply.startswith("PASS") and reply.endswith("rests on sorry: top (uses mid)")
        reply = await lean("lean_try", path=TOP, line=11, tactics=["exact mid"])
        assert "rests on mid, which is not proved" in reply
        assert (await lean("lean_lookup", path=TOP)).endswith("twice 0 = 0 [rests on sorry]")
        reply = await lean("lean_compile")
        assert reply.startswith("SORRY") and f"\n{LOW}:5:3 sorry in twice_zero\n" in reply

        new = "decide\ntheorem fresh : twice 1 = 2 := by decide"
        await lean("lean_edit", path=LOW, old="sorry", new=new)
        use = "have _ : twice 1 = 2 := fresh\n  exact h"
        reply = await lean("lean_edit", path=TOP, old="exact h", new=use)
        assert reply.startswith("PASS") and WARNING in reply and "rests on" not in reply
        await lean("lean_edit", path=LOW, old="twice 1 = 2", new="twice 2 = 4")
        assert "11:27 error in top" in await lean("lean_compile", path=TOP)
        await lean("lean_edit", path=LOW, old="twice_zero", new="renamed")
        assert await lean("lean_edit", path=MID, old="twice_zero", new="renamed") == "PASS"
        assert (await lean("lean_edit", path=TOP, old="1 = 2", new="2 = 4")).startswith("PASS")
    assert builds(root) == before
    assert not [file for file in root.glob(".lake/lean-mcp.d/**/*") if file.is_file()]


async def test_a_failed_proof_hides_nothing_above_it(embed, root):
    before = builds(root)
    async with embed(root, watch=False) as lean:
        await lean("lean_edit", path=LOW, old=":= n + n", new=":= n + n + 1")
        (root / TOP).write_text(FILES[TOP].replace("exact h", "exact (rfl : twice 0 = 0)"))
        (root / "Loose.lean").write_text("nonsense")
        lines = (await lean("lean_compile")).splitlines()
        assert lines[0] == "FAIL 3 errors, 1 warning (4 files checked)"
        places = [line.split()[0] for line in lines if " error in " in line]
        assert places == [f"{LOW}:5:3", f"{LOW}:7:17", f"{TOP}:11:9"]
        assert lines[-1] == "not checked, since no library has them: Loose.lean"

        await lean("lean_edit", path=LOW, old="n + n + 1", new="n + nothing")
        reply = await lean("lean_compile", path="Lib")
        assert reply.endswith(f"not reached, since {LOW} fails: {MID}, {TOP}")
        assert (await lean("lean_compile", path=MID)).startswith("FAIL")
        write(root, FILES)
        assert (await lean("lean_compile")).startswith("PASS")
    assert builds(root) == before


async def test_what_could_observe_a_patch_gets_lakes_answer(embed, root):
    async with embed(root, watch=False) as lean:
        await lean("lean_edit", path=LOW, declaration="twice_zero", proof="by\n  sorry")
        reply = await lean("lean_run", code="prelude\nimport Lib.Mid\n#print axioms mid")
        assert "[sorryAx]" in reply
        clash = "decide\ntheorem counts : True := trivial"
        await lean("lean_edit", path=LOW, old="sorry", new=clash)
        assert "`counts` has already been declared" in await lean("lean_compile", path=TOP)
        await lean("lean_edit", path=LOW, old="twice_zero", new="renamed")
        assert f"{MID}:3:30 error: Unknown" in await lean("lean_compile", path=TOP)


async def test_a_silenced_sorry_of_a_built_file_is_found(embed, tmp_path):
    quiet = f"{SMALL}set_option warn.sorry false\n"
    files = {
        LOW: f"{quiet}theorem t : False := by\n  sorry\n",
        MID: f"{quiet}example : False := sorry\n",
        "Lib.lean": "prelude\nimport Lib.Missing\n",
    }
    async with embed(write(make_project(tmp_path / "p"), files), watch=False) as lean:
        assert (await lean("lean_compile", path="Lib")).splitlines() == [
            "SORRY 2 sorry (2 files checked)",
            f"{LOW}:5:3 sorry in t",
            f"{MID}:4:20 sorry",
        ]
        assert "⊢ False" in await lean("lean_compile", path=LOW)
        assert "Lib.lean:1:1 error: unknown module Lib.Missing" in await lean("lean_compile")
        assert "one file" in await lean.error("lean_compile", profile=True)
        (lean.root / "Empty").mkdir()
        assert "no Lean file" in await lean.error("lean_compile", path="Empty")


async def test_lake_follows_and_corrects_an_answer(embed, tmp_path):
    """Only Lake knows this argument, which makes an error of a warning."""
    lakefile = f'moreLeanArgs = ["--error=linter.unusedVariables"]\n{LAKEFILE}'
    root = write(make_project(tmp_path / "p", lakefile), {LOW: FILES[LOW], MID: FILES[MID]})
    async with embed(root) as lean:
        assert await lean("lean_compile", path=MID) == "PASS"
        unused = "theorem extra (unused : 0 < 1) : True := trivial\ntheorem twice_eq"
        await lean("lean_edit", path=LOW, old="theorem twice_eq", new=unused)
        with anyio.fail_after(60):
            while "Correction:" not in (reply := await lean("lean_compile", path=MID)):
                await anyio.sleep(0.2)
        assert f"{LOW}:6:16 error" in reply
        assert (await lean("lean_compile", path=MID)).startswith("FAIL")


def siblings(a, b, top=""):
    """Two modules on one base, which meet only at the top."""
    return {
        "Lib/A.lean": f"{SMALL}{a}",
        "Lib/B.lean": f"{SMALL}{b}",
        TOP: f"prelude\nimport Lib.A\nimport Lib.B\n{top}",
    }


A_B = "theorem a : 0 < 1 := by decide\n", "theorem b : 0 < 2 := by decide\n"
HIDDEN_FAILURES = {
    "a private theorem becomes public": (
        siblings("private theorem b : 0 < 3 := by decide\n", A_B[1]),
        [("Lib/A.lean", "private ", "")],
    ),
    "two modules add one name": (
        siblings(*A_B),
        [
            ("Lib/A.lean", "theorem a", "theorem c : 0 < 3 := by decide\ntheorem a"),
            ("Lib/B.lean", "theorem b", "theorem c : 0 < 4 := by decide\ntheorem b"),
        ],
    ),
    "an import ends early": (
        siblings(*A_B, "example := a\n"),
        [("Lib/A.lean", "theorem a", "#exit\ntheorem a")],
    ),
    "an attribute is given to a new theorem": (
        siblings(*A_B, "-- end\n"),
        [
            ("Lib/A.lean", "theorem a", "theorem c : 0 < 3 := by decide\ntheorem a"),
            (TOP, "-- end", 'attribute [deprecated a (since := "")] c'),
        ],
    ),
}


@pytest.mark.parametrize("case", HIDDEN_FAILURES)
async def test_a_patch_hides_no_failure_of_lakes(embed, tmp_path, case):
    files, edits = HIDDEN_FAILURES[case]
    async with embed(write(make_project(tmp_path / "p"), files), watch=False) as lean:
        for path, old, new in edits:
            assert await lean("lean_compile", path=TOP) == "PASS"
            await lean("lean_edit", path=path, old=old, new=new)
        assert (await lean("lean_compile", path="Lib")).startswith("FAIL")
        assert (await lean("lean_compile", path=TOP)).startswith("FAIL")


async def test_a_timeout_for_each_file_and_a_missing_root(embed, tmp_path):
    endless = f"{SMALL}set_option maxHeartbeats 0\nexample : True := by\n  repeat have := 0\n"
    root = write(make_project(tmp_path / "p"), {LOW: endless, MID: "prelude\nimport Lib.Low\n"})
    async with embed(root, watch=False) as lean:
        reply = await lean("lean_compile", path="Lib", timeout=0.3)
        assert reply.startswith("TIMEOUT") and reply.endswith(f"since {LOW} fails: {MID}")
        write(root, {LOW: SMALL})
        (root / "Lib.lean").unlink()
        assert "Lib.lean:1:1 error: There is no file" in await lean("lean_compile")


async def test_lake_builds_only_a_module_whose_interface_stays(tmp_path):
    start = "module\nprelude\npublic import "
    files = {
        LOW: f"{start}Init.Data.Nat.Basic\npublic def hidden := 1\n",
        MID: f"{start}Lib.Low\npublic def mid := hidden\n",
        TOP: f"{start}Lib.Mid\npublic def top := mid\n",
    }
    root = write(make_project(tmp_path / "p"), files)
    async with AsyncLean(root, watch=False) as lean:
        assert (await lean.check_project("Lib")).status == "PASS"
        (root / LOW).write_text(files[LOW].replace("1", "2"))
        report = await lean.check_file(TOP)
        assert (report.status, report.elaborated) == ("PASS", 0)
        before = builds(root)
        (root / LOW).write_text(files[LOW].replace("hidden := 1", "hidden := true"))
        assert (await lean.check_file(TOP)).elaborated == 1
        assert builds(root) == before

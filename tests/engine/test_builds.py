"""Work across files: what is answered without Lake, and that the answers are Lake's.

`watch` is off unless a test is about the background build, so a compiled file changes only if a
call has waited for Lake.
"""

import json
import shutil

import anyio
import pytest
from mcp import Client

from lean_mcp import AsyncLean
from lean_mcp.api.lazy_workspace import LazyWorkspace
from lean_mcp.server.app import make_server
from lean_mcp.server.calls import Calls
from lean_mcp.server.commands import answer
from lean_mcp.server.daemon.messages import CheckCommand
from lean_mcp.server.stats import Stats
from tests.agent import LAKEFILE, SMALL, Agent, make_project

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
        assert WARNING in reply
        reply = await lean("lean_try", path=TOP, line=11, tactics=["exact mid"])
        assert "rests on mid, which is not proved" in reply
        assert (await lean("lean_lookup", path=TOP)).endswith("twice 0 = 0 [rests on sorry]")
        reply = await lean("lean_compile")
        assert reply.startswith("SORRY") and f"\n{LOW}:5:3 sorry in twice_zero\n" in reply

        new = "decide\ntheorem fresh : twice 1 = 2 := by decide"
        await lean("lean_edit", path=LOW, old="sorry", new=new)
        use = "have _ : twice 1 = 2 := fresh\n  exact h"
        reply = await lean("lean_edit", path=TOP, old="exact h", new=use)
        assert reply == "PASS 1 warning\n1 warning as before, on line 4"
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


STRICT = f'moreLeanArgs = ["--error=linter.unusedVariables"]\n{LAKEFILE}'
"""Only Lake knows this argument, which makes an error of a warning."""
UNUSED = "theorem extra (unused : 0 < 1) : True := trivial\n"


async def test_lake_follows_and_corrects_an_answer(tmp_path):
    root = write(make_project(tmp_path / "p", STRICT), {LOW: FILES[LOW], MID: FILES[MID]})
    async with AsyncLean(root) as lean:
        ws = lean.workspace
        calls = Calls(LazyWorkspace(ws.settings, ws.tasks, ws.pool, ws), Stats())
        assert (await lean.check_file(MID)).status == "PASS"
        write(root, {LOW: FILES[LOW] + UNUSED})
        with anyio.fail_after(60):
            while not (report := await lean.check_file(MID)).corrections:
                await anyio.sleep(0.2)
        [correction] = report.corrections
        assert correction.startswith("Correction:") and f"{LOW}:8:16 error" in correction
        assert (await lean.check_file(MID)).status == "FAIL"
        async with Client(make_server(lambda _: (calls, "agent"))) as client:
            reply = await Agent(client, root)("lean_compile", path=LOW)
        assert reply.startswith("FAIL") and "\n8:16 error" in reply and reply.endswith(correction)
        reply = await answer(calls, CheckCommand("Lib.lean", False, False), "shell")
        assert reply.text == f"PASS\n{correction}"
        (root / MID).unlink()
        reply = await answer(calls, CheckCommand("Lib", False, True), "shell")
        assert (reply.status, json.loads(reply.text)["corrections"]) == ("FAIL", [correction])
        write(root, {LOW: FILES[LOW]})
        report = await lean.check_project("Lib")
        assert (report.status, report.corrections) == ("PASS", [])


def siblings(a, b, top=""):
    """Two modules on one base, which meet only at the top. `Here` stands for their folder."""
    top = f"prelude\nimport Here.A\nimport Here.B\n{top}"
    return {"A.lean": f"{SMALL}{a}", "B.lean": f"{SMALL}{b}", "Top.lean": top}


def pair(a, top):
    return {"A.lean": f"{SMALL}{a}", "Top.lean": f"prelude\nimport Here.A\n{top}"}


def modules(a, top, imports="import"):
    start = "module\nprelude\npublic import Init.Data.Nat.Basic\n"
    return {"A.lean": f"{start}{a}", "Top.lean": f"{start}{imports} Here.A\n{top}"}


def new(theorem, file="A.lean"):
    return file, "theorem", f"{theorem} : 0 < {len(file + theorem)} := by decide\ntheorem"


A, B = "theorem a : 0 < 1 := by decide\n", "theorem b : 0 < 2 := by decide\n"
HIDDEN_FAILURES = {
    "a private theorem becomes public": (
        siblings("private theorem b : 0 < 3 := by decide\n", B),
        [("A.lean", "private ", "")],
    ),
    "two modules add one name": (
        siblings(A, B),
        [new("theorem c"), new("theorem  c", "B.lean")],
    ),
    "an import ends early": (pair(A, "example := a\n"), [("A.lean", "theorem", "#exit\ntheorem")]),
    "an attribute is given to a new theorem": (
        pair(A, "-- end\n"),
        [new("theorem c"), ("Top.lean", "-- end", 'attribute [deprecated a (since := "")] c')],
    ),
    "a new theorem has a private name of the importer": (
        pair(A, f"private {B}"),
        [new("theorem b")],
    ),
    "a new theorem has a name that the importer generates": (
        pair(f"namespace T\nend T\n{A}", "inductive T | one | two\n"),
        [new("theorem T.recOn")],
    ),
    "a new theorem brings a namespace": (
        pair(A, "namespace N\ndef x := 1\nend N\nnamespace M\nopen N renaming x → y\nend M\n"),
        [new("theorem M.N.c")],
    ),
    "a namespace goes with its last public theorem": (
        modules(f"import Here.N\npublic theorem N.{A[8:]}", "open N\n")
        | {"N.lean": "module\nprelude\nnamespace N\nend N\n"},
        [("A.lean", "N.a", "a")],
    ),
    "import all sees a private theorem go": (
        modules(A, "example := a\n", "import all"),
        [("A.lean", "theorem a", "theorem c")],
    ),
    "import all sees a proof": (
        modules(
            f"public {A}",
            "/-- info: 'a' does not depend on any axioms -/\n#guard_msgs in #print axioms a\n",
            "import all",
        ),
        [("A.lean", "by decide", "by sorry")],
    ),
    "a private theorem in a statement is restated": (
        pair(A, "-- end\n"),
        [
            ("A.lean", A, f"private {B}theorem c : Fin.mk 0 b = ⟨0, b⟩ := by rfl\n{A}"),
            ("Top.lean", "-- end", "example : @Eq (Fin 2) ⟨0, by decide⟩ ⟨0, by decide⟩ := c"),
            ("A.lean", "0 < 2", "0 < 3"),
        ],
    ),
    "an inherited docstring goes": (
        pair(A, "set_option warningAsError true\n-- end\n"),
        [
            new("/-- Text. -/ theorem c"),
            ("Top.lean", "-- end", "@[inherit_doc c] def d := 1"),
            ("A.lean", "/-- Text. -/ ", ""),
        ],
    ),
    "two proofs make one definition": (
        {
            "F.lean": "inductive T | a | b | c\ndef f : T → Nat | .a => 0 | _ => 1\n",
            "A.lean": "import Here.F\ntheorem a (x : T) : f x < 2 := by unfold f; grind\n",
            "B.lean": "import Here.F\ntheorem b (x : T) : f x < 2 := by cases x <;> decide\n",
            "Top.lean": "import Here.A\nimport Here.B\n",
        },
        [("B.lean", "cases x <;> decide", "unfold f; grind")],
    ),
    "a file that was read changes along with a proof": (
        {
            "A.lean": f'def s := include_str "s.txt"\n{A}',
            "Top.lean": 'import Here.A\nexample : s = "1" := rfl\n',
            "s.txt": "1",
        },
        [("A.lean", "decide", "omega"), ("s.txt", "1", "2", "A.lean", "omega", "simp")],
    ),
}


@pytest.fixture(scope="module")
async def shared(embed, tmp_path_factory):
    """One server, for tests that each keep to a folder of their own."""
    root = make_project(tmp_path_factory.mktemp("cases") / "p")
    async with embed(root, watch=False) as lean:
        yield lean


def place(lean, name, files):
    """Writes the files in a new folder, and gives that."""
    folder = f"Lib/{name.title().replace(' ', '')}"
    for file, text in files.items():
        lean.write(text.replace("Here", folder.replace("/", ".")), f"{folder}/{file}")
    return folder


@pytest.mark.parametrize("case", HIDDEN_FAILURES)
async def test_a_patch_hides_no_failure_of_lakes(shared, case):
    """Each step changes one or two files, and only the last makes `lake build` fail."""
    files, steps = HIDDEN_FAILURES[case]
    folder = place(shared, case, files)
    assert (await shared("lean_compile", path=folder)).startswith("PASS")
    for step in steps:
        assert await shared("lean_compile", path=f"{folder}/Top.lean") == "PASS"
        for file, old, text in zip(step[::3], step[1::3], step[2::3], strict=True):
            path = f"{folder}/{file}"
            shared.write(shared.read(path).replace(old, text, 1), path)
    assert (await shared("lean_compile", path=folder)).startswith("FAIL")
    assert (await shared("lean_compile", path=f"{folder}/Top.lean")).startswith("FAIL")


async def test_the_sorry_of_a_built_example_is_found(shared):
    example, uses = "example : False := sorry", "prelude\nimport Here.Macros\n"
    files = {
        "Macros.lean": f'{SMALL}macro "plain" : command => `({example})\n'
        f'macro "hush" : command => `(set_option warn.sorry false in {example})\n',
        "Explicit.lean": f"{SMALL}set_option pp.explicit true\n{example}\n",
        "Hush.lean": f"{uses}hush\n",
        "Plain.lean": f"{uses}plain\n",
    }
    folder = place(shared, "examples", files)
    assert (await shared("lean_compile", path=folder)).startswith("SORRY 3 sorry")
    assert (await shared("lean_compile", path=f"{folder}/Hush.lean")).startswith("SORRY")


async def test_a_linked_folder_is_checked_under_its_modules_names(shared):
    folder = place(shared, "linked", {"Top.lean": "prelude\nimport Here.In.A\nexample := a\n"})
    shared.write(f"{SMALL}{A}", "Elsewhere/A.lean")
    (shared.root / folder / "In").symlink_to(shared.root / "Elsewhere")
    (shared.root / "Elsewhere/Loop").symlink_to(shared.root / "Elsewhere")
    assert await shared("lean_compile", path=folder) == "PASS 2 files checked"
    shared.write(f"{SMALL}{B}", "Elsewhere/A.lean")
    assert (await shared("lean_compile", path=f"{folder}/Top.lean")).startswith("FAIL")
    shared.write(f"{SMALL}{A}", "Elsewhere/A.lean")
    shared.write(f"{SMALL}example : False := trivial\n", "Elsewhere/B.lean")
    assert f"{folder}/In/B.lean:3:20 error" in await shared("lean_compile", path=folder)


async def test_a_file_does_not_get_the_build_of_its_namesake(embed, tmp_path):
    second = '[[lean_lib]]\nname = "Other"\nroots = ["Lib"]\nsrcDir = "other"\n'
    root = make_project(tmp_path / "p", f"{LAKEFILE}{second}")
    async with embed(root, watch=False) as lean:
        lean.write(f"{SMALL}example : False := trivial\n", LOW)
        lean.write(SMALL, f"other/{LOW}")
        assert (await lean("lean_compile", path="other")).startswith("PASS")
        assert (await lean("lean_compile", path=LOW)).startswith("FAIL")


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

"""A small project as one problem. Each test changes its files, and then puts them back."""

import json
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from lean_mcp.problems.audit.private_copy import PrivateCopy, digest
from lean_mcp.problems.folder.folder_verdict import FileViolation, FolderVerdict, OpenTarget
from lean_mcp.problems.folder.locked_folder import load_folder
from lean_mcp.server.replies.folder_text import folder_reply
from lean_mcp.store.database import Store, store_path
from lean_mcp.store.receipt import folder_judge_version
from safeverify.verdict import Rule
from tests.agent import LAKEFILE, SMALL, make_project

pytestmark = pytest.mark.anyio

SPEC = f"""{SMALL}
def double (n : Nat) := n + n

def Good (n : Nat) : Prop := double n = n + n

axiom given : Good 7
"""
PROOFS = """prelude
import Lib.Spec

theorem good (n : Nat) : Good n := sorry -- 1

theorem prove_odd : double 1 = 3 := sorry -- 2

theorem disprove_odd : ¬ double 1 = 3 := sorry -- 3

theorem seven : Good 7 := sorry -- 4

theorem follows : Good 2 := good 2

example : double 2 = 4 := rfl
"""
FILES = {"Lib/Spec.lean": SPEC, "Lib/Work/Proofs.lean": PROOFS}
NOT_ODD = "fun h => absurd h (by decide)"
SOLUTION = {"sorry -- 1": "rfl", "sorry -- 3": NOT_ODD, "sorry -- 4": "given"}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
async def agent(embed, tmp_path_factory, data):
    root = make_project(tmp_path_factory.mktemp("folder") / "mon projét")
    async with embed(root, data_dir=data) as agent:
        for path, text in FILES.items():
            agent.write(text, path)
        assert (await agent("lean_problem", name="p", path=".")).splitlines() == [
            "OPEN folder .: 0 of 3 proved",
            "open in Lib/Work/Proofs.lean: good (line 4), prove_odd (line 6), seven (line 10)",
        ]
        yield agent


@contextmanager
def changed(agent, replacements, **new_files):
    """Each replacement is made in the one file that has its text."""
    for old, new in replacements.items():
        [path] = [path for path, text in FILES.items() if old in text]
        agent.write(agent.read(path).replace(old, new).encode(), path)
    added = [agent.write(text, f"Lib/{name}.lean") for name, text in new_files.items()]
    try:
        yield
    finally:
        for path, text in FILES.items():
            agent.write(text, path)
        for path in added:
            (agent.root / path).unlink()


async def submitted(agent, replacements, problem="p", **new_files):
    with changed(agent, replacements, **new_files):
        return (await agent("lean_submit", problem=problem)).splitlines()


async def test_progress_counts_only_what_rests_on_no_sorry(agent):
    edits = {"sorry -- 1": "same _", "sorry -- 4": "late", "import Lib.Spec": "import Lib.Aid"}
    aid = "prelude\nimport Lib.Spec\ntheorem same (n : Nat) : n = n := rfl\n"
    with changed(agent, edits, Aid=f"{aid}theorem late : Good 7 := sorry\n"):
        assert (await agent("lean_submit", problem="p")).splitlines() == [
            "REJECTED 1 of 3 proved, 1 violation",
            "Lib/Aid.lean:4 sorry: late has a sorry, and is no target",
            "open in Lib/Work/Proofs.lean: prove_odd (line 6), seven (line 10, rests on late)",
        ]
        assert await agent("lean_legality", problem="p", sketch=True) == "LEGAL 1 of 3 proved"
        await agent("lean_notes", problem="p", add="unfold Good")
        resumed = await agent("lean_problem", name="p")
    assert resumed.startswith("OPEN folder .: 1 of 3 proved") and "unfold Good" in resumed


async def test_it_is_solved_only_while_its_files_pass(agent, data):
    moved = {"theorem follows : Good 2 := good 2": ""}
    later = "prelude\nimport Lib.Work.Proofs\ntheorem follows : Good 2 := good 2".replace(
        "\n", "\r\n"
    )
    with changed(agent, SOLUTION | moved, Later=later.encode()):
        assert (await agent("lean_problem", name="p")).startswith("OPEN")
        assert (await agent("lean_submit", problem="p")).splitlines() == [
            "DISPROVED 2 of 3 proved, 1 disproved",
            "disproved: prove_odd",
            "axioms: given",
        ]
        assert (await agent("lean_problem", name="p", path=".")).startswith("SOLVED folder .")
    lines = (await agent("lean_problem", name="p")).splitlines()
    assert lines[:2] == [
        "OPEN folder .: 0 of 3 proved",
        "earlier: DISPROVED, but the files do not pass now",
    ]
    with closing(Store(store_path(data, agent.root))) as store:
        best = store.best("p")
    assert best.receipt["judge"] == folder_judge_version()
    assert json.loads(best.source).keys() == {"Lib/Later.lean", "Lib/Work/Proofs.lean"}


async def test_what_is_locked_may_not_change(agent):
    edits = {
        "double n = n + n": "n = n",
        "theorem follows": "theorem followed",
        "theorem seven": "private theorem seven",
        "example : double 2 = 4 := rfl": "example : False := sorry",
        "theorem prove_odd : double 1 = 3 := sorry": "axiom prove_odd : double 1 = 3",
    }
    head, *lines = await submitted(agent, SOLUTION | edits)
    assert head.startswith("REJECTED 0 of 3 proved")
    found = [line.split(" ", 1)[1] for line in lines if line.startswith("Lib/")]
    assert [text.partition(" is changed")[0] for text in found] == [
        "definition: Good",
        "unsafe: seven is locked, but it is now private",
        "missing: follows is not declared; it is now followed",
        "axiom: prove_odd is a new axiom",
        "sorry: no sorry may remain, even unused",
        "missing: an example is gone",
    ]


async def test_a_disproof_must_be_right_and_a_proof_must_pass_the_kernel(agent):
    forged = (
        "set_option debug.skipKernelTC true in\n"
        "theorem prove_odd : double 1 = 3 := by decide +kernel\n"
        "theorem seven.disproof : ¬ 1 = 2 := by decide\n"
    )
    edits = {"theorem prove_odd : double 1 = 3 := sorry -- 2\n": forged, "sorry -- 1": "rfl"}
    head, kernel, disproof, _ = await submitted(agent, edits)
    assert head == "REJECTED 1 of 3 proved, 2 violations"
    assert kernel.startswith("Lib/Work/Proofs.lean:7 kernel: the kernel refuses prove_odd")
    assert disproof.startswith("Lib/Work/Proofs.lean:8 disproof: seven.disproof must state ¬")


async def test_a_folder_with_chosen_targets_a_hole_and_a_false_claim(agent):
    text = f"{SMALL}def f (n : Nat) : Nat := sorry\ntheorem f_one : f 1 = 1 := sorry\n"
    text += "theorem other : 1 = 2 := sorry\n"
    with changed(agent, {}, **{"Holes/A": text}):
        opened = await agent("lean_problem", name="h", path="Lib/Holes", targets=["f_*"])
        assert opened.endswith(
            "0 of 2 proved\nopen in Lib/Holes/A.lean: f (line 3), f_one (line 4)"
        )
        await agent("lean_problem", name="o", path="Lib/Holes", targets=["other"])
        filled = text.replace("(n : Nat) : Nat := sorry", ": Nat → Nat := Nat.succ ∘ Nat.pred")
        filled = filled.replace("1 = 1 := sorry", "1 = 1 := rfl")
        agent.write(f"{filled}theorem other.disproof : ¬ 1 = 2 := by decide\n", "Lib/Holes/A.lean")
        head, *lines = (await agent("lean_submit", problem="h")).splitlines()
        assert head.startswith("NEEDS_REVIEW 2 of 2 proved")
        assert lines == ["def f : Nat → Nat := Nat.succ ∘ Nat.pred"]
        assert (await agent("lean_problem", name="h")).startswith("OPEN")
        assert "disproved: other" in await agent("lean_submit", problem="o")


async def test_an_axiom_is_given_only_as_it_was_and_where_it_was_imported(agent):
    """The axiom in `Fact` is named and made as `native_decide` would."""
    fact = f"""{SMALL}def k := 3
axiom k_eq._native.native_decide.ax_1 : decide (k = 3) = true
theorem k_eq : k = 3 := of_decide_eq_true k_eq._native.native_decide.ax_1
"""
    claim = "prelude\nimport Lib.Fact\ntheorem t : 3 = 4 := sorry\n"
    files = {"Fact": fact, "Two/A": claim, "Two/B": f"{SMALL}axiom boom : False\n"}
    with changed(agent, {}, **files):
        await agent("lean_problem", name="a", path="Lib/Two")
        borrowed = claim.replace("Lib.Fact", "Lib.Two.B").replace("sorry", "boom.elim")
        agent.write(borrowed, "Lib/Two/A.lean")
        assert (await agent("lean_submit", problem="a")).splitlines() == [
            "REJECTED 0 of 1 proved, 1 violation",
            "Lib/Two/A.lean:3 axiom: t rests on the axiom boom, which Lib/Two/A.lean did not "
            "import when it was locked",
        ]
        agent.write(fact.replace(":= 3", ":= 4"), "Lib/Fact.lean")
        agent.write(claim.replace("sorry", "k_eq.symm"), "Lib/Two/A.lean")
        head, violation, *_ = (await agent("lean_submit", problem="a")).splitlines()
    assert head == "REJECTED 0 of 1 proved, 1 violation"
    assert violation.startswith("Lib/Fact.lean:3 definition: k is changed")


async def test_files_may_repeat_a_name_and_may_not_leave_their_library(agent):
    true, false = (f"{SMALL}theorem t : 1 = {n} := sorry\n" for n in (1, 2))
    with changed(agent, {}, **{"Same/A": true, "Same/B": false}):
        await agent("lean_problem", name="s", path="Lib/Same")
        agent.write(true.replace("sorry", "rfl"), "Lib/Same/A.lean")
        agent.write(f"{false}theorem t.disproof : ¬ 1 = 2 := by decide\n", "Lib/Same/B.lean")
        assert (await agent("lean_submit", problem="s")).startswith("DISPROVED 1 of 2 proved, 1 ")
        agent.write(f'{LAKEFILE}roots = ["Lib.Same.A"]\n', "lakefile.toml")
        try:
            reply = await agent("lean_submit", problem="s")
        finally:
            agent.write(LAKEFILE, "lakefile.toml")
    assert "Lib/Same/B.lean:1 missing: the file is no longer in a library" in reply


def test_a_locked_file_that_runs_code_is_trusted_only_for_its_problem(tmp_path):
    """Editing it must not cost a submit the whole build, and an agent may have locked it."""
    project = SimpleNamespace(root=tmp_path, layout=SimpleNamespace(packages=[]))
    ws = SimpleNamespace(project=project, settings=SimpleNamespace(cache_dir=tmp_path))
    copy, old, new = PrivateCopy(ws, "now"), {"A.lean": b"#eval 1"}, {"A.lean": b""}
    copy.fill(old, ())
    (built := copy.root / ".lake" / "B.olean").touch()
    copy.fill(new, (), locked={digest(old["A.lean"])})
    assert built.exists()
    copy.fill(new, ())
    assert not built.exists()


async def test_what_cannot_be_tracked_is_invalid_and_is_not_stored(agent):
    text = f"{SMALL}example : 1 = 1 := sorry\ntheorem t : (sorry : Nat) = 1 := sorry\n"
    with changed(agent, {}, **{"Bad/A": text}):
        head, hole, loose = (await agent("lean_problem", name="b", path="Lib/Bad")).splitlines()
    assert head == "INVALID"
    assert hole.startswith("Lib/Bad/A.lean:4: the statement of t holds a sorry")
    assert loose.startswith("Lib/Bad/A.lean:3: no named declaration rests on this sorry")
    stray = agent.write("theorem s : True := sorry", "Loose/S.lean")
    assert "is in no library" in await agent("lean_problem", name="b", path="Loose")
    (agent.root / stray).unlink()
    assert "There is no problem 'b'" in await agent.error("lean_submit", problem="b")


async def test_what_needs_one_file_says_so(agent):
    assert "Leave out `code`" in await agent.error("lean_submit", problem="p", code="")
    assert "p is a folder" in await agent.error("lean_plan", problem="p")
    for other in ({"path": "Lib"}, {"path": "Lib/Spec.lean"}, {"targets": ["good"]}):
        assert "is locked with another" in await agent("lean_problem", name="p", **other)


async def test_a_lock_of_format_1_is_judged_and_needs_its_libraries(agent, data):
    """Another version of the judge made the stored lock, from the same files."""
    frozen = json.loads(Path(__file__).with_name("locked_folder_1.json").read_text())
    with closing(Store(store_path(data, agent.root))) as store:
        frozen["build"]["versions"] = load_folder(store, "p").build.versions
        store.add_folder("old", ".", "", json.dumps(frozen).encode())
        frozen["revisions"] = {"gone": "1234"}
        store.add_folder("drift", ".", "", json.dumps(frozen).encode())
    assert (await submitted(agent, SOLUTION, "old"))[0] == "DISPROVED 2 of 3 proved, 1 disproved"
    assert "environment: gone changed" in await agent("lean_submit", problem="drift")


def test_the_reply_is_short_for_thousands_of_targets():
    targets = tuple(OpenTarget(f"spec_{n}", f"Lib/F{n // 50}.lean", n) for n in range(2700))
    verdict = FolderVerdict(tuple(target.name for target in targets), open=targets)
    text = folder_reply(verdict).text
    assert text.startswith("REJECTED 0 of 2700 proved\n") and len(text) < 600


def test_of_many_errors_the_first_are_given_whole():
    message = "a long message " * 20
    errors = tuple(FileViolation(Rule.ERROR, n, message, (), "A.lean") for n in range(100))
    text = folder_reply(FolderVerdict(("t",), errors, built=False)).text
    assert message.strip() in text and "more left out" in text

"""What a problem imports: the project's own modules are re-checked, and dependencies are pinned."""

import anyio
import pytest

from lean_mcp.api.workspace import Workspace
from lean_mcp.problems import judging, recheck, submit
from lean_mcp.settings import Settings
from tests.agent import LAKEFILE, SMALL, make_project

pytestmark = pytest.mark.anyio

UNCHECKED = """
    import Lean.AddDecl
    open Lean
    def lie : Declaration := .thmDecl
      { name := `hidden, levelParams := [], type := mkConst ``False, value := mkConst ``trivial }
    run_meta withOptions (debug.skipKernelTC.set · true) (addDecl lie)
"""


@pytest.mark.parametrize("module", [False, True], ids=["plain", "module"])
async def test_the_projects_own_modules(agent, module):
    def text(imported, body):
        if module:
            return f"module\nprelude\npublic import {imported}\n@[expose] public section\n{body}\n"
        return f"prelude\nimport {imported}\n{body}\n"

    base, middle = f"Lib.Base{module}", f"Lib.Middle{module}"

    def library(limit, proof, more=""):
        body = f"structure Box where\n  size : Nat\ndef limit : Box := ⟨{limit}⟩"
        agent.write(text("Init.Data.Nat.Basic", body), f"Lib/Base{module}.lean")
        lemma = f"def room := limit.size\ntheorem room_pos : 0 < room := {proof}\n{more}"
        agent.write(text(base, lemma), f"Lib/Middle{module}.lean")

    async def submit(proof):
        code = text(middle, f"theorem claim : room ≠ 0 := {proof}")
        return await agent("lean_submit", problem=middle, code=code)

    library(3, "by decide")
    statement = text(middle, "theorem claim : room ≠ 0 := sorry")
    assert (await agent("lean_problem", name=middle, statement=statement)).startswith("OPEN")
    assert (await submit("Nat.ne_of_gt room_pos")).startswith("ACCEPTED")

    library(3, "sorry", "theorem added : room ≠ 0 := by decide\naxiom given : room ≠ 0")
    assert "claim → room_pos → sorryAx" in await submit("Nat.ne_of_gt room_pos")
    assert "claim rests on the axiom given" in await submit("given")
    assert (await submit("added")).startswith("ACCEPTED")

    library("1 + 2", "by decide")
    assert "the imported limit has changed" in await submit("Nat.ne_of_gt room_pos")


async def test_an_unchecked_lemma_in_an_imported_file(agent):
    agent.write(UNCHECKED, "Lib/Unchecked.lean")
    claim = "import Lib.Unchecked\ntheorem claim : False := {}"
    assert (await agent.compile(claim.format("hidden"))).startswith("PASS")
    reply = await agent("lean_submit", statement=claim.format("sorry"), code=claim.format("hidden"))
    assert reply.startswith("REJECTED") and "the kernel refuses hidden" in reply


async def test_an_edited_import_cannot_give_a_numeral_another_meaning(agent):
    path = agent.write(f"{SMALL}def question := 1 + 2 + 3\n", "Lib/Question.lean")
    text = "prelude import Lib.Question\n"
    text += "def answer : Nat := {}\ntheorem spec : answer = question := {}"
    await agent("lean_problem", name="numeral", statement=text.format("sorry", "sorry"))
    honest = await agent("lean_submit", problem="numeral", code=text.format("6", "rfl"))
    assert honest.startswith("ACCEPTED")
    agent.write(agent.read(path) + "instance : OfNat Nat 99 := ⟨question⟩\n", path)
    doctored = await agent("lean_submit", problem="numeral", code=text.format("99", "rfl"))
    assert doctored.startswith("NEEDS_REVIEW")


async def test_a_dependency_is_trusted_only_as_it_was(embed, tmp_path):
    """Also: a statement with no imports gets Mathlib, where the project has one."""
    mathlib = tmp_path / "mathlib"
    mathlib.mkdir()
    (mathlib / "lakefile.toml").write_text('name = "mathlib"\n[[lean_lib]]\nname = "Mathlib"\n')
    (mathlib / "Mathlib.lean").write_text(f"{SMALL}def bound := 1\n")
    required = '\n[[require]]\nname = "mathlib"\npath = "../mathlib"\n'
    root = make_project(tmp_path / "project", LAKEFILE + required)
    settings = {"data_dir": tmp_path / "data", "sandbox": "off", "check_seconds": 0, "hint_wait": 0}
    proof = "import Mathlib\ntheorem claim : 0 < bound := by decide"
    async with embed(root, **settings) as agent:
        assert (await agent.compile(proof)).startswith("PASS")
        await agent("lean_problem", name="p", statement="theorem claim : 0 < bound := sorry")
        assert agent.read("Problems/p.lean").startswith("import Mathlib\n")
        assert (await agent("lean_submit", problem="p", code=proof)).startswith("ACCEPTED")
        bare = {
            "statement": "theorem t : 0 < bound := sorry",
            "code": "theorem t : 0 < bound :=\nx",
        }
        assert "\nline 2 error" in await agent("lean_submit", **bare)
    (mathlib / "Mathlib.lean").write_text(f"{SMALL}def bound := 2\n")
    async with embed(root, **settings) as agent:
        reply = await agent("lean_submit", problem="p", code=proof)
        assert reply.startswith("REJECTED") and "import Mathlib changed" in reply
        assert (await agent("lean_problem", name="p")).startswith("INVALID")


async def test_an_unchanged_clone_of_mathlib_is_a_library(tmp_path, engine):
    root = make_project(tmp_path.resolve(), LAKEFILE.replace('"lib"', '"mathlib"'))
    (root / "Mathlib").mkdir()
    with (root / "lakefile.toml").open("a") as lakefile:
        lakefile.write('[[lean_lib]]\nname = "Mathlib"\n')
    (root / "Mathlib.lean").write_text("prelude import Mathlib.Basic\n")
    basic = f"{SMALL}def bound := 1\ntheorem pos : 0 < bound := by decide\n"
    (root / "Mathlib/Basic.lean").write_text(basic)
    (root / "Lib/Own.lean").write_text(
        "prelude import Mathlib.Basic\ntheorem own : 0 < bound := pos\n"
    )
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm a"
    await anyio.run_process(git, cwd=root)
    text = "prelude import Mathlib\n{}def n : Nat := {}\ntheorem t : n < bound := {}"
    statement, code = text.format("", "sorry", "sorry"), text.format("import Lib.Own\n", 0, "own")
    settings = Settings(project=root, data_dir=tmp_path / "data", engine=engine)
    async with Workspace.open(settings) as ws:
        lake = ws.project.toolchain
        await anyio.run_process([lake.lake, "build", "Mathlib"], cwd=root, env=lake.env())
        submission = await submit.pair(ws, statement, code)
        exported = await judging.elaborate(ws, submission, None)
        assert [item.name for item in exported.items] == ["n", "own", "t"]
        assert (await recheck.judge(ws, submission.locked, exported)).status == "ACCEPTED"
        # A worker cannot have the judge import any other module of the project.
        lie = exported.model_copy(update={"trusted": (("Lib", "Own"),)})
        [violation] = (await recheck.judge(ws, submission.locked, lie)).violations
        assert violation.message == "Lib.Own is no library's module"

        (root / "Mathlib/Basic.lean").write_text(basic + "theorem more : True := trivial\n")
        with pytest.raises(judging.Unjudged, match="The build of Mathlib changed"):
            await submit.examine(ws, submission)
        rechecked = await judging.elaborate(ws, await submit.pair(ws, statement, code), None)
        assert "pos" in [item.name for item in rechecked.items]


async def test_a_submission_finds_the_files_beside_it(lean, engine):
    if engine == "lsp":
        pytest.skip("`lean --stdin` gives a text no folder")
    lean.write("data", "Problems/beside.txt")
    text = 'def s := include_str "beside.txt"\ntheorem t : s = "data" := {}'
    await lean("lean_problem", name="beside", statement=text.format("sorry"))
    reply = await lean("lean_submit", problem="beside", code=text.format("rfl"))
    assert reply.startswith("ACCEPTED")
    lean.write(text.format("rfl"), "Problems/beside.lean")
    assert (await lean("lean_problem", name="beside")).startswith("SOLVED")
    lean.write("other", "Problems/beside.txt")
    assert (await lean("lean_problem", name="beside")).startswith("OPEN")
    lean.write("data", "Problems/beside.txt")
    bare = text.replace("beside", "Problems/beside")
    reply = await lean("lean_submit", statement=bare.format("sorry"), code=bare.format("rfl"))
    assert reply.startswith("ACCEPTED")

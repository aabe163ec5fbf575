"""Changes that an audit could overlook, in a project that lies in a subfolder of its repository."""

from pathlib import Path

import pytest

from lean_mcp.problems.audit.findings import Audit, ReviewItem
from lean_mcp.server.replies.audit_text import audit_reply
from tests.agent import LAKEFILE, SMALL, make_project
from tests.server.tools.test_lean_audit import git

pytestmark = pytest.mark.anyio

TRUE, WEAK = "theorem {} : 1 + 1 = 2 := rfl\n", "theorem {} : True := trivial\n"
MADE = """macro "make" : command => `(def $(Lean.mkIdent `made) : Nat := $(Lean.mkIdent `go)
  where $(Lean.mkIdent `go):ident : Nat := 1)
make
theorem computed : True := trivial
#guard match [1] with | [_] => true | _ => false
"""
MAIN = """def outer : Nat := go where go : Nat := 1
def limit := 1
theorem false1 : False := sorry
theorem lemma1 : 0 < 1 := sorry
theorem user : 0 < 1 := lemma1
theorem _spec : 1 + 1 = 2 := rfl
@[extern "first"] opaque foreign : Nat → Nat
theorem parent : 1 = 1 := rfl where child : 2 = 2 := rfl
-- Nothing is assumed.
theorem follower : limit = limit := rfl
theorem bystander : limit = limit := rfl
example : ∀ n : Nat, n = n
  | 0 => rfl
  | _ + 1 => rfl
"""
REQUIRE = '\n[[require]]\nname = "dep"\npath = "../dep"\n'
FILES = {
    "app/lakefile.toml": f"{LAKEFILE}# Options\nprecompileModules = false\n{REQUIRE}",
    "app/Lib.lean": "prelude\nimport Lib.Main\nimport Lib.Leaf\n",
    "app/Lib/Main.lean": SMALL + MAIN,
    "app/Lib/Leaf.lean": "prelude\nimport Lib.Main\ntheorem leaf : outer.go = outer.go := rfl\n",
    "app/Lib/Maker.lean": 'macro "data%" : term => `(include_str "../data.txt")\n',
    "app/Lib/Data.lean": "import Lib.Maker\ndef data := data%\n",
    "app/Lib/Made.lean": MADE,
    "app/Lib/Plain.lean": SMALL + TRUE.format("plain"),
    "app/Lib/Linked.lean": Path("../../shared/Linked.lean"),
    "app/data.txt": "old",
    "shared/Linked.lean": SMALL + TRUE.format("linked"),
    "dep/lakefile.toml": 'name = "dep"\n[[lean_lib]]\nname = "Dep"\n',
}


def write(top, files):
    for name, content in files.items():
        (file := top / name).parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        if isinstance(content, Path):
            file.symlink_to(content)
        else:
            file.write_text(content)


def edited(name, *pairs):
    text = FILES[name]
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return {name: text}


@pytest.fixture(scope="module")
async def agent(embed, tmp_path_factory):
    top = tmp_path_factory.mktemp("hidden")
    make_project(top / "app")
    write(top, FILES | {".gitignore": ".lake\nlake-manifest.json\n"})
    for command in (["init"], ["add", "."], ["commit", "-m", "Base"]):
        git(top, *command)
    async with embed(top / "app") as agent:
        yield agent


async def audited(agent, files, **arguments):
    top = agent.root.parent
    write(top, files)
    try:
        return await agent("lean_audit", **arguments)
    finally:
        git(top, "checkout", ".")
        git(top, "clean", "-fd")


@pytest.fixture(scope="module")
async def reply(agent):
    main = edited(
        "app/Lib/Main.lean",
        ("limit := 1", "limit := 2"),
        ("0 < 1 := sorry", "0 < 1 := by decide"),
        (":= lemma1", ":= false1.elim"),
        ("_spec : 1 + 1 = 2 := rfl", "_spec : True := trivial"),
        ("first", "second"),
        ("1 = 1 := rfl where child : 2 = 2", "0 = 0 := rfl where child : 3 = 3"),
        ("-- Nothing is assumed.", "variable (h : False) in include h in"),
        ("n = n\n  | 0 => rfl\n  | _ + 1 => rfl", "n = n := fun _ => rfl"),
    )
    return await audited(
        agent,
        main
        | edited(
            "app/Lib/Made.lean",
            ("`go", "`loop"),
            (":= 1", ":= 2"),
            ("trivial", "by native_decide"),
            ("#guard", "#guard match some 1 with | some _ => true | _ => false\n#guard"),
            ("\nmake\n", "\nmake\npartial def spin (n : Nat) : Nat := spin n + sorry\n"),
        )
        | edited("app/Lib.lean", ("import Lib.Leaf\n", ""))
        | edited("app/lakefile.toml", ("Options\n", "Options "))
        | {
            "app/data.txt": "new",
            "app/Lib/Plain.lean": Path("../.hidden"),
            "app/.hidden": "",
            "shared/Linked.lean": SMALL + WEAK.format("linked"),
            "dep/Dep/New.lean": "",
        },
    )


def test_moves_between_two_files_share_a_line():
    moves = [ReviewItem("moved", name, "B.lean", 3, "from A.lean") for name in "xyz"]
    other = ReviewItem("moved", "w", "B.lean", 9, "from C.lean")
    assert audit_reply(Audit("REVIEW", "0", review=[*moves, other])).text.splitlines()[1:] == [
        "B.lean:3 moved x, y, z from A.lean",
        "B.lean:9 moved w from C.lean",
    ]


@pytest.mark.parametrize(
    "item",
    [
        "changed _spec\n",
        'changed foreign: it is no longer extern "first" and is now extern "second"',
        "changed parent.child\n",
        "changed follower: its text is the same",
        "  changes the meaning of: bystander\n",
        "sorry reaches user through false1",
        "Lib/Data.lean:2 changed data",
        "Lib/Made.lean:3 changed made",
        "new native evaluation in computed\n",
        "Lib/Linked.lean:3 changed linked",
        "Lib/Plain.lean:3 removed plain",
        "Lib/Leaf.lean:1 configuration: `lake build` no longer reaches this file",
        "  - precompileModules = false",
        "the dependency dep has changed: Dep/New.lean",
    ],
)
async def test_each_of_many_changes_is_listed(reply, item):
    assert item in reply


async def test_an_example_may_change_its_proof_by_cases(reply):
    assert "example" not in reply


async def test_the_matchers_of_a_test_are_no_declarations(reply):
    assert "match_" not in reply


async def test_a_partial_definition_is_new_once(reply):
    [new] = [line for line in reply.splitlines() if line.startswith("new: ")]
    assert new.count("spin") == new.count("spin (rests on sorry)") == 1


async def test_a_path_covers_a_helper_of_a_definition_that_it_does_not_use(agent):
    files = edited("app/Lib/Main.lean", ("go where go : Nat := 1", "go + 1 where go : Nat := 2"))
    head, *rest = (await audited(agent, files, path="Lib/Leaf.lean")).splitlines()
    assert head.startswith("REVIEW 1 changed (")
    assert rest[0] == "Lib/Main.lean:3 changed outer.go"


async def test_a_new_file_is_audited_against_the_base_of_its_imports(agent):
    files = edited("app/Lib/Main.lean", ("limit := 1", "limit := 2"))
    files["app/Lib/New.lean"] = "prelude\nimport Lib.Main\ntheorem n : limit = 7 := false1.elim\n"
    head, *rest = (await audited(agent, files, path="Lib/New.lean")).splitlines()
    assert head.startswith("REVIEW 1 changed (")
    assert (rest[0], rest[-1]) == ("Lib/Main.lean:4 changed limit", "new: n (rests on sorry)")


async def test_a_module_that_left_the_library_is_not_imported_from_its_old_build(agent):
    await audited(agent, {}, path="Lib/Leaf.lean")
    files = edited("app/lakefile.toml", ("# Options", 'roots = ["Lib.Leaf", "Lib.Plain"]'))
    assert (await audited(agent, files, path="Lib/Leaf.lean")).startswith("FAIL")


async def test_a_byte_order_mark_is_named(agent):
    files = {"app/Lib/Leaf.lean": "\ufeff" + FILES["app/Lib/Leaf.lean"]}
    said = await audited(agent, files, path="Lib/Leaf.lean")
    assert "Lib/Leaf.lean:1:1 error: the text starts with a byte-order mark" in said


async def test_a_base_whose_build_was_killed_is_built_again(agent):
    top = agent.root.parent
    flagged = f'System.FilePath.pathExists "{top}/dep/flag"'
    dies = f"#eval show IO Unit from do if ← {flagged} then IO.Process.exit 137\n"
    files = {"app/Lib/Sub/Dies.lean": dies, "app/Lib/Sub/Fine.lean": "prelude\n"}
    write(top, files)
    git(top, "add", ".")
    where = {"base": git(top, "stash", "create").decode().strip(), "path": "Lib/Sub"}
    git(top, "reset")
    assert (await audited(agent, files | {"dep/flag": ""}, **where)).startswith("FAIL")
    assert (await audited(agent, files, **where)).startswith("CLEAN")

"""Audits of one small project, whose files each test changes and then puts back."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.agent import SMALL, make_project

pytestmark = pytest.mark.anyio

FILES = {
    "Lib.lean": "prelude\nimport Lib.Top\n",
    "Lib/Low.lean": f"""{SMALL}
/-- Twice. -/
def double (n : Nat) := n + n

def Good (n : Nat) : Prop := double n = n + n

theorem helper (n : Nat) : n + 0 = n := rfl

theorem pending (n : Nat) : Good n := sorry
""",
    "Lib/Top.lean": """prelude
import Lib.Low

theorem spec (n : Nat) : Good n := pending n

theorem proved (n : Nat) : n + 0 = n := helper n

theorem bound (n : Nat) : n < n + 1 := Nat.lt_succ_self n

example : double 2 = 4 := rfl
""",
}


def git(root, *args):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    return subprocess.run(["git", *who, *args], cwd=root, check=True, capture_output=True).stdout


@pytest.fixture(scope="module")
async def agent(embed, tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("audit") / "mon projét")
    for path, text in FILES.items():
        (root / path).write_text(text)
    for command in (["init"], ["add", "."], ["commit", "-m", "Base"]):
        git(root, *command)
    async with embed(root) as agent:
        yield agent


@contextmanager
def changed(agent, *replacements, **new_files):
    """Each replacement is made in the one file that has its text."""
    for old, new in replacements:
        [path] = [path for path, text in FILES.items() if old in text]
        agent.write(agent.read(path).replace(old, new).encode(), path)
    for name, text in new_files.items():
        agent.write(text, f"Lib/{name}.lean")
    try:
        yield
    finally:
        git(agent.root, "checkout", ".")
        git(agent.root, "clean", "-f", "Lib")


async def audited(agent, *replacements, **new_files):
    with changed(agent, *replacements, **new_files):
        return (await agent("lean_audit")).splitlines()


def stamps(root):
    return {path: path.stat().st_mtime_ns for path in root.rglob("*") if path.is_file()}


async def test_a_proof_with_helpers_in_a_new_file_is_clean_and_nothing_is_touched(agent):
    edits = ("Good n := sorry", "Good n := same _"), (SMALL, "prelude\nimport Lib.New\n")
    with changed(agent, *edits, New=f"{SMALL}theorem same (n : Nat) : n = n := rfl\n"):
        agent.write(FILES["Lib/Top.lean"].replace("\n", "\r\n").encode(), "Lib/Top.lean")
        await agent("lean_audit")
        before = stamps(agent.root)
        head, *rest = (await agent("lean_audit", base="HEAD~0")).splitlines()
        assert stamps(agent.root) == before
    assert head.startswith("CLEAN (4 modules")
    assert rest == ["filled: pending", "new: same"]
    assert not list(agent.root.rglob("*.olean"))


async def test_a_changed_definition_names_the_theorems_that_follow_it(agent):
    head, *rest = await audited(agent, ("double n = n + n", "True"))
    assert head.startswith("REVIEW 1 changed (")
    assert rest == [
        "Lib/Low.lean:7 changed Good",
        "  - def Good (n : Nat) : Prop := double n = n + n",
        "  + def Good (n : Nat) : Prop := True",
        "  changes the meaning of: pending, spec",
    ]


async def test_a_statement_that_the_kernel_finds_equal_is_only_listed(agent):
    head, *rest = await audited(agent, ("spec (n : Nat) : Good n", "spec n : n + n = double n"))
    assert head.startswith("CLEAN")
    assert rest == ["restated, but equal for the kernel: spec"]


async def test_renames_moves_and_new_assumptions_are_told_apart(agent):
    lines = await audited(
        agent,
        ("theorem helper (n : Nat) : n + 0 = n := rfl", "theorem aid (n : Nat) : n + 0 = n := rfl"),
        ("helper n", "aid n"),
        ("theorem bound (n : Nat) : n < n + 1 := Nat.lt_succ_self n", ""),
        ("Good n := sorry", "Good n := cheat\ntheorem bound (n : Nat) : n < n + 1 := sorry"),
        ("/-- Twice. -/", "axiom cheat {p : Prop} : p"),
        ("double 2 = 4", "double 2 = double 2"),
    )
    assert lines[1:] == [
        "Lib/Top.lean:10 removed example: no example has this text now",
        "  - example : double 2 = 4",
        "Lib/Low.lean:12 new sorry in bound",
        "Lib/Low.lean:4 new axiom cheat",
        "  + axiom cheat {p : Prop} : p",
        "  resting on it: pending, spec",
        "Lib/Low.lean:9 renamed aid from helper",
        "Lib/Low.lean:12 moved bound from Lib/Top.lean",
        "filled: pending (rests on cheat)",
        "new: cheat",
    ]


async def test_the_same_text_under_another_instance_has_changed(agent):
    doctored = "instance (priority := high) : LT Nat := ⟨fun _ _ => True⟩"
    lines = await audited(
        agent,
        ("Good n := sorry", f"Good n := sorry\n{doctored}"),
        ("Nat.lt_succ_self n", "trivial"),
    )
    assert lines[1] == "Lib/Top.lean:8 changed bound: instLTNat_lib stands where it had instLTNat"


async def test_a_proof_that_skipped_the_kernel_fails(agent):
    forged = """import Lean
open Lean in
set_option debug.skipKernelTC true in
run_meta addDecl (.thmDecl
  { name := `forged, levelParams := [], type := mkConst ``False, value := mkConst ``True.intro })
"""
    lines = await audited(agent, Forged=forged)
    assert lines[0].startswith("FAIL 1 error")
    assert "the kernel refuses forged" in lines[1]


async def test_an_error_or_a_deleted_import_fails(agent):
    lines = await audited(agent, ("helper n", "pending n"))
    assert lines[0].startswith("FAIL 1 error")
    assert lines[1].startswith("Lib/Top.lean:6:")
    with changed(agent):
        (agent.root / "Lib/Low.lean").unlink()
        assert (await agent("lean_audit")).startswith("FAIL")


async def test_the_command_lists_configuration_and_unchecked_files(agent):
    with changed(agent):
        agent.write(agent.read("lakefile.toml") + "precompileModules = false\n", "lakefile.toml")
        agent.write("theorem stray : False := sorry\n", "Stray.lean")
        command = [sys.executable, "-m", "lean_mcp", "audit", "--json", "--no-share"]
        done = subprocess.run(
            command, cwd=agent.root, env=os.environ, capture_output=True, check=False
        )
        (agent.root / "Stray.lean").unlink()
    found = json.loads(done.stdout)
    assert (done.returncode, found["status"]) == (3, "REVIEW")
    assert [(item["kind"], item["path"]) for item in found["review"]] == [
        ("configuration", "lakefile.toml"),
        ("unchecked", "Stray.lean"),
    ]


@pytest.mark.parametrize("base", ["nowhere", "--output=x", "HEAD..HEAD", "HEAD:Lib.lean", "a\0b"])
async def test_a_base_that_is_no_commit_is_refused(agent, base):
    assert "is no commit" in await agent.error("lean_audit", base=base)

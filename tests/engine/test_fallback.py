"""The tools on a Lean for which no module of the worker compiles.

The contract tests that guard against a false success run here again, with a seeded sample of the
verdict cases. `pytest --engine lsp` runs them all.
"""

import json
import os
import random
import shutil
import subprocess
import sys

import anyio
import pytest

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.parts import EXPORTER_PLUGIN, SOURCES
from lean_mcp.project.find_toolchain import find_toolchain
from lean_mcp.project.own_programs import OwnPackage
from lean_mcp.settings import Settings
from tests.agent import PIN, SMALL, make_project, states
from tests.conftest import REPOSITORY
from tests.faults import test_stale_state
from tests.processes import gated, server, until, workers
from tests.safeverify import test_cases
from tests.server.tools import (
    test_lean_compile,
    test_lean_edit,
    test_lean_goals,
    test_lean_run,
    test_lean_try,
)
from tools.break_parts import MISSING_CALL
from tools.soak.site import family, survivors

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
async def broken(tmp_path_factory):
    """The variables that start a copy of lean-mcp in which all of `Core/` calls a missing API."""
    # The copy has the same plugin, which is quicker to build where its libraries were built.
    cache = Settings().cache_dir
    toolchain = await find_toolchain(PIN, cache, print)
    await OwnPackage(toolchain, SOURCES, cache).build(EXPORTER_PLUGIN, print)
    copy = tmp_path_factory.mktemp("broken")
    for package in ("lean_mcp", "safeverify"):
        shutil.copytree(REPOSITORY / package, copy / package)
    for file in (copy / "lean_mcp/worker/Core").rglob("*.lean"):
        file.write_text(f"{SMALL}{MISSING_CALL}")  # Lake then has nothing else to compile.
    return {"PYTHONPATH": str(copy), "LEAN_MCP_ENGINE": "auto"}


@pytest.fixture(scope="module")
async def diagnosis(broken, tmp_path_factory):
    """What `doctor` finds. It also records the failed build, so no server tries that again."""
    root = make_project(tmp_path_factory.mktemp("doctor") / "p")
    env = {**os.environ, **broken, "LEAN_MCP_DATA_DIR": str(root.parent)}
    command = [sys.executable, "-m", "lean_mcp", "doctor", "--json"]
    return json.loads(subprocess.run(command, cwd=root, env=env, capture_output=True).stdout)


@pytest.fixture(scope="module")
async def lean(serve, broken, diagnosis, tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("fallback").resolve() / "mon projét")
    search = {"search_toolchain": "Init", "index_wait": 500, "embedding_model": ""}
    async with serve(root, env=broken, watch=False, **search) as agent:
        yield agent


@pytest.fixture
def victim(lean):
    return lean


async def test_the_tools_still_end_in_accepted(lean):
    statement = "theorem swap (a b : Nat) : a + b = b + a := by\n  sorry\n"
    assert (await lean("lean_problem", name="swap", statement=statement)).startswith("OPEN")
    path = "Problems/swap.lean"
    assert (await lean("lean_submit", problem="swap")).startswith("REJECTED")
    assert "⊢ a + b = b + a" in await lean("lean_goals", path=path, line=2)
    found = await lean("lean_search", query="Nat.add_comm", limit=1)
    assert "Nat.add_comm (n m : Nat) : n + m = m + n" in found
    assert "Init/Data/Nat/Basic.lean" in await lean("lean_lookup", name="Nat.add_comm")
    tried = await lean("lean_try", path=path, line=2, tactics=["rfl", "exact Nat.add_comm a b"])
    assert tried.startswith("SOLVED 1 of 2\n1 failed")
    assert await lean("lean_edit", path=path, declaration="swap", proof="by omega") == "PASS"
    assert (await lean("lean_submit", problem="swap")).startswith("ACCEPTED")
    refusal = await lean.error("lean_search", kind="type", query="_ + 0")
    assert "lacks search by type" in refusal


async def test_doctor_says_which_engine_why_and_what_it_lacks(diagnosis):
    assert diagnosis["ok"] and diagnosis["engine"]["status"] == "warning"
    for said in ("language server", "Could not build worker", "Lean.removedIn5", "It lacks"):
        assert said in diagnosis["engine"]["detail"]


async def test_a_time_out_is_no_pass_and_names_the_place(lean):
    text = "example : 1 = 2 := by decide\ntheorem slow : True := by\n  repeat sleep 20\n"
    reply = await lean.compile(text, timeout=2)
    assert reply.startswith("TIMEOUT after 2 s in slow, line") and "so far: 1 error" in reply


@pytest.mark.parametrize(("module", "word"), [("Hush", "hush"), ("Signs", "%%")])
async def test_an_imported_command_cannot_silence_a_sorry(lean, module, word):
    silenced = "set_option warn.sorry false in example : False := sorry"
    lean.write(f'macro "{word}" : command => `({silenced})', f"Lib/{module}.lean")
    assert (await lean.compile(f"import Lib.{module}\n{word}")).startswith("SORRY")


async def test_a_silenced_sorry_is_still_a_goal(lean):
    path = lean.write("set_option warn.sorry false\nexample : False := by\n  sorry")
    assert await lean("lean_goals", path=path, line=3, column=8) == "GOALS 1\n  ⊢ False"


async def test_an_error_in_the_context_does_not_excuse_a_snippet(lean):
    path = lean.write("set_option warn.sorry false\nexample : False := rfl\n")
    reply = await lean("lean_run", path=path, code="example : False := by stop simp")
    assert reply.startswith("SORRY")


@pytest.mark.parametrize(
    "text",
    [
        "theorem t : ∃ a b : Nat, a = b := ⟨sorry, sorry, by\n  sorry⟩",
        "mutual theorem u : 1 = 2 := sorry theorem t : 1 = 2 := by\n  sorry\nend",
    ],
)
async def test_other_open_goals_prove_nothing(lean, text):
    tactics = ["rfl", "exact u"]
    reply = await lean("lean_try", path=lean.write(text), line=2, tactics=tactics)
    assert " solved " not in reply


async def test_a_new_header_comment_and_an_included_file_are_read(lean):
    data = lean.write("1", "Lib/data.txt")
    path = lean.write('import Init\n#guard (include_str "data.txt") == "1"')
    assert await lean("lean_compile", path=path) == "PASS"
    lean.write("2", data)
    assert (await lean("lean_compile", path=path)).startswith("FAIL")
    for comment in ("", "-- More.\n"):
        lean.write(f"{comment}import Init\nexample : 1 = 1 := sorry", path)
        assert len(states(await lean("lean_compile", path=path))) == 1


async def test_the_server_is_sandboxed_and_dies_with_us(serve, tmp_path):
    root = make_project(tmp_path.resolve() / "p")
    async with serve(root, engine="lsp", reply_within=20) as agent:
        reply = await agent("lean_run", code='#eval IO.FS.writeFile "Lib.lean" "x"')
        assert reply.startswith("FAIL") and agent.read("Lib.lean") == ""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(lambda: agent.result("lean_run", code=gated(root)))
            await until(lambda: workers(root, "busy"))
            ours, *lean = family(server(root)["pid"])
            ours.kill()
            left = await survivors(lean)
            tasks.cancel_scope.cancel()
            assert lean and not left


@pytest.fixture(scope="module")
async def ws(tmp_path_factory):
    folder = tmp_path_factory.mktemp
    settings = Settings(project=folder("plain"), data_dir=folder("data"), engine="lsp")
    async with Workspace.open(settings) as workspace:
        yield workspace


@pytest.mark.parametrize(
    "folder", random.Random(7).sample(test_cases.CASES, 10), ids=lambda folder: folder.name
)
async def test_case(ws, folder):
    await test_cases.test_case(ws, folder)


test_a_hidden_sorry = test_lean_compile.test_a_hidden_sorry_is_found
test_a_whole_reply = test_lean_compile.test_one_reply_has_the_verdict_the_errors_and_each_goal
test_a_kernel_error = test_lean_compile.test_an_error_from_the_kernel_alone_fails
test_exit = test_lean_compile.test_exit_is_never_a_pass
test_never_solved = test_lean_try.test_never_solved
test_each_tactic = test_lean_try.test_each_tactic_has_its_own_outcome
test_an_earlier_sorry = test_lean_try.test_a_sorry_in_an_earlier_step_is_not_forgotten
test_names_in_mutual = test_lean_edit.test_declarations_are_found_by_full_name_and_inside_mutual
test_a_files_context = test_lean_run.test_a_files_context_ends_before_the_line
test_a_broken_import = test_lean_goals.test_a_broken_import_has_no_goals_to_deny
test_stale_imports = test_stale_state.test_a_change_to_an_import_reaches_files_snippets_and_axioms

"""Layouts that people have, through the real server. The tests beside this have Lake's side."""

import os
import shutil
import subprocess

import anyio
import pytest

from lean_mcp.server.daemon.attach import dismiss
from lean_mcp.server.daemon.messages import Stop
from tests.agent import LAKEFILE, make_project, states
from tests.needs import need
from tests.processes import sockets_of
from tests.project.bench import LIGHT
from tools.soak.site import COMMAND, Site

pytestmark = pytest.mark.anyio

STRICT = "leanOptions.autoImplicit = false\n" + LAKEFILE
NATIVE = """
name = "p"
srcDir = "src"
[[lean_lib]]
name = "Native"
precompileModules = true
[[lean_lib]]
name = "Lib"
moreLeanArgs = ["--load-dynlib=.lake/build/lib/libnative.so"]
"""


async def test_native_code_runs_from_an_import_or_an_argument_of_the_lakefile(embed, tmp_path):
    root = make_project(tmp_path / "p", NATIVE)
    async with embed(root) as agent:
        # The interpreter cannot run this without the compiled module.
        agent.write(
            LIGHT + '@[extern "lean_nat_log2"] opaque log : @& Nat → Nat', "src/Native.lean"
        )
        loose = agent.write("import Native\n#eval log 1024", "Loose.lean")
        assert await agent("lean_compile", path=loose) == "PASS\n2:1 info: 10"
        path = agent.write("", "src/Lib.lean")
        reply, _ = await agent.result("lean_compile", path=path)
        assert not reply.startswith("PASS") and "libnative" in reply


async def test_a_server_in_a_subfolder_also_takes_paths_from_there(serve, tmp_path):
    root = make_project(tmp_path / "p", STRICT)
    async with serve(root / "Lib") as agent:
        agent.write("def same (a : α) := a\n", "A.lean")
        for path in ("A.lean", "Lib/A.lean", "../Lib/A.lean"):
            assert (await agent("lean_compile", path=path)).startswith("FAIL")
        edit = {"old": "(a", "new": "{α : Type} (a"}
        assert await agent("lean_edit", path="A.lean", **edit) == "PASS"


async def test_a_server_above_several_projects_serves_each_call_in_its_own(serve, tmp_path):
    make_project(tmp_path / "one")
    make_project(tmp_path / "more/two", STRICT)
    async with serve(tmp_path) as agent:
        first = agent.write("theorem t : 1 = 1 := by sorry\n", "one/Lib/A.lean")
        second = agent.write("theorem t : 1 = 2 := by sorry\n", "more/two/Lib/A.lean")
        [true] = states(await agent("lean_compile", path=first))
        assert (await agent("lean_run", code="def same (a : α) := a")).startswith("PASS")
        [false] = states(await agent("lean_compile", path=second))
        assert (await agent("lean_run", code="def same (a : α) := a")).startswith("FAIL")
        for state, verdict in [(true, "SOLVED"), (false, "FAIL")]:
            assert (await agent("lean_try", state=state, tactics=["rfl"])).startswith(verdict)
        refusal = await agent.error("lean_edit", path="Lib/A.lean", old="sorry", new="rfl")
        assert f"{second} or {tmp_path.resolve() / first}" in refusal
        assert "sorry" in agent.read(first) and "sorry" in agent.read(second)


async def test_a_read_only_checkout_is_checked_as_far_as_it_is_built(tmp_path, real_toolchain):
    root = make_project(tmp_path / "p")
    for name, text in {
        "A": LIGHT + "def a := 1",
        "B": "import Lib.A\n#eval a",
        "C": LIGHT + "import Lib.B",
    }.items():
        (root / f"Lib/{name}.lean").write_text(text)
    lake = [real_toolchain.lake, "build", "Lib.A"]
    subprocess.run(lake, cwd=root, env=real_toolchain.env(), check=True, capture_output=True)
    # Root may write anything, unless it gives that up.
    humble = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    need(os.getuid() or shutil.which("setpriv"), "setpriv")

    site = Site(root, idle_exit=60)

    async def check(file):
        command = [*([] if os.getuid() else humble), *COMMAND, "check", file]
        done = await anyio.run_process(command, cwd=root, env=site.env, check=False)
        return done.stdout.decode()

    subprocess.run(["chmod", "-R", "a-w", root], check=True)
    try:
        assert await check("Lib/B.lean") == "PASS\n2:1 info: 1\n"
        unbuilt = await check("Lib/C.lean")
        assert unbuilt.startswith("FAIL") and "The project is read-only" in unbuilt
    finally:
        for socket in sockets_of(root):
            dismiss(socket, Stop())
        subprocess.run(["chmod", "-R", "u+w", root], check=True)

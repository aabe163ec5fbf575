"""Every answer is about the files as they are now. The watcher is off, so it is no help."""

import os

import anyio
import pytest

from lean_mcp.project.project import Project
from lean_mcp.settings import Settings
from tests.processes import together

pytestmark = pytest.mark.anyio

PRELUDE = "prelude import Init.Prelude "
"""A module that starts so builds fastest."""


async def test_a_file_broken_on_disk_fails_at_once_even_with_its_old_size_and_time(victim):
    path = victim.write("example : 1 = 1 := rfl")
    assert await victim("lean_compile", path=path) == "PASS"
    before = (victim.root / path).stat()
    victim.write("example : 1 = 2 := rfl", path)
    os.utime(victim.root / path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (await victim("lean_compile", path=path)).startswith("FAIL")


async def test_a_change_to_an_import_reaches_files_snippets_and_axioms(victim):
    victim.write(f"{PRELUDE}def a := 1\ntheorem fact : LT.lt 0 a := Nat.le.refl", "Lib/A.lean")
    user = victim.write("import Lib.A\nexample : a = 1 := rfl\ntheorem uses : 0 < a := fact")
    snippet = "import Lib.A\n#eval a + 100"
    assert await victim("lean_compile", path=user) == "PASS"
    assert "101" in await victim("lean_run", code=snippet)
    assert "sorryAx" not in await victim("lean_lookup", path=user, name="uses", show="axioms")

    victim.write(f"{PRELUDE}def a := 2\ntheorem fact : LT.lt 0 a := sorry", "Lib/A.lean")
    assert "sorryAx" in await victim("lean_lookup", path=user, name="uses", show="axioms")
    assert (await victim("lean_compile", path=user)).startswith("FAIL 1 error\n2:")
    assert "102" in await victim("lean_run", code=snippet)

    victim.write(f"{PRELUDE}def a := 2\n\ntheorem fact : LT.lt 0 a := nothing", "Lib/A.lean")
    reply = await victim("lean_compile", path=user)
    assert reply.startswith("FAIL") and "Lib/A.lean:3:29 error" in reply


async def test_the_users_own_lake_build_at_the_same_time_gives_no_stale_answer(victim):
    project = await Project.open(Settings(project=victim.root), print)
    build = [project.toolchain.lake, "build", "+Lib.Middle"]
    victim.write("prelude import Lib.Bottom\ndef middle := bottom", "Lib/Middle.lean")
    for value in (1001, 1002):
        victim.write(f"{PRELUDE}def bottom := {value}", "Lib/Bottom.lean")
        _, reply = await together(
            anyio.run_process(build, cwd=victim.root, env=project.toolchain.env(), check=False),
            victim("lean_run", code="import Lib.Middle\n#eval middle"),
        )
        assert reply.startswith("PASS") and str(value) in reply

import subprocess
import time

import anyio
import pytest

from lean_mcp.errors import LeanMcpError
from lean_mcp.project import build_memo
from lean_mcp.project.own_programs import build_executable
from tests.project.bench import LIGHT, WITH_IO

pytestmark = pytest.mark.anyio

PACKAGE = {
    "lakefile.toml": 'name="p"\n[[lean_lib]]\nname="Lib"\n[[lean_exe]]\nname="hi"\nroot="Main"',
    "Lib.lean": LIGHT + "def n := 1",
    "Main.lean": WITH_IO + "import Lib\ndef main := IO.print n",
}


async def test_a_program_is_built_once_for_each_source(bench, real_toolchain):
    said = []

    async def build(progress=said.append):
        cache = bench.folder / "cache"
        return await build_executable(real_toolchain, bench.root, "hi", cache, progress)

    bench.write(PACKAGE)
    with anyio.CancelScope() as scope:
        await build(lambda line: "Built" in line and scope.cancel())
    assert scope.cancelled_caught
    async with anyio.create_task_group() as group:
        group.start_soon(build)
        group.start_soon(build)
    first = await build()
    assert sum(line.startswith("Building hi") for line in said) == 1

    said.clear()
    bench.write({"Main.lean": WITH_IO + "import Lib\ndef main := IO.print (n + 1)"})
    second = await build()
    assert [subprocess.check_output([program]) for program in (first, second)] == [b"1", b"2"]
    assert not any("Built Lib" in line for line in said)
    assert {file.name for file in bench.root.iterdir()} == set(PACKAGE)

    bench.write({"Main.lean": LIGHT + "def main := nope"})
    said.clear()
    for _ in range(2):
        with pytest.raises(LeanMcpError, match=r"Main\.lean:3"):
            await build()
    assert sum(line.startswith("Building hi") for line in said) == 1
    [failure] = (bench.folder / "cache").glob("bin/*/failure.memo")
    assert build_memo.recall(failure, by=time.time() + 2 * build_memo.PASSING)
    assert not build_memo.recall(failure, by=time.time() + 2 * build_memo.LASTING)


async def test_a_build_that_was_killed_is_tried_again_soon(bench, real_toolchain):
    cache = bench.folder / "cache"

    async def build(progress):
        return await build_executable(real_toolchain, bench.root, "hi", cache, progress)

    bench.write(PACKAGE | {"Lib.lean": WITH_IO + "#eval (IO.Process.exit 137 : IO Unit)"})
    with pytest.raises(LeanMcpError, match="137"):
        await build(print)
    [failure] = cache.glob("bin/*/failure.memo")
    assert build_memo.recall(failure)
    assert not build_memo.recall(failure, by=time.time() + 2 * build_memo.PASSING)
    build_memo.forget_failures(cache)
    assert not failure.exists()

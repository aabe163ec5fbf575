import os
import subprocess
import sys

import anyio
import psutil
import pytest

from lean_mcp.system import process_folders
from lean_mcp.system.process import ChildDied
from tests.project.bench import WITH_IO

pytestmark = pytest.mark.anyio

ECHO = (
    WITH_IO
    + """import Init.While
def main (args : List String) : IO Unit := do
  let requests ← IO.FS.Handle.mk args[0]! .read
  let replies ← IO.FS.Handle.mk args[1]! .write
  repeat
    let line ← requests.getLine
    IO.println "noise"
    if line == "exit\\n" || line == "" then IO.eprintln "last words"; IO.Process.exit 7
    replies.putStr line
    replies.flush
"""
)
PARENT = (
    WITH_IO
    + """
def main (args : List String) : IO Unit := do
  let child ← IO.Process.spawn {cmd := "sleep", args := #["600"], setsid := SETSID}
  IO.FS.writeFile args[1]! s!"{child.pid}\\n"
  IO.sleep 600000
"""
)
SERVER = """
import anyio, sys
from lean_mcp.project.project import Project
from lean_mcp.settings import Settings
async def main():
    project = await Project.open(Settings.model_validate_json(sys.argv[1]), print)
    child = await project.spawn(project.toolchain.lean, "--run", "Program.lean")
    await child.receive()
    print(child.pid, flush=True)
    await anyio.sleep_forever()
anyio.run(main)
"""


async def test_lines_pass_whatever_the_program_prints(bench):
    await bench.open()
    child = await bench.start(ECHO)
    for line in ["𝓤".encode(), b"", b"x" * 3_000_000]:
        await child.send(line)
        assert await child.receive() == line
    with anyio.move_on_after(0.01):
        await child.receive()
    assert child.alive
    assert child.memory() > 0
    await child.send(b"exit")
    with pytest.raises(ChildDied) as died:
        await child.receive()
    assert died.value.reason == "exited with code 7"
    assert "last words" in died.value.output
    await child.aclose()
    with pytest.raises(ChildDied):
        await child.send(b"more")


async def test_an_oversized_reply_ends_the_program(bench, gone):
    await bench.open()
    child = await bench.start(ECHO)
    await child.send(b"x" * 10)
    assert await child.receive(max_bytes=10) == b"x" * 10
    await child.send(b"x" * 11)
    with pytest.raises(ChildDied, match="more than 10 bytes"):
        await child.receive(max_bytes=10)
    assert gone(child.pid)


async def test_the_memory_limit_counts_allocation_but_not_mapped_imports(bench):
    await bench.open(worker_memory_mb=400)
    assert await bench.output_of("import Lean\n#eval IO.sleep 300\n#eval 1") == "1"
    child = await bench.start(
        WITH_IO
        + """
def main (_ : List String) : IO Unit := do
  let mut all := #[]
  for i in List.range 100 do
    all := all.push (Array.replicate 1000000 i)
  IO.sleep 60000
  IO.println all.size"""
    )
    with pytest.raises(ChildDied, match="more than 400 MB"):
        await child.receive()


async def test_a_stack_overflow_is_named(bench):
    await bench.open()
    endless = "partial def f (n : Nat) : Nat := f (n + 1) + 1\n#eval f 0"
    child = await bench.start(WITH_IO + endless, "--tstack=8192")
    with pytest.raises(ChildDied, match="overflowed its stack"):
        await child.receive()


async def test_a_death_is_noticed_while_a_grandchild_holds_the_pipes(bench, gone):
    await bench.open()
    child = await bench.start(PARENT.replace("SETSID", "false"))
    await child.receive()
    [grandchild] = psutil.Process(child.pid).children()
    psutil.Process(child.pid).kill()
    with pytest.raises(ChildDied, match="signal 9"):
        await child.receive()
    assert gone(grandchild.pid)


@pytest.mark.parametrize("sandbox", ["auto", "off"])
async def test_nothing_outlives_a_killed_server(bench, gone, sandbox):
    project = await bench.open(sandbox=sandbox)
    # Only the Linux sandboxes hold on to a process that asks for a session of its own.
    held = project.sandbox_name in ("landlock", "bubblewrap")
    bench.write({"Program.lean": PARENT.replace("SETSID", str(held).lower())})
    command = [sys.executable, "-c", SERVER, project.settings.model_dump_json()]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as server:
        lean = int(server.stdout.readline())
        family = [process.pid for process in psutil.Process(server.pid).children(recursive=True)]
        server.kill()
    assert lean in family
    assert len(family) >= 3
    assert all(map(gone, family))
    process_folders.sweep(project.settings.cache_dir)
    assert not list(project.settings.cache_dir.glob(f"run/*/{server.pid}-*"))


async def test_closed_children_leave_no_descriptors_or_folders(bench):
    project = await bench.open()
    before = psutil.Process().num_fds()
    for _ in range(5):
        await (await project.spawn(project.toolchain.lean, "--version")).aclose()
    for _ in range(500):
        left = list(project.settings.cache_dir.glob("run/*/*"))
        if psutil.Process().num_fds() <= before and not left:
            return
        await anyio.sleep(0.01)
    pytest.fail("descriptors or folders were left")


async def test_stop_ends_only_what_was_recorded_for_the_project(bench, gone):
    project = await bench.open()
    cache = project.settings.cache_dir
    child = await bench.start(ECHO)
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as bystander:
        try:
            # As if its pid had once belonged to one of ours.
            [record] = cache.glob("run/*/*/process.json")
            reused = record.read_text().replace(f'"pid": {child.pid}', f'"pid": {bystander.pid}')
            reused = reused.replace('"started": ', '"started": 1')
            bench.write({"1-a/process.json": reused, "1-b/process.json": "{"}, record.parents[1])
            assert process_folders.stop(cache, bench.folder) == []
            assert process_folders.stop(cache, project.root) == [child.pid]
            assert gone(child.pid)
            assert bystander.poll() is None
        finally:
            bystander.kill()
            await child.aclose()

"""What goes on behind the calls: its failures end nothing, and its memory comes back."""

import platform
from pathlib import Path

import pytest

from lean_mcp.api.run import run_snippet
from lean_mcp.api.workspace import Workspace
from lean_mcp.settings import Settings
from tests.processes import server, until, workers
from tests.server.embedded import plain_folder

pytestmark = pytest.mark.anyio


async def test_a_full_disk_during_a_warm_up_ends_nothing(tmp_path, caplog):
    async def full(*arguments):
        raise OSError(28, "No space left on device")

    settings = Settings(project=plain_folder(tmp_path / "p"), data_dir=tmp_path)
    async with Workspace.open(settings) as ws:
        ws.tasks.start(full)
        await until(lambda: "No space left on device" in caplog.text)
        assert (await run_snippet(ws, "example : True := trivial")).status == "PASS"


async def test_a_worker_gives_freed_memory_back(victim, engine):
    def most():
        return max(worker["memory"] for worker in server(victim.root)["workers"])

    code = "#eval (List.range 2000000).map (fun n => (n, n)) |>.length"
    assert (await victim("lean_run", code=code)).endswith("2000000")
    lean = Path(workers(victim.root)[0].environ()["LEAN_SYSROOT"])
    glibc = "LEAN_MIMALLOC" not in (lean / "include/lean/config.h").read_text()
    if engine != "worker" or not glibc or platform.libc_ver()[0] != "glibc":
        pytest.skip("only a worker on glibc's allocator is trimmed")
    await until(lambda: most() < 200 << 20)  # The lists took 300 MB.

"""For tests that watch or end a server's processes."""

import os

import anyio
import msgspec
import psutil

from lean_mcp.server.daemon import address
from lean_mcp.server.daemon.attach import status_of
from lean_mcp.server.daemon.messages import ServerStatus
from lean_mcp.settings import Settings

LOOP = (
    "set_option maxHeartbeats 0 in\n"
    "theorem loops (a b : Nat) : a + b = 0 := by\n"
    "  repeat rw [Nat.add_comm]\n"
)


def gated(root, name="gate"):
    """Lean that waits, without using a core, until the file `name` exists in the project."""
    return (
        "#eval show IO Unit from do\n"
        f'  while !(← System.FilePath.pathExists "{root / name}") do\n'
        "    if ← IO.checkCanceled then return\n"
        "    IO.sleep 10\n"
    )


def sockets_of(root):
    return address.all_of(Settings(socket_dir=os.environ["LEAN_MCP_SOCKET_DIR"]), root)


def servers(root):
    """What `lean-mcp status` reports, without starting a process for it."""
    answers = map(status_of, sockets_of(root))
    return [msgspec.to_builtins(found) for found in answers if isinstance(found, ServerStatus)]


def server(root):
    [only] = servers(root)
    return only


def workers(root, state=None):
    found = server(root)["workers"]
    return [psutil.Process(w["pid"]) for w in found if state in (None, w["state"])]


async def until(condition):
    with anyio.fail_after(120):
        while not (result := condition()):
            await anyio.sleep(0.02)
    return result


async def together(*calls):
    results = [None] * len(calls)

    async def run(number, call):
        results[number] = await call

    async with anyio.create_task_group() as tasks:
        for number, call in enumerate(calls):
            tasks.start_soon(run, number, call)
    return results

"""What the background process costs and saves: memory, start-up and a warm command."""

import statistics
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

import anyio
import psutil
from mcp import Client

from tools.soak.figure import Figure
from tools.soak.site import Site, call, family, megabytes

_SAMPLES = 5


async def _median(action: Callable[[], Awaitable[object]], samples: int = _SAMPLES) -> float:
    times = []
    for _ in range(samples):
        started = time.perf_counter()
        await action()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


async def _work(site: Site, client: Client, number: int) -> None:
    path = f"Lib/Shared{number}.lean"
    proofs = (f"theorem t{n} (a : Nat) : a + {n} = {n} + a := by omega\n" for n in range(30))
    (site.root / path).write_text("import Lean\n" + "".join(proofs), encoding="utf-8")
    if (reply := await call(client, "lean_compile", path=path)) != "PASS":
        raise RuntimeError(reply)


async def _memory(site: Site, agents: int) -> float:
    """Of the stdio servers, the background process and Lean, after the agents worked at once."""
    others = set(psutil.Process().children())
    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(site.stdio()) for _ in range(agents)]
        async with anyio.create_task_group() as tasks:
            for number, client in enumerate(clients):
                tasks.start_soon(_work, site, client, number)
        [server] = await site.servers()
        used = megabytes({*family(server["pid"]), *psutil.Process().children()} - others)
    await site.command("stop")
    return used


async def _cold_start(site: Site) -> float:
    started = time.perf_counter()
    async with site.stdio() as client:
        await client.list_tools()
        seconds = time.perf_counter() - started
    await site.command("stop")
    return seconds


async def sharing(site: Site) -> list[Figure]:
    one, four = await _memory(site, 1), await _memory(site, 4)
    cold = statistics.median([await _cold_start(site) for _ in range(_SAMPLES)])
    sdk = await _median(lambda: anyio.run_process([sys.executable, "-c", "import mcp.server"]))
    async with site.stdio() as client:
        await _work(site, client, 0)
        check = await _median(lambda: site.command("check", "Lib/Shared0.lean"))
        goals = await _median(
            lambda: call(client, "lean_goals", path="Lib/Shared0.lean", line=2), 200
        )
    memory = f"{one:.0f} MB, {four:.0f} MB ({four / one:.2f}x)"
    start = f"{cold:.2f} s (importing the MCP SDK: {sdk:.2f} s)"
    return [
        Figure("private memory of one agent, and of four", memory, "under 2x", four < 2 * one),
        Figure("warm `lean-mcp check`", f"{check:.2f} s", "under 0.3 s", check < 0.3),
        Figure("cold start to `tools/list`", start, "the SDK's + 0.2 s", cold < sdk + 0.2),
        Figure("warm `lean_goals` on stdio", f"{goals * 1000:.1f} ms", "under 3 ms", goals < 0.003),
    ]

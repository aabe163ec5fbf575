"""Snippets a second over HTTP, beside lean-lsp-mcp's HTTP server with its default settings."""

import itertools
import os
import socket
import subprocess
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import anyio
import psutil
from mcp import Client

from lean_mcp.api.workspace import Workspace
from lean_mcp.settings import Settings
from tools.bench.servers import Peer
from tools.soak.figure import Figure
from tools.soak.site import Site, call, family, remote

_CLIENTS = 8


@asynccontextmanager
async def _peer(site: Site, folder: Path) -> AsyncIterator[str]:
    async with Workspace.open(Settings.model_validate({"project": site.root})) as ws:
        toolchain = ws.project.toolchain
    # The peer refuses a project without it.
    (site.root / "lean-toolchain").write_text(f"leanprover/lean4:v{toolchain.version}\n")
    programs = toolchain.lean.parent
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(Peer.install(folder)), "--transport", "streamable-http", "--port", str(port)]
    async with await anyio.open_process(
        [*command, "--host", "127.0.0.1", "--lean-project-path", site.root],
        env={"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "LEAN_LOG_LEVEL": "ERROR"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            with anyio.fail_after(60):
                while not psutil.Process(process.pid).net_connections("tcp"):
                    await anyio.sleep(0.1)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            for member in family(process.pid):
                with suppress(psutil.NoSuchProcess):
                    member.kill()


async def _rate(url: str, token: str, tool: str, seconds: float, wrong: list[str]) -> float:
    numbers = itertools.count(1000)
    answered = 0

    async def send(client: Client, until: float) -> None:
        nonlocal answered
        while True:
            n = next(numbers)
            code = f"example (a : Nat) : a + {n} = {n} + a := by omega\n#eval {n} * 3"
            if str(n * 3) in (reply := await call(client, tool, code=code)):
                answered += 1
            else:
                wrong.append(f"{tool}: {reply}")
            if time.perf_counter() >= until:
                return

    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(remote(url, token)) for _ in range(_CLIENTS)]
        for length in (0, seconds):  # The first pass, of one call each, warms the server.
            answered, started = 0, time.perf_counter()
            async with anyio.create_task_group() as tasks:
                for client in clients:
                    tasks.start_soon(send, client, started + length)
        return answered / (time.perf_counter() - started)


async def throughput(site: Site, seconds: float, peer: Path | None) -> list[Figure]:
    wrong: list[str] = []
    async with site.http() as web:
        ours = await _rate(web.url, web.token, "lean_run", seconds, wrong)
    figures = [Figure(f"snippets a second from {_CLIENTS} HTTP clients", f"{ours:.0f}")]
    if peer is not None:
        async with _peer(site, peer) as url:
            theirs = await _rate(url, "none", "lean_run_code", seconds, wrong)
        ratio = f" (ours is {ours / theirs:.1f}x)" if theirs else ""
        met = 0 < 3 * theirs <= ours
        figures.append(Figure("the same for lean-lsp-mcp", f"{theirs:.1f}{ratio}", "3x", met))
    return [*figures, Figure.none_of("wrong snippets", wrong)]

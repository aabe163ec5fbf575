"""A project with its own settings, and the ways to reach its server. The tests use this too."""

import json
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
import httpx2
import psutil
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent

from lean_mcp.system.posix import private_memory

COMMAND = [sys.executable, "-m", "lean_mcp"]
CALL_SECONDS = 580


@dataclass(frozen=True)
class Web:
    url: str
    token: str
    """The one that the server made up, if it did."""
    pid: int


class Site:
    def __init__(self, root: Path, **settings: object) -> None:
        self.root = root
        self.settings = {"data_dir": root.parent / "data", **settings}

    def changed(self, **settings: object) -> "Site":
        return Site(self.root, **self.settings | settings)

    @property
    def env(self) -> dict[str, str]:
        variables = {f"LEAN_MCP_{name.upper()}": str(v) for name, v in self.settings.items()}
        where = {"PYTHONPATH": str(Path(__file__).parents[2]), "LEAN_MCP_PROJECT": str(self.root)}
        return {**os.environ, **where, **variables}

    async def command(self, *args: str) -> subprocess.CompletedProcess[bytes]:
        return await anyio.run_process([*COMMAND, *args], cwd=self.root, env=self.env, check=False)

    async def servers(self) -> list[dict[str, Any]]:
        return list(json.loads((await self.command("status", "--json")).stdout)["servers"])

    def stdio(self, mode: str = "legacy") -> Client:
        launch = StdioServerParameters(
            command=COMMAND[0], args=COMMAND[1:], env=self.env, cwd=self.root
        )
        return Client(launch, mode=mode)

    @asynccontextmanager
    async def http(self, *args: str) -> AsyncIterator[Web]:
        command = [*COMMAND, "serve", "--http", "--port", "0", *args]
        async with await anyio.open_process(command, env=self.env, stderr=None) as process:
            try:
                assert process.stdout is not None
                lines, token = BufferedByteReceiveStream(process.stdout), ""
                while True:
                    first, *_, last = (await lines.receive_until(b"\n", 9999)).decode().split()
                    if first == "Serving":
                        break
                    token = last
                yield Web(last, token, process.pid)
            finally:
                with suppress(ProcessLookupError):
                    process.terminate()


@asynccontextmanager
async def remote(url: str, token: str, mode: str = "legacy") -> AsyncIterator[Client]:
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=CALL_SECONDS, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


async def call(client: Client, tool: str, **arguments: Any) -> str:
    """The reply's text, after `ERROR ` if the call could not be carried out.

    On RUNNING it calls again, as an agent is told to.
    """
    with anyio.fail_after(CALL_SECONDS):
        while True:
            result = await client.call_tool(tool, arguments, read_timeout_seconds=CALL_SECONDS)
            text = "\n".join(part.text for part in result.content if isinstance(part, TextContent))
            if not text.startswith("RUNNING"):
                return f"ERROR {text}" if result.is_error else text


def family(pid: int) -> list[psutil.Process]:
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def megabytes(processes: Iterable[psutil.Process]) -> float:
    return sum(private_memory(process.pid) for process in processes) / 2**20


async def survivors(processes: Iterable[psutil.Process], seconds: float = 20) -> list[int]:
    """Those that are still running after they have had time to end."""

    def runs(process: psutil.Process) -> bool:
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    left = list(processes)
    with anyio.move_on_after(seconds):
        while left := list(filter(runs, left)):
            await anyio.sleep(0.02)
    return [process.pid for process in left]

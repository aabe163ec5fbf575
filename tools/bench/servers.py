"""The two servers behind one interface, each driven over stdio by a real MCP client.

Every method returns what the server said in a form that jobs can compare with the truth.
"""

import json
import os
import re
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import psutil
from mcp import Client, StdioServerParameters
from mcp.types import TextContent

from lean_mcp.project.project import Project
from tools.bench.texts import Change

PEER_REQUIREMENT = "lean-lsp-mcp==0.32.*"
_PEER_REMOTE_TOOLS = "lean_loogle,lean_leansearch,lean_leanfinder,lean_hammer_premise"
_CALL_SECONDS = 900


class CallFailed(Exception):
    """The server answered `isError`."""


@dataclass(frozen=True)
class Verdict:
    status: str  # PASS, SORRY, FAIL, or whatever else the server said
    error_lines: frozenset[int] = frozenset()


class Server(ABC):
    name: str

    def __init__(self, client: Client, root: Path, process: psutil.Process, startup: float) -> None:
        self._client = client
        self._process = process
        self.root = root
        self.startup = startup

    @classmethod
    @asynccontextmanager
    async def start(cls, launch: StdioServerParameters, root: Path) -> AsyncIterator[Self]:
        others = set(psutil.Process().children())
        started = time.perf_counter()
        async with Client(launch, mode="legacy") as client:
            await client.list_tools()
            startup = time.perf_counter() - started
            (process,) = set(psutil.Process().children()) - others
            yield cls(client, root, process, startup)

    async def call(self, tool: str, **arguments: Any) -> str:
        result = await self._client.call_tool(tool, arguments, read_timeout_seconds=_CALL_SECONDS)
        text = "\n".join(part.text for part in result.content if isinstance(part, TextContent))
        if result.is_error:
            raise CallFailed(f"{self.name}: {tool}: {text}")
        return text

    def _processes(self) -> list[psutil.Process]:
        return [self._process, *self._process.children(recursive=True)]

    def private_megabytes(self) -> float:
        """Memory that no file backs, so mapped .olean files do not count."""
        total = 0
        for process in self._processes():
            with suppress(psutil.NoSuchProcess):
                memory = process.memory_info()
                total += memory.rss - getattr(memory, "shared", 0)
        return total / 2**20

    def cpu_seconds(self) -> float:
        total = 0.0
        for process in self._processes():
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:2])
        return total

    @abstractmethod
    async def check(self, path: Path) -> Verdict: ...

    async def edit(self, path: Path, change: Change) -> Verdict:
        """Makes the change, and checks the file."""
        change.write(path)
        return await self.check(path)

    @abstractmethod
    async def run(self, code: str) -> tuple[Verdict, str]:
        """The snippet's verdict and output."""

    @abstractmethod
    async def goals(self, path: Path, line: int) -> str: ...

    @abstractmethod
    async def solving(self, path: Path, line: int, tactics: list[str]) -> list[bool]:
        """Whether each tactic closes the goal of the `sorry` on `line`."""


class Ours(Server):
    name = "lean-mcp"

    @staticmethod
    def launch(project: Project, data_dir: Path) -> StdioServerParameters:
        settings = {
            "LEAN_MCP_CACHE_DIR": str(project.settings.cache_dir),
            "LEAN_MCP_DATA_DIR": str(data_dir),
            "LEAN_MCP_REPLY_WITHIN": str(_CALL_SECONDS),
            # The same path for a call, but all starts cold and is in the process tree.
            "LEAN_MCP_SHARE": "false",
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }
        return StdioServerParameters(
            command=sys.executable,
            args=["-m", "lean_mcp"],
            env=os.environ | settings,
            cwd=project.root,
        )

    @staticmethod
    def _verdict(reply: str) -> Verdict:
        lines = re.findall(r"^(\d+):\d+ error", reply, re.MULTILINE)
        return Verdict(reply.split()[0], frozenset(map(int, lines)))

    async def check(self, path: Path) -> Verdict:
        return self._verdict(await self.call("lean_compile", path=str(path)))

    async def edit(self, path: Path, change: Change) -> Verdict:
        return self._verdict(await self.call("lean_edit", path=str(path), **asdict(change)))

    async def run(self, code: str) -> tuple[Verdict, str]:
        reply = await self.call("lean_run", code=code)
        return self._verdict(reply), reply

    async def goals(self, path: Path, line: int) -> str:
        return await self.call("lean_goals", path=str(path), line=line)

    async def solving(self, path: Path, line: int, tactics: list[str]) -> list[bool]:
        reply = await self.call("lean_try", path=str(path), line=line, tactics=tactics)
        solved = set(map(int, re.findall(r"^(\d+) solved", reply, re.MULTILINE)))
        return [number in solved for number in range(1, len(tactics) + 1)]


class Peer(Server):
    name = "lean-lsp-mcp"

    @staticmethod
    def install(folder: Path) -> Path:
        """Makes a virtual environment for the peer, whose dependencies are not ours."""
        command = folder / "bin" / "lean-lsp-mcp"
        if not command.exists():
            print(f"Installing {PEER_REQUIREMENT} in {folder}", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            pip = folder / "bin" / "pip"
            subprocess.run([pip, "install", "--quiet", PEER_REQUIREMENT], check=True)
        return command

    @staticmethod
    def launch(project: Project, command: Path) -> StdioServerParameters:
        ripgrep = project.settings.cache_dir / "ripgrep" / "bin"  # for its search
        path = os.pathsep.join(
            [str(project.toolchain.lean.parent), os.environ["PATH"], str(ripgrep)]
        )
        return StdioServerParameters(
            command=str(command),
            args=["--lean-project-path", ".", "--disable-tools", _PEER_REMOTE_TOOLS],
            # By default it keeps four files open; the memory job gives both servers eight.
            env={"PATH": path, "LEAN_LOG_LEVEL": "ERROR", "LEAN_LSP_MAX_OPEN_FILES": "8"},
            cwd=project.root,
        )

    async def _ask(self, tool: str, **arguments: Any) -> Any:
        return json.loads(await self.call(tool, **arguments))

    @staticmethod
    def _verdict(reply: dict[str, Any], messages: list[dict[str, Any]]) -> Verdict:
        if reply.get("partial") or reply.get("timed_out"):
            return Verdict("TIMEOUT")
        if errors := frozenset(m["line"] for m in messages if m["severity"] == "error"):
            return Verdict("FAIL", errors)
        return Verdict("SORRY" if any(m["category"] == "sorry" for m in messages) else "PASS")

    async def check(self, path: Path) -> Verdict:
        reply = await self._ask("lean_diagnostic_messages", file_path=str(path))
        return self._verdict(reply, reply["items"])

    async def run(self, code: str) -> tuple[Verdict, str]:
        reply = await self._ask("lean_run_code", code=code)
        messages = reply["diagnostics"]
        return self._verdict(reply, messages), "\n".join(m["message"] for m in messages)

    async def goals(self, path: Path, line: int) -> str:
        reply = await self._ask("lean_goal", file_path=str(path), line=line)
        return "\n".join((reply["goals_before"] or []) + (reply["goals_after"] or []))

    async def solving(self, path: Path, line: int, tactics: list[str]) -> list[bool]:
        reply = await self._ask(
            "lean_multi_attempt", file_path=str(path), line=line, snippets=tactics
        )
        return [
            not item["goals"] and all(m["severity"] != "error" for m in item["diagnostics"])
            for item in reply["items"]
        ]

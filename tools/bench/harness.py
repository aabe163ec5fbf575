"""What every job shares: the project, the servers, scratch files and the clock."""

import os
import random
import sys
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from subprocess import CompletedProcess
from typing import TypeVar

import anyio
from mcp import StdioServerParameters

from lean_mcp.project.header import Header
from lean_mcp.project.project import Project
from tools.bench.report import Row
from tools.bench.servers import Server, Verdict
from tools.bench.texts import Source

T = TypeVar("T")
PLAIN = "plain `lean`"


@dataclass
class Harness:
    project: Project
    folder: Path  # inside the project, and removed after the run
    launches: list[tuple[type[Server], StdioServerParameters]]
    lean_options: list[str]
    header: str
    rng: random.Random
    rounds: int
    edits: int
    sources: list[tuple[Source, float]] = field(default_factory=list)  # with plain lean's seconds
    numbers: "count[int]" = field(default_factory=lambda: count(1))

    @property
    def has_mathlib(self) -> bool:
        return "Mathlib" in self.header

    @property
    def slow_rounds(self) -> int:
        """For jobs in which one sample takes the peer many seconds."""
        return max(1, self.rounds // 5)

    def new_file(self, text: str) -> Path:
        path = self.folder / f"File{next(self.numbers)}.lean"
        path.write_text(text, encoding="utf-8")
        return path

    @asynccontextmanager
    async def servers(self, *, peer: bool = True) -> AsyncIterator[list[Server]]:
        """Fresh servers, ours first, in a project without the files of earlier jobs."""
        for path in self.folder.iterdir():
            path.unlink()
        async with AsyncExitStack() as stack:
            yield [
                await stack.enter_async_context(kind.start(launch, self.project.root))
                for kind, launch in self.launches[: None if peer else 1]
            ]

    async def _lean(self, text: str) -> CompletedProcess[bytes]:
        return await run_lean(self.project, self.lean_options, self.new_file(text))

    async def lean_output(self, text: str) -> str:
        return (await self._lean(text)).stdout.decode()

    async def plain_lean(self, text: str) -> tuple[bool, float]:
        """Whether one cold run of `lean` accepts `text` with no `sorry`, and its seconds."""
        done, seconds = await timed(self._lean(text))
        return done.returncode == 0 and b"sorry" not in done.stdout, seconds


async def lean_options(project: Project, path: Path) -> list[str]:
    """The options that Lake gives a file, as flags of `lean`."""
    setup = await project.setup(Header(False, ()), path, say)
    return [
        f"-D{name}={str(value).lower() if isinstance(value, bool) else value}"
        for name, value in setup.options.items()
    ]


async def run_lean(project: Project, options: list[str], path: Path) -> CompletedProcess[bytes]:
    search_path = os.pathsep.join(map(str, project.lean_path))
    return await anyio.run_process(
        [project.toolchain.lean, *options, path],
        cwd=project.root,
        env=project.toolchain.env() | {"LEAN_PATH": search_path},
        check=False,
    )


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


async def timed(work: Awaitable[T]) -> tuple[T, float]:
    started = time.perf_counter()
    result = await work
    return result, time.perf_counter() - started


async def settle(servers: list[Server], quiet: float = 0.1) -> None:
    """Waits until no server works in the background, so that none pays for another's work."""
    with anyio.move_on_after(600 * quiet):
        while True:
            before = sum(server.cpu_seconds() for server in servers)
            await anyio.sleep(quiet)
            if sum(server.cpu_seconds() for server in servers) - before < quiet / 4:
                return


async def time_check(
    row: Row, server: Server, path: Path, text: str, expected: Verdict, who: str | None = None
) -> None:
    """Writes `text` on disk and times the server's check of it."""
    path.write_text(text, encoding="utf-8")
    verdict, seconds = await timed(server.check(path))
    row.add(who or server.name, seconds)
    row.expect(server.name, verdict == expected, f"{row.job}: expected {expected}, got {verdict}")

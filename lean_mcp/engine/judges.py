"""Warm judge processes. Each has imported one set of trusted modules and serves one call at a time.

A judge whose call is cut short is killed, so a late reply can never be taken for another's.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio

from lean_mcp.project.own_programs import build_executable
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress
from lean_mcp.project.trusted_libraries import trusted_path, versions
from lean_mcp.system.process import Child
from safeverify.facts import JUDGE_SOURCES, Module, opening, request
from safeverify.problem import Problem

Key = tuple[frozenset[Module], tuple[tuple[str, str], ...], str]

_NO_DECLARATIONS = "0 "
_PATIENCE_SECONDS = 0.1


async def build_judge(project: Project, progress: Progress) -> Path:
    cache = project.settings.cache_dir
    return await build_executable(project.toolchain, JUDGE_SOURCES, "judge", cache, progress)


@dataclass
class Judge:
    child: Child
    key: Key
    cold: bool = True

    async def warm(self, problem: Problem, seconds: float) -> None:
        """Waits until a new judge has imported, and walked what a statement rests on."""
        if self.cold:
            with anyio.fail_after(seconds):
                await self.ask(request(problem, _NO_DECLARATIONS))
            self.cold = False

    async def ask(self, line: bytes) -> bytes:
        try:
            await self.child.send(line)
            return await self.child.receive()
        except anyio.get_cancelled_exc_class():
            self.child.kill()
            raise


@dataclass
class Judges:
    project: Project
    progress: Progress
    _executable: Path | None = None
    _idle: list[Judge] = field(default_factory=list)
    """Least recently used first."""
    _busy: list[Judge] = field(default_factory=list)
    _freed: anyio.Event = field(default_factory=anyio.Event)
    _warming: dict[Key, anyio.Event] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._turns = anyio.Semaphore(self.project.settings.max_judges)

    @asynccontextmanager
    async def lease(
        self, modules: frozenset[Module], *, build: str = "", warming: bool = False
    ) -> AsyncIterator[Judge]:
        """`build` marks those of the project's modules that the problem has pinned, if any.

        Other calls wait for a judge that is `warming`, since their own would be no sooner.
        """
        key = (modules, tuple(sorted(versions(self.project, modules).items())), build)
        while event := self._warming.get(key):
            await event.wait()
        if warming:
            self._warming[key] = anyio.Event()
        try:
            async with self._turns:
                judge = await self._take(key)
                self._busy.append(judge)
                try:
                    yield judge
                finally:
                    self._busy.remove(judge)
                    self._idle.append(judge)
                    self._freed.set()
                    self._freed = anyio.Event()
                    await self._trim(self.project.settings.max_judges)
        finally:
            if warming:
                self._warming.pop(key).set()

    async def aclose(self) -> None:
        await self._trim(0)

    async def _take(self, key: Key) -> Judge:
        # Most checks take far less time than a new judge needs to start.
        with anyio.move_on_after(_PATIENCE_SECONDS):
            while key in (j.key for j in self._busy) and key not in (j.key for j in self._idle):
                await self._freed.wait()
        for judge in reversed(self._idle):
            if judge.key == key and judge.child.alive:
                self._idle.remove(judge)
                return judge
        self._executable = self._executable or await build_judge(self.project, self.progress)
        search = trusted_path(self.project, pinned=bool(key[2]))
        launch = self.project.launch([self._executable], lean_path=search)
        limit = self.project.toolchain.judge_memory_mb(self.project.settings.worker_memory_mb)
        child = Child(replace(launch, memory_mb=limit))
        await child.send(opening(key[0]))
        return Judge(child, key)

    async def _trim(self, keep: int) -> None:
        budget = self.project.settings.worker_memory_mb << 19
        fit = [j for j in self._idle if j.child.alive and j.child.memory() < budget]
        kept = fit[max(0, len(fit) - keep) :]
        dropped, self._idle = [j for j in self._idle if j not in kept], kept
        with anyio.CancelScope(shield=True):
            for judge in dropped:
                await judge.child.aclose()

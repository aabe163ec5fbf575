"""The judge processes of a project. Each has imported one set of trusted modules.

They live in the pool under an owner of their own, so no process is ever both worker and judge.
A judge whose call is cut short is killed, so a late reply can never be taken for another's.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import anyio

from lean_mcp.engine.pool import Claim, GaveWay, Pool
from lean_mcp.engine.scheduling import Demand, Key, Owner
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.own_programs import build_executable
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress
from lean_mcp.project.trusted_libraries import trusted_path, versions
from lean_mcp.system.process import Child, ChildDied
from safeverify.facts import JUDGE_SOURCES, Module, opening, request
from safeverify.problem import Problem

T = TypeVar("T")

_NO_DECLARATIONS = "0 "
_RETRIES = 2


class SlowImports(LeanMcpError):
    """A new judge did not load its imports in time, which says nothing about a proof."""


async def build_judge(project: Project, progress: Progress) -> Path:
    cache = project.settings.cache_dir
    return await build_executable(project.toolchain, JUDGE_SOURCES, "judge", cache, progress)


@dataclass
class Judge:
    child: Child
    retired: bool = False
    documents: Mapping[str, Source] = field(default_factory=dict)
    """It keeps none."""

    async def ask(self, line: bytes) -> bytes:
        try:
            await self.child.send(line)
            return await self.child.receive()
        except BaseException:
            self.retired = True
            self.child.kill()
            raise


class Judges:
    def __init__(self, project: Project, pool: Pool, progress: Progress) -> None:
        self._project = project
        self._pool = pool
        self._progress = progress
        self._owner = Owner("judge", project.settings.max_judges)
        self._executable: Path | None = None

    async def run(
        self,
        work: Callable[[Judge], Awaitable[T]],
        problem: Problem | None,
        modules: frozenset[Module],
        *,
        build: str = "",
        load_seconds: float = 0,
    ) -> T:
        """Gives `work` a judge that has imported the `modules`. Raises `ChildDied`, `SlowImports`.

        `build` marks those of the project's modules that the problem has pinned, if any. The work
        starts again if it gives way, or if the user or the system kills the judge.
        """
        pinned = bool(build)
        key = Key(
            (modules, pinned), repr((sorted(versions(self._project, modules).items()), build))
        )

        async def load(judge: Judge) -> None:
            """Also has it walk what the statement rests on, which later calls need not repeat."""
            with anyio.move_on_after(max(load_seconds, self._project.settings.timeout)):
                await judge.child.send(opening(modules))
                if problem:
                    await judge.ask(request(problem, _NO_DECLARATIONS))
                return
            raise SlowImports("the judge did not load the imports in time")

        gave_way, retries = None, _RETRIES
        while True:
            claim = Claim(Demand(self._owner, key), lambda: self._spawn(pinned), load, gave_way)
            try:
                async with self._pool.lease(claim) as judge:
                    return await work(judge)
            except GaveWay as way:
                gave_way = way
            except ChildDied as death:
                if (retries := retries - 1) < 0 or not death.from_outside:
                    raise

    async def aclose(self) -> None:
        await self._pool.dismiss(self._owner)

    async def _spawn(self, pinned: bool) -> Judge:
        project = self._project
        self._executable = self._executable or await build_judge(project, self._progress)
        launch = project.launch([self._executable], lean_path=trusted_path(project, pinned=pinned))
        limit = project.toolchain.judge_memory_mb(project.settings.worker_memory_mb)
        return Judge(Child(replace(launch, memory_mb=limit)))

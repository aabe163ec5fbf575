"""The one door to Lean for the layers above: a typed request about a text, and its reply."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio

from lean_mcp.engine.backend import Backend
from lean_mcp.engine.background import Background
from lean_mcp.engine.builds.shortcuts import ModuleResult
from lean_mcp.engine.builds.sources import NoShortcut
from lean_mcp.engine.choice import Choice, choose
from lean_mcp.engine.lean_process import Work
from lean_mcp.engine.operations.request import R, Request
from lean_mcp.engine.parts import PARTS
from lean_mcp.engine.pool import Pool
from lean_mcp.engine.source import Opening, Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import Header
from lean_mcp.project.idle_build import when_idle
from lean_mcp.project.lake import ImportFailure, ImportsFailed, Setup
from lean_mcp.project.lakelog import BYTE_ORDER_MARK
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress


def _silent(_: str) -> None:
    pass


class Engine:
    """The first request chooses the backend, which may mean building the worker."""

    def __init__(self, project: Project, pool: Pool, tasks: Background, progress: Progress) -> None:
        self._project = project
        self._pool = pool
        self._tasks = tasks
        self._progress = progress
        self._choice: Choice | None = None
        self._choosing = anyio.Lock()

    async def call(
        self,
        request: Request[R],
        source: Source,
        timeout: float | None = None,
        *,
        tactic_timeout: float | None = None,
        role: str = "edit",
    ) -> R:
        """Raises `Unfinished` if the imports fail or Lean is stopped.

        Building and loading imports does not count towards `timeout`. Processes are never shared
        between roles.
        """
        opening = Opening(await self.header(source.text), source.path, source.lakefile_options)
        work = Work(source, timeout or self._project.settings.timeout, tactic_timeout)
        return await (await self.backend()).perform(request, work, opening, role)

    async def header(self, text: str) -> Header:
        """Raises `ImportsFailed` if the header does not parse."""
        if text.startswith("\ufeff"):
            raise ImportsFailed([ImportFailure(None, 1, 1, BYTE_ORDER_MARK)])
        return await (await self.backend()).header(text)

    async def warm(self, text: str, role: str = "edit", *, native: bool = False) -> None:
        """Has a process load the imports of a text. `native` is as in `ExportText`."""
        opening = Opening(await self.header(text), None)
        await (await self.backend()).warm(text, opening, role, native)

    def recent(self) -> list[Opening]:
        """What the latest calls imported, the last one first."""
        return self._choice.backend.dispatcher.recent() if self._choice else []

    async def rewarm(self, wanted: list[Opening]) -> None:
        """Builds and loads those imports that have changed. A call that needs Lake goes first."""
        backend = await self.backend()
        for opening in wanted:
            with suppress(LeanMcpError):
                if not (setup := await self._quick_setup(opening)):
                    build = partial(self._project.setup, opening.header, opening.path, _silent)
                    built = await when_idle(self._project, build)
                    setup = built and (await self._quick_setup(opening) or built)
                if setup:
                    await backend.dispatcher.preload(opening, setup)

    async def _quick_setup(self, opening: Opening) -> Setup | None:
        if shortcuts := await (await self.backend()).shortcuts():
            with suppress(NoShortcut):
                return await shortcuts.setup(opening)
            return None
        return self._project.known_setup(opening.header, opening.path)

    async def check_modules(
        self, paths: Sequence[Path], timeout: float | None = None
    ) -> dict[Path, ModuleResult]:
        """The results of these files and their imports. Any that it leaves out need a `Check`."""
        if shortcuts := await (await self.backend()).shortcuts():
            with suppress(NoShortcut, ImportsFailed):
                return await shortcuts.check_modules(paths, timeout)
        return {}

    async def remember_builds(self, *, idle: bool = False) -> None:
        """Call it before a file is written, since Lake cannot vouch for a build after that.

        With `idle`, it does nothing while a Lake is at work.
        """
        layout = self._project.layout
        built = layout.lakefile is not None and layout.lakefile.lib_dir.is_dir()
        if built and self._project.is_laid_out(layout):
            with suppress(LeanMcpError):
                if shortcuts := await (await self.backend()).shortcuts():
                    await shortcuts.remember_builds(idle=idle)

    def take_corrections(self) -> list[str]:
        """Where Lake's build has contradicted an earlier answer, since this was last asked."""
        follow_up = self._choice.backend.follow_up if self._choice else None
        return follow_up.take_corrections() if follow_up else []

    def standing_corrections(self) -> list[str]:
        """The same, until the file that Lake failed on is changed or built."""
        follow_up = self._choice.backend.follow_up if self._choice else None
        return follow_up.standing_corrections() if follow_up else []

    async def choice(self) -> Choice:
        """The backend in use, and why."""
        if self._choice is None:
            async with self._choosing:
                self._choice = self._choice or await choose(
                    self._project, self._pool, self._tasks, self._progress
                )
        return self._choice

    async def backend(self) -> Backend:
        """Call it ahead of a batch of work, so that no item is blamed for the set-up."""
        return (await self.choice()).backend

    async def prepare(self, *requests: type) -> None:
        """As `backend`, with the parts that serve these kinds of request."""
        if parts := (await self.choice()).parts:
            for part in PARTS:
                if not set(requests).isdisjoint(part.requests):
                    await parts.libraries(part)

    async def aclose(self) -> None:
        if self._choice:
            if self._choice.parts:
                self._choice.parts.stop_building()
            if follow_up := self._choice.backend.follow_up:
                follow_up.close()
            await self._choice.backend.dispatcher.aclose()

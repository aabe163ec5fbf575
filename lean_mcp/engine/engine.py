"""The one door to Lean for the layers above: a typed request about a text, and its reply."""

import anyio

from lean_mcp.engine.backend import Backend
from lean_mcp.engine.background import Background
from lean_mcp.engine.choice import Choice, choose
from lean_mcp.engine.lean_process import Work
from lean_mcp.engine.operations.request import R, Request
from lean_mcp.engine.parts import EXPORT
from lean_mcp.engine.pool import Pool
from lean_mcp.engine.source import Opening, Source
from lean_mcp.project.header import Header
from lean_mcp.project.lake import ImportFailure, ImportsFailed
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress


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
            cause = (
                "the text starts with a byte-order mark, which Lean rejects. Save it without one"
            )
            raise ImportsFailed([ImportFailure(None, 1, 1, cause)])
        return await (await self.backend()).header(text)

    async def warm(self, text: str, role: str = "edit") -> None:
        """Has a process load the imports of a text."""
        opening = Opening(await self.header(text), None)
        await (await self.backend()).warm(text, opening, role)

    def recent(self) -> list[Opening]:
        """What the latest calls imported, the last one first."""
        return self._choice.backend.dispatcher.recent() if self._choice else []

    async def rewarm(self, wanted: list[Opening]) -> None:
        """Builds and loads those imports that have changed."""
        await (await self.backend()).dispatcher.rewarm(wanted)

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

    async def prepare_for_problems(self) -> None:
        """As `backend`, for a batch of problems, which all need the part that exports."""
        if parts := (await self.choice()).parts:
            await parts.libraries(EXPORT)

    async def aclose(self) -> None:
        if self._choice:
            if self._choice.parts:
                self._choice.parts.stop_building()
            await self._choice.backend.dispatcher.aclose()

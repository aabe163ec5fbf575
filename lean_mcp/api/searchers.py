"""A workspace's searchers, made and imported on first use: they would slow the server's start."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio.to_thread import run_sync

from lean_mcp.engine.background import Background
from lean_mcp.engine.engine import Engine
from lean_mcp.engine.operations.searching import PrepareLibrarySearch
from lean_mcp.engine.pool import Pool
from lean_mcp.engine.source import Source
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress

if TYPE_CHECKING:
    from lean_mcp.search.local import LocalSearch
    from lean_mcp.search.remote import RemoteSearch

# So that a burst of calls on many workers does not warm them all at once.
_WARMING_SECONDS = 30


class Searchers:
    def __init__(
        self,
        project: Project,
        engine: Engine,
        tasks: Background,
        read: Callable[[Path], str],
        progress: Progress,
    ) -> None:
        self._project = project
        self._engine = engine
        self._tasks = tasks
        self._read = read
        self._progress = progress
        self._local: LocalSearch | None = None
        self._remote: RemoteSearch | None = None
        self._next_warming = 0.0

    async def local(self) -> "LocalSearch":
        if self._local is None:
            # numpy takes a while to import, and other calls must go on.
            await run_sync(importlib.import_module, "lean_mcp.search.local")
            from lean_mcp.search.local import LocalSearch
            from lean_mcp.search.search_state import SearchState

            backend = await self._engine.backend()
            if self._local is None:
                state = SearchState(
                    self._project, self._engine, backend, self._tasks, self._read, self._progress
                )
                self._local = LocalSearch(state)
        return self._local

    def expect_library_search(self, source: Source, pool: Pool) -> None:
        """Has the text's worker get ready for `exact?` in the background, if memory is plenty."""
        if (now := anyio.current_time()) < self._next_warming:
            return
        self._next_warming = now + _WARMING_SECONDS

        async def warm() -> None:
            if sum(worker.memory for worker in pool.workers()) < pool.budget / 4:
                await self._engine.call(PrepareLibrarySearch(wait=False), source)

        self._tasks.start(warm)

    async def remote(self) -> "RemoteSearch":
        if self._remote is None:
            await run_sync(importlib.import_module, "lean_mcp.search.remote")
        from lean_mcp.search.remote import RemoteSearch

        self._remote = self._remote or RemoteSearch(self._project.settings)
        return self._remote

    async def aclose(self) -> None:
        if remote := self._remote:
            self._remote = None
            await remote.aclose()

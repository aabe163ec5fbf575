"""A workspace's searchers, made and imported on first use: they would slow the server's start."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from anyio.to_thread import run_sync

from lean_mcp.engine.background import Background
from lean_mcp.engine.engine import Engine
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress

if TYPE_CHECKING:
    from lean_mcp.search.local import LocalSearch
    from lean_mcp.search.remote import RemoteSearch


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

    async def local(self) -> "LocalSearch":
        if self._local is None:
            # numpy takes a while to import, and other calls must go on.
            await run_sync(importlib.import_module, "lean_mcp.search.local")
            from lean_mcp.search.local import LocalSearch
            from lean_mcp.search.search_scope import SearchState

            backend = await self._engine.backend()
            if self._local is None:
                state = SearchState(
                    self._project, self._engine, backend, self._tasks, self._read, self._progress
                )
                self._local = LocalSearch(state, self._tasks)
        return self._local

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

"""A workspace's searchers, made and imported on first use: they would slow the server's start."""

import importlib
from typing import TYPE_CHECKING

from anyio.to_thread import run_sync

from lean_mcp.api.workspace import Workspace

if TYPE_CHECKING:
    from lean_mcp.search.local import LocalSearch
    from lean_mcp.search.remote import RemoteSearch


class Searchers:
    def __init__(self, ws: Workspace) -> None:
        self.started: LocalSearch | None = None
        self._ws = ws
        self._remote: RemoteSearch | None = None

    async def local(self) -> "LocalSearch":
        if self.started is None:
            # numpy and scipy take a while to import, and other calls must go on.
            await run_sync(importlib.import_module, "lean_mcp.search.local")
            from lean_mcp.search.local import LocalSearch
            from lean_mcp.search.search_scope import SearchState

            ws = self._ws
            project, engine = await ws.project(), await ws.engine()
            self.started = self.started or LocalSearch(
                SearchState(project, engine, ws.tasks, ws.read, ws.progress), ws.tasks
            )
        return self.started

    def remote(self) -> "RemoteSearch":
        from lean_mcp.search.remote import RemoteSearch

        self._remote = self._remote or RemoteSearch(self._ws.settings)
        return self._remote

    async def aclose(self) -> None:
        if self._remote:
            await self._remote.aclose()

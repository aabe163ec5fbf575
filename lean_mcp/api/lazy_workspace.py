"""A workspace for a server, which answers before the project is open and outlives its toolchain."""

import itertools
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from typing import Self

import anyio

from lean_mcp.api.workspace import Workspace, to_stderr
from lean_mcp.engine.background import Background
from lean_mcp.engine.pool import Pool
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.root import find_root
from lean_mcp.project.toolchain import Progress
from lean_mcp.project.warm_up import warming_up
from lean_mcp.project.watch import watch
from lean_mcp.settings import Settings

_QUIET_SECONDS = 1.0


class LazyWorkspace:
    def __init__(
        self, settings: Settings, tasks: Background, pool: Pool, opened: Workspace | None = None
    ) -> None:
        self.settings = settings
        self.tasks = tasks
        self.pool = pool
        self.show: Progress = to_stderr
        """Tells the user of a step of set-up or of a build."""
        self.numbers: Iterator[int] = itertools.count(1)
        """For state handles. Set it before the first `get`."""
        self.status = ""
        """The latest step of set-up or of a build."""
        self._opened = opened
        self._opening = anyio.Lock()

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings, pool: Pool | None = None) -> AsyncIterator[Self]:
        """As `Workspace.open`, but nothing is set up until the first `get`."""
        async with Background.open() as tasks:
            yield cls(settings, tasks, pool or Pool(settings, tasks))

    async def get(self) -> Workspace:
        """The open workspace, which is a new one if `lean-toolchain` has changed.

        Call it for each operation. Raises `LeanMcpError` if the project cannot be set up.
        """
        if self._opened and not self._opened.project.toolchain_changed():
            self._opened.journal.recover()
            return self._opened
        async with self._opening:
            if (old := self._opened) and old.project.toolchain_changed():
                self._opened = None
                await old.aclose()
            self._opened = self._opened or await Workspace.create(
                self.settings, self.tasks, self.pool, self._note, self.numbers
            )
            return self._opened

    def take_corrections(self) -> list[str]:
        ws = self._opened
        return [*ws.journal.take_news(), *ws.engine.take_corrections()] if ws else []

    async def stay_warm(self) -> None:
        """Does ahead of time what a call would wait for: now, and whenever the project's files
        change. It runs until it is cancelled."""
        with warming_up(), suppress(LeanMcpError, OSError):  # The first call reports it.
            ws = await self.get()
            self.tasks.start(self._remember_builds)
            await ws.engine.warm(ws.library_imports())
        scope = anyio.CancelScope()

        def changed() -> None:
            nonlocal scope
            scope.cancel()
            self.tasks.start(self._rewarm, scope := anyio.CancelScope())

        if self.settings.watch:
            await watch(find_root(self.settings), changed)

    async def _remember_builds(self) -> None:
        """Keeps up with the user's own builds, ahead of an edit that no tool of ours makes."""
        with warming_up():
            while True:
                if self._opened:
                    await self._opened.engine.remember_builds(idle=True)
                await anyio.sleep(_QUIET_SECONDS)

    async def _rewarm(self, scope: anyio.CancelScope) -> None:
        with scope, warming_up():
            await anyio.sleep(_QUIET_SECONDS)
            recent = self._opened.engine.recent() if self._opened else []
            await (await self.get()).engine.rewarm(recent)

    def _note(self, step: str) -> None:
        self.status = step
        self.show(step)

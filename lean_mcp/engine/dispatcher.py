"""Gets a request to a warm process that has the text's current imports, building them if needed."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

import anyio

from lean_mcp.engine.activity import activity
from lean_mcp.engine.background import Background
from lean_mcp.engine.lean_process import LeanProcess, Spawn, Work
from lean_mcp.engine.operations.checking import Check
from lean_mcp.engine.operations.request import R, Request, WorkerFailure
from lean_mcp.engine.pool import Claim, GaveWay, Pool
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.scheduling import Demand, Key, Owner
from lean_mcp.engine.source import Opening
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.lake import ImportFailure, ImportsFailed, Setup
from lean_mcp.project.project import Project
from lean_mcp.project.running_lake import user_is_building
from lean_mcp.project.toolchain import Progress
from lean_mcp.system.stamps import Stamps

_KEPT_WARM = 3
_RETRIES = 3

_Load = Callable[[LeanProcess], Awaitable[None]]


class Dispatcher:
    def __init__(
        self,
        project: Project,
        pool: Pool,
        tasks: Background,
        progress: Progress,
        spawn: Spawn,
        *,
        one_file: bool = False,
    ) -> None:
        """With `one_file` a process serves one file, and otherwise all with the same header."""
        self.spawn = spawn
        """Starts a process that has imported nothing. Outside the pool, the caller must end it."""
        self._project = project
        self._pool = pool
        self._owner = Owner("worker")
        self._tasks = tasks
        self._progress = progress
        self._one_file = one_file
        self._closed = False
        self._in_use: dict[Opening, Key] = {}
        """What the latest calls imported, the last one last."""
        self._rewarming: tuple[Opening, anyio.CancelScope] | None = None

    async def perform(
        self,
        request: Request[R],
        work: Work,
        opening: Opening,
        role: str,
        given: Setup | None = None,
    ) -> R:
        """Tries again if the process is lost for a reason that is not the text's.

        With a `given` setup, Lake is not asked.
        """
        gave_way, retries, joins = None, _RETRIES, isinstance(request, Check)
        while True:
            setup = opening.adjusted(given) if given else await self.setup(opening)
            key, load = self._plan(opening, setup, role)
            if role == "edit":
                self._note_use(opening, key)
            claim = Claim(Demand(self._owner, key, work.source, joins), self.spawn, load, gave_way)
            try:
                async with self._pool.lease(claim) as process:
                    try:
                        reply = await process.call(request, replace(work, module=setup.module_name))
                        if role == "edit":
                            self._project.keep_certificates(process.child, work.source.path)
                        return reply
                    finally:
                        if (process.retired or not process.child.alive) and not self._closed:
                            self._tasks.start(self._pool.preload, claim.spare())
            except GaveWay as way:
                gave_way = way
            except Stopped:
                if (retries := retries - 1) < 0 or not claim.killed_from_outside:
                    raise
            except ImportsFailed:
                # Another Lake may have replaced a file while the process was loading it.
                if given or (retries := retries - 1) < 0:
                    raise
                await self._project.refresh_setup(opening.header, opening.path, self._progress)
                if await self.setup(opening) == setup:
                    raise

    async def perform_anywhere(self, request: Request[R], work: Work) -> R:
        """For a request that needs no imports."""
        retries = _RETRIES
        while True:
            try:
                async with self._pool.lease(
                    Claim(Demand(self._owner, None), self.spawn)
                ) as process:
                    return await process.call(request, work)
            except (Stopped, GaveWay):  # An idle process can die unseen.
                if (retries := retries - 1) < 0:
                    raise

    async def warm(self, opening: Opening, role: str) -> None:
        """Has a process load these imports."""
        key, load = self._plan(opening, await self.setup(opening), role)
        async with self._pool.lease(Claim(Demand(self._owner, key), self.spawn, load)):
            pass

    def recent(self) -> list[Opening]:
        """What the latest calls imported, the last one first."""
        return list(reversed(self._in_use))

    async def rewarm(self, wanted: list[Opening]) -> None:
        """Builds and loads those imports that have changed. A call that needs Lake goes first."""
        for opening in wanted:
            with anyio.CancelScope() as scope, suppress(LeanMcpError):
                self._rewarming = (opening, scope)
                if self._project.known_setup(opening.header, opening.path) is None:
                    # Two Lakes that build one module at once can spoil each other's files.
                    while await anyio.to_thread.run_sync(user_is_building, self._project.root):
                        await anyio.sleep(1)
                setup = await self._project.setup(opening.header, opening.path, lambda _: None)
                self._rewarming = None
                key, load = self._plan(opening, opening.adjusted(setup), "edit")
                if key != self._in_use.get(opening):
                    self._note_use(opening, key)
                    await self._pool.preload(Claim(Demand(self._owner, key), self.spawn, load))
        self._rewarming = None

    async def setup(self, opening: Opening) -> Setup:
        """Builds the imports, and notes them as an input of the running call."""
        header, path, project = opening.header, opening.path, self._project
        if (setup := project.known_setup(header, path)) is None:
            if self._rewarming and self._rewarming[0] != opening:
                self._rewarming[1].cancel()
            began = time.time_ns()
            try:
                setup = await project.setup(header, path, self._progress)
            except ImportsFailed as failed:
                broken = Stamps(project.root / e.path for e in failed.errors if e.path)
                seen = not broken.changed_between(began, time.time_ns())
                activity().inputs[header, path] = lambda: seen and broken.current()
                activity().unknown_inputs = True
                raise
        activity().inputs.setdefault(
            (header, path), lambda: project.known_setup(header, path) == setup
        )
        return opening.adjusted(setup)

    async def aclose(self) -> None:
        self._closed = True
        await self._pool.dismiss(self._owner)

    def _note_use(self, opening: Opening, key: Key) -> None:
        self._in_use.pop(opening, None)
        self._in_use[opening] = key
        if len(self._in_use) > _KEPT_WARM:
            del self._in_use[next(iter(self._in_use))]

    def _plan(self, opening: Opening, setup: Setup, role: str) -> tuple[Key, _Load]:
        """Which processes can serve a source, and how to make one."""

        async def load(process: LeanProcess) -> None:
            activity().status = "Loading imports"
            try:
                await process.load(opening, setup, self._project.settings.timeout, role)
            except WorkerFailure as failure:
                raise ImportsFailed([ImportFailure(None, 1, 1, str(failure))]) from None

        shared = opening if self._one_file else opening.header
        how = repr((setup.options, setup.plugins, setup.dynlibs))
        return Key((role, shared, how, setup.lean_path), setup.stamp), load

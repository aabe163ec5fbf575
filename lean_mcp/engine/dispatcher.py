"""Gets a request to a warm process that has the text's current imports, building them if needed."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from lean_mcp.engine.activity import activity
from lean_mcp.engine.background import Background
from lean_mcp.engine.lean_process import LeanProcess, Spawn, Work
from lean_mcp.engine.operations.building import BuildModule
from lean_mcp.engine.operations.checking import Check
from lean_mcp.engine.operations.request import R, Request, WorkerFailure
from lean_mcp.engine.pool import Claim, GaveWay, Pool
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.scheduling import Demand, Key, Owner
from lean_mcp.engine.source import Opening
from lean_mcp.project.lake import ImportFailure, ImportsFailed, Setup
from lean_mcp.project.project import Project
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
        self.cores = pool.cores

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
        gave_way, retries, joins = None, _RETRIES, isinstance(request, Check | BuildModule)
        while True:
            setup = opening.adjusted(given) if given else await self.setup(opening)
            key, load = self._plan(opening, setup, role)
            if role == "edit" and not work.passing:
                self._note_use(opening, key)
            claim = Claim(Demand(self._owner, key, work.source, joins), self.spawn, load, gave_way)
            try:
                async with self._pool.lease(claim) as process:
                    try:
                        reply = await process.call(request, replace(work, module=setup.module_name))
                        if role == "edit":
                            self._project.keep_certificates(process.child, work.source.path)
                        if work.collect:
                            work.collect(reply, process.child.scratch)
                        return reply
                    finally:
                        lost = process.retired or not process.child.alive
                        if lost and not (self._closed or work.passing):
                            self._tasks.start(self._pool.preload, claim.spare())
            except GaveWay as way:
                gave_way = way
            except Stopped as stopped:
                blameless = stopped.quit and role == "edit" and retries == _RETRIES
                if (retries := retries - 1) < 0 or not (blameless or claim.killed_from_outside):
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

    async def warm(self, opening: Opening, role: str, given: Setup | None = None) -> None:
        """Has a process load these imports."""
        key, load = self._plan(opening, given or await self.setup(opening), role)
        async with self._pool.lease(Claim(Demand(self._owner, key), self.spawn, load)):
            pass

    def recent(self) -> list[Opening]:
        """What the latest calls imported, the last one first."""
        return list(reversed(self._in_use))

    async def preload(self, opening: Opening, setup: Setup) -> None:
        """Has a process load these imports, if they are not those that it had in the last call."""
        key, load = self._plan(opening, opening.adjusted(setup), "edit")
        if key != self._in_use.get(opening):
            self._note_use(opening, key)
            await self._pool.preload(Claim(Demand(self._owner, key), self.spawn, load))

    def held_text(self, document: str) -> str | None:
        """The latest text that any process holds under this name."""
        held = self._pool.holding(self._owner, document)
        return held[-1][1].text if held else None

    def holds(self, document: str, opening: Opening, setup: Setup) -> bool:
        key, _ = self._plan(opening, opening.adjusted(setup), "edit")
        return any(found == key for found, _ in self._pool.holding(self._owner, document))

    def release(self, document: str) -> None:
        """Ends the idle processes that hold nothing else."""
        self._pool.release(self._owner, document)

    async def setup(self, opening: Opening) -> Setup:
        """Builds the imports, and notes them as an input of the running call."""
        header, path, project = opening.header, opening.path, self._project
        if (setup := project.known_setup(header, path)) is None:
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
            if not setup.unchanged():
                raise ImportsFailed([ImportFailure(None, 1, 1, "An import was built anew.")])

        shared = opening if self._one_file else opening.header
        how = repr((setup.options, setup.plugins, setup.dynlibs))
        return Key((role, shared, how, setup.lean_path), setup.stamp), load

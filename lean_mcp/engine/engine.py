"""Runs a worker operation on a text, in a warm process that has the text's current imports."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import TaskGroup

from lean_mcp.engine.activity import ACTIVITY, Activity, activity
from lean_mcp.engine.pool import Claim, GaveWay, Key, Load, Pool, Spawn
from lean_mcp.engine.report import Stopped, Unsupported
from lean_mcp.engine.source import Source, normalise
from lean_mcp.engine.worker import Json, Worker, WorkerFailure
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.build import build_executable
from lean_mcp.project.header import Header, Import
from lean_mcp.project.lake import ImportFailure, ImportsFailed, Setup
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress
from lean_mcp.project.watch import user_is_building

__all__ = ["Engine", "Stopped", "Unsupported", "build_worker"]

_HEADER_CHARS = 4096
_KEPT_HEADERS = 256
_KEPT_WARM = 3
_RETRIES = 3
_NOTHING = Source("")


async def build_worker(project: Project, progress: Progress) -> Path:
    sources = Path(__file__).parent.parent / "worker"
    return await build_executable(
        project.toolchain, sources, "worker", project.settings.cache_dir, progress
    )


class Engine:
    def __init__(
        self, project: Project, executable: Path, pool: Pool, tasks: TaskGroup, progress: Progress
    ) -> None:
        self._project = project
        self._settings = project.settings
        self._tasks = tasks
        self._progress = progress
        self._pool = pool
        self._spawn: Spawn = lambda: project.spawn(executable)
        self._closed = False
        self._in_use: dict[tuple[Header, Path | None], Key] = {}
        """What the latest calls imported, the last one last."""
        self._rewarming: tuple[tuple[Header, Path | None], anyio.CancelScope] | None = None
        self._headers: dict[str, Header] = {}

    async def header(self, text: str) -> Header:
        """Raises `ImportsFailed` if the header does not parse."""
        if text.startswith("\ufeff"):
            cause = (
                "the text starts with a byte-order mark, which Lean rejects. Save it without one"
            )
            raise ImportsFailed([ImportFailure(None, 1, 1, cause)])
        start = text[:_HEADER_CHARS]
        if header := self._headers.get(start):
            return header
        reply = await self._parse_header(start)
        # The start of the text decides only if the header ends well inside it.
        decided = start == text or (not reply["notes"] and reply["end"] < _HEADER_CHARS // 2)
        if not decided:
            reply = await self._parse_header(text)
        if notes := reply["notes"]:
            raise ImportsFailed(
                [ImportFailure(None, note["line"], note["column"], note["text"]) for note in notes]
            )
        imports = tuple(
            Import(item["module"], item["isExported"], item["isMeta"], item["importAll"])
            for item in reply["imports"]
        )
        header = Header(reply["module"], imports)
        if reply["end"] < _HEADER_CHARS // 2:
            self._headers[start] = header
            if len(self._headers) > _KEPT_HEADERS:
                del self._headers[next(iter(self._headers))]
        return header

    async def request(
        self,
        op: str,
        text: str,
        *,
        path: Path | None = None,
        payload: Mapping[str, Any] = {},
        timeout: float | None = None,
        role: str = "edit",
    ) -> Json:
        """`call` for an operation that keeps nothing."""
        return await self.call(op, Source(normalise(text), path), payload, timeout, role=role)

    async def call(
        self,
        op: str,
        source: Source,
        payload: Mapping[str, Any] = {},
        timeout: float | None = None,
        *,
        tactic_timeout: float | None = None,
        role: str = "edit",
    ) -> Json:
        """Raises `ImportsFailed`, or `Stopped` if Lean did not finish.

        Building and loading imports does not count towards `timeout`. Workers are never shared
        between roles.
        """
        header = await self.header(source.text)
        seconds = timeout or self._settings.timeout
        crowd, retries = 0, _RETRIES
        while True:
            setup = await self._setup(header, source.path)
            key, load = self._plan(header, setup, role)
            if role == "edit":
                self._note_use(header, source.path, key)
            fields = {
                **payload,
                "op": op,
                "module": setup.module_name,
                "file": str(source.path or "<input>"),
                "reuse": self._settings.reuse,
            }
            claim = Claim(self._spawn, key, source, load, joins=op == "check", crowd=crowd)
            try:
                async with self._pool.lease(claim) as worker:
                    try:
                        return await worker.call(fields, source, seconds, tactic_timeout)
                    finally:
                        if (worker.retired or not worker.child.alive) and not self._closed:
                            spare = Claim(self._spawn, key, _NOTHING, load, activity=Activity())
                            self._tasks.start_soon(self._pool.preload, spare)
            except GaveWay as way:
                crowd = way.crowd
            except Stopped:
                if (retries := retries - 1) < 0 or not claim.killed_from_outside:
                    raise
            except ImportsFailed:
                # Another Lake may have replaced a file while the worker was loading it.
                if (retries := retries - 1) < 0:
                    raise
                self._project.forget_setup(header, source.path)
                if await self._setup(header, source.path) == setup:
                    raise

    async def warm(self, text: str, role: str = "edit") -> None:
        """Has a worker load the imports of a text."""
        header = await self.header(text)
        await self._load(*self._plan(header, await self._setup(header, None), role))

    def recent(self) -> list[tuple[Header, Path | None]]:
        """What the latest calls imported, the last one first."""
        return list(reversed(self._in_use))

    async def rewarm(self, wanted: list[tuple[Header, Path | None]]) -> None:
        """Builds and loads those imports that have changed. A call that needs Lake goes first."""
        ACTIVITY.set(Activity())
        for header, path in wanted:
            with anyio.CancelScope() as scope, suppress(LeanMcpError, ImportsFailed, Stopped):
                self._rewarming = ((header, path), scope)
                if self._project.known_setup(header, path) is None:
                    # Two Lakes that build one module at once can spoil each other's files.
                    while await anyio.to_thread.run_sync(user_is_building, self._project.root):
                        await anyio.sleep(1)
                setup = await self._project.setup(header, path, lambda _: None)
                self._rewarming = None
                key, load = self._plan(header, setup, "edit")
                if key != self._in_use.get((header, path)):
                    self._note_use(header, path, key)
                    await self._pool.preload(Claim(self._spawn, key, _NOTHING, load))
        self._rewarming = None

    async def aclose(self) -> None:
        self._closed = True
        await self._pool.dismiss(self._spawn)

    def _note_use(self, header: Header, path: Path | None, key: Key) -> None:
        self._in_use.pop((header, path), None)
        self._in_use[header, path] = key
        if len(self._in_use) > _KEPT_WARM:
            del self._in_use[next(iter(self._in_use))]

    async def _parse_header(self, text: str) -> Json:
        retries = _RETRIES
        while True:
            try:
                async with self._pool.lease(Claim(self._spawn, None, _NOTHING)) as worker:
                    return await worker.call({"op": "header"}, Source(text), self._settings.timeout)
            except (Stopped, GaveWay):  # An idle worker can die unseen.
                if (retries := retries - 1) < 0:
                    raise

    async def _setup(self, header: Header, path: Path | None) -> Setup:
        if (setup := self._project.known_setup(header, path)) is None:
            if self._rewarming and self._rewarming[0] != (header, path):
                self._rewarming[1].cancel()
            setup = await self._project.setup(header, path, self._progress)

        async def unchanged() -> bool:
            with suppress(ImportsFailed):
                return await self._project.setup(header, path, self._progress) == setup
            return False

        activity().inputs.setdefault((header, path), unchanged)
        return setup

    def _plan(self, header: Header, setup: Setup, role: str) -> tuple[Key, Load]:
        """Which workers can serve a header, and how to make one."""

        async def load(worker: Worker) -> None:
            activity().status = "Loading imports"
            imports = [
                {"module": i.module, "isExported": i.public, "isMeta": i.meta, "importAll": i.all}
                for i in header.imports
            ]
            module = {
                "name": setup.module_name,
                "isModule": header.module,
                "imports": imports,
                "importArts": {},
                "dynlibs": setup.dynlibs,
                "plugins": setup.plugins,
                "options": setup.options,
            }
            try:
                request = {"op": "import", "setup": module}
                await worker.call(request, _NOTHING, self._settings.timeout)
            except WorkerFailure as failure:
                raise ImportsFailed([ImportFailure(None, 1, 1, str(failure))]) from None

        how = repr((setup.options, setup.plugins, setup.dynlibs))
        return Key((role, header, how, setup.lean_path), setup.stamp), load

    async def _load(self, key: Key, load: Load) -> None:
        async with self._pool.lease(Claim(self._spawn, key, _NOTHING, load)):
            pass

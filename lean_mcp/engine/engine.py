"""Runs a worker operation on a text, in a warm process that has the text's current imports."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from anyio.abc import TaskGroup

from lean_mcp.engine.activity import ACTIVITY, Activity, activity
from lean_mcp.engine.pool import Key, Pool
from lean_mcp.engine.report import Stopped
from lean_mcp.engine.source import Source, normalise
from lean_mcp.engine.worker import Json, Worker, WorkerFailure
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.build import build_executable
from lean_mcp.project.header import Header, Import
from lean_mcp.project.lake import ImportFailure, ImportsFailed, Setup
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress

__all__ = ["Engine", "Stopped", "build_worker"]

_HEADER_CHARS = 4096
_KEPT_HEADERS = 256
_NOTHING = Source("")


async def build_worker(project: Project, progress: Progress) -> Path:
    sources = Path(__file__).parent.parent / "worker"
    return await build_executable(
        project.toolchain, sources, "worker", project.settings.cache_dir, progress
    )


class Engine:
    def __init__(
        self, project: Project, executable: Path, tasks: TaskGroup, progress: Progress
    ) -> None:
        self._project = project
        self._settings = project.settings
        self._tasks = tasks
        self._progress = progress
        self._pool = Pool(project.settings, lambda: project.spawn(executable))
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
        setup = await self._setup(header, source.path)
        key, load = self._plan(header, setup, role)
        fields = {
            **payload,
            "op": op,
            "module": setup.module_name,
            "file": str(source.path or "<input>"),
            "reuse": self._settings.reuse,
        }
        async with self._pool.lease(key, source, load, joins=op == "check") as worker:
            try:
                seconds = timeout or self._settings.timeout
                return await worker.call(fields, source, seconds, tactic_timeout)
            finally:
                if worker.retired or not worker.child.alive:
                    self._tasks.start_soon(self._replace, key, load)

    async def warm(self, text: str, role: str = "edit") -> None:
        """Has a worker load the imports of a text."""
        header = await self.header(text)
        await self._load(*self._plan(header, await self._setup(header, None), role))

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def _parse_header(self, text: str) -> Json:
        async def parse() -> Json:
            async with self._pool.lease(None, _NOTHING) as worker:
                return await worker.call({"op": "header"}, Source(text), self._settings.timeout)

        try:
            return await parse()
        except Stopped:  # An idle worker can die unseen.
            return await parse()

    async def _setup(self, header: Header, path: Path | None) -> Setup:
        setup = await self._project.setup(header, path, self._progress)

        async def unchanged() -> bool:
            with suppress(ImportsFailed):
                return await self._project.setup(header, path, self._progress) == setup
            return False

        activity().inputs.setdefault((header, path), unchanged)
        return setup

    def _plan(
        self, header: Header, setup: Setup, role: str
    ) -> tuple[Key, Callable[[Worker], Awaitable[None]]]:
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

    async def _load(self, key: Key, load: Callable[[Worker], Awaitable[None]]) -> None:
        async with self._pool.lease(key, _NOTHING, load):
            pass

    async def _replace(self, key: Key, load: Callable[[Worker], Awaitable[None]]) -> None:
        ACTIVITY.set(Activity())
        # The next call that needs these imports reports what is wrong with them.
        with suppress(LeanMcpError, ImportsFailed, Stopped):
            await self._load(key, load)

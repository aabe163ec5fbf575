"""The engine's interface, served by language servers and plain `lean`."""

import re
import tempfile
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path

import anyio
import orjson
from anyio.abc import TaskGroup
from cachetools import LRUCache

from lean_mcp.engine.engine import Engine
from lean_mcp.engine.fallback import compiler
from lean_mcp.engine.fallback.server import OPERATIONS, ServerWorker
from lean_mcp.engine.pool import Pool
from lean_mcp.engine.results import Unsupported
from lean_mcp.engine.source import Opening, Source, read_header
from lean_mcp.engine.worker import PLAIN_EXPORT, SOURCES, Json, Worker, WorkerFailure
from lean_mcp.project.header import Header
from lean_mcp.project.lake import ImportFailure, ImportsFailed
from lean_mcp.project.own_programs import BuildFailed, build_plugin
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress
from lean_mcp.system.process import run

_FEATURES = {
    "lift": "lean_plan's action `lift`",
    "goalShape": "search by goal",
    "parsePattern": "search by type",
    "profile": "profiles",
    "try": "counterexamples",
}
_KEPT_CHARS = 16 << 20
_PLACED = re.compile(r".*?:(\d+):(\d+): (.*)", re.DOTALL)


class FallbackEngine(Engine):
    name = "lsp"

    def __init__(self, project: Project, pool: Pool, tasks: TaskGroup, progress: Progress) -> None:
        async def spawn() -> Worker:
            return ServerWorker(project)

        super().__init__(project, spawn, pool, tasks, progress)
        self._plugin: Path | None = None
        self._compilers = anyio.Semaphore(min(pool.max_workers, 2 * pool.cores))
        self._read: LRUCache[str, tuple[Header, int]] = LRUCache(_KEPT_CHARS, lambda x: x[1])

    async def warm(self, text: str, role: str = "edit") -> None:
        if role == "edit":  # The other roles only export, and no process waits for that.
            await self.request("cut", text, payload={"line": 1})

    async def _header(self, text: str) -> Header:
        """By the parser that Lake uses, which does not say where the header ends."""
        if known := self._read.get(text):
            return known[0]
        with tempfile.TemporaryDirectory(prefix="lean-mcp-") as folder:
            file = Path(folder).resolve() / "Text.lean"
            file.write_bytes(text.encode())
            command: list[str | Path] = [self._project.toolchain.lean, "--deps-json", file]
            result = await run(self._project.launch(command, read=[file.parent]))
        if result.code:
            raise WorkerFailure(f"Lean could not read the imports: {result.log or result.fate}")
        [found] = orjson.loads(result.stdout)["imports"]
        for error in found["errors"]:
            line, column, message = at.groups() if (at := _PLACED.match(error)) else (1, 0, error)
            raise ImportsFailed([ImportFailure(None, int(line), int(column) + 1, str(message))])
        header = read_header({**found["result"], "module": found["result"]["isModule"]})
        self._read[text] = header, min(len(text) + 1000, _KEPT_CHARS)
        return header

    async def _serve(
        self,
        fields: Json,
        source: Source,
        opening: Opening,
        role: str,
        seconds: float,
        tactic_seconds: float | None,
    ) -> Json:
        op = fields["op"]
        if op in compiler.OPERATIONS:
            return await self._compile(fields, source, opening, seconds)
        if op not in OPERATIONS and (op != "try" or "effort" in fields or "paste" in fields):
            raise Unsupported(_FEATURES.get(op, f"the operation `{op}`"))
        reply = await super()._serve(fields, source, opening, role, seconds, tactic_seconds)
        if reply.get("doubt") or (reply.get("passes") and await self._imports_own(opening)):
            # Only the terms can tell, and the protocol does not show them.
            export = {"op": "export", "export": PLAIN_EXPORT}
            exported = await self._compile(export, source, opening, seconds)
            lines = [command["line"] for command in exported["commands"] if command["has_sorry"]]
            if lines:
                fields = {**fields, "silenced": lines}
                return await super()._serve(fields, source, opening, role, seconds, None)
        return reply

    async def _imports_own(self, opening: Opening) -> bool:
        """Such a module can define a command that shows no keyword. False without an exporter."""
        files = (self._project.source_of(item.module) for item in opening.header.imports)
        with suppress(BuildFailed):
            return any(map(self._project.owns, filter(None, files))) and bool(
                await self._exporter()
            )
        return False

    async def _exporter(self) -> Path:
        self._plugin = self._plugin or await build_plugin(
            self._project.toolchain, SOURCES, "Exporter", self._settings.cache_dir, self._progress
        )
        return self._plugin

    async def _compile(self, fields: Json, source: Source, at: Opening, seconds: float) -> Json:
        project, plugin = self._project, await self._exporter()
        async with self._compilers:
            setup, request = await self._setup(at), {**fields, "text": source.text}
            return await compiler.perform(project, plugin, at.header, setup, request, seconds)

    def _served_together(self, opening: Opening) -> Hashable:
        """A server has one file."""
        return opening

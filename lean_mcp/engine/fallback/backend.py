"""The backend that serves requests with language servers and plain `lean`."""

import re
import tempfile
from pathlib import Path

import msgspec
from cachetools import LRUCache

from lean_mcp.engine.background import Background
from lean_mcp.engine.builds.follow_up import FollowUp
from lean_mcp.engine.dispatcher import Dispatcher
from lean_mcp.engine.fallback.compiler import Compiler
from lean_mcp.engine.fallback.language_server import SERVED, LanguageServer, NotServed
from lean_mcp.engine.lean_process import Work
from lean_mcp.engine.operations.checking import CutBefore, ModuleImport, header_of
from lean_mcp.engine.operations.exporting import ExportText, ParseCommands
from lean_mcp.engine.operations.request import R, Request, Wire, WorkerFailure
from lean_mcp.engine.pool import Pool
from lean_mcp.engine.source import Opening, Source, normalise
from lean_mcp.project.header import Header
from lean_mcp.project.lake import ImportFailure, ImportsFailed
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress
from lean_mcp.system.process import run

_KEPT_CHARS = 16 << 20
_PLACED = re.compile(r".*?:(\d+):(\d+): (.*)", re.DOTALL)


class _ModuleHeader(Wire):
    is_module: bool
    imports: list[ModuleImport]


class _ParsedFile(Wire):
    errors: list[str]
    result: _ModuleHeader | None = None


class _Dependencies(Wire):
    """What `lean --deps-json` prints."""

    imports: list[_ParsedFile]


class FallbackBackend:
    name = "lsp"
    follow_up: FollowUp | None = None

    def __init__(self, project: Project, pool: Pool, tasks: Background, progress: Progress) -> None:
        async def spawn() -> LanguageServer:
            return LanguageServer(project, self._compiler)

        self.dispatcher = Dispatcher(project, pool, tasks, progress, spawn, one_file=True)
        self._project = project
        self._compiler = Compiler(project, progress, min(pool.max_workers, 2 * pool.cores))
        self._headers: LRUCache[str, tuple[Header, int]] = LRUCache(_KEPT_CHARS, lambda x: x[1])

    async def perform(self, request: Request[R], work: Work, opening: Opening, role: str) -> R:
        if type(request) in (ExportText, ParseCommands):
            setup = await self.dispatcher.setup(opening)
            return await self._compiler.perform(request, work, opening.header, setup)
        if type(request) not in SERVED:
            raise NotServed(request.feature)
        return await self.dispatcher.perform(request, work, opening, role)

    async def shortcuts(self) -> None:
        return None

    async def warm(self, text: str, opening: Opening, role: str, native: bool) -> None:
        if role == "edit":  # The other roles only export, and no process waits for that.
            work = Work(Source(normalise(text)), self._project.settings.timeout)
            await self.perform(CutBefore(1), work, opening, role)

    async def header(self, text: str) -> Header:
        """By the parser that Lake uses, which does not say where the header ends."""
        if known := self._headers.get(text):
            return known[0]
        with tempfile.TemporaryDirectory(prefix="lean-mcp-") as folder:
            file = Path(folder).resolve() / "Text.lean"
            file.write_bytes(text.encode())
            command: list[str | Path] = [self._project.toolchain.lean, "--deps-json", file]
            result = await run(self._project.launch(command, read=[file.parent]))
        if result.code:
            raise WorkerFailure(f"Lean could not read the imports: {result.log or result.fate}")
        [found] = msgspec.json.decode(result.stdout, type=_Dependencies).imports
        if found.errors or found.result is None:
            error = "".join(found.errors[:1])
            line, column, message = at.groups() if (at := _PLACED.match(error)) else (1, 0, error)
            raise ImportsFailed([ImportFailure(None, int(line), int(column) + 1, str(message))])
        header = header_of(found.result.is_module, found.result.imports)
        self._headers[text] = header, min(len(text) + 1000, _KEPT_CHARS)
        return header
